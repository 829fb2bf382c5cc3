//! `seggate redact`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use seggate_engine::options::{Defaults, Format, Group, Options, Setting};
use seggate_vision::Fonts;

use super::flags::{SegmenterFlags, VideoFlags};
use super::help::common;
use super::interruption;
use super::locations::{draft_for, readable};
use super::model_flags::DEMO_HIDES_NOTHING;
use super::option_flags::OptionSet;
use super::terminal::{Terminal, exit_status};
use crate::runs::redact;
use crate::storage::Location;
use crate::video::StreamAddress;

#[derive(Args)]
#[command(
    mut_arg("render", |flag| flag.value_name("blur|pixelate|fill").help("How objects are hidden [default: blur]")),
    mut_arg("zone", |flag| flag.help("Always hides this polygon, such as window=0,0,300,0,300,200,0,200; it may be repeated")),
    mut_args(common(&["model", "outputs", "classes", "render", "report"])),
)]
pub struct Redact {
    /// Pictures, videos, and folders or s3:// prefixes to search for both
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The folder for results, or s3://bucket/prefix
    #[arg(long, env = "SEGGATE_OUTPUTS", value_name = "DIR")]
    outputs: PathBuf,

    /// Also write an HTML page of the results, the most doubtful first, on which to check them
    #[arg(long, env = "SEGGATE_REPORT", value_name = "FILE")]
    report: Option<PathBuf>,

    /// Write pictures in this format, and not in their own
    #[arg(long = "format", value_name = "FORMAT", ignore_case = true)]
    picture_format: Option<PictureFormat>,

    /// Leave out files whose results under --outputs were made by the same file, models and options
    #[arg(long, env = "SEGGATE_SKIP_EXISTING", value_parser = BoolishValueParser::new())]
    skip_existing: bool,

    #[command(flatten)]
    pub segmenter: SegmenterFlags<RedactOptions>,

    #[command(flatten)]
    video: VideoFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum PictureFormat {
    #[value(alias = "jpg")]
    Jpeg,
    Png,
}

pub struct RedactOptions;

impl OptionSet for RedactOptions {
    fn has(setting: &Setting) -> bool {
        matches!(setting.group, Group::Model | Group::Detection)
            || ["render", "margin", "quality", "zone", "camera_motion", "mute"].contains(&setting.name)
    }

    fn defaults() -> Options {
        Defaults::default().hiding_in_command().clone()
    }
}

impl Redact {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self { paths, outputs, report, picture_format, skip_existing, segmenter: mut flags, video } = self;
        ensure!(flags.models.name_a_model(), "redact {DEMO_HIDES_NOTHING}");
        ensure!(
            paths.iter().all(|path| StreamAddress::recognise(&path.to_string_lossy()).is_none()),
            redact::TAKES_FILES
        );
        let (paths, outputs) = (readable(paths).await?, Location::parse(outputs)?);
        redact::check_paths(&paths, &outputs)?;
        outputs.check_writable().await?;
        // The models differ in their classes, so those are shared out once the models are known.
        let command_line = flags.options.command_line.clone();
        flags.options.environment.remove("classes");
        flags.options.command_line.remove("classes");
        flags.options.command_line.remove("class_conf");
        flags.models.allow_namesakes();
        let segmenter = flags.open(1, Vec::new()).await?;
        let interrupted = interruption::catch()?;
        let run = redact::Redact {
            tools: video.tools(&segmenter, Fonts::new(None)?.into()),
            command_line,
            paths,
            outputs,
            format: picture_format.map(|format| if format == PictureFormat::Png { Format::Png } else { Format::Jpeg }),
            skip_existing,
            report: draft_for("--report", report)?,
        };
        let tally = interrupted.run_until_cancelled(run.run(&Terminal::new()?)).await;
        segmenter.close().await;
        tally.context("interrupted; the files that have no line yet have not been redacted")?.map(exit_status)
    }
}
