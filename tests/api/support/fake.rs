//! A gRPC backend for the replies that a real Triton cannot be made to give.

use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use wire::grpc_inference_service_server::{GrpcInferenceService, GrpcInferenceServiceServer};

use super::Gateway;

#[allow(clippy::enum_variant_names, reason = "generated")]
pub mod wire {
    tonic::include_proto!("inference");
}

/// A 640x640 YOLOv5-seg with one class and one prototype, which is 1 everywhere.
const ROWS: [i64; 3] = [1, 25200, 7];
const PROTOTYPES: [i64; 4] = [1, 1, 160, 160];

/// cx, cy, w, h, objectness, class score, mask coefficient
pub type Row = [f32; 7];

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

fn tensor(name: &str, shape: &[i64]) -> wire::Tensor {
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
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let incoming = runtime.block_on(async { TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap() });
    let backend = format!("grpc://{}", incoming.local_addr().unwrap());
    let service = GrpcInferenceServiceServer::new(Fake(Box::new(answer))).max_decoding_message_size(usize::MAX);
    std::thread::spawn(move || runtime.block_on(Server::builder().serve_with_incoming(service, incoming)));
    Gateway::start(&[&["--backend", &backend], flags].concat())
}

struct Fake(Box<Answer>);

type Replied<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl GrpcInferenceService for Fake {
    async fn model_ready(&self, _: Request<wire::ModelRef>) -> Replied<wire::Readiness> {
        Ok(wire::Readiness { ready: true }.into())
    }

    async fn model_metadata(&self, _: Request<wire::ModelRef>) -> Replied<wire::Metadata> {
        Ok(wire::Metadata {
            inputs: vec![tensor("images", &[1, 3, 640, 640])],
            outputs: outputs(),
            ..Default::default()
        }
        .into())
    }

    async fn model_infer(&self, request: Request<wire::InferRequest>) -> Replied<wire::InferReply> {
        tokio::task::block_in_place(|| self.0(request.get_ref())).map(Response::new)
    }
}
