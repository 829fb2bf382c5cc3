//! What the operator asks to be served, before anything is loaded or connected to.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use seggate_vision::setting::Setting;

use super::location::ModelLocation;
use super::overrides::Overrides;
use crate::backend::{Hardware, Purpose, ServerSettings};
use crate::options::Defaults;

/// What runs ONNX files in this process.
#[derive(Clone, Copy, Debug, Default, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum EngineChoice {
    /// ONNX Runtime if its library can be loaded, and otherwise rten.
    #[default]
    Auto,
    /// The built-in engine, in pure Rust.
    Rten,
    /// ONNX Runtime, which is faster, and which a GPU needs.
    OnnxRuntime,
}

/// The settings that say where the models come from.
pub struct ModelSettings {
    pub server: ServerSettings,
    /// With a server, the models' names there. Otherwise files, URLs or official names.
    pub models: Vec<String>,
    /// Whether files are named by their whole paths, and not by their stems.
    pub names_by_path: bool,
    pub passthrough: Vec<String>,
    pub config: Option<PathBuf>,
    pub overrides: Overrides,
    pub engine: EngineChoice,
    pub onnxruntime: Option<PathBuf>,
    pub hardware: Hardware,
    /// Whether files run as they are, and are not cut up to compute less.
    pub whole_graph: bool,
    /// Whether a file that is replaced takes over.
    pub watches_files: bool,
    /// Where the official files are, if not at their makers'.
    pub mirror: Option<url::Url>,
}

/// One model, as the settings or the TOML file describe it.
pub struct ModelConfig {
    pub name: String,
    pub origin: Origin,
    pub purpose: Purpose,
    pub overrides: Overrides,
    pub defaults: Defaults,
}

pub enum Origin {
    Demo,
    File(ModelLocation),
    /// `name` is the model's name on that server.
    Server {
        server: Box<ServerSettings>,
        name: String,
    },
}

impl ModelConfig {
    pub fn is_on_server(&self) -> bool {
        matches!(self.origin, Origin::Server { .. })
    }

    /// The name that its backend knows it by.
    pub fn backend_name(&self) -> &str {
        if let Origin::Server { name, .. } = &self.origin { name } else { &self.name }
    }
}

impl ModelSettings {
    /// The models that the settings name, without those of the TOML file.
    pub(super) fn named_models(&self, defaults: &Defaults) -> anyhow::Result<Vec<ModelConfig>> {
        let config = |name: &str, origin, purpose| self.model(name, origin, purpose, defaults);
        let has_server = !self.server.urls.is_empty();
        let on_server = |name: &str, purpose| {
            config(name, Origin::Server { server: self.server.clone().into(), name: name.into() }, purpose)
        };

        let mut configs = Vec::new();
        for model in &self.models {
            configs.push(if has_server {
                on_server(model, Purpose::Tensors)
            } else {
                let location = ModelLocation::new(model, Path::new(""), self.mirror.as_ref())?;
                let name = if self.names_by_path && !model.contains("://") { model.clone() } else { location.name() };
                config(&name, Origin::File(location), Purpose::Tensors)
            });
        }
        ensure!(has_server || self.passthrough.is_empty(), "{} needs {}", Setting("passthrough"), Setting("backend"));
        configs.extend(self.passthrough.iter().map(|name| on_server(name, Purpose::Passthrough)));
        Ok(configs)
    }

    pub(super) fn model(&self, name: &str, origin: Origin, purpose: Purpose, defaults: &Defaults) -> ModelConfig {
        ModelConfig {
            name: name.into(),
            origin,
            purpose,
            overrides: self.overrides.clone(),
            defaults: defaults.clone(),
        }
    }
}
