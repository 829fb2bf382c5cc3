//! What a `Segmenter` is opened with. The fields are named as the command's flags are, and as errors name them.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use seggate_vision::setting::Setting;
use seggate_vision::{Layout, Size};

use super::limits::{Limits, MIB, Mode};
use super::machine::{MemoryBounds, default_running};
use crate::backend::{Device, Hardware, ServerSettings};
use crate::models::{EngineChoice, Labels, ModelSettings, Overrides};
use crate::options::Defaults;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);
/// A deadline is multiplied and added to the clock, which a time like `Duration::MAX` would overflow.
const LONGEST_DEADLINE: Duration = Duration::from_secs(1_000_000);

/// Which models to open, where they run, and within which limits. The default opens the built-in demo model.
#[derive(Clone, Default)]
pub struct Settings {
    /// ONNX files, their URLs or official names, or with a `backend` the models' names there. The first is the default.
    pub model: Vec<String>,
    /// The model server. If it has no URL, the models run in this process.
    pub backend: ServerSettings,
    /// A TOML file of more models, each with its own backend, labels and defaults.
    pub config: Option<PathBuf>,
    /// A file of class names. By default they come from the model.
    pub labels: Option<PathBuf>,
    /// How to read the model's outputs, if their shapes leave that open.
    pub layout: Option<Layout>,
    /// The input size, for a model that takes any.
    pub imgsz: Option<Size>,
    /// What runs ONNX files in this process.
    pub engine: EngineChoice,
    /// ONNX Runtime's shared library, if it is not in a usual place.
    pub onnxruntime: Option<PathBuf>,
    /// What ONNX Runtime runs on.
    pub device: Device,
    /// Whether a GPU runs the network in FP16.
    pub half: bool,
    /// ONNX Runtime's threads for one picture on the CPU. By default they follow the load.
    pub engine_threads: Option<NonZeroUsize>,
    /// Whether a file's graph runs as it is, and is neither cut up for the CPU nor batched for a GPU.
    pub whole_graph: bool,
    /// A web folder with copies of the official files.
    pub model_mirror: Option<url::Url>,
    /// How much one picture, and all pictures together, may cost.
    pub limits: LimitSettings,
    /// The options that a server's requests inherit.
    #[doc(hidden)]
    pub defaults: Defaults,
    /// Models on the backend that a server offers as they are.
    #[doc(hidden)]
    pub passthrough: Vec<String>,
    /// Whether files are named by their whole paths, and not by their stems.
    #[doc(hidden)]
    pub names_by_path: bool,
}

/// The limits. Each must be above zero, and a refusal names the one that was passed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LimitSettings {
    /// The largest picture file; 64 by default.
    pub max_body_mib: u32,
    /// The largest picture; 120 by default.
    pub max_megapixels: u32,
    /// The most tiles for one picture; 1,024 by default.
    pub max_tiles: u16,
    /// The memory for all pictures in flight. The default follows `max_running`, the machine and the container.
    pub max_memory_mib: Option<u32>,
    /// How many pictures are worked on at once. The default follows the cores and the GPUs.
    pub max_running: Option<u16>,
    /// How many videos and rasters are worked on at once; 1 by default.
    pub max_videos: u16,
    /// How many live cameras run beside those; none by default.
    pub cameras: u16,
    /// How long one picture may take. By default it fails only after 30 seconds in which no picture made progress.
    pub deadline: Option<Duration>,
    /// How long to wait for a backend that is away; a minute by default. This one may be zero.
    pub backend_wait: Duration,
    /// Whether pictures wait for their turn, which is the default, or are refused under load.
    pub mode: Mode,
}

impl Settings {
    /// One model that runs in this process: an ONNX file, its URL, or an official name such as `yolo11n-seg`.
    pub fn for_model(model: impl Into<String>) -> Self {
        Self { model: vec![model.into()], ..Self::default() }
    }

    /// One model on a server, whose `url` is like `grpc://localhost:8001`.
    pub fn on_server(url: impl Into<String>, model: impl Into<String>) -> Self {
        Self {
            backend: ServerSettings { urls: vec![url.into()], ..ServerSettings::default() },
            ..Self::for_model(model)
        }
    }

    /// `max_call_bytes` is the memory that one call to a model may take.
    pub(super) fn models(&self, max_call_bytes: u64) -> anyhow::Result<ModelSettings> {
        Ok(ModelSettings {
            server: self.backend.clone(),
            models: self.model.clone(),
            names_by_path: self.names_by_path,
            passthrough: self.passthrough.clone(),
            config: self.config.clone(),
            overrides: Overrides {
                labels: self.labels.as_deref().map(Labels::read).transpose()?,
                layout: self.layout,
                input_size: self.imgsz,
                max_call_bytes: Some(max_call_bytes),
            },
            engine: self.engine,
            onnxruntime: self.onnxruntime.clone(),
            hardware: Hardware { device: self.device.clone(), threads: self.engine_threads, is_half: self.half },
            whole_graph: self.whole_graph,
            watches_files: matches!(self.limits.mode, Mode::Server { .. }),
            mirror: self.model_mirror.clone(),
        })
    }
}

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            max_body_mib: 64,
            max_megapixels: 120,
            max_tiles: 1024,
            max_memory_mib: None,
            max_running: None,
            max_videos: 1,
            cameras: 0,
            deadline: None,
            backend_wait: Duration::from_secs(60),
            mode: Mode::Batch,
        }
    }
}

impl LimitSettings {
    /// With a limit of zero, every picture would be refused or would wait for ever.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        for (name, is_zero) in [
            ("max_body_mib", self.max_body_mib == 0),
            ("max_megapixels", self.max_megapixels == 0),
            ("max_tiles", self.max_tiles == 0),
            ("max_memory_mib", self.max_memory_mib == Some(0)),
            ("max_running", self.max_running == Some(0)),
            ("max_videos", self.max_videos == 0),
            ("deadline", self.deadline == Some(Duration::ZERO)),
        ] {
            ensure!(!is_zero, "{} must be above zero", Setting(name));
        }
        ensure!(
            self.deadline <= Some(LONGEST_DEADLINE),
            "{} must be at most {LONGEST_DEADLINE:?}",
            Setting("deadline")
        );
        Ok(())
    }

    /// Fills in the limits that follow from the machine.
    pub(super) fn resolve(&self, gpus: usize, memory: MemoryBounds) -> Limits {
        let running = self.max_running.map_or_else(|| default_running(gpus), usize::from);
        // A camera's 1080p frames take as much of the budget as two pictures.
        let default_budget = || memory.budget_for(running + 2 * usize::from(self.cameras));
        Limits {
            body_bytes: u64::from(self.max_body_mib) * MIB,
            megapixels: self.max_megapixels,
            tiles: self.max_tiles.into(),
            deadline: self.deadline.unwrap_or(DEFAULT_DEADLINE),
            is_deadline_firm: self.deadline.is_some(),
            memory_bytes: self.max_memory_mib.map_or_else(default_budget, |mib| u64::from(mib) * MIB),
            running,
            mode: self.mode,
            videos: self.max_videos.into(),
            cameras: self.cameras.into(),
            backend_wait: self.backend_wait,
        }
    }
}
