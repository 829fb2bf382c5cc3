//! The routes, and the one table from errors to statuses.

mod access;
mod body;
mod docs;
mod error;
mod inference;
mod metrics;
mod outputs;
mod page;
mod server;
mod service;
mod status;
mod trace;
mod upload;
mod v2;

pub use access::Access;
pub use metrics::Metrics;
pub use server::server;
pub use service::Service;
