//! From an ONNX file to an entry in a Triton model repository.

mod batching;
mod compact;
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
pub use compact::Compact;
pub use repository::{RepositoryEntry, Version};

use crate::backend::{Backend, Description, Engine, ModelFile, ModelId, Unavailable};
use crate::error::Code;
use crate::models::{Overrides, Profile, TrialRun};
use crate::onnx::Onnx;

pub struct Recipe {
    /// `None` leaves the graph as it is.
    pub compact: Option<Compact>,
    pub max_batch_size: u32,
    pub overrides: Overrides,
    pub engine: Engine,
}

pub async fn prepare(path: &Path, recipe: &Recipe) -> anyhow::Result<Version> {
    let Recipe { compact, max_batch_size, overrides, engine } = recipe;
    let file = bytes::Bytes::from(std::fs::read(path)?);
    let mut model = Onnx::parse(file.clone())?;
    let trial_run = if compact.is_some() { TrialRun::Always } else { TrialRun::IfNeeded };
    let profile = profile(path, &model, overrides, engine, trial_run).await;
    if let (Ok(profile), Some(_)) = (&profile, &overrides.labels) {
        let names = profile.names.iter().enumerate().map(|(id, name)| format!("{id}: {}", pbtxt::quoted(name)));
        model.set_metadata("names", format!("{{{}}}", names.collect::<Vec<_>>().join(", ")));
    }
    match (profile, compact) {
        (Ok(profile), Some(form)) => {
            if form.has_free_sides && !profile.input.has_free_sides {
                rect::free_sides(&mut model, &profile, engine).await?;
            }
            compact::rewrite(&mut model, &profile, form)?;
        }
        (Ok(_), None) => {}
        (Err(why), None) if overrides.labels.is_none() => {
            tracing::warn!("seggate can only pass this model through: {why:#}")
        }
        (Err(why), _) => return Err(why),
    }
    let external = model.external_files().iter().map(|name| beside(path, name)).collect::<anyhow::Result<_>>()?;
    // A compact model's outputs leave no axis free that ONNX Runtime could work out.
    let outputs = if compact.is_some() { model.outputs() } else { dims::resolved_outputs(path, &model, engine).await };
    let config = config::text(&model, &outputs, *max_batch_size)?;
    triton_release::report(&model);
    Ok(Version { model: if compact.is_some() { model.to_file() } else { file }, config, external })
}

/// A model with operators that no engine here has is still read, if its shapes are fixed.
async fn profile(
    path: &Path,
    model: &Onnx,
    overrides: &Overrides,
    engine: &Engine,
    trial_run: TrialRun,
) -> anyhow::Result<Profile> {
    let id = ModelId { name: String::new(), version: None };
    let outputs = model.outputs();
    let (backend, description): (Arc<dyn Backend>, _) =
        if outputs.iter().all(|output| output.shape.iter().skip(1).all(Option::is_some)) {
            let description = Description { inputs: model.inputs(), outputs, ..Description::default() };
            let unavailable = |why| Arc::new(Unavailable(Code::UnsupportedModel.because(format!("{why:#}")))) as _;
            (engine.load(ModelFile::Path(path)).unwrap_or_else(unavailable), description)
        } else {
            let backend = engine.load(ModelFile::Path(path))?;
            let description = backend.describe(&id).await?;
            (backend, description)
        };
    Ok(Profile::learn(&*backend, id, Description { metadata: model.metadata(), ..description }, overrides, trial_run)
        .await?)
}

/// A model may be a stranger's, so it cannot name a file in another folder.
fn beside(model: &Path, name: &str) -> anyhow::Result<PathBuf> {
    ensure!(Path::new(name).file_name() == Some(name.as_ref()), "its weights must lie beside it, not in {name:?}");
    Some(model.with_file_name(name))
        .filter(|path| path.is_file())
        .with_context(|| format!("its weights, {name:?}, are missing"))
}
