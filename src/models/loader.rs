//! Gives each model its backend: an engine in this process, or a connection that models share.

use std::sync::Arc;

use anyhow::{Context, ensure};

use super::config::{EngineChoice, ModelConfig, ModelSettings, Origin};
use super::file::FileBackend;
use crate::backend::{Backend, ConnectedServer, Device, Engine, ModelFile, Purpose, ServerSettings};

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
        let is_lazy = config.purpose == Purpose::Tensors && !self.settings.whole_graph;
        let engine = if is_lazy { engine.clone().lazy() } else { engine.clone() };
        let backend = match location {
            None => engine.load(ModelFile::InMemory(DEMO))?,
            Some(location) => FileBackend::open(engine.clone(), location.clone()).await,
        };
        Ok(Runner { name: engine.to_string(), backend })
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

fn choose_engine(ModelSettings { engine, onnxruntime, hardware, .. }: &ModelSettings) -> anyhow::Result<Engine> {
    let is_cpu = hardware.device == Device::Cpu;
    if *engine == EngineChoice::Rten {
        ensure!(is_cpu, "--device cuda needs ONNX Runtime, and not --engine rten");
        return Ok(Engine::RTEN);
    }
    match Engine::onnx_runtime(onnxruntime.as_deref(), *hardware) {
        Err(why) if *engine == EngineChoice::Auto && onnxruntime.is_none() && is_cpu => {
            tracing::info!("using rten; ONNX Runtime would be faster, but {why:#}");
            Ok(Engine::RTEN)
        }
        loaded if is_cpu => loaded.context("cannot load ONNX Runtime"),
        loaded => loaded.context("cannot load ONNX Runtime for --device cuda"),
    }
}
