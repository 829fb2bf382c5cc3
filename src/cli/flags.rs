//! The flags that every command shares: the models, the options' defaults and the limits.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use strum::VariantNames;

use super::option_flags::OptionFlags;
use crate::pipeline::{Config, EngineChoice, Limits, MIB, Sources};

#[derive(Args)]
#[command(next_help_heading = "Models")]
pub struct ModelFlags {
    /// A Triton or KServe server, as grpc://HOST:PORT; without it, models run in this process
    #[arg(long, env = "SEGGATE_BACKEND", value_name = "URL", hide_env_values = true)]
    backend: Option<String>,

    /// A model's name on the backend, or else an ONNX file. Repeat it for more; the first is the default
    #[arg(long, env = "SEGGATE_MODEL", value_name = "NAME|FILE", value_delimiter = ',')]
    model: Vec<String>,

    /// Class names, one on each line; by default they come from the model
    #[arg(long, env = "SEGGATE_LABELS", value_name = "FILE")]
    labels: Option<PathBuf>,

    /// What runs ONNX files; auto takes ONNX Runtime if its library is installed
    #[arg(long, env = "SEGGATE_ENGINE", default_value = "auto", ignore_case = true,
        value_parser = PossibleValuesParser::new(EngineChoice::VARIANTS).try_map(|name| name.parse::<EngineChoice>()))]
    engine: EngineChoice,

    /// ONNX Runtime's shared library, if it is not where scripts/install-onnxruntime puts it
    #[arg(long, env = "SEGGATE_ONNXRUNTIME", value_name = "FILE")]
    onnxruntime: Option<PathBuf>,
}

impl From<ModelFlags> for Sources {
    fn from(ModelFlags { backend, model, labels, engine, onnxruntime }: ModelFlags) -> Self {
        Self { backend, models: model, labels, engine, onnxruntime }
    }
}

#[derive(Args)]
pub struct PipelineFlags {
    /// The folder for results
    #[arg(long, env = "SEGGATE_OUTPUTS", value_name = "DIR", default_value = "outputs")]
    pub outputs: PathBuf,

    /// A font for class names in scripts other than Latin, Greek and Cyrillic
    #[arg(long, env = "SEGGATE_FONT", value_name = "FILE")]
    font: Option<PathBuf>,

    #[command(flatten)]
    models: ModelFlags,

    #[command(flatten)]
    options: OptionFlags,

    /// The largest request body or picture file
    #[arg(long, env = "SEGGATE_MAX_BODY_MIB", value_name = "MIB", default_value_t = 64, help_heading = "Limits",
        value_parser = value_parser!(u32).range(1..))]
    max_body_mib: u32,

    /// How long one picture may take
    #[arg(long, env = "SEGGATE_DEADLINE", value_name = "SECONDS", default_value = "30", help_heading = "Limits",
        value_parser = seconds)]
    deadline: Duration,
}

impl From<PipelineFlags> for Config {
    fn from(flags: PipelineFlags) -> Self {
        Self {
            sources: flags.models.into(),
            defaults: flags.options.0,
            limits: Limits { body_bytes: u64::from(flags.max_body_mib) * MIB, deadline: flags.deadline },
            font: flags.font,
        }
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e8).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds from 0.001 to 100000000")
}
