//! The stages in order, and the models on offer.

mod admission;
mod catalog;
mod exported;
mod folders;
mod job;
mod limits;
mod literal;
mod model;
mod names;
mod options;
mod outcome;
mod passthrough;
mod profile;
mod setting;
mod source;
mod stages;
mod watch;
mod yolo_text;

use std::path::PathBuf;
use std::sync::Arc;

use admission::Admission;
pub use admission::Hold;
use anyhow::Context;
pub use catalog::{Catalog, DEMO_NOTE, EngineChoice, Server, Sources, input_size, layout, read_labels};
pub use folders::{Folders, PNG_SUFFIX, store_pair};
use job::Job;
pub use limits::{Limits, MIB};
pub use model::Model;
pub use options::{Delivery, Format, Masks, Options, SETTINGS};
pub use outcome::{Instance, Outcome, Rendered, Shape, Timings};
pub use passthrough::Passthrough;
pub use profile::{Overrides, Profile};
pub use setting::Setting;
pub use source::{Source, unreadable};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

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
    /// Those of the default model.
    pub defaults: Options,
    pub limits: Limits,
    pub admission: Admission,
    fonts: Fonts,
    /// One permit for each core.
    cores: Arc<Semaphore>,
    runtime: Handle,
}

impl Pipeline {
    /// All later work runs on the caller's runtime, whichever thread asks for it.
    pub async fn start(Config { sources, defaults, limits, font }: Config) -> anyhow::Result<Arc<Self>> {
        defaults.check()?;
        let font = font.map(std::fs::read).transpose().context("cannot read the --font file")?;
        let fonts = Fonts::new(font).context("--font takes a TrueType or OpenType file (.ttf, .otf, .ttc)")?;
        let catalog = Catalog::open(&sources, &defaults).await?;
        Ok(Arc::new(Self {
            fonts,
            defaults: catalog.find(None).map_or(defaults, |model| model.defaults.clone()),
            catalog,
            limits,
            admission: Admission::new(limits),
            cores: Arc::new(Semaphore::new(std::thread::available_parallelism()?.get())),
            runtime: Handle::current(),
        }))
    }

    /// A request's options, over the defaults of the model that they name.
    pub fn options(&self, pairs: Vec<(String, String)>) -> Result<Options> {
        let named = pairs.iter().find(|(name, value)| name == "model" && !value.trim().is_empty());
        let model = named.and_then(|(_, name)| self.catalog.find(Some(name.trim())).ok());
        model.map_or(&self.defaults, |model| &model.defaults).with(pairs)
    }

    /// The hold is the picture's memory, for the caller to keep until it is done with the outcome.
    /// Dropping the future abandons the picture at its next stage, or its next mask.
    pub async fn run(self: &Arc<Self>, source: Source, options: &Options, request_id: &str) -> Result<(Outcome, Hold)> {
        let job = Job {
            pipeline: Arc::clone(self),
            model: Arc::clone(self.catalog.find(options.model.as_deref())?),
            options: options.clone(),
            request_id: request_id.to_owned(),
            place: self.admission.join()?,
            abandoned: CancellationToken::new(),
        };
        let _on_leaving = job.abandoned.clone().drop_guard();
        AbortOnDropHandle::new(self.runtime.spawn(job.run(source))).await?
    }

    /// By class id. Fails if no picture could be run with these options.
    pub async fn class_names(&self, options: &Options) -> Result<Vec<String>> {
        let profile = self.catalog.find(options.model.as_deref())?.profile(options.version.as_deref()).await?;
        profile.filter(options).map(|_| profile.names.clone())
    }
}
