//! The TOML file of models. Its keys are named as the flags are, and the flags are its defaults.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use toml::{Table, Value};

use super::Server;
use super::plan::{Origin, Plan, Sources, input_size, layout, read_labels};
use crate::backend::Purpose;
use crate::pipeline::Options;
use crate::pipeline::profile::Overrides;
use crate::storage::{ModelSource, read_text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    models: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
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
    /// For the request options.
    #[serde(default)]
    defaults: Table,
}

pub fn read(path: &Path, flags: &Sources, defaults: &Options) -> anyhow::Result<Vec<Plan>> {
    let File { models } = toml::from_str(&read_text(path)?)?;
    ensure!(!models.is_empty(), "it lists no model");
    let folder = path.parent().unwrap_or(Path::new(""));
    let plan = |entry: Entry| {
        let about = format!("model {:?}", entry.name);
        entry.plan(folder, flags, defaults).context(about)
    };
    models.into_iter().map(plan).collect()
}

impl Entry {
    /// Paths count from `folder`.
    fn plan(self, folder: &Path, flags: &Sources, defaults: &Options) -> anyhow::Result<Plan> {
        ensure!(
            !self.name.is_empty() && self.name.trim() == self.name,
            "a name cannot be empty or have spaces around it"
        );
        let (origin, overrides) = (self.origin(folder, flags)?, &flags.overrides);
        let labels = match &self.labels {
            None => overrides.labels.clone(),
            Some(Value::Array(names)) => Some(names.iter().map(as_typed).collect()),
            Some(path) => Some(read_labels(&folder.join(as_typed(path)))?),
        };
        let family = self.layout.as_deref().map(layout).transpose().map_err(|why| anyhow!(why))?;
        let size =
            self.imgsz.map(|size| input_size(&as_typed(&size))).transpose().map_err(|why| anyhow!("imgsz: {why}"))?;
        let overrides =
            Overrides { labels, family: family.or(overrides.family), input_size: size.or(overrides.input_size) };

        ensure!(!self.defaults.contains_key("model"), "`model` has no place among a model's defaults");
        let defaults = defaults.with(self.defaults.iter().map(|(name, value)| (name.clone(), as_typed(value))))?;
        let purpose = if self.passthrough { Purpose::Passthrough } else { Purpose::Segmentation };
        Ok(Plan { name: self.name, origin, purpose, overrides, defaults })
    }

    fn origin(&self, folder: &Path, flags: &Sources) -> anyhow::Result<Origin> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| folder.join(path));
        // The flags' credentials are for the flags' server, and are sent to no other.
        let base = match (&self.file, &self.backend) {
            (Some(_), Some(_)) => bail!("give it either `file` or `backend`, not both"),
            (Some(_), None) if self.passthrough => bail!("`passthrough` is for a model on a backend"),
            (Some(file), None) => return ModelSource::new(file, folder, flags.mirror.as_ref()).map(Origin::File),
            (None, Some(urls)) => {
                let urls = as_typed(urls).split(',').map(Into::into).collect();
                Server { urls, timeout: flags.server.timeout, ..Server::default() }
            }
            (None, None) if flags.server.urls.is_empty() => bail!("give it a `file` or a `backend`"),
            (None, None) => flags.server.clone(),
        };
        let server = Server {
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

/// As it would be typed after a flag: `[a, b]` is `a,b`, and `{a = 0.5}` is `a:0.5`.
fn as_typed(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(flag) => flag.to_string(),
        Value::Datetime(time) => time.to_string(),
        Value::Array(items) => items.iter().map(as_typed).collect::<Vec<_>>().join(","),
        Value::Table(items) => {
            items.iter().map(|(key, item)| format!("{key}:{}", as_typed(item))).collect::<Vec<_>>().join(",")
        }
    }
}
