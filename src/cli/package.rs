//! `seggate package`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Args, value_parser};
use seggate_engine::backend::{Device, Engine, Hardware};
use seggate_engine::models::ModelLocation;
use seggate_engine::onnx::{Candidates, Compact};
use seggate_vision::Resize;
use seggate_vision::tensor::DataType;

use super::help::common;
use super::model_flags::SharedFlags;
use crate::package::{Recipe, RepositoryEntry, prepare};

#[derive(Args)]
#[command(mut_args(common(&["repository", "name", "compact"])))]
pub struct Package {
    /// An ONNX file, its URL, yolo11n-seg or yolo26n-seg
    model: String,

    /// The model's name on Triton; by default the file's stem
    #[arg(long, env = "SEGGATE_NAME")]
    name: Option<String>,

    /// Triton's model repository, which is made if need be
    #[arg(long, env = "SEGGATE_REPOSITORY", value_name = "DIR")]
    repository: PathBuf,

    /// Rewrite the graph to take bytes, and to give FP16 masks and only its best candidates.
    /// With --compact=auto, a model that cannot be rewritten stays as it is
    #[arg(long, env = "SEGGATE_COMPACT", value_name = "auto", value_parser = parse_compact, default_value = "false",
        hide_default_value = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    compact: Compacting,

    /// How many candidates a compact model gives
    #[arg(long, env = "SEGGATE_TOP_K", value_name = "COUNT", default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    top_k: u32,

    /// With rect, a compact model keeps its sides free, so that it can be served with --resize rect
    #[arg(long, env = "SEGGATE_RESIZE", value_name = "letterbox|rect", default_value = "letterbox")]
    resize: Resize,

    /// Keep a compact model's masks in FP32, for a server that cannot send FP16
    #[arg(long, env = "SEGGATE_FP32_MASKS", value_parser = BoolishValueParser::new())]
    fp32_masks: bool,

    /// The largest batch; 0 turns batching off, and leaves the graph's batch axis as it is
    #[arg(long, env = "SEGGATE_MAX_BATCH_SIZE", value_name = "COUNT", default_value_t = 8, value_parser = value_parser!(u32).range(..=4096))]
    max_batch_size: u32,

    /// Add no version if the latest is already this model
    #[arg(long, env = "SEGGATE_SKIP_UNCHANGED", value_parser = BoolishValueParser::new())]
    skip_unchanged: bool,

    /// ONNX Runtime's shared library, if it is not where scripts/install-onnxruntime puts it
    #[arg(long, env = "SEGGATE_ONNXRUNTIME", value_name = "FILE")]
    onnxruntime: Option<PathBuf>,

    #[command(flatten)]
    shared: SharedFlags,
}

#[derive(Clone, Copy, PartialEq)]
enum Compacting {
    Never,
    Always,
    IfPossible,
}

fn parse_compact(text: &str) -> Result<Compacting, &'static str> {
    if text.eq_ignore_ascii_case("auto") {
        return Ok(Compacting::IfPossible);
    }
    let is_on = BoolishValueParser::new().parse_ref(&clap::Command::default(), None, text.as_ref());
    is_on
        .map(|is_on| if is_on { Compacting::Always } else { Compacting::Never })
        .map_err(|_| "it is true, false or auto")
}

impl Package {
    /// Prints the version's folder.
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let location = ModelLocation::new(&self.model, Path::new(""), self.shared.model_mirror.as_ref())?;
        let name = self.name.unwrap_or_else(|| location.name());
        let is_plain =
            name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        ensure!(is_plain, "--name takes letters and digits, and after the first also . _ and -, not {name:?}");

        let overrides = self.shared.overrides()?;
        let entry = RepositoryEntry(self.repository.join(&name));
        let keeps_scores = entry.allows_scores();
        let is_compact = self.compact != Compacting::Never;
        if is_compact && !keeps_scores {
            tracing::warn!(
                "this entry's version_policy may serve versions without class scores, so the new one has none either; \
                 for multi_label, package it under another --name"
            );
        }
        let compact = is_compact.then_some(Compact {
            top_k: self.top_k as usize,
            has_free_sides: self.resize == Resize::Rect,
            mask_type: if self.fp32_masks { DataType::Fp32 } else { DataType::Fp16 },
            candidates: if keeps_scores { Candidates::AllScores } else { Candidates::BestClass },
        });
        let engine = engine(self.onnxruntime.as_deref());
        let path = location.fetch().await?;
        let frees_batch_axis = self.max_batch_size > 0 && entry.allows_batch_axis();
        if self.max_batch_size > 0 && !frees_batch_axis {
            tracing::warn!(
                "this entry's version_policy may serve versions that cannot batch, so the new one does not either; \
                 to batch, package it under another --name"
            );
        }
        let recipe = Recipe { compact, max_batch_size: self.max_batch_size, frees_batch_axis, overrides, engine };
        let version = match prepare(&path, &recipe).await {
            Err(why) if self.compact == Compacting::IfPossible => {
                tracing::info!("it is packaged as it is, since it cannot be made compact: {why:#}");
                prepare(&path, &Recipe { compact: None, ..recipe }).await
            }
            prepared => prepared,
        };
        let version = version.with_context(|| format!("cannot package {}", path.display()))?;

        let folder = match self.skip_unchanged.then(|| entry.find(&version)).flatten() {
            Some(folder) => entry.list_all_metadata().map(|()| folder),
            None => entry.add(&version),
        };
        let folder = folder.with_context(|| format!("cannot write to {}", entry.0.display()))?;
        writeln!(std::io::stdout(), "{}", folder.display())?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Most models can be packaged without ONNX Runtime, so a library that does not load stops nothing.
fn engine(library: Option<&Path>) -> Engine {
    let engine = Engine::onnx_runtime(library, Hardware { device: Device::Cpu, ..Hardware::default() });
    engine.map(|engine| engine.for_trials()).unwrap_or_else(|why| {
        if library.is_some() {
            tracing::warn!("cannot load --onnxruntime: {why:#}");
        }
        Engine::rten()
    })
}
