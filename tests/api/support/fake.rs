//! A gRPC backend for the replies that a real Triton cannot be made to give.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub use seggate_engine::wire::inference as wire;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use wire::grpc_inference_service_server::{GrpcInferenceService, GrpcInferenceServiceServer};

use super::{Gateway, wait_until};

/// A 640x640 YOLOv5-seg with one class and one prototype, which is 1 everywhere.
const ROWS: [i64; 3] = [1, 25200, 7];
const PROTOTYPES: [i64; 4] = [1, 1, 160, 160];

/// cx, cy, w, h, objectness, class score, mask coefficient
pub type Row = [f32; 7];

/// One object in the middle of the picture.
pub const CENTRED: Row = [320.0, 320.0, 64.0, 64.0, 1.0, 0.9, 1.0];

/// A faultless reply with these rows, and zeros after them.
pub fn reply(rows: &[Row]) -> wire::InferReply {
    let mut values = rows.concat();
    values.resize(25200 * 7, 0.0);
    let raw = |values: &[f32]| bytemuck::cast_slice(values).to_vec().into();
    wire::InferReply {
        model_version: "1".into(),
        outputs: outputs(),
        raw_outputs: vec![raw(&values), raw(&[1.0; 160 * 160])],
        ..Default::default()
    }
}

fn outputs() -> Vec<wire::Tensor> {
    vec![tensor("rows", &ROWS), tensor("prototypes", &PROTOTYPES)]
}

pub fn tensor(name: &str, shape: &[i64]) -> wire::Tensor {
    wire::Tensor { name: name.into(), datatype: "FP32".into(), shape: shape.into(), ..Default::default() }
}

type Answer = dyn Fn(&wire::InferRequest) -> Result<wire::InferReply, Status> + Send + Sync;

/// A gateway in front of a backend that answers so. The backend lasts as long as the test binary.
pub fn gateway(
    flags: &[&str],
    answer: impl Fn(&wire::InferRequest) -> Result<wire::InferReply, Status> + Send + Sync + 'static,
) -> Gateway {
    gateway_for(&[&["--model", "fake"], flags].concat(), answer)
}

/// The flags name the models.
pub fn gateway_for(
    flags: &[&str],
    answer: impl Fn(&wire::InferRequest) -> Result<wire::InferReply, Status> + Send + Sync + 'static,
) -> Gateway {
    Gateway::start(&[&["--backend", &Backend::answering(answer).start()], flags].concat())
}

type Metadata = dyn Fn(&wire::ModelRef) -> Result<String, Status> + Send + Sync;

pub struct Backend {
    answer: Box<Answer>,
    /// What ModelConfig gives as the exporter's metadata. By default the call is not implemented.
    pub metadata: Box<Metadata>,
    /// The tensors that it describes.
    pub input: wire::Tensor,
    pub outputs: Vec<wire::Tensor>,
    pub versions: Vec<String>,
    pub takes_shared_memory: bool,
}

impl Backend {
    pub fn answering(
        answer: impl Fn(&wire::InferRequest) -> Result<wire::InferReply, Status> + Send + Sync + 'static,
    ) -> Self {
        let metadata = Box::new(|_: &wire::ModelRef| Err(Status::unimplemented("")));
        Self {
            answer: Box::new(answer),
            metadata,
            input: tensor("images", &[1, 3, 640, 640]),
            outputs: outputs(),
            versions: Vec::new(),
            takes_shared_memory: false,
        }
    }

    /// A detector with an input of 32x32, for runs of thousands of pictures. Its one box depends on the picture.
    pub fn tiny() -> Self {
        let rows = || vec![tensor("rows", &[1, 63, 6])];
        let answer = move |request: &wire::InferRequest| {
            let width = fastrand::Rng::with_seed(
                request.raw_inputs[0].iter().zip(0..).map(|(&byte, place)| u64::from(byte) * place).sum(),
            )
            .f32();
            let mut values = vec![16.0, 16.0, 4.0 + 20.0 * width, 8.0, 1.0, 0.9];
            values.resize(63 * 6, 0.0f32);
            Ok(wire::InferReply {
                outputs: rows(),
                raw_outputs: vec![bytemuck::cast_slice(&values).to_vec().into()],
                ..Default::default()
            })
        };
        Self { input: tensor("images", &[1, 3, 32, 32]), outputs: rows(), ..Self::answering(answer) }
    }

    fn check_version(&self, version: &String) -> Result<(), Status> {
        if version.is_empty() || self.versions.contains(version) {
            Ok(())
        } else {
            Err(Status::not_found("no such version"))
        }
    }

    /// Gives its address. It lasts as long as the test binary.
    pub fn start(self) -> String {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let incoming = runtime.block_on(async { TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap() });
        let address = format!("grpc://{}", incoming.local_addr().unwrap());
        let service = GrpcInferenceServiceServer::new(self).max_decoding_message_size(usize::MAX);
        std::thread::spawn(move || runtime.block_on(Server::builder().serve_with_incoming(service, incoming)));
        address
    }
}

type Replied<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl GrpcInferenceService for Backend {
    async fn model_ready(&self, _: Request<wire::ModelRef>) -> Replied<wire::Readiness> {
        Ok(wire::Readiness { ready: true }.into())
    }

    async fn model_metadata(&self, model: Request<wire::ModelRef>) -> Replied<wire::Metadata> {
        self.check_version(&model.get_ref().version)?;
        let inputs = vec![self.input.clone()];
        Ok(wire::Metadata { inputs, outputs: self.outputs.clone(), ..Default::default() }.into())
    }

    async fn model_config(&self, model: Request<wire::ModelRef>) -> Replied<wire::ConfigReply> {
        let parameter = wire::ConfigParameter { string_value: (self.metadata)(model.get_ref())? };
        let config = wire::Config { parameters: [("metadata".into(), parameter)].into(), ..Default::default() };
        Ok(wire::ConfigReply { config: Some(config) }.into())
    }

    async fn system_shared_memory_register(&self, _: Request<wire::Region>) -> Replied<wire::Nothing> {
        self.takes_shared_memory.then(|| wire::Nothing {}.into()).ok_or_else(|| Status::unimplemented(""))
    }

    async fn model_infer(&self, request: Request<wire::InferRequest>) -> Replied<wire::InferReply> {
        self.check_version(&request.get_ref().model_version)?;
        tokio::task::block_in_place(|| (self.answer)(request.get_ref())).map(Response::new)
    }
}

/// A backend that answers nothing until it is opened.
#[derive(Default)]
pub struct Gate {
    pub open: AtomicBool,
    pub calls: AtomicUsize,
}

pub fn gated(flags: &[&str]) -> (Gateway, Arc<Gate>) {
    let gate = Arc::<Gate>::default();
    let held = Arc::clone(&gate);
    let gateway = gateway(flags, move |_| {
        held.calls.fetch_add(1, SeqCst);
        wait_until("the gate opens", || held.open.load(SeqCst));
        Ok(reply(&[]))
    });
    (gateway, gate)
}
