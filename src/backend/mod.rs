//! Named tensors to a model and back. Nothing here knows about YOLO.

mod embedded;
mod grpc;

pub use embedded::{Engine, ModelFile};
pub use grpc::GrpcServer;
use tokio::time::Instant;

use crate::error::Result;
use crate::tensor::{Tensor, TensorSpec};

/// One model, wherever it runs.
#[async_trait::async_trait]
pub trait Backend: Send + Sync {
    /// Fails unless the model is ready, with `DeadlineExceeded` if the backend says nothing at all.
    /// Without a version, the backend chooses.
    async fn describe(&self, version: Option<&str>) -> Result<Description>;

    async fn infer(&self, call: Call) -> Result<Reply>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub versions: Vec<String>,
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
    /// What the exporter left with the model, as the text of a Python dictionary.
    pub metadata: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The request's id, for the server's log.
    pub id: String,
    pub version: Option<String>,
    pub input: Tensor,
    /// The names of the outputs to send back; a backend may send more.
    pub outputs: Vec<String>,
    /// When the caller stops waiting, so that a server can drop work that is too late.
    pub deadline: Instant,
}

#[derive(Debug)]
pub struct Reply {
    /// The version that answered; empty if the server does not say.
    pub version: String,
    pub outputs: Vec<Tensor>,
}
