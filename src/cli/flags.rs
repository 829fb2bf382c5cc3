//! The flags that commands share: the models, the options' defaults and the limits.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, value_parser};
use seggate_engine::models::Catalog;
use seggate_engine::pipeline::{Limits, MIB, Pipeline};
use seggate_vision::Fonts;

use super::backend_flags::BackendFlags;
use super::container::MemoryBounds;
use super::logging::LogFormat;
use super::model_flags::ModelFlags;
use super::option_flags::{AllOptions, OptionFlags, OptionSet};
use super::seconds::seconds;
use crate::runs::Tools;
use crate::video::Ffmpeg;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);
/// One video or one tiled picture may have half of these, which is still enough to fill every session of a GPU.
const RUNNING_FOR_A_GPU: usize = 64;

// These are the flags of `serve` and `predict`. A doc comment on any of these structs would become the command's help.
#[derive(Args)]
pub struct ServingFlags {
    /// The folder for results, or s3://bucket/prefix
    #[arg(long, env = "SEGGATE_OUTPUTS", value_name = "DIR", default_value = "outputs")]
    pub outputs: PathBuf,

    #[command(flatten)]
    pub pipeline: PipelineFlags<AllOptions>,

    /// Another model on the backend, to be offered under /v2 as it is. Repeat it for more
    #[arg(long, env = "SEGGATE_PASSTHROUGH", value_name = "NAME", value_delimiter = ',', help_heading = "Backend")]
    pub passthrough: Vec<String>,

    #[command(flatten)]
    pub font: FontFlag,

    #[command(flatten)]
    pub video: VideoFlags,
}

#[derive(Args)]
pub struct PipelineFlags<Set: OptionSet> {
    /// How the log on standard error is written
    #[arg(long, env = "SEGGATE_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,

    #[command(flatten)]
    pub models: ModelFlags,

    #[command(flatten)]
    pub options: OptionFlags<Set>,

    #[command(flatten)]
    backend: BackendFlags,

    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitFlags,
}

#[derive(Args)]
struct LimitFlags {
    /// The largest request body or picture file
    #[arg(long, env = "SEGGATE_MAX_BODY_MIB", value_name = "MIB", default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    max_body_mib: u32,

    /// How long one picture may take. Without this flag, a command or a tiled picture fails only after so long
    /// with no progress [default: 30]
    #[arg(long, env = "SEGGATE_DEADLINE", value_name = "SECONDS", value_parser = seconds)]
    deadline: Option<Duration>,

    /// The largest picture
    #[arg(long, env = "SEGGATE_MAX_MEGAPIXELS", value_name = "COUNT", default_value_t = 120, value_parser = value_parser!(u32).range(1..))]
    max_megapixels: u32,

    /// The most tiles for one picture
    #[arg(long, env = "SEGGATE_MAX_TILES", value_name = "COUNT", default_value_t = 1024, value_parser = value_parser!(u16).range(1..))]
    max_tiles: u16,

    /// The memory for all pictures in flight: a quarter for their files, the rest for pixels and tensors.
    /// The default grows with --max-running on a large machine, and is lower in a small container [default: 2048]
    #[arg(long, env = "SEGGATE_MAX_MEMORY_MIB", value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    max_memory_mib: Option<u32>,

    /// How many pictures are worked on at once; by default twice the cores and at least 8, and 64 more for each GPU
    #[arg(long, env = "SEGGATE_MAX_RUNNING", value_name = "COUNT", value_parser = value_parser!(u16).range(1..))]
    max_running: Option<u16>,

    /// How long a batch or a video waits for a backend that is away, before it fails
    #[arg(long, env = "SEGGATE_BACKEND_WAIT", value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    backend_wait: Duration,
}

#[derive(Args)]
pub struct FontFlag {
    /// A font for class names in scripts other than Latin, Greek and Cyrillic
    #[arg(long, env = "SEGGATE_FONT", value_name = "FILE", help_heading = "Drawing")]
    font: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Video")]
pub struct VideoFlags {
    /// The program that reads and writes video; ffprobe must be beside it
    #[arg(long, env = "SEGGATE_FFMPEG", value_name = "FILE", default_value = "ffmpeg")]
    ffmpeg: PathBuf,

    /// The longest video file
    #[arg(long, env = "SEGGATE_MAX_VIDEO_SECONDS", value_name = "SECONDS", default_value = "86400", value_parser = seconds)]
    max_video_seconds: Duration,
}

impl<Set: OptionSet> PipelineFlags<Set> {
    /// `queue` and `videos` are as in [`Limits`].
    pub async fn start(
        &self,
        queue: Option<usize>,
        videos: usize,
        passthrough: Vec<String>,
    ) -> anyhow::Result<Arc<Pipeline>> {
        let memory = MemoryBounds::of_this_process();
        let defaults = self.options.defaults()?;
        let mut settings = self.models.settings(self.backend.clone().into(), passthrough)?;
        settings.overrides.max_call_bytes = Some(self.limits.with_defaults(0, memory).work_bytes());
        let catalog = Catalog::open(&settings, &defaults).await?;
        let limits = Limits { queue, videos, ..self.limits.with_defaults(catalog.gpu_count, memory) };
        if self.limits.max_memory_mib.is_none() {
            memory.explain(limits.memory_bytes);
        }
        Ok(Pipeline::new(catalog, limits)?)
    }
}

impl LimitFlags {
    fn with_defaults(&self, gpus: usize, memory: MemoryBounds) -> Limits {
        let running = self.max_running.map_or_else(|| default_running(gpus), usize::from);
        Limits {
            body_bytes: u64::from(self.max_body_mib) * MIB,
            megapixels: self.max_megapixels,
            tiles: self.max_tiles.into(),
            deadline: self.deadline.unwrap_or(DEFAULT_DEADLINE),
            is_deadline_firm: self.deadline.is_some(),
            memory_bytes: self.max_memory_mib.map_or_else(|| memory.budget_for(running), |mib| u64::from(mib) * MIB),
            running,
            queue: None,
            videos: 1,
            backend_wait: self.backend_wait,
        }
    }
}

impl FontFlag {
    pub fn fonts(&self) -> anyhow::Result<Arc<Fonts>> {
        let file = self.font.as_ref().map(std::fs::read).transpose().context("cannot read the --font file")?;
        Fonts::new(file).map(Arc::new).context("--font takes a TrueType or OpenType file (.ttf, .otf, .ttc)")
    }
}

impl VideoFlags {
    /// They have no meter yet.
    pub fn tools(&self, pipeline: &Arc<Pipeline>, fonts: Arc<Fonts>) -> Tools {
        let limits = &pipeline.limits;
        let ffmpeg = Ffmpeg {
            program: self.ffmpeg.clone(),
            max_pixels: u64::from(limits.megapixels) * 1_000_000,
            affordable_pixels: limits.frame_pixels(),
            max_length: self.max_video_seconds,
            deadline: limits.deadline,
        };
        Tools { pipeline: Arc::clone(pipeline), fonts, ffmpeg, meter: None }
    }
}

/// Half of the pictures wait for the model while the other half keep the cores busy.
fn default_running(gpus: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    (2 * cores).clamp(8, 1024) + gpus * RUNNING_FOR_A_GPU
}
