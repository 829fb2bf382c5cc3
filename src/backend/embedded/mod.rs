//! An ONNX model that runs in this process.

mod hardware;
mod library_path;
mod onnxruntime;
#[cfg(feature = "rten")]
mod rten;
mod session;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use self::hardware::{Device, Hardware};
pub use self::session::ModelFile;
use self::session::Session;
use super::interface::{Backend, Call, Description, ModelId, Reply};
use crate::error::{Code, Result};
use crate::tensor::Tensor;

/// A file has no versions, so it is reported as version 1, like the first on a model server.
const VERSION: &str = "1";

/// What runs ONNX files.
#[derive(Clone)]
pub enum Engine {
    /// The engine in pure Rust, which is built in unless its feature is left out.
    Rten,
    /// The faster engine, which comes from a shared library.
    OnnxRuntime(onnxruntime::Library),
}

impl Engine {
    /// Loads `library`, or else the one in its usual place.
    pub fn onnx_runtime(library: Option<&Path>, hardware: Hardware) -> anyhow::Result<Self> {
        onnxruntime::Library::open(library, hardware).map(Self::OnnxRuntime)
    }

    pub fn load(&self, file: ModelFile) -> anyhow::Result<Arc<dyn Backend>> {
        let sessions = match self {
            #[cfg(feature = "rten")]
            Self::Rten => rten::load(file).map(|session| vec![session]),
            #[cfg(not(feature = "rten"))]
            Self::Rten => anyhow::bail!("this build has no engine of its own; give --onnxruntime or --backend"),
            Self::OnnxRuntime(library) => library.load(file),
        };
        let sessions = sessions.with_context(|| format!("{self} cannot read it as ONNX"))?;
        let session = sessions.first().context("there is no core to run it on")?;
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
        let turns = Arc::new(Semaphore::new(sessions.len()));
        Ok(Arc::new(Embedded { description, turns, idle: Arc::new(Mutex::new(sessions)) }))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Rten => "rten",
            Self::OnnxRuntime(library) if library.hardware.device == Device::Cpu => "ONNX Runtime",
            Self::OnnxRuntime(_) => "ONNX Runtime with CUDA",
        })
    }
}

struct Embedded {
    description: Description,
    /// Each session runs one picture at a time, and together they use all cores.
    idle: Arc<Mutex<Vec<Box<dyn Session>>>>,
    /// One permit for each session.
    turns: Arc<Semaphore>,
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
        let turn = Arc::clone(&self.turns).acquire_owned().await;
        let idle = Arc::clone(&self.idle);
        let run = move || {
            let _held_until_the_session_is_back = turn;
            let mut session = idle.lock().pop().context("no session is idle")?;
            // The panic is caught, so that the session returns to the pool and each permit still has one.
            let outputs = catch_unwind(AssertUnwindSafe(|| session.run(&input, &names)));
            idle.lock().push(session);
            outputs.ok().context("the engine panicked")?
        };
        let outputs = tokio::task::spawn_blocking(run).await?;
        let outputs = outputs.map_err(|cause| Code::BadBackendReply.because(format!("the model failed: {cause:#}")))?;
        Ok(Reply { version: VERSION.into(), outputs, ..Reply::default() })
    }
}
