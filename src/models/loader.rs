//! Gives each model its backend: an engine in this process, or a connection that models share.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::config::{EngineChoice, ModelConfig, ModelSettings, Origin};
use crate::backend::{Backend, ConnectedServer, Engine, ModelFile, Purpose, ServerSettings, Unavailable};
use crate::error::Code;

const DEMO: &[u8] = include_bytes!("../../models/demo.onnx");

/// What runs a model.
#[derive(Clone)]
pub struct Runner {
    /// The name of the engine or of the protocol.
    pub name: String,
    pub backend: Arc<dyn Backend>,
}

pub struct Loader<'a> {
    settings: &'a ModelSettings,
    /// The engine is started when the first file needs it.
    engine: Option<Engine>,
    connected: Vec<(ServerSettings, Purpose, Runner)>,
}

impl<'a> Loader<'a> {
    pub fn new(settings: &'a ModelSettings) -> Self {
        Self { settings, engine: None, connected: Vec::new() }
    }

    /// A file that cannot be loaded gets a runner that says why.
    pub async fn runner(&mut self, config: &ModelConfig) -> anyhow::Result<Runner> {
        let location = match &config.origin {
            Origin::Server { server, .. } => return self.connect(server, config.purpose).await,
            Origin::File(location) => Some(location),
            Origin::Demo => None,
        };
        let engine = match &mut self.engine {
            Some(engine) => engine,
            none => none.insert(choose_engine(self.settings)?),
        };
        let backend = match location {
            None => engine.load(ModelFile::BuiltIn(DEMO)),
            Some(location) => location
                .fetch()
                .await
                .and_then(|path| load_file(engine, &path).with_context(|| format!("cannot load {}", path.display()))),
        };
        let unavailable = |why| Arc::new(Unavailable(Code::BackendUnavailable.because(format!("{why:#}")))) as _;
        Ok(Runner { name: engine.to_string(), backend: backend.unwrap_or_else(unavailable) })
    }

    async fn connect(&mut self, server: &ServerSettings, purpose: Purpose) -> anyhow::Result<Runner> {
        if let Some((.., runner)) = self.connected.iter().find(|known| (&known.0, known.1) == (server, purpose)) {
            return Ok(runner.clone());
        }
        let ConnectedServer { protocol, backend } = server.connect(purpose).await?;
        let runner = Runner { name: protocol, backend };
        self.connected.push((server.clone(), purpose, runner.clone()));
        Ok(runner)
    }
}

fn load_file(engine: &Engine, path: &Path) -> anyhow::Result<Arc<dyn Backend>> {
    ensure!(path.is_file(), "there is no such file (for a model on Triton, add --backend grpc://HOST:8001)");
    let is_checkpoint = path.extension().is_some_and(|extension| extension == "pt" || extension == "pth");
    ensure!(
        !is_checkpoint,
        "export this PyTorch checkpoint first, with YOLOv5's `export.py --include onnx` or `yolo export format=onnx`"
    );
    engine.load(ModelFile::Path(path))
}

fn choose_engine(ModelSettings { engine, onnxruntime, .. }: &ModelSettings) -> anyhow::Result<Engine> {
    if *engine == EngineChoice::Rten {
        return Ok(Engine::Rten);
    }
    match Engine::onnx_runtime(onnxruntime.as_deref()) {
        Err(why) if *engine == EngineChoice::Auto && onnxruntime.is_none() => {
            tracing::info!("using rten; ONNX Runtime would be faster, but {why:#}");
            Ok(Engine::Rten)
        }
        loaded => loaded.context("cannot load ONNX Runtime"),
    }
}
