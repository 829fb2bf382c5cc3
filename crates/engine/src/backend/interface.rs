//! What a backend is asked, and what it answers.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use seggate_vision::Layout;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::tensor::{Parameters, Tensor, TensorSpec};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Somewhere that models run.
#[async_trait::async_trait]
pub trait Backend: Send + Sync {
    /// Fails unless the model is ready; with `DeadlineExceeded` if the backend is too busy to say.
    async fn describe(&self, model: &ModelId) -> Result<Description>;

    async fn infer(&self, call: Call) -> Result<Reply>;

    /// The document as Triton's REST interface writes it.
    async fn triton_json(&self, model: &ModelId, document: TritonDocument) -> Result<serde_json::Value> {
        Err(document.missing(model))
    }

    /// Whether the server answers nothing else while it works on a call, as last heard.
    fn is_silent_while_busy(&self) -> bool {
        false
    }

    /// Makes later calls use a new connection. Calls that are on the old one go on.
    fn reconnect(&self) {}

    /// Gives back what the server holds for this process, which is about to end.
    async fn close(&self) {}
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModelId {
    /// The name on the backend.
    pub name: String,
    /// With no version, the backend chooses one.
    pub version: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Description {
    pub versions: Vec<String>,
    pub platform: String,
    /// Some servers list no tensors.
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
    /// What the exporter left with the model, as the text of a Python dictionary.
    pub metadata: Option<String>,
    /// The SHA-256 of the model's file, and of its weights in other files. A server does not give it.
    pub digest: Option<String>,
    /// The step to which a quantised graph rounds its boxes and scores, or else 0. A server does not give it.
    pub table_step: Option<f32>,
    /// Whether the model's table has only the rows that a call's [`Demand`] wants.
    pub omits_rows: bool,
    /// Whether the model also takes smaller inputs than it lists, in multiples of its stride.
    pub takes_smaller_inputs: bool,
    /// Whether the model runs on a GPU in this process, and so takes only the one input that it lists.
    pub is_on_gpu: bool,
    /// The layout, if the backend has settled it in order to rewrite the graph.
    pub layout: Option<Layout>,
}

impl Description {
    /// Whether replies of the two models are read in the same way, whatever their versions are called.
    pub fn is_alike(&self, other: &Self) -> bool {
        self.inputs == other.inputs && self.outputs == other.outputs && self.metadata == other.metadata
    }
}

/// No reply may be longer, whatever a call allows.
pub const MAX_REPLY_BYTES: usize = 1 << 30;

#[derive(Clone, Debug)]
pub struct Call {
    pub model: ModelId,
    /// What the caller takes the model to be. A replica that describes it otherwise never gets the call.
    pub expects: Option<Arc<Description>>,
    /// The request's id, for the server's log.
    pub id: String,
    pub parameters: Parameters,
    pub inputs: Vec<Tensor>,
    /// The outputs to send; with none, all are sent. A backend may send more in any case.
    pub outputs: Vec<RequestedOutput>,
    /// What the caller will read of the reply. With `None`, it reads all of each output.
    pub demand: Option<Arc<dyn Demand>>,
    /// When the call is given up, which the server is told too.
    pub deadline: Instant,
    /// This is cancelled once nobody waits for the reply. A backend may then skip the call.
    pub abandoned: CancellationToken,
    /// A longer reply is refused with `MemoryExceeded`, before it is read.
    pub max_reply_bytes: usize,
}

impl Call {
    /// A call with no tensors and no parameters yet.
    pub fn new(model: ModelId, id: &str, deadline: Instant) -> Self {
        Self {
            model,
            expects: None,
            max_reply_bytes: MAX_REPLY_BYTES,
            id: id.into(),
            parameters: Parameters::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            demand: None,
            deadline,
            abandoned: CancellationToken::new(),
        }
    }

    pub fn output_names(&self) -> Vec<String> {
        self.outputs.iter().map(|output| output.name.clone()).collect()
    }
}

/// The part of a YOLO model's reply that the caller will read. A backend need not compute the rest.
pub trait Demand: Debug + Send + Sync {
    /// A row is read if its confidence for any class exceeds that class's threshold.
    fn threshold(&self, class_id: usize) -> f32;

    /// The rectangles of the prototypes that are read, given the reply's table. Here and in the result, the axis
    /// that goes down comes before the one that goes across.
    fn prototype_cells(&self, table: &Tensor, grid: [usize; 2]) -> Result<Vec<[Range<usize>; 2]>>;
}

/// An output that a call asks for.
#[derive(Clone, Debug)]
pub struct RequestedOutput {
    pub name: String,
    pub parameters: Parameters,
    /// The output's size in bytes, if that is known beforehand.
    pub byte_size: Option<usize>,
}

impl From<&TensorSpec> for RequestedOutput {
    fn from(output: &TensorSpec) -> Self {
        let times_axes = |width: usize| output.shape.iter().try_fold(width, |size, &axis| size.checked_mul(axis?));
        let byte_size = output.data_type.width().and_then(times_axes);
        Self { name: output.name.clone(), parameters: Parameters::new(), byte_size }
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    /// The version that answered; empty if the server does not say.
    pub version: String,
    pub parameters: Parameters,
    pub outputs: Vec<Tensor>,
}

/// What some servers tell about a model beyond its description.
#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum TritonDocument {
    Config,
    Stats,
}

impl TritonDocument {
    pub fn missing(self, model: &ModelId) -> Error {
        Code::RouteNotFound.because(format!("there is no {self} for model {:?} on this kind of server", model.name))
    }
}
