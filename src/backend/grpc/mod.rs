//! One server that speaks the Open Inference Protocol over gRPC.

mod convert;
mod region;
mod shared_memory;

use std::error::Error as _;
use std::sync::{Mutex, PoisonError};

use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Request, Status};

use self::wire::grpc_inference_service_client::GrpcInferenceServiceClient as Client;
use super::remote::{CONNECT_TIMEOUT, MAX_REPLY_BYTES, Peer};
use super::{Backend, Call, Description, ModelId, Reply, Topic};
use crate::error::{Code, Error, Result};

#[allow(clippy::enum_variant_names, reason = "generated")]
mod wire {
    tonic::include_proto!("inference");
}

/// A reply is about 15 MB. Small HTTP/2 windows make its trip more than twice as long.
const WINDOW_BYTES: u32 = 32 << 20;
/// Larger ones no longer fit the cache on their way to the reply's buffer, which costs a tenth more CPU.
const FRAME_BYTES: u32 = 256 << 10;

/// One long-lived channel, which all of a server's models share. It connects, and reconnects, on use.
pub struct Grpc {
    peer: Peer,
    endpoint: Endpoint,
    channel: Mutex<Channel>,
    shared_memory: Option<shared_memory::Pool>,
}

impl Grpc {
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
        let shared_memory = peer.connection.shared_memory.then(Default::default);
        Ok(Self { peer, channel: Mutex::new(endpoint.connect_lazy()), endpoint, shared_memory })
    }

    fn client(&self) -> Client<Channel> {
        let channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Client::new(channel).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let headers = self.peer.authorization().into_iter().collect();
        *request.metadata_mut() = tonic::metadata::MetadataMap::from_headers(headers);
        request
    }

    fn about(&self, ModelId { name, version }: &ModelId) -> Request<wire::ModelRef> {
        self.request(wire::ModelRef { name: name.clone(), version: version.clone().unwrap_or_default() })
    }

    async fn send(&self, message: wire::InferRequest, call: &Call) -> Result<wire::InferReply> {
        let mut request = self.request(message);
        request.set_timeout(call.deadline - tokio::time::Instant::now());
        Ok(self.client().model_infer(request).await.map_err(|status| self.explain(&call.model, status))?.into_inner())
    }

    fn explain(&self, model: &ModelId, status: Status) -> Error {
        use tonic::Code as Grpc;

        // A proxy's error page, of which tonic keeps only this.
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

    /// Adds the names that would have worked to a "not found", if the server will list them.
    async fn list_models_in(&self, mut error: Error) -> Error {
        if error.code == Code::ModelNotFound
            && let Ok(index) =
                self.client().repository_index(self.request(wire::IndexRequest { ready_only: true })).await
        {
            let models =
                index.get_ref().models.iter().map(|model| format!("{} (version {})", model.name, model.version));
            error.message += &format!("; it serves: {}", models.take(20).collect::<Vec<_>>().join(", "));
        }
        error
    }
}

#[async_trait::async_trait]
impl Backend for Grpc {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        let (mut client, explain) = (self.client(), |status| self.explain(model, status));
        let metadata = match client.model_metadata(self.about(model)).await {
            Ok(reply) => reply.into_inner(),
            Err(status) => return Err(self.list_models_in(explain(status)).await),
        };
        if !client.model_ready(self.about(model)).await.map_err(explain)?.get_ref().ready {
            return Err(self.peer.not_ready(model));
        }
        let config = match client.model_config(self.about(model)).await.map_err(explain) {
            Ok(reply) => reply.into_inner().config,
            Err(error) if error.code == Code::BackendUnavailable => return Err(error),
            Err(_) => None, // only Triton has this call
        };
        if let Some(pool) = &self.shared_memory {
            self.sweep(pool).await;
        }
        Ok(Description {
            versions: metadata.versions,
            platform: metadata.platform,
            inputs: metadata.inputs.iter().map(convert::spec).collect(),
            outputs: metadata.outputs.iter().map(convert::spec).collect(),
            metadata: config.and_then(|mut config| config.parameters.remove("metadata")).map(|text| text.string_value),
        })
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        if let Some(pool) = &self.shared_memory
            && let Some(reply) = self.infer_shared(pool, &call).await
        {
            return reply;
        }
        convert::reply(self.send(convert::request(&call), &call).await?, &call.outputs)
    }

    async fn report(&self, model: &ModelId, topic: Topic) -> Result<serde_json::Value> {
        let (mut client, request) = (self.client(), self.about(model));
        let explain = |status: Status| match status.code() {
            tonic::Code::Unimplemented => topic.missing(model),
            _ => self.explain(model, status),
        };
        match topic {
            Topic::Config => {
                let config = client.model_config(request).await.map_err(explain)?.into_inner().config;
                convert::json("inference.Config", &config.unwrap_or_default())
            }
            Topic::Stats => {
                let statistics = client.model_statistics(request).await.map_err(explain)?;
                convert::json("inference.StatisticsReply", statistics.get_ref())
            }
        }
    }

    async fn close(&self) {
        if let Some(pool) = &self.shared_memory {
            self.release(pool).await;
        }
    }

    /// A peer that vanished without a reset would keep the old connection for a quarter of an hour.
    fn reconnect(&self) {
        *self.channel.lock().unwrap_or_else(PoisonError::into_inner) = self.endpoint.connect_lazy();
    }
}
