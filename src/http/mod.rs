//! The server. Its handlers turn a request into sources and options for the runner, and its results into a reply.

mod access;
mod body;
mod error;
mod event_metrics;
mod integrations;
mod large_file;
mod metrics;
mod prefix;
mod query;
mod routes;
mod server;
mod service;
mod socket;
mod source;
mod spec;
mod store_wait;
mod trace;

pub use access::Access;
pub use body::transfer::Transfers;
pub use metrics::Metrics;
pub use prefix::parse_prefix;
pub use server::server;
pub use service::Service;
pub use store_wait::StoreWaits;
