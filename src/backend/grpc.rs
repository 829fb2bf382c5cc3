//! A model on Triton or KServe, through the Open Inference Protocol over gRPC.

use std::error::Error as _;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use tonic::Status;
use tonic::transport::{Channel, Endpoint};
use url::Url;

use self::wire::grpc_inference_service_client::GrpcInferenceServiceClient as Client;
use super::{Backend, Call, Description, Reply};
use crate::error::{Code, Error, Result};
use crate::tensor::{DataType, Tensor, TensorSpec};

mod wire {
    tonic::include_proto!("inference");
}

const DEFAULT_PORT: u16 = 8001;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A reply is about 15 MB. Small HTTP/2 windows and frames make its trip more than twice as long.
const WINDOW_BYTES: u32 = 32 << 20;
const FRAME_BYTES: u32 = 4 << 20;
const MAX_REPLY_BYTES: usize = 1 << 30;

/// One long-lived channel, which all of a server's models share. It connects, and reconnects, on use.
#[derive(Clone)]
pub struct GrpcServer {
    address: String,
    endpoint: Endpoint,
    channel: Arc<Mutex<Channel>>,
    /// How long the server may take to describe a model.
    timeout: Duration,
}

impl GrpcServer {
    pub fn new(url: &str, timeout: Duration) -> anyhow::Result<Self> {
        // The address is not repeated here: a mistaken one may hold a password.
        const HINT: &str = "--backend takes grpc://HOST:PORT, such as grpc://localhost:8001 for Triton";
        let url = Url::parse(url).context(HINT)?;
        ensure!(url.scheme() == "grpc" && !url.authority().contains('@') && matches!(url.path(), "" | "/"), HINT);
        let address = format!("{}:{}", url.host_str().context(HINT)?, url.port().unwrap_or(DEFAULT_PORT));
        // No HTTP/2 pings: Triton hangs up on clients that send them.
        let endpoint = Endpoint::from_shared(format!("http://{address}"))
            .context(HINT)?
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        Ok(Self { address, channel: Arc::new(Mutex::new(endpoint.connect_lazy())), endpoint, timeout })
    }

    fn client(&self) -> Client<Channel> {
        let channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Client::new(channel).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    /// A peer that vanished without a reset would keep the old connection for a quarter of an hour.
    /// Calls that are on it go on.
    fn reconnect(&self) {
        *self.channel.lock().unwrap_or_else(PoisonError::into_inner) = self.endpoint.connect_lazy();
    }

    pub fn model(&self, name: &str) -> Box<dyn Backend> {
        Box::new(GrpcModel { server: self.clone(), name: name.to_owned() })
    }
}

struct GrpcModel {
    server: GrpcServer,
    name: String,
}

#[async_trait::async_trait]
impl Backend for GrpcModel {
    async fn describe(&self, version: Option<&str>) -> Result<Description> {
        tokio::time::timeout(self.server.timeout, self.ask(version)).await.unwrap_or_else(|_| {
            self.server.reconnect();
            Err(self.explain(Status::deadline_exceeded("no answer")))
        })
    }

    async fn infer(&self, Call { id, version, input, outputs, deadline }: Call) -> Result<Reply> {
        let mut request = tonic::Request::new(wire::InferRequest {
            model_name: self.name.clone(),
            model_version: version.unwrap_or_default(),
            id,
            inputs: vec![wire::Tensor {
                name: input.name().to_owned(),
                datatype: input.data_type().to_string(),
                shape: input.shape().iter().map(|&length| length as i64).collect(),
                contents: None,
            }],
            outputs: outputs.iter().cloned().map(|name| wire::WantedOutput { name }).collect(),
            raw_inputs: vec![input.bytes().clone()],
        });
        request.set_timeout(deadline - tokio::time::Instant::now());
        let reply = self.server.client().model_infer(request).await;
        let reply = reply.map_err(|status| self.explain(status))?.into_inner();

        let mut raw = reply.raw_outputs.into_iter();
        let tensors = reply.outputs.into_iter().map(|tensor| (tensor, raw.next()));
        let outputs = tensors.filter(|(tensor, _)| outputs.contains(&tensor.name)).map(|(tensor, raw)| {
            let shape = tensor.shape.iter().map(|&length| usize::try_from(length).unwrap_or(usize::MAX)).collect();
            match (raw, tensor.contents) {
                (None, Some(typed)) => Tensor::from_vec(&tensor.name, shape, typed.fp32),
                (raw, _) => {
                    Tensor::new(&tensor.name, DataType::named(&tensor.datatype), shape, raw.unwrap_or_default())
                }
            }
        });
        Ok(Reply { version: reply.model_version, outputs: outputs.collect::<Result<_>>()? })
    }
}

impl GrpcModel {
    async fn ask(&self, version: Option<&str>) -> Result<Description> {
        let mut client = self.server.client();
        let model = wire::ModelRef { name: self.name.clone(), version: version.unwrap_or_default().to_owned() };
        let metadata = match client.model_metadata(model.clone()).await {
            Ok(reply) => reply.into_inner(),
            Err(status) => return Err(self.list_models_in(self.explain(status)).await),
        };
        if !client.model_ready(model.clone()).await.map_err(|status| self.explain(status))?.get_ref().ready {
            return Err(self.explain(Status::unavailable("the model is not ready")));
        }
        let config = match client.model_config(model).await.map_err(|status| self.explain(status)) {
            Ok(reply) => reply.into_inner().config,
            Err(error) if error.code == Code::BackendUnavailable => return Err(error),
            Err(_) => None, // only Triton has this call
        };
        let spec =
            |tensor: &wire::Tensor| TensorSpec::new(&tensor.name, DataType::named(&tensor.datatype), &tensor.shape);
        Ok(Description {
            versions: metadata.versions,
            inputs: metadata.inputs.iter().map(spec).collect(),
            outputs: metadata.outputs.iter().map(spec).collect(),
            metadata: config.and_then(|mut config| config.parameters.remove("metadata")).map(|text| text.string_value),
        })
    }

    fn explain(&self, status: Status) -> Error {
        use tonic::Code::{Cancelled, DeadlineExceeded, InvalidArgument, NotFound, ResourceExhausted, Unavailable};

        let (address, name, said) = (&self.server.address, &self.name, status.message());
        // A status with a source was made on this side, by the connection; the others are the server's.
        let root_cause = std::iter::successors(status.source(), |&cause| cause.source()).last();
        let timed_out = root_cause.is_some_and(|cause| cause.is::<tonic::TimeoutExpired>());
        let code = match (status.code(), root_cause) {
            (code, _) if timed_out || code == DeadlineExceeded => Code::DeadlineExceeded,
            (_, Some(cause)) => {
                let advice = "is it running, and is that its gRPC port (8001 on Triton)?";
                return Code::BackendUnavailable
                    .because(format!("no answer from the backend at {address} ({cause}); {advice}"));
            }
            (NotFound, _) if !said.contains("no available versions") => Code::ModelNotFound,
            // Triton, about a version that is not a number.
            (InvalidArgument, _) if said.contains("version string") => Code::ModelNotFound,
            (NotFound | Unavailable | ResourceExhausted | Cancelled, _) => Code::BackendUnavailable,
            _ => Code::BadBackendReply,
        };
        code.because(format!("model {name:?} on the backend at {address}: {said}"))
    }

    /// Adds the names that would have worked to a "not found", if the server will list them.
    async fn list_models_in(&self, mut error: Error) -> Error {
        if error.code == Code::ModelNotFound
            && let Ok(index) = self.server.client().repository_index(wire::IndexRequest { ready_only: true }).await
        {
            let models =
                index.get_ref().models.iter().map(|model| format!("{} (version {})", model.name, model.version));
            error.message += &format!("; it serves: {}", models.take(20).collect::<Vec<_>>().join(", "));
        }
        error
    }
}
