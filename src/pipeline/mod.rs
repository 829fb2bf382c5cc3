//! The stages in order, and the models on offer.

mod catalog;
mod limits;
mod literal;
mod model;
mod names;
mod options;
mod outcome;
mod profile;
mod setting;
mod stages;

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub use catalog::{Catalog, DEMO_NOTE, EngineChoice, Sources};
pub use limits::{Limits, MIB};
pub use model::Model;
pub use options::{Format, Options, SETTINGS};
pub use outcome::{Instance, Outcome, Rendered, Timings};
use profile::Profile;
pub use setting::Setting;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::backend::Call;
use crate::error::{Code, Result};
use crate::storage::{Inputs, Name, Outputs, Uploads};

const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Config {
    pub sources: Sources,
    pub defaults: Options,
    pub limits: Limits,
    pub inputs: PathBuf,
    pub outputs: PathBuf,
}

/// Where a picture comes from, which also decides where its results go.
#[derive(Clone)]
pub enum Source {
    Input(Name),
    Upload(Bytes),
}

pub struct Pipeline {
    pub catalog: Catalog,
    pub defaults: Options,
    pub limits: Limits,
    pub outputs: Outputs,
    inputs: Inputs,
    uploads: Uploads,
    /// One permit for each core.
    workers: Arc<Semaphore>,
    runtime: Handle,
}

impl Pipeline {
    /// All later work runs on the caller's runtime, whichever thread asks for it.
    pub async fn start(Config { sources, defaults, limits, inputs, outputs }: Config) -> anyhow::Result<Arc<Self>> {
        let outputs = Outputs::new(outputs);
        Ok(Arc::new(Self {
            catalog: Catalog::open(&sources, defaults.version.as_deref()).await?,
            defaults,
            limits,
            inputs: Inputs::new(inputs),
            uploads: Uploads::new(outputs.clone(), limits.upload_age, limits.upload_bytes),
            outputs,
            workers: Arc::new(Semaphore::new(std::thread::available_parallelism()?.get())),
            runtime: Handle::current(),
        }))
    }

    /// Deletes the results of uploads as they grow old. It never returns.
    pub async fn expire_uploads(self: Arc<Self>) {
        loop {
            let pipeline = Arc::clone(&self);
            let _ = tokio::task::spawn_blocking(move || pipeline.uploads.make_room(0)).await;
            tokio::time::sleep(EXPIRY_INTERVAL).await;
        }
    }

    /// Dropping the future abandons the picture at its next stage.
    pub async fn run(self: &Arc<Self>, source: Source, options: Options) -> Result<Outcome> {
        let deadline = Instant::now() + self.limits.deadline;
        let task = AbortOnDropHandle::new(self.runtime.spawn(Arc::clone(self).stages(source, options, deadline)));
        tokio::time::timeout_at(deadline, task).await.map_err(|_| self.limits.too_late())??
    }

    async fn stages(self: Arc<Self>, source: Source, options: Options, deadline: Instant) -> Result<Outcome> {
        let model = Arc::clone(self.catalog.find(options.model.as_deref())?);
        let profile = model.profile(options.version.as_deref()).await?;
        let filter = profile.filter(&options)?;

        let (mut prepared, input) = {
            let (pipeline, source, profile, options) =
                (Arc::clone(&self), source.clone(), Arc::clone(&profile), options.clone());
            self.on_worker(move || stages::prepare(&pipeline.read(&source)?, &profile, &options)).await?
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
            let mut outcome = stages::finish(prepared, reply, &model.name, &profile, &filter, &options)?;
            if let (true, Rendered::Encoded(png)) = (options.stores(), &outcome.picture) {
                outcome.picture = Rendered::Stored(pipeline.store(&source, png, &outcome)?);
            }
            Ok(outcome)
        })
        .await
    }

    async fn on_worker<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let core = Arc::clone(&self.workers).acquire_owned().await;
        tokio::task::spawn_blocking(move || (work(), core).0).await?
    }

    fn read(&self, source: &Source) -> Result<Bytes> {
        let name = match source {
            Source::Upload(bytes) => return Ok(bytes.clone()),
            Source::Input(name) => name,
        };
        let mut bytes = Vec::new();
        let read = self.inputs.open(name)?.take(self.limits.body_bytes + 1).read_to_end(&mut bytes);
        match read.map_err(|cause| Code::FileNotFound.because(format!("{name} cannot be read: {cause}")))? as u64 {
            length if length > self.limits.body_bytes => Err(self.limits.body_too_large()),
            _ => Ok(bytes.into()),
        }
    }

    fn store(&self, source: &Source, png: &[u8], outcome: &Outcome) -> Result<Name> {
        let Source::Input(name) = source else { return self.uploads.store(png) };
        let (picture, boxes) = (name.result("-seg.png"), name.result("-seg.txt"));
        self.outputs.write(&[(&picture, png), (&boxes, outcome.box_lines().as_bytes())])?;
        Ok(picture)
    }
}
