//! Gives each model its backend: an engine in this process, or a connection that models share.

use std::sync::Arc;

use anyhow::{Context, ensure};
use seggate_vision::setting::Setting;

use super::config::{EngineChoice, ModelConfig, ModelSettings, Origin};
use super::file::FileBackend;
use super::file_loader::FileLoader;
use crate::backend::{Backend, ConnectedServer, Device, Engine, ModelFile, Purpose, ServerSettings};

const DEMO: &[u8] = include_bytes!("../../../../models/demo.onnx");

/// What runs a model.
#[derive(Clone)]
pub struct NamedBackend {
    /// The name of the engine or of the protocol.
    pub name: String,
    pub backend: Arc<dyn Backend>,
    /// The same backend, if it is a file.
    pub file: Option<Arc<FileBackend>>,
}

pub struct Loader<'a> {
    settings: &'a ModelSettings,
    /// The engine is started when the first file needs it.
    engine: Option<Engine>,
    connected: Vec<(ServerSettings, Purpose, NamedBackend)>,
}

impl<'a> Loader<'a> {
    pub fn new(settings: &'a ModelSettings) -> Self {
        Self { settings, engine: None, connected: Vec::new() }
    }

    /// A file that cannot be loaded gets a backend that says why.
    pub async fn backend_for(&mut self, config: &ModelConfig) -> anyhow::Result<NamedBackend> {
        let location = match &config.origin {
            Origin::Server { server, .. } => return self.connect(server, config.purpose).await,
            Origin::File(location) => Some(location),
            Origin::Demo => None,
        };
        let engine = match &mut self.engine {
            Some(engine) => engine,
            none => none.insert(choose_engine(self.settings)?),
        };
        let reads_replies = config.purpose == Purpose::Tensors;
        let rewrites = reads_replies && !self.settings.whole_graph;
        let loader = FileLoader {
            engine: if rewrites { engine.clone().rewriting_graphs() } else { engine.clone() },
            overrides: reads_replies.then(|| config.overrides.clone()),
        };
        let name = engine.to_string();
        let Some(location) = location else {
            return Ok(NamedBackend {
                name,
                backend: loader.load(ModelFile::InMemory(DEMO.into())).await?,
                file: None,
            });
        };
        let file = FileBackend::open(loader, location.clone(), self.settings.watches_files).await;
        Ok(NamedBackend { name, backend: Arc::clone(&file) as _, file: Some(file) })
    }

    /// How many GPUs the models so far have in this process.
    pub fn gpu_count(&self) -> usize {
        self.engine.as_ref().map_or(0, Engine::gpu_count)
    }

    async fn connect(&mut self, server: &ServerSettings, purpose: Purpose) -> anyhow::Result<NamedBackend> {
        if let Some((.., named)) = self.connected.iter().find(|known| (&known.0, known.1) == (server, purpose)) {
            return Ok(named.clone());
        }
        let ConnectedServer { protocol, backend } = server.connect(purpose).await?;
        let named = NamedBackend { name: protocol, backend, file: None };
        self.connected.push((server.clone(), purpose, named.clone()));
        Ok(named)
    }
}

/// Recent builds of ONNX Runtime report to Microsoft from the moment that they are loaded, before any call could turn
/// that off. Only the environment prevents it, and only a program's `main` can change the environment safely.
fn check_telemetry() -> anyhow::Result<()> {
    let is_decided = std::env::var_os("ORT_DISABLE_TELEMETRY").is_some();
    ensure!(is_decided, "it may send telemetry unless the environment has ORT_DISABLE_TELEMETRY=1");
    Ok(())
}

fn choose_engine(ModelSettings { engine, onnxruntime, hardware, .. }: &ModelSettings) -> anyhow::Result<Engine> {
    let needs_gpu = matches!(hardware.device, Device::Cuda(_));
    let chosen = if *engine == EngineChoice::Rten {
        ensure!(
            !needs_gpu,
            "{} needs ONNX Runtime, and not {}",
            Setting("device").with("cuda"),
            Setting("engine").with("rten")
        );
        Engine::rten()
    } else {
        match check_telemetry().and_then(|()| Engine::onnx_runtime(onnxruntime.as_deref(), hardware.clone())) {
            Err(why) if *engine == EngineChoice::Auto && onnxruntime.is_none() && !needs_gpu => {
                tracing::info!("using rten; ONNX Runtime would be faster, but {why:#}");
                Engine::rten()
            }
            loaded if needs_gpu => {
                loaded.with_context(|| format!("cannot load ONNX Runtime for {}", Setting("device").with("cuda")))?
            }
            loaded => loaded.context("cannot load ONNX Runtime")?,
        }
    };
    if hardware.is_half && chosen.gpu_count() == 0 {
        tracing::warn!("{} is for a GPU, and none is in use, so models keep their own precision", Setting("half"));
    }
    Ok(chosen)
}
