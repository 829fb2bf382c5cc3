//! From an ONNX file to an entry in a Triton model repository.

mod batching;
mod config;
mod dims;
mod metadata;
mod pbtxt;
mod rect;
mod repository;
mod triton_release;
mod update;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
pub use repository::{RepositoryEntry, Version};
use seggate_engine::backend::{Backend, Description, Engine, ModelFile, ModelId, Unavailable};
use seggate_engine::models::{LAYOUT_KEY, Overrides, Profile, ProfileError, TrialRun};
use seggate_engine::onnx::{Compact, Onnx};
use seggate_vision::error::Code;
use seggate_vision::{Layout, has_lost_scores};

pub struct Recipe {
    /// `None` leaves the graph as it is.
    pub compact: Option<Compact>,
    pub max_batch_size: u32,
    /// Whether an export for a fixed batch gets a free batch axis, if its graph allows that.
    pub frees_batch_axis: bool,
    pub overrides: Overrides,
    pub engine: Engine,
}

pub async fn prepare(path: &Path, recipe: &Recipe) -> anyhow::Result<Version> {
    let Recipe { compact, max_batch_size, frees_batch_axis, overrides, engine } = recipe;
    let file = bytes::Bytes::from(std::fs::read(path)?);
    let mut model = Onnx::parse(file.clone())?;
    let trial_run = if compact.is_some() { TrialRun::Always } else { TrialRun::IfNeeded };
    let profile = profile(path, &model, overrides, engine, trial_run).await;
    if let (Ok(profile), Some(_)) = (&profile, &overrides.labels) {
        let names = profile.names.iter().enumerate().map(|(id, name)| format!("{id}: {}", pbtxt::quoted(name)));
        model.set_metadata("names", format!("{{{}}}", names.collect::<Vec<_>>().join(", ")));
    }
    let external = model.external_files().iter().map(|name| beside(path, name)).collect::<anyhow::Result<_>>()?;
    let mut is_rewritten = compact.is_some();
    match profile {
        Ok(profile) => {
            if *frees_batch_axis && let Some(batched) = batching::with_batch_axis(&model, &profile, engine) {
                (model, is_rewritten) = (batched, true);
            }
            if let Some(form) = compact {
                make_compact(&mut model, &profile, form, engine).await?;
            }
        }
        // No client could use such a model, so it is not passed through either.
        Err(why) if matches!(why.downcast_ref(), Some(ProfileError::Refused(refusal)) if has_lost_scores(refusal)) => {
            return Err(why);
        }
        Err(why) if compact.is_none() && overrides.labels.is_none() => {
            tracing::warn!("seggate can only pass this model through: {why:#}")
        }
        Err(why) => return Err(why),
    }
    let file = if is_rewritten { model.to_file() } else { file };
    let outputs = match (compact, is_rewritten) {
        // A compact model's outputs leave no axis free that ONNX Runtime could work out.
        (Some(_), _) => model.outputs(),
        (None, true) => dims::resolved_outputs(&ModelFile::InMemory(file.clone()), &model, engine).await,
        (None, false) => dims::resolved_outputs(&ModelFile::Path(path.into()), &model, engine).await,
    };
    let config = config::text(&model, &outputs, *max_batch_size)?;
    triton_release::report(&model);
    Ok(Version { model: file, config, external })
}

/// `profile` is that of `model`. What the new tensors no longer show goes into the metadata.
async fn make_compact(model: &mut Onnx, profile: &Profile, form: &Compact, engine: &Engine) -> anyhow::Result<()> {
    if form.has_free_sides && !profile.input.has_free_sides {
        rect::free_sides(model, profile, engine).await?;
    }
    let head = if form.has_free_sides { profile.any_size_head.as_deref() } else { Some(&*profile.head) };
    let head = head.context("--resize rect needs a YOLO model")?;
    model.compact(&profile.input, head, form)?;
    if matches!(head.layout(), Layout::EndToEnd | Layout::RtDetr | Layout::RfDetr) {
        model.set_metadata(LAYOUT_KEY, head.layout().to_string());
    }
    if form.has_free_sides {
        let size = profile.input.size;
        model.set_metadata("imgsz", format!("[{}, {}]", size.height, size.width));
        model.set_metadata("stride", profile.stride.to_string());
    }
    Ok(())
}

/// A model with operators that no engine here has is still read, if its shapes are fixed.
async fn profile(
    path: &Path,
    model: &Onnx,
    overrides: &Overrides,
    engine: &Engine,
    trial_run: TrialRun,
) -> anyhow::Result<Profile> {
    let id = ModelId::default();
    let file = ModelFile::Path(path.into());
    let outputs = model.outputs();
    let (backend, description): (Arc<dyn Backend>, _) =
        if outputs.iter().all(|output| output.shape.iter().skip(1).all(Option::is_some)) {
            let description = Description { inputs: model.inputs(), outputs, ..Description::default() };
            let unavailable = |why| Arc::new(Unavailable(Code::UnsupportedModel.because(format!("{why:#}")))) as _;
            (engine.load(&file).unwrap_or_else(unavailable), description)
        } else {
            let backend = engine.load(&file)?;
            let description = backend.describe(&id).await?;
            (backend, description)
        };
    let description = Description { metadata: model.metadata(), table_step: Some(model.table_step()), ..description };
    Ok(Profile::learn(&*backend, id, description, overrides, trial_run).await?)
}

/// A model may be a stranger's, so it cannot name a file in another folder.
fn beside(model: &Path, name: &str) -> anyhow::Result<PathBuf> {
    ensure!(Path::new(name).file_name() == Some(name.as_ref()), "its weights must lie beside it, not in {name:?}");
    Some(model.with_file_name(name))
        .filter(|path| path.is_file())
        .with_context(|| format!("its weights, {name:?}, are missing"))
}
