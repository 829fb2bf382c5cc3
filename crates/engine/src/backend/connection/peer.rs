//! One server at one socket address, and the errors that name it.

use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use seggate_vision::error::{Code, Error};
use seggate_vision::setting::Setting;

use super::address::{Address, Protocol};
use super::settings::{Connection, Tls};
use crate::backend::interface::ModelId;

/// A proxy's error can be a whole page.
const MAX_QUOTED_CHARACTERS: usize = 1000;

#[derive(Clone)]
pub struct Peer {
    pub address: Address,
    pub socket: SocketAddr,
    pub connection: Arc<Connection>,
}

impl Peer {
    pub fn scheme(&self) -> &'static str {
        if self.address.is_tls { "https" } else { "http" }
    }

    pub fn authority(&self) -> String {
        self.connection.host.clone().unwrap_or_else(|| self.address.to_string())
    }

    pub fn tls(&self) -> Option<&Tls> {
        self.address.is_tls.then_some(&self.connection.tls)
    }

    pub fn tls_name(&self) -> &str {
        self.connection.tls.name.as_ref().unwrap_or(&self.address.host)
    }

    pub fn authorization(&self) -> Option<(HeaderName, HeaderValue)> {
        let mut value = HeaderValue::from_str(&format!("Bearer {}", self.connection.token.as_ref()?.current())).ok()?;
        value.set_sensitive(true);
        Some((AUTHORIZATION, value))
    }

    pub fn unreachable(&self, cause: impl Display) -> Error {
        let advice = match self.address.protocol {
            _ if self.address.is_tls => {
                &format!("is it running, and do {} and {} fit it?", Setting("backend_ca"), Setting("backend_cert"))
            }
            Protocol::Grpc => "is it running, and is that its gRPC port (8001 on Triton)?",
            Protocol::Rest => "is it running, and is that its HTTP port (8000 on Triton)?",
            Protocol::TorchServe => "is it running, and is that its inference port (8080)?",
        };
        Code::BackendUnavailable.because(format!("no answer from the backend at {self} ({cause}); {advice}"))
    }

    pub fn not_ready(&self, model: &ModelId) -> Error {
        self.refusal(model, 503, "the model is not ready")
    }

    pub fn reply_too_long(&self, limit: usize) -> Error {
        let setting = Setting("max_memory_mib");
        Code::MemoryExceeded
            .because(format!("the reply of the backend at {self} is over {limit} bytes long ({setting})"))
    }

    /// `said` is gRPC's own message, which tells whether the server was receiving or sending.
    pub fn over_grpc_limit(&self, model: &ModelId, said: &str) -> Error {
        let (status, message, flag) = if said.to_lowercase().contains("received") {
            (413, "request", "--grpc_max_receive_message_length")
        } else {
            (500, "reply", "--grpc_max_send_message_length")
        };
        let mut error = self.refusal(model, status, said);
        error.message += &format!(
            "; the {message} is over the server's gRPC limit, so raise {flag} on KServe or grpc_max_message_length on \
             MLServer, or serve a model from `seggate package --compact`"
        );
        error
    }

    pub fn bad_reply(&self, why: impl Display) -> Error {
        Code::BadBackendReply.because(format!("the reply of the backend at {self} cannot be read: {why}"))
    }

    /// The server's own error, with its HTTP status or the nearest to its gRPC code.
    pub fn refusal(&self, model: &ModelId, status: u16, said: &str) -> Error {
        let code = match status {
            404 if said.contains("no available versions") => Code::BackendUnavailable,
            404 => Code::ModelNotFound,
            // Triton, about a version that is not a number, and before 2024 about any unknown model.
            400 if said.contains("version string") || said.contains("unknown model") => Code::ModelNotFound,
            // KServe, about any version.
            501 if said.contains("versioning not supported") => Code::ModelNotFound,
            // MLServer.
            400 if said.contains("is not ready") => Code::BackendUnavailable,
            400 | 413 | 422 => Code::ModelRefused,
            500 | 507 => Code::ModelFailed,
            // An ingress says 502 while its server is away.
            429 | 502 | 503 => Code::BackendUnavailable,
            504 => Code::DeadlineExceeded,
            _ => Code::BadBackendReply,
        };
        let advice = if matches!(status, 401 | 403) {
            format!("; it needs a valid {}", Setting("backend_token"))
        } else {
            String::new()
        };
        code.because(format!("model {:?} on the backend at {self}: {said:.MAX_QUOTED_CHARACTERS$}{advice}", model.name))
    }
}

impl Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.address.to_string() {
            named if named == self.socket.to_string() => f.write_str(&named),
            named => write!(f, "{named} ({})", self.socket.ip()),
        }
    }
}
