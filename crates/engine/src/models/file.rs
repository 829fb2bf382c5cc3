//! A model's ONNX file: it is fetched and loaded at the start, and tried again for as long as that fails.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use seggate_vision::error::{Code, Result};
use seggate_vision::setting::Setting;
use tokio::time::Instant;

use super::file_loader::FileLoader;
use super::location::ModelLocation;
use crate::backend::{Backend, Call, Description, ModelFile, ModelId, Reply};
use crate::tasks;

/// The first and the longest pause before the next try. The pause doubles after each failure.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub struct FileBackend {
    loader: FileLoader,
    location: ModelLocation,
    /// The loaded model, or the reason why the last try failed.
    loaded: Mutex<Result<Arc<dyn Backend>>>,
    backoff: Mutex<Backoff>,
}

struct Backoff {
    pause: Duration,
    last_try: Instant,
}

impl FileBackend {
    pub async fn open(loader: FileLoader, location: ModelLocation) -> Arc<Self> {
        let loaded = Mutex::new(load(&loader, &location).await);
        let backoff = Mutex::new(Backoff { pause: FIRST_PAUSE, last_try: Instant::now() });
        let file = Arc::new(Self { loader, location, loaded, backoff });
        if file.loaded().is_err() {
            tasks::repeat(&file, FIRST_PAUSE, async |file| file.try_again().await);
        }
        file
    }

    fn loaded(&self) -> Result<Arc<dyn Backend>> {
        self.loaded.lock().clone()
    }

    async fn try_again(&self) {
        let Backoff { pause, last_try } = *self.backoff.lock();
        if self.loaded().is_err() && last_try.elapsed() >= pause {
            let loaded = load(&self.loader, &self.location).await;
            *self.loaded.lock() = loaded;
            *self.backoff.lock() = Backoff { pause: LONGEST_PAUSE.min(2 * pause), last_try: Instant::now() };
        }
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

async fn load(loader: &FileLoader, location: &ModelLocation) -> Result<Arc<dyn Backend>> {
    let load = async {
        let path = location.fetch().await?;
        load_path(loader, &path).await.with_context(|| format!("cannot load {}", path.display()))
    };
    load.await.map_err(|why| Code::BackendUnavailable.because(format!("{why:#}")))
}

async fn load_path(loader: &FileLoader, path: &Path) -> anyhow::Result<Arc<dyn Backend>> {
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
    loader.load(ModelFile::Path(path.into())).await
}
