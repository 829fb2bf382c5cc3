//! The flags that commands share: the models, the options' defaults and the limits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, value_parser};
use seggate_engine::{LimitSettings, Mode, Segmenter, Settings};
use seggate_vision::Fonts;

use super::backend_flags::BackendFlags;
use super::logging::LogFormat;
use super::model_flags::ModelFlags;
use super::option_flags::{AllOptions, OptionFlags, OptionSet};
use super::seconds::seconds;
use crate::runs::Tools;
use crate::video::Ffmpeg;

// These are the flags of `serve` and `predict`. A doc comment on any of these structs would become the command's help.
#[derive(Args)]
pub struct ServingFlags {
    /// The folder for results, or s3://bucket/prefix
    #[arg(long, env = "SEGGATE_OUTPUTS", value_name = "DIR", default_value = "outputs")]
    pub outputs: PathBuf,

    #[command(flatten)]
    pub segmenter: SegmenterFlags<AllOptions>,

    /// Another model on the backend, to be offered under /v2 as it is. Repeat it for more
    #[arg(long, env = "SEGGATE_PASSTHROUGH", value_name = "NAME", value_delimiter = ',', help_heading = "Backend")]
    pub passthrough: Vec<String>,

    #[command(flatten)]
    pub font: FontFlag,

    #[command(flatten)]
    pub video: VideoFlags,

    /// Accept any certificate from an rtsps:// or https:// camera
    #[arg(long, env = "SEGGATE_TRUST_CAMERAS", value_parser = clap::builder::BoolishValueParser::new(), help_heading = "Video")]
    pub trust_cameras: bool,
}

#[derive(Args)]
pub struct SegmenterFlags<Set: OptionSet> {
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

impl<Set: OptionSet> SegmenterFlags<Set> {
    /// For a command. `videos` is how many videos, rasters and live streams may run at once.
    pub async fn open(&self, videos: usize, passthrough: Vec<String>) -> anyhow::Result<Arc<Segmenter>> {
        self.open_in(Mode::Batch, videos, 0, passthrough).await
    }

    pub async fn open_in(
        &self,
        mode: Mode,
        videos: usize,
        cameras: usize,
        passthrough: Vec<String>,
    ) -> anyhow::Result<Arc<Segmenter>> {
        let max_videos = videos.try_into().context("there are too many streams")?;
        let cameras = cameras.try_into().context("there are too many cameras")?;
        let settings = Settings {
            defaults: self.options.defaults()?,
            backend: self.backend.clone().into(),
            passthrough,
            limits: LimitSettings { mode, max_videos, cameras, ..self.limits.settings() },
            ..self.models.settings()
        };
        Segmenter::open(settings).await
    }
}

impl LimitFlags {
    fn settings(&self) -> LimitSettings {
        let Self { max_body_mib, deadline, max_megapixels, max_tiles, max_memory_mib, max_running, backend_wait } =
            *self;
        LimitSettings {
            max_body_mib,
            deadline,
            max_megapixels,
            max_tiles,
            max_memory_mib,
            max_running,
            backend_wait,
            ..LimitSettings::default()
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
    pub fn tools(&self, segmenter: &Arc<Segmenter>, fonts: Arc<Fonts>) -> Tools {
        let limits = &segmenter.limits;
        let ffmpeg = Ffmpeg {
            program: self.ffmpeg.clone(),
            max_pixels: u64::from(limits.megapixels) * 1_000_000,
            affordable_pixels: limits.frame_pixels(),
            max_length: self.max_video_seconds,
            deadline: limits.deadline,
        };
        Tools { segmenter: Arc::clone(segmenter), fonts, ffmpeg, meter: None }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};
    use seggate_engine::ServerSettings;

    use super::*;

    fn by_default<Flags: Args + FromArgMatches>() -> Flags {
        let command = Flags::augment_args(Command::new("seggate")).mut_args(|flag| flag.env(None));
        Flags::from_arg_matches(&command.get_matches_from(["seggate"])).unwrap()
    }

    #[test]
    fn the_limits_have_the_librarys_defaults() {
        assert_eq!(by_default::<LimitFlags>().settings(), LimitSettings::default());
    }

    #[test]
    fn a_backend_has_the_librarys_timeout() {
        assert_eq!(ServerSettings::from(by_default::<BackendFlags>()).timeout, ServerSettings::default().timeout);
    }
}
