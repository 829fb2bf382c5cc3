//! The stages in order, and the models on offer.

mod catalog;
mod folders;
mod limits;
mod literal;
mod model;
mod names;
mod options;
mod outcome;
mod profile;
mod setting;
mod source;
mod stages;
mod yolo_text;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
pub use catalog::{Catalog, DEMO_NOTE, EngineChoice, Sources};
pub use folders::{Folders, store_pair};
pub use limits::{Limits, MIB};
pub use model::Model;
pub use options::{Delivery, Format, Masks, Options, SETTINGS};
pub use outcome::{Instance, Outcome, Rendered, Shape, Timings};
use profile::Profile;
pub use setting::Setting;
pub use source::Source;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::backend::Call;
use crate::error::Result;
use crate::vision::Fonts;

pub struct Config {
    pub sources: Sources,
    pub defaults: Options,
    pub limits: Limits,
    pub font: Option<PathBuf>,
}

pub struct Pipeline {
    pub catalog: Catalog,
    pub defaults: Options,
    pub limits: Limits,
    fonts: Fonts,
    /// One permit for each core.
    workers: Arc<Semaphore>,
    runtime: Handle,
}

impl Pipeline {
    /// All later work runs on the caller's runtime, whichever thread asks for it.
    pub async fn start(Config { sources, defaults, limits, font }: Config) -> anyhow::Result<Arc<Self>> {
        defaults.check()?;
        let font = font.map(std::fs::read).transpose().context("cannot read the --font file")?;
        Ok(Arc::new(Self {
            fonts: Fonts::new(font).context("--font takes a TrueType or OpenType file (.ttf, .otf, .ttc)")?,
            catalog: Catalog::open(&sources, defaults.version.as_deref()).await?,
            defaults,
            limits,
            workers: Arc::new(Semaphore::new(std::thread::available_parallelism()?.get())),
            runtime: Handle::current(),
        }))
    }

    /// Dropping the future abandons the picture at its next stage.
    pub async fn run(self: &Arc<Self>, source: Source, options: &Options) -> Result<Outcome> {
        let deadline = Instant::now() + self.limits.deadline;
        let stages = Arc::clone(self).stages(source, Arc::new(options.clone()), deadline);
        let task = AbortOnDropHandle::new(self.runtime.spawn(stages));
        tokio::time::timeout_at(deadline, task).await.map_err(|_| self.limits.too_late())??
    }

    /// By class id. Fails if no picture could be run with these options.
    pub async fn class_names(&self, options: &Options) -> Result<Vec<String>> {
        let profile = self.catalog.find(options.model.as_deref())?.profile(options.version.as_deref()).await?;
        profile.filter(options).map(|_| profile.names.clone())
    }

    async fn stages(self: Arc<Self>, source: Source, options: Arc<Options>, deadline: Instant) -> Result<Outcome> {
        let model = Arc::clone(self.catalog.find(options.model.as_deref())?);
        let profile = model.profile(options.version.as_deref()).await?;
        let filter = profile.filter(&options)?;

        let (mut prepared, input) = {
            let (limits, profile, options) = (self.limits, Arc::clone(&profile), Arc::clone(&options));
            self.on_worker(move || stages::prepare(&source.read(&limits)?, &profile, &options)).await?
        };

        // Without masks, the prototypes are a fifth of the reply that need not travel.
        let outputs = [Some(profile.layout.rows()), options.needs_masks().then(|| profile.layout.prototypes())];
        let outputs = outputs.into_iter().flatten().map(|output| output.name.clone()).collect();
        let asked = Instant::now();
        let reply = model
            .backend
            .infer(Call { version: options.version.clone(), input, outputs, timeout: deadline - asked })
            .await?;
        prepared.timings.inference = asked.elapsed();

        let pipeline = Arc::clone(&self);
        self.on_worker(move || {
            stages::finish(prepared, reply, &model.name, &profile, &filter, &options, &pipeline.fonts)
        })
        .await
    }

    async fn on_worker<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let core = Arc::clone(&self.workers).acquire_owned().await;
        tokio::task::spawn_blocking(move || (work(), core).0).await?
    }
}
