//! The TOML file of models. Its keys are named as the flags are, and the flags are its defaults.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use seggate_vision::text::read_text;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::{Table, Value};

use super::config::{ModelConfig, ModelSettings, Origin};
use super::location::ModelLocation;
use super::names::Labels;
use super::overrides::{Overrides, parse_input_size, parse_layout};
use crate::backend::{Purpose, ServerSettings};
use crate::options::{Defaults, as_query_text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    models: Vec<ModelEntry>,
    /// These two are the server's, which reads them itself.
    cameras: Option<IgnoredAny>,
    notify: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelEntry {
    name: String,
    /// An ONNX file, a URL or an official name, to run in this process.
    file: Option<String>,
    backend: Option<Value>,
    /// The model's name on the backend, if that is another.
    backend_name: Option<String>,
    backend_token_file: Option<PathBuf>,
    backend_ca: Option<PathBuf>,
    backend_cert: Option<PathBuf>,
    backend_key: Option<PathBuf>,
    backend_host: Option<String>,
    backend_tls_name: Option<String>,
    shared_memory: Option<bool>,
    #[serde(default)]
    passthrough: bool,
    /// A file, or the names themselves.
    labels: Option<Value>,
    layout: Option<String>,
    imgsz: Option<Value>,
    /// The defaults for the request options.
    #[serde(default)]
    defaults: Table,
}

/// An error has the number of its line but not the line's text, nor any address, since those may hold a password.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let is_address = |part: &str| part.contains(":/") || part.contains('@');
        let parts = error.message().split('"').map(|part| if is_address(part) { "..." } else { part });
        anyhow!("line {}: {}", before.matches('\n').count() + 1, parts.collect::<Vec<_>>().join("\""))
    })
}

pub fn read(path: &Path, flags: &ModelSettings, defaults: &Defaults) -> anyhow::Result<Vec<ModelConfig>> {
    let File { models, cameras, notify } = read_toml(path)?;
    ensure!(!models.is_empty() || cameras.or(notify).is_some(), "it lists no model");
    let folder = path.parent().unwrap_or(Path::new(""));
    let config = |entry: ModelEntry| {
        let about = format!("model {:?}", entry.name);
        entry.config(folder, flags, defaults).context(about)
    };
    models.into_iter().map(config).collect()
}

impl ModelEntry {
    /// Paths count from `folder`.
    fn config(self, folder: &Path, flags: &ModelSettings, defaults: &Defaults) -> anyhow::Result<ModelConfig> {
        ensure!(
            !self.name.is_empty() && self.name.trim() == self.name,
            "a name cannot be empty or have spaces around it"
        );
        let origin = self.origin(folder, flags)?;
        let overrides = &flags.overrides;
        let labels = match &self.labels {
            None => overrides.labels.clone(),
            Some(Value::Array(names)) => Some(names.iter().map(as_text).collect::<Vec<_>>().into()),
            Some(path) => Some(Labels::read(&folder.join(as_text(path)))?),
        };
        let layout = self.layout.as_deref().map(parse_layout).transpose().map_err(|why| anyhow!(why))?;
        let size = self
            .imgsz
            .map(|size| parse_input_size(&as_text(&size)))
            .transpose()
            .map_err(|why| anyhow!("imgsz: {why}"))?;
        let overrides = Overrides {
            labels,
            layout: layout.or(overrides.layout),
            input_size: size.or(overrides.input_size),
            ..*overrides
        };

        ensure!(!self.defaults.contains_key("model"), "`model` has no place among a model's defaults");
        let own = self.defaults.iter().map(|(name, value)| (name.clone(), as_text(value)));
        let defaults = defaults.with_settings(&own.collect())?;
        let purpose = if self.passthrough { Purpose::Passthrough } else { Purpose::Tensors };
        Ok(ModelConfig { name: self.name, origin, purpose, overrides, defaults })
    }

    fn origin(&self, folder: &Path, flags: &ModelSettings) -> anyhow::Result<Origin> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| folder.join(path));
        // The flags' credentials are for the flags' server, and are sent to no other.
        let base = match (&self.file, &self.backend) {
            (Some(_), Some(_)) => bail!("give it either `file` or `backend`, not both"),
            (Some(_), None) if self.passthrough => bail!("`passthrough` is for a model on a backend"),
            (Some(file), None) => return ModelLocation::new(file, folder, flags.mirror.as_ref()).map(Origin::File),
            (None, Some(urls)) => {
                let urls = as_text(urls).split(',').map(Into::into).collect();
                ServerSettings { urls, timeout: flags.server.timeout, ..ServerSettings::default() }
            }
            (None, None) if flags.server.urls.is_empty() => bail!("give it a `file` or a `backend`"),
            (None, None) => flags.server.clone(),
        };
        let server = ServerSettings {
            token_file: path(&self.backend_token_file).or(base.token_file),
            ca: path(&self.backend_ca).or(base.ca),
            cert: path(&self.backend_cert).or(base.cert),
            key: path(&self.backend_key).or(base.key),
            host: self.backend_host.clone().or(base.host),
            tls_name: self.backend_tls_name.clone().or(base.tls_name),
            shared_memory: self.shared_memory.unwrap_or(base.shared_memory),
            ..base
        };
        Ok(Origin::Server { server: server.into(), name: self.backend_name.as_ref().unwrap_or(&self.name).clone() })
    }
}

/// The value as it would be typed after a flag.
fn as_text(value: &Value) -> String {
    as_query_text(&as_json(value))
}

fn as_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Array(items) => items.iter().map(as_json).collect(),
        Value::Table(items) => items.iter().map(|(key, item)| (key.clone(), as_json(item))).collect(),
        // JSON has no dates, and a version may well be one.
        Value::Datetime(time) => time.to_string().into(),
        plain => serde_json::json!(plain),
    }
}
