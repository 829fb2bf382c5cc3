//! What runs ONNX files, and how it loads one: cut up where that gives the same answers, and else whole.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::hardware::{Device, Hardware};
use super::lazy::{Cut, LazyModel};
use super::onnxruntime::Library;
use super::pool::{Pool, VERSION, Worker};
use super::session::{Inputs, ModelFile, Session};
use crate::backend::interface::{Backend, Description};

#[derive(Clone)]
pub struct Engine {
    /// Without ONNX Runtime's library it is rten, the engine in pure Rust, which is built in unless its feature is
    /// left out.
    onnx_runtime: Option<Library>,
    is_lazy: bool,
}

impl Engine {
    pub const RTEN: Self = Self { onnx_runtime: None, is_lazy: false };

    /// Loads `library`, or else the one in its usual place.
    pub fn onnx_runtime(library: Option<&Path>, hardware: Hardware) -> anyhow::Result<Self> {
        Ok(Self { onnx_runtime: Some(Library::open(library, hardware)?), is_lazy: false })
    }

    /// The same engine for YOLO models that are given one picture at a time, of which it computes only what each
    /// call's demand wants.
    pub fn lazy(self) -> Self {
        Self { is_lazy: true, ..self }
    }

    pub fn is_onnx_runtime(&self) -> bool {
        self.onnx_runtime.is_some()
    }

    pub fn load(&self, file: ModelFile) -> anyhow::Result<Arc<dyn Backend>> {
        let cores = std::thread::available_parallelism()?.get();
        let (worker_count, threads) = self.hardware().sessions_and_threads(cores, file.byte_size()?);
        let open = |file: ModelFile, inputs| self.session(file, threads, inputs);
        let open_whole = || open(file, Inputs::Pictures).with_context(|| format!("{self} cannot read it as ONNX"));
        let first = open_whole()?;
        let mut description = describe(&*first, file)?;

        let mut unused = Some(first);
        let mut load_lazily = || {
            ensure!(self.hardware().device == Device::Cpu, "it is on a GPU");
            let cut = Cut::find(file)?;
            // The whole graph's memory is given back before the parts take theirs.
            let trial = cut.run_whole(unused.take().context("it is not loaded")?)?;
            LazyModel::load(&cut, &trial, worker_count, &open)
        };
        let workers = match self.is_lazy.then(&mut load_lazily) {
            Some(Ok(models)) => {
                tracing::info!("{file} runs lazily: boxes and masks are computed only where they are needed");
                description.omits_rows = true;
                description.takes_smaller_inputs = models.iter().all(|model| model.takes_smaller_inputs);
                models.into_iter().map(Worker::Lazy).collect()
            }
            refused => {
                if let Some(Err(why)) = refused {
                    tracing::info!("{file} runs whole, because {why:#}");
                }
                let sessions = unused.into_iter().map(Ok).chain(std::iter::repeat_with(open_whole));
                sessions.take(worker_count).map(|session| session.map(Worker::Whole)).collect::<Result<_, _>>()?
            }
        };
        Ok(Arc::new(Pool::new(description, workers)))
    }

    /// rten takes all cores for each picture.
    fn hardware(&self) -> Hardware {
        self.onnx_runtime.as_ref().map(|library| library.hardware).unwrap_or_default()
    }

    fn session(&self, file: ModelFile, threads: usize, inputs: Inputs) -> anyhow::Result<Box<dyn Session>> {
        match &self.onnx_runtime {
            Some(library) => library.load(file, threads, inputs),
            #[cfg(feature = "rten")]
            None => super::rten::load(file),
            #[cfg(not(feature = "rten"))]
            None => anyhow::bail!("this build has no engine of its own; give --onnxruntime or --backend"),
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match (self.is_onnx_runtime(), self.hardware().device) {
            (false, _) => "rten",
            (true, Device::Cpu) => "ONNX Runtime",
            (true, Device::Cuda(_)) => "ONNX Runtime with CUDA",
        })
    }
}

fn describe(session: &dyn Session, file: ModelFile) -> anyhow::Result<Description> {
    let (inputs, outputs) = session.tensors();
    Ok(Description {
        versions: vec![VERSION.into()],
        platform: "onnx".into(),
        inputs,
        outputs,
        metadata: Some(session.metadata().into_iter().collect::<serde_json::Value>().to_string()),
        digest: Some(file.digest()?),
        ..Description::default()
    })
}
