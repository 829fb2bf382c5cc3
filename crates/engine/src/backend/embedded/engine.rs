//! What runs ONNX files in this process, and on which device.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::bail;
use seggate_vision::{Head, InputFormat, Size};

use super::gpu::Gpus;
use super::hardware::{Device, Hardware};
use super::onnxruntime::Library;
use super::runtime::Runtime;
use super::session::ModelFile;
use super::{batch_trial, cpu};
use crate::backend::interface::{Backend, Description};
use crate::onnx::Onnx;

#[derive(Clone)]
pub struct Engine {
    runtime: Runtime,
    hardware: Hardware,
    gpus: Option<Gpus>,
    /// Whether a graph may be rewritten to compute less, or to batch.
    rewrites_graphs: bool,
}

impl Engine {
    pub fn rten() -> Self {
        Self { runtime: Runtime::Rten, hardware: Hardware::default(), gpus: None, rewrites_graphs: false }
    }

    /// Loads `library`, or else the one in its usual place. It fails if a GPU that is asked for by name cannot be used.
    pub fn onnx_runtime(library: Option<&Path>, hardware: Hardware) -> anyhow::Result<Self> {
        let library = Library::open(library)?;
        let open_gpus = |numbers: &[u8]| Gpus::open(&library, numbers, hardware.is_half);
        let gpus = match &hardware.device {
            Device::Cuda(numbers) => Some(open_gpus(numbers)?),
            Device::Auto if library.has_cuda() => {
                open_gpus(&[0]).inspect_err(|why| tracing::warn!("using the CPU, because {why:#}")).ok()
            }
            Device::Auto | Device::Cpu => None,
        };
        Ok(Self { runtime: Runtime::OnnxRuntime(library), hardware, gpus, rewrites_graphs: false })
    }

    /// The same engine for models whose replies seggate reads itself, and whose graphs it may therefore rewrite.
    pub fn rewriting_graphs(self) -> Self {
        Self { rewrites_graphs: true, ..self }
    }

    /// The same library on the CPU, for a few runs of a graph as it is.
    pub fn for_trials(&self) -> Self {
        let hardware = Hardware { threads: std::thread::available_parallelism().ok(), ..Hardware::default() };
        Self { runtime: self.runtime.clone(), hardware, gpus: None, rewrites_graphs: false }
    }

    pub fn is_onnx_runtime(&self) -> bool {
        matches!(self.runtime, Runtime::OnnxRuntime(_))
    }

    pub fn gpu_count(&self) -> usize {
        self.gpus.as_ref().map_or(0, Gpus::count)
    }

    /// Loads a model of any kind. This blocks.
    pub fn load(&self, file: &ModelFile) -> anyhow::Result<Arc<dyn Backend>> {
        self.on_gpus_or_cpu(file, |gpus| gpus.load_for_any_input(file))
    }

    /// Loads a model that has been recognised, which lets a GPU settle its shapes and rewrite its graph. This blocks.
    pub fn load_recognised(
        &self,
        file: &ModelFile,
        description: &Description,
        input: &InputFormat,
        head: &dyn Head,
    ) -> anyhow::Result<Arc<dyn Backend>> {
        self.on_gpus_or_cpu(file, |gpus| gpus.load(file, description, input, self.rewrites_graphs.then_some(head)))
    }

    /// The model with a free first axis. It fails with the reason why the model cannot batch. This blocks.
    pub fn with_batch_axis(&self, model: &Onnx, size: Size) -> anyhow::Result<Onnx> {
        batch_trial::with_batch_axis(&self.runtime, model, size)
    }

    fn on_gpus_or_cpu(
        &self,
        file: &ModelFile,
        load: impl FnOnce(&Gpus) -> anyhow::Result<Arc<dyn Backend>>,
    ) -> anyhow::Result<Arc<dyn Backend>> {
        match self.gpus.as_ref().map(load) {
            Some(Ok(backend)) => return Ok(backend),
            Some(Err(why)) if self.hardware.device != Device::Auto => bail!("it cannot run on the GPU: {why:#}"),
            Some(Err(why)) => tracing::warn!("{file} runs on the CPU, because it cannot run on the GPU: {why:#}"),
            None => {}
        }
        Ok(Arc::new(cpu::load(&self.runtime, file, self.hardware.threads, self.rewrites_graphs)?))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.runtime.fmt(f)
    }
}
