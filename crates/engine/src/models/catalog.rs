//! From the user's settings and file to the models on offer.

use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use seggate_vision::error::{Code, Result};
use seggate_vision::setting::Setting;

use super::config::{ModelConfig, ModelSettings, Origin};
use super::config_file;
use super::file::Look;
use super::loader::Loader;
use super::model::Model;
use super::passthrough::Passthrough;
use crate::backend::{Device, Purpose};
use crate::options::{Defaults, Options};

/// Tells someone who has named no model what the demo is, and how to get a real model.
pub fn demo_note() -> String {
    let [official, file, name] = ["yolo26n-seg", "model.onnx", "NAME"].map(|model| Setting("model").with(model));
    let backend = Setting("backend").with("grpc://HOST:8001");
    format!(
        "This is the built-in demo model, which finds only drawn circles, triangles, stars and rings. \
         Try `{official}`, or serve your own with `{file}`, or with `{backend} {name}`."
    )
}

pub struct Catalog {
    /// The first model is the default.
    models: Vec<Arc<Model>>,
    passthrough: Vec<Arc<Passthrough>>,
    /// The default options of the first model.
    pub defaults: Defaults,
    /// How many GPUs the models have in this process.
    pub gpu_count: usize,
}

impl Catalog {
    /// A model on a server may come later. A file that cannot be served is an error only if nothing else is left.
    pub async fn open(settings: &ModelSettings, defaults: &Defaults) -> anyhow::Result<Self> {
        let configs = configs(settings, defaults)?;
        let all_local = !configs.iter().any(ModelConfig::is_on_server);
        ensure!(
            !matches!(settings.hardware.device, Device::Cuda(_)) || configs.iter().any(|config| !config.is_on_server()),
            "{} is for a model in this process; a backend chooses its own",
            Setting("device")
        );
        let mut loader = Loader::new(settings);
        let mut models = Vec::new();
        let mut passthrough = Vec::new();
        for config in configs {
            let named = loader.backend_for(&config).await?;
            match config.purpose {
                Purpose::Tensors => models.push(Model::watch(config, named)),
                Purpose::Passthrough => passthrough.push(Passthrough::watch(config, named)),
            }
        }
        let (models, passthrough) = tokio::join!(join_all(models), join_all(passthrough));

        let failure =
            |model: &Arc<Model>| Some(format!("cannot serve model {:?}: {}", model.name, model.status().err()?));
        if all_local && let Some(failures) = models.iter().map(failure).collect::<Option<Vec<_>>>() {
            anyhow::bail!(failures.join("; "));
        }
        if models.iter().any(|model| model.is_demo) {
            tracing::info!("{}", demo_note());
        }
        let defaults = models.first().map_or(defaults, |model| &model.defaults).clone();
        Ok(Self { models, passthrough, defaults, gpu_count: loader.gpu_count() })
    }

    pub async fn close(&self) {
        join_all(self.models.iter().map(|model| model.close())).await;
    }

    /// Reads each watched file again at once, whether or not it seems to have changed.
    pub async fn look_at_files(&self) {
        let own = join_all(self.models.iter().map(|model| model.look_at_file(Look::Now)));
        tokio::join!(own, join_all(self.passthrough.iter().map(|model| model.look_at_file(Look::Now))));
    }

    pub fn models(&self) -> &[Arc<Model>] {
        &self.models
    }

    pub fn passthrough(&self, name: &str) -> Option<&Arc<Passthrough>> {
        self.passthrough.iter().find(|model| model.name == name)
    }

    /// Every model of either kind, and why it cannot serve if it cannot.
    pub fn readiness(&self) -> impl Iterator<Item = (&str, Result<()>)> {
        let own = self.models.iter().map(|model| (model.name.as_str(), model.status().map(drop)));
        own.chain(self.passthrough.iter().map(|model| (model.name.as_str(), model.status().map(drop))))
    }

    /// A request's options, over the defaults of the model that they name.
    pub fn options(&self, pairs: Vec<(String, String)>) -> Result<Options> {
        let named = pairs.iter().find(|(name, value)| name == "model" && !value.trim().is_empty());
        let model = named.and_then(|(_, name)| self.find(Some(name.trim())).ok());
        model.map_or(&self.defaults, |model| &model.defaults).for_request(&pairs.into_iter().collect())
    }

    pub fn find(&self, name: Option<&str>) -> Result<&Arc<Model>> {
        self.models.iter().find(|model| name.is_none_or(|name| model.name == name)).ok_or_else(|| {
            let names = self.models.iter().map(|model| model.name.as_str()).collect::<Vec<_>>().join(", ");
            Code::ModelNotFound.because(match name {
                Some(name) if self.passthrough(name).is_some() => format!("{name:?} is served only under /v2"),
                Some(name) if !names.is_empty() => format!("no model {name:?} is served here, only {names}"),
                _ => format!("no segmentation model is served here ({})", Setting("model")),
            })
        })
    }
}

/// The models of the settings, and then those of the TOML file; with neither, the demo.
fn configs(settings: &ModelSettings, defaults: &Defaults) -> anyhow::Result<Vec<ModelConfig>> {
    let mut configs = settings.named_models(defaults)?;
    if let Some(path) = &settings.config {
        let listed = config_file::read(path, settings, defaults);
        configs.extend(listed.with_context(|| format!("cannot use {}", path.display()))?);
    }
    if configs.is_empty() {
        ensure!(
            settings.server.urls.is_empty(),
            "{} needs {}, the model's name on that server",
            Setting("backend"),
            Setting("model").with("NAME")
        );
        configs.push(settings.model("demo", Origin::Demo, Purpose::Tensors, defaults));
    }
    for (index, config) in configs.iter().enumerate() {
        let is_first = configs[..index].iter().all(|earlier| earlier.name != config.name);
        ensure!(is_first, "two models are named {:?}", config.name);
    }
    Ok(configs)
}

#[cfg(test)]
impl Catalog {
    /// A catalog of one model, on a backend of the test's choosing.
    pub async fn with_backend(backend: Arc<dyn crate::backend::Backend>) -> Self {
        let config = ModelConfig {
            name: "fake".into(),
            origin: Origin::Demo,
            purpose: Purpose::Tensors,
            overrides: Default::default(),
            defaults: Defaults::default(),
        };
        let model =
            Model::watch(config, super::loader::NamedBackend { name: "a fake".into(), backend, file: None }).await;
        Self { models: vec![model], passthrough: Vec::new(), defaults: Defaults::default(), gpu_count: 0 }
    }
}
