//! Several servers with the same models, as one backend.

mod balancer;
mod discovery;
mod replica;

pub use balancer::Balancer;
pub use discovery::Discovery;
#[cfg(test)]
pub use {balancer::Members, replica::Replica};
