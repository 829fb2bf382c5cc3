//! An ONNX model that runs in this process.

mod onnxruntime;
mod rten;
mod session;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use tokio::sync::Mutex;

pub use self::session::ModelFile;
use self::session::Session;
use super::interface::{Backend, Call, Description, ModelId, Reply};
use crate::error::{Code, Result};
use crate::tensor::Tensor;

/// A file has no versions, so it goes by the number of a model server's first.
const VERSION: &str = "1";

/// What runs ONNX files.
#[derive(Clone)]
pub enum Engine {
    /// It is pure Rust, and always there.
    Rten,
    /// It is faster, and comes from a shared library.
    OnnxRuntime(onnxruntime::Library),
}

impl Engine {
    /// Loads `library`, or else the one that `scripts/install-onnxruntime` installs.
    pub fn onnx_runtime(library: Option<&Path>) -> anyhow::Result<Self> {
        onnxruntime::Library::open(library).map(Self::OnnxRuntime)
    }

    pub fn load(&self, file: ModelFile) -> anyhow::Result<Arc<dyn Backend>> {
        let session = match self {
            Self::Rten => rten::load(file),
            Self::OnnxRuntime(library) => library.load(file),
        };
        let session = session.with_context(|| format!("{self} cannot read it as ONNX"))?;
        let (inputs, outputs) = session.tensors();
        let metadata = Some(session.metadata().into_iter().collect::<serde_json::Value>().to_string());
        let description = Description {
            versions: vec![VERSION.into()],
            platform: "onnx".into(),
            inputs,
            outputs,
            metadata,
            digest: Some(file.digest()?),
        };
        Ok(Arc::new(Embedded { description, session: Arc::new(Mutex::new(session)) }))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if matches!(self, Self::Rten) { "rten" } else { "ONNX Runtime" })
    }
}

struct Embedded {
    description: Description,
    /// One run at a time: each engine spreads a run over all cores.
    session: Arc<Mutex<Box<dyn Session>>>,
}

#[async_trait::async_trait]
impl Backend for Embedded {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        match model.version.as_deref() {
            None | Some(VERSION) => Ok(self.description.clone()),
            Some(other) => {
                Err(Code::ModelNotFound.because(format!("no version {other:?}: a file is version {VERSION}")))
            }
        }
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        let Ok([input]) = <[Tensor; 1]>::try_from(call.inputs) else {
            return Err(Code::ModelRefused.because("a model in this process takes one input"));
        };
        let mut names: Vec<String> = call.outputs.into_iter().map(|wanted| wanted.name).collect();
        if names.is_empty() {
            names.extend(self.description.outputs.iter().map(|output| output.name.clone()));
        }
        let mut session = Arc::clone(&self.session).lock_owned().await;
        let outputs = tokio::task::spawn_blocking(move || session.run(&input, &names)).await?;
        let outputs = outputs.map_err(|cause| Code::BadBackendReply.because(format!("the model failed: {cause:#}")))?;
        Ok(Reply { version: VERSION.into(), outputs, ..Reply::default() })
    }
}
