//! How to talk to a set of replicas.

use std::sync::Arc;
use std::time::Duration;

use super::token::Token;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// The type has no `Debug`, so that secrets cannot reach a log.
pub struct Connection {
    /// How long a server may take to describe a model.
    pub timeout: Duration,
    pub tls: Tls,
    pub token: Option<Arc<Token>>,
    /// The value for the `Host` header and `:authority`, where an ingress routes by them.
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

/// Who reads a model's answers. TorchServe has no tensor protocol, so it is called differently for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// The gateway makes the input tensors and reads the output tensors.
    Tensors,
    /// A client makes the input tensors and reads the outputs, and the gateway only passes them on.
    Passthrough,
}
