//! Named tensors to a model and back. Nothing here knows what they mean.

mod connection;
mod embedded;
#[cfg(test)]
pub mod fake;
mod grpc;
mod interface;
pub mod message;
mod replicas;
mod rest;
mod server;
mod torchserve;
mod unavailable;
pub mod versions;

pub use connection::Purpose;
pub use embedded::{Device, Engine, Hardware, ModelFile, Snapshot, use_site_packages};
pub use interface::{
    Backend, Call, Demand, Description, MAX_REPLY_BYTES, ModelId, Reply, RequestedOutput, TritonDocument,
};
pub use server::{ConnectedServer, ServerSettings, install_tls_provider};
pub use unavailable::Unavailable;
