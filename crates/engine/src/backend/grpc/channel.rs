//! The gRPC connection to one server.

use std::error::Error as _;

use parking_lot::Mutex;
use seggate_vision::error::{Error, Result};
use tonic::transport::{self, Certificate, ClientTlsConfig, Endpoint, Identity};
use tonic::{Request, Status};

use crate::backend::connection::{CONNECT_TIMEOUT, Peer};
use crate::backend::interface::{Call, MAX_REPLY_BYTES, ModelId};
use crate::wire::inference as wire;
use crate::wire::inference::grpc_inference_service_client::GrpcInferenceServiceClient as Client;

/// A reply is about 15 MB. Small HTTP/2 windows make its trip more than twice as long.
const WINDOW_BYTES: u32 = 32 << 20;
/// Larger frames no longer fit the cache on their way to the reply's buffer, which costs a tenth more CPU.
const FRAME_BYTES: u32 = 256 << 10;

/// One long-lived channel, which all of a server's models share. It connects, and reconnects, on use.
pub struct Channel {
    pub peer: Peer,
    endpoint: Endpoint,
    transport: Mutex<transport::Channel>,
}

impl Channel {
    pub fn new(peer: Peer) -> anyhow::Result<Self> {
        // No HTTP/2 pings: Triton hangs up on clients that send them.
        let mut endpoint = Endpoint::from_shared(format!("{}://{}", peer.scheme(), peer.socket))?
            .origin(format!("{}://{}", peer.scheme(), peer.authority()).parse()?)
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        if let Some(tls) = peer.tls() {
            let mut config = ClientTlsConfig::new().domain_name(peer.tls_name().trim_matches(['[', ']']));
            config = match &tls.ca {
                Some(ca) => config.ca_certificate(Certificate::from_pem(ca)),
                None => config.with_native_roots(),
            };
            if let Some(identity) = &tls.identity {
                config = config.identity(Identity::from_pem(identity, identity));
            }
            endpoint = endpoint.tls_config(config)?;
        }
        Ok(Self { peer, transport: Mutex::new(endpoint.connect_lazy()), endpoint })
    }

    /// A peer that vanished without a reset would keep the old connection for a quarter of an hour.
    pub fn reconnect(&self) {
        *self.transport.lock() = self.endpoint.connect_lazy();
    }

    pub fn client(&self) -> Client<transport::Channel> {
        Client::new(self.transport.lock().clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    /// Adds the bearer token to a message.
    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let headers = self.peer.authorization().into_iter().collect();
        *request.metadata_mut() = tonic::metadata::MetadataMap::from_headers(headers);
        request
    }

    pub fn about(&self, ModelId { name, version }: &ModelId) -> Request<wire::ModelRef> {
        self.request(wire::ModelRef { name: name.clone(), version: version.clone().unwrap_or_default() })
    }

    pub async fn infer(&self, message: wire::InferRequest, call: &Call) -> Result<wire::InferReply> {
        let mut request = self.request(message);
        request.set_timeout(call.deadline - tokio::time::Instant::now());
        match self.client().max_decoding_message_size(call.max_reply_bytes).model_infer(request).await {
            Ok(reply) => Ok(reply.into_inner()),
            Err(status) if status.code() == tonic::Code::OutOfRange && status.message().contains("decoded message") => {
                Err(self.peer.reply_too_long(call.max_reply_bytes))
            }
            // A full queue has the same code, but a message that is too large must not be retried.
            Err(status)
                if status.code() == tonic::Code::ResourceExhausted && status.message().contains("larger than max") =>
            {
                Err(self.peer.over_grpc_limit(&call.model, status.message()))
            }
            Err(status) => Err(self.explain(&call.model, status)),
        }
    }

    /// Turns a failed call into an error, by way of the HTTP status that is nearest to its code.
    pub fn explain(&self, model: &ModelId, status: Status) -> Error {
        use tonic::Code as Grpc;

        // A proxy has sent an error page, of which tonic keeps only this message.
        if let Some((_, line)) = status.message().split_once("while receiving response with status: ") {
            return self.peer.refusal(model, line.get(..3).and_then(|code| code.parse().ok()).unwrap_or(500), line);
        }
        // A status with a source was made on this side, by the connection; the others are the server's.
        let root_cause = std::iter::successors(status.source(), |&cause| cause.source()).last();
        let timed_out = root_cause.is_some_and(|cause| cause.is::<tonic::TimeoutExpired>());
        let http_status = match (status.code(), root_cause) {
            (code, _) if timed_out || code == Grpc::DeadlineExceeded => 504,
            (_, Some(cause)) => return self.peer.unreachable(cause),
            (Grpc::InvalidArgument, _) => 400,
            (Grpc::Unauthenticated | Grpc::PermissionDenied, _) => 401,
            (Grpc::NotFound, _) => 404,
            (Grpc::Internal | Grpc::Unknown, _) => 500,
            (Grpc::Unavailable | Grpc::ResourceExhausted | Grpc::Cancelled, _) => 503,
            _ => 501,
        };
        self.peer.refusal(model, http_status, status.message())
    }
}
