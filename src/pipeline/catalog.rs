//! From the operator's flags to the models on offer.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::model::{Model, Offer};
use super::names;
use crate::backend::{Backend, Engine, GrpcServer, ModelFile};
use crate::error::{Code, Result};
use crate::storage::read_text;

const DEMO: &[u8] = include_bytes!("../../models/demo.onnx");

pub const DEMO_NOTE: &str = "This is the built-in demo model, which finds only drawn circles, triangles, stars and \
    rings. Serve your own with `--model model.onnx`, or with `--backend grpc://HOST:8001 --model NAME`.";

/// Where the models come from.
pub struct Sources {
    pub backend: Option<String>,
    pub backend_timeout: Duration,
    /// Names on the backend, or else ONNX files. With neither, the demo is served.
    pub models: Vec<String>,
    pub labels: Option<PathBuf>,
    pub engine: EngineChoice,
    pub onnxruntime: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum EngineChoice {
    Auto,
    Rten,
    OnnxRuntime,
}

/// The models on offer; the first is the default.
pub struct Catalog(Vec<Arc<Model>>);

impl Catalog {
    /// A model on a server may come later; a file that cannot be served is an error now.
    pub async fn open(sources: &Sources, default_version: Option<&str>) -> anyhow::Result<Self> {
        let read_labels = |path: &PathBuf| {
            let names = read_text(path).and_then(|text| names::from_labels(&text));
            names.with_context(|| format!("cannot read the labels in {}", path.display()))
        };
        let labels = sources.labels.as_ref().map(read_labels).transpose()?;
        let (runs_on, backends) = match &sources.backend {
            Some(url) => on_server(&GrpcServer::new(url, sources.backend_timeout)?, &sources.models)?,
            None => in_process(&choose_engine(sources)?, &sources.models)?,
        };

        let is_demo = sources.models.is_empty();
        let mut models: Vec<Arc<Model>> = Vec::new();
        for (name, backend) in backends {
            ensure!(models.iter().all(|model| model.name != name), "two models are named {name:?}");
            let (runs_on, labels, default_version) = (runs_on.clone(), labels.clone(), default_version.map(Into::into));
            let model = Model::watch(Offer { name, runs_on, is_demo, backend, labels, default_version }).await;
            if sources.backend.is_none() {
                model.status().with_context(|| format!("cannot serve model {:?}", model.name))?;
            }
            models.push(model);
        }
        if is_demo {
            tracing::info!("{DEMO_NOTE}");
        }
        Ok(Self(models))
    }

    pub fn models(&self) -> &[Arc<Model>] {
        &self.0
    }

    pub fn find(&self, name: Option<&str>) -> Result<&Arc<Model>> {
        self.0.iter().find(|model| name.is_none_or(|name| model.name == name)).ok_or_else(|| {
            let names = self.0.iter().map(|model| model.name.as_str()).collect::<Vec<_>>().join(", ");
            Code::ModelNotFound.because(format!("no model {:?} is served here, only {names}", name.unwrap_or_default()))
        })
    }
}

/// What the models run on, and each one's name and backend.
type Backends = (String, Vec<(String, Box<dyn Backend>)>);

fn on_server(server: &GrpcServer, names: &[String]) -> anyhow::Result<Backends> {
    ensure!(!names.is_empty(), "--backend needs --model NAME, the model's name on that server");
    Ok(("gRPC".into(), names.iter().map(|name| (name.clone(), server.model(name))).collect()))
}

fn in_process(engine: &Engine, files: &[String]) -> anyhow::Result<Backends> {
    let load = |path: &Path| {
        let backend = engine.load(ModelFile::Path(path)).with_context(|| format!("cannot load {}", path.display()))?;
        anyhow::Ok((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), backend))
    };
    let backends = match files {
        [] => vec![("demo".into(), engine.load(ModelFile::BuiltIn(DEMO))?)],
        _ => files.iter().map(Path::new).map(load).collect::<anyhow::Result<_>>()?,
    };
    Ok((engine.to_string(), backends))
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
