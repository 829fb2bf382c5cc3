//! The flags that say which models to serve.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use seggate_engine::models::{Labels, Overrides, parse_input_size, parse_layout};
use seggate_engine::{Device, EngineChoice, Settings};
use seggate_vision::{Layout, Size};
use strum::VariantNames;

/// Why a command refuses to hide with the demo. These words follow the name of what was asked for.
pub const DEMO_HIDES_NOTHING: &str =
    "needs --model or --config: the built-in demo finds only drawn shapes, and would hide nothing";

#[derive(Args)]
#[command(next_help_heading = "Models")]
pub struct ModelFlags {
    /// A model's name on the backend; or else an ONNX file, its URL, yolo11n-seg or yolo26n-seg.
    /// Repeat it for more; the first is the default
    #[arg(long, env = "SEGGATE_MODEL", value_name = "NAME|FILE|URL", value_delimiter = ',', hide_env_values = true)]
    model: Vec<String>,

    /// A TOML file of models, each with its own backend, labels and defaults
    #[arg(long, env = "SEGGATE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,

    #[command(flatten)]
    shared: SharedFlags,

    /// What runs ONNX files; auto takes ONNX Runtime if its library is installed
    #[arg(long, env = "SEGGATE_ENGINE", default_value = "auto", ignore_case = true,
        value_parser = PossibleValuesParser::new(EngineChoice::VARIANTS).try_map(|name| name.parse::<EngineChoice>()))]
    engine: EngineChoice,

    /// ONNX Runtime's shared library, if it is neither the wheel's nor that of scripts/install-onnxruntime
    #[arg(long, env = "SEGGATE_ONNXRUNTIME", value_name = "FILE")]
    onnxruntime: Option<PathBuf>,

    /// What ONNX Runtime runs on: auto (a GPU if one can be used), cpu, cuda, cuda:1 for the second GPU, or cuda:0,1
    #[arg(long, env = "SEGGATE_DEVICE", default_value = "auto")]
    device: Device,

    /// On a GPU, run the network in FP16, which is faster and changes the answers a little
    #[arg(long, env = "SEGGATE_HALF", value_parser = BoolishValueParser::new())]
    half: bool,

    /// ONNX Runtime's threads for one picture on the CPU; fewer let more pictures run at once
    /// [default: all cores for a lone picture, and 1 under load]
    #[arg(long, env = "SEGGATE_ENGINE_THREADS", value_name = "COUNT")]
    engine_threads: Option<NonZeroUsize>,

    /// Run an ONNX file's graph as it is: neither cut up for the CPU, nor made compact and batched for a GPU
    #[arg(long, env = "SEGGATE_WHOLE_GRAPH", value_parser = BoolishValueParser::new())]
    whole_graph: bool,

    #[arg(skip)]
    names_by_path: bool,
}

impl ModelFlags {
    /// Without one, the demo is served.
    pub fn name_a_model(&self) -> bool {
        !self.model.is_empty() || self.config.is_some()
    }

    /// Two runs of training both give `best.onnx`, and may well be compared.
    pub fn allow_namesakes(&mut self) {
        let stems: HashSet<_> = self.model.iter().map(|model| Path::new(model).file_stem()).collect();
        self.names_by_path = stems.len() < self.model.len();
    }

    pub fn settings(&self) -> Settings {
        Settings {
            model: self.model.clone(),
            names_by_path: self.names_by_path,
            config: self.config.clone(),
            labels: self.shared.labels.clone(),
            layout: self.shared.layout,
            imgsz: self.shared.imgsz,
            engine: self.engine,
            onnxruntime: self.onnxruntime.clone(),
            device: self.device.clone(),
            half: self.half,
            engine_threads: self.engine_threads,
            whole_graph: self.whole_graph,
            model_mirror: self.shared.model_mirror.clone(),
            ..Settings::default()
        }
    }
}

// These are the flags that `seggate package` takes too. A doc comment here would become the command's help.
#[derive(Args)]
pub struct SharedFlags {
    /// Class names, one on each line, as JSON or in a YOLO data.yaml; by default they come from the model
    #[arg(long, env = "SEGGATE_LABELS", value_name = "FILE")]
    labels: Option<PathBuf>,

    /// How to read the outputs, if their shapes leave it open: yolov5, yolov7, yolov8, end2end, efficientnms,
    /// compact, yolov7-end2end, rtdetr or rfdetr
    #[arg(long, env = "SEGGATE_LAYOUT", value_name = "LAYOUT", value_parser = parse_layout)]
    layout: Option<Layout>,

    /// The input size for a model that takes any: 640, or WIDTHxHEIGHT. It is rounded up to the stride
    #[arg(long, env = "SEGGATE_IMGSZ", value_name = "SIZE", value_parser = parse_input_size)]
    imgsz: Option<Size>,

    /// A web folder with copies of the official files, for a machine that cannot reach GitHub
    #[arg(long, env = "SEGGATE_MODEL_MIRROR", value_name = "URL", hide_env_values = true)]
    pub model_mirror: Option<url::Url>,
}

impl SharedFlags {
    pub fn overrides(&self) -> anyhow::Result<Overrides> {
        let labels = self.labels.as_deref().map(Labels::read).transpose()?;
        Ok(Overrides { labels, layout: self.layout, input_size: self.imgsz, max_call_bytes: None })
    }
}
