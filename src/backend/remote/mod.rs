//! Reaching model servers: their addresses, credentials and replicas, whichever protocol they speak.

mod address;
mod http;
mod peer;
mod replica;
mod replicas;

use std::time::Duration;

pub use address::{Address, Protocol};
pub(super) use http::{Answer, Http};
pub(super) use peer::Peer;
pub use replicas::Replicas;
use tokio::sync::watch;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const MAX_REPLY_BYTES: usize = 1 << 30;

/// How to talk to a set of replicas. It has no `Debug`, so that secrets cannot reach a log.
pub struct Connection {
    /// How long a server may take to describe a model.
    pub timeout: Duration,
    pub tls: Tls,
    /// The bearer token, as it is now.
    pub token: Option<watch::Receiver<String>>,
    /// For the `Host` header and `:authority`, where an ingress routes by them.
    pub host: Option<String>,
    pub purpose: Purpose,
    /// Whether to try Triton's system shared memory.
    pub shared_memory: bool,
}

/// Certificates and keys are PEM.
#[derive(Default)]
pub struct Tls {
    /// Replaces the system's authorities.
    pub ca: Option<String>,
    /// The client's certificate chain and its key.
    pub identity: Option<String>,
    /// What the server's certificate must name, if not the host.
    pub name: Option<String>,
}

/// TorchServe has no tensor protocol, so there these two are spoken to differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Segmentation,
    Passthrough,
}
