//! Gives each planned model its backend: an engine in this process, or a connection that models share.

use std::sync::Arc;

use anyhow::Context;

use super::plan::{Origin, Plan};
use super::{Server, Sources};
use crate::backend::{Backend, Engine, Missing, ModelFile, Purpose};
use crate::error::Code;

const DEMO: &[u8] = include_bytes!("../../../models/demo.onnx");

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum EngineChoice {
    Auto,
    Rten,
    OnnxRuntime,
}

/// The name of the engine or protocol, and the backend.
type Loaded = (String, Arc<dyn Backend>);

pub struct Loader<'a> {
    sources: &'a Sources,
    /// Started when the first file needs it.
    engine: Option<Engine>,
    connected: Vec<(Server, Purpose, Loaded)>,
}

impl<'a> Loader<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Self { sources, engine: None, connected: Vec::new() }
    }

    pub async fn backend(&mut self, plan: &Plan) -> anyhow::Result<Loaded> {
        let source = match &plan.origin {
            Origin::Server { server, .. } => return self.connect(server, plan.purpose).await,
            Origin::File(source) => Some(source),
            Origin::Demo => None,
        };
        let engine = match &mut self.engine {
            Some(engine) => engine,
            none => none.insert(choose_engine(self.sources)?),
        };
        let backend = match source {
            None => engine.load(ModelFile::BuiltIn(DEMO)),
            Some(source) => source.fetch().await.and_then(|path| {
                engine.load(ModelFile::Path(&path)).with_context(|| format!("cannot load {}", path.display()))
            }),
        };
        let missing = |why| Arc::new(Missing(Code::BackendUnavailable.because(format!("{why:#}")))) as _;
        Ok((engine.to_string(), backend.unwrap_or_else(missing)))
    }

    async fn connect(&mut self, server: &Server, purpose: Purpose) -> anyhow::Result<Loaded> {
        if let Some((.., loaded)) = self.connected.iter().find(|known| (&known.0, known.1) == (server, purpose)) {
            return Ok(loaded.clone());
        }
        let (protocol, replicas) = server.connect(purpose).await?;
        let loaded: Loaded = (protocol, replicas);
        self.connected.push((server.clone(), purpose, loaded.clone()));
        Ok(loaded)
    }
}

fn choose_engine(Sources { engine, onnxruntime, .. }: &Sources) -> anyhow::Result<Engine> {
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
