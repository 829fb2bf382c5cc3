//! A model's ONNX file: it is loaded at the start, tried again for as long as that fails, and in a server loaded anew
//! when it is replaced.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use bytes::Bytes;
use parking_lot::Mutex;
use seggate_vision::error::{Code, Result};
use seggate_vision::setting::Setting;

use super::file_loader::FileLoader;
use super::file_watch::FileWatch;
use super::location::ModelLocation;
use super::stamps::Stamps;
use crate::backend::{Backend, Call, Description, ModelFile, ModelId, Reply, Snapshot};
use crate::onnx::Onnx;
use crate::tasks::blocking;

pub struct FileBackend {
    loader: FileLoader,
    location: ModelLocation,
    /// Whether a file that is replaced takes over.
    is_watched: bool,
    state: Mutex<State>,
    /// This is held through each look, so that only one replacement is in memory, and an older never follows a newer.
    watch: tokio::sync::Mutex<FileWatch>,
}

#[derive(Default)]
struct State {
    loaded: Option<Loaded>,
    /// Why the last try failed, if it did.
    failure: Option<String>,
}

#[derive(Clone)]
struct Loaded {
    backend: Arc<dyn Backend>,
    digest: String,
}

/// When a look at a model's files reads them.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    IfDue,
    Now,
}

impl FileBackend {
    pub async fn open(loader: FileLoader, location: ModelLocation, watches_files: bool) -> Arc<Self> {
        let is_watched = watches_files && matches!(location, ModelLocation::Path(_));
        let file = Arc::new(Self { loader, location, is_watched, state: Mutex::default(), watch: Default::default() });
        file.look(Look::Now, |_| async { Ok(()) }).await;
        file
    }

    /// Whether a later look could change anything.
    pub fn needs_looks(&self) -> bool {
        self.is_watched || self.loaded().is_err()
    }

    /// The model that is loaded now. It stays in memory for as long as anyone holds it.
    pub fn loaded(&self) -> Result<Arc<dyn Backend>> {
        let State { loaded, failure } = &*self.state.lock();
        let backend = loaded.as_ref().map(|loaded| Arc::clone(&loaded.backend));
        backend.ok_or_else(|| Code::BackendUnavailable.because(failure.clone().unwrap_or_default()))
    }

    /// Why the file as it is now has not taken over from the model that is loaded.
    pub fn refusal(&self) -> Option<String> {
        let State { loaded, failure } = &*self.state.lock();
        loaded.as_ref().and(failure.as_ref()).map(|why| format!("the earlier revision is kept: {why}"))
    }

    /// Gives whether another model is loaded now. A model replaces an earlier one only if it passes `try_out`.
    pub async fn look<Trial>(&self, look: Look, try_out: impl FnOnce(Arc<dyn Backend>) -> Trial) -> bool
    where
        Trial: Future<Output = Result<()>>,
    {
        let mut watch = self.watch.lock().await;
        if !self.needs_looks() || (look == Look::IfDue && !self.is_due(&mut watch).await) {
            return false;
        }
        let mut stamps = Stamps::default();
        match self.load(&mut stamps, try_out).await {
            Ok(loaded) => {
                watch.note_success(stamps);
                let digest = loaded.digest.clone();
                let earlier = std::mem::replace(&mut *self.state.lock(), State { loaded: Some(loaded), failure: None });
                earlier.loaded.is_none_or(|earlier| earlier.digest != digest)
            }
            Err(why) => {
                watch.note_failure(stamps);
                let why = format!("{why:#}");
                let is_news = self.state.lock().failure.replace(why.clone()) != Some(why);
                if let Some(refusal) = self.refusal().filter(|_| is_news) {
                    tracing::warn!("{refusal}");
                }
                false
            }
        }
    }

    async fn is_due(&self, watch: &mut FileWatch) -> bool {
        if !self.is_watched {
            return watch.is_retry_due();
        }
        let mut moved = watch.clone();
        let Ok((is_due, looked)) = blocking(move || (moved.is_due(), moved)).await else { return false };
        *watch = looked;
        is_due
    }

    /// `stamps` gets those of the files that were read, even if they fail.
    async fn load<Trial>(
        &self,
        stamps: &mut Stamps,
        try_out: impl FnOnce(Arc<dyn Backend>) -> Trial,
    ) -> anyhow::Result<Loaded>
    where
        Trial: Future<Output = Result<()>>,
    {
        let path = self.location.fetch().await?;
        let (cannot_load, earlier) = (format!("cannot load {}", path.display()), self.state.lock().loaded.clone());
        let load = async {
            let is_first = earlier.is_none();
            let read_files = move || {
                let mut stamps = Stamps::default();
                (read(&path, &mut stamps, is_first), stamps)
            };
            let snapshot;
            (snapshot, *stamps) = blocking(read_files).await?;
            let snapshot = snapshot?;
            let digest = snapshot.digest.clone();
            if let Some(same) = earlier.filter(|earlier| earlier.digest == digest) {
                return Ok(same);
            }
            let backend = self.loader.load(ModelFile::Snapshot(snapshot.into())).await?;
            if !is_first {
                try_out(Arc::clone(&backend)).await?;
            }
            anyhow::Ok(Loaded { backend, digest })
        };
        load.await.context(cannot_load)
    }
}

#[async_trait::async_trait]
impl Backend for FileBackend {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        self.loaded()?.describe(model).await
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        self.loaded()?.infer(call).await
    }
}

/// Adds each file's stamp before it reads the file. This blocks.
fn read(path: &Path, stamps: &mut Stamps, is_first: bool) -> anyhow::Result<Snapshot> {
    stamps.add(path.into());
    ensure!(path.is_file() || is_first, "there is no such file");
    ensure!(
        path.is_file(),
        "there is no such file (for a model on Triton, add {})",
        Setting("backend").with("grpc://HOST:8001")
    );
    let is_checkpoint = path.extension().is_some_and(|extension| extension == "pt" || extension == "pth");
    ensure!(
        !is_checkpoint,
        "export this PyTorch checkpoint first, with YOLOv5's `export.py --include onnx` or `yolo export format=onnx`"
    );
    let graph = Bytes::from(std::fs::read(path)?);
    // An engine may know other formats than ONNX, and says best what is wrong with a file.
    let weight_files = Onnx::parse(graph.clone()).map(|model| model.external_files()).unwrap_or_default();
    weight_files.iter().for_each(|name| stamps.add(path.with_file_name(name)));
    let snapshot = Snapshot::take(path, graph, &weight_files)?;
    ensure!(stamps.now() == *stamps, "it changed while it was being read");
    Ok(snapshot)
}
