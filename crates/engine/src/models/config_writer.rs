//! A model's entry for a TOML file, as `config_file.rs` reads it.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::config::{ModelConfig, Origin};
use super::location::ModelLocation;
use crate::backend::ServerSettings;
use crate::options::Options;

/// Where a model comes from, and how it is read. The demo has none.
#[derive(Clone)]
pub struct ModelSource {
    keys: Table,
    has_own_labels: bool,
}

impl ModelSource {
    /// Paths become absolute, so that the file may lie anywhere. A token itself is never written.
    pub(super) fn of(ModelConfig { origin, overrides, .. }: &ModelConfig) -> Option<Self> {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string();
        let mut texts = match origin {
            Origin::Demo => return None,
            Origin::File(ModelLocation::Path(path)) => vec![("file", Some(absolute(path)))],
            Origin::File(ModelLocation::Download { url, sha256, .. }) => {
                vec![(
                    "file",
                    Some(sha256.as_ref().map_or_else(|| url.to_string(), |sum| format!("{url}#sha256={sum}"))),
                )]
            }
            Origin::Server { server, name } => {
                let ServerSettings { urls, token_file, ca, cert, key, host, tls_name, .. } = &**server;
                let path = |path: &Option<PathBuf>| path.as_deref().map(absolute);
                vec![
                    ("backend", Some(urls.join(","))),
                    ("backend_name", Some(name.clone())),
                    ("backend_token_file", path(token_file)),
                    ("backend_ca", path(ca)),
                    ("backend_cert", path(cert)),
                    ("backend_key", path(key)),
                    ("backend_host", host.clone()),
                    ("backend_tls_name", tls_name.clone()),
                ]
            }
        };
        texts.extend([
            ("layout", overrides.layout.map(|layout| layout.to_string())),
            ("imgsz", overrides.input_size.map(|size| size.to_string())),
        ]);
        let keys = texts.into_iter().filter_map(|(key, text)| Some((key.into(), Value::from(text?)))).collect();
        Some(Self { keys, has_own_labels: overrides.labels.is_some() })
    }

    /// The model's `[[models]]` table, with what `options` say about detection as its defaults.
    pub fn entry(&self, name: &str, class_names: &[String], options: &Options) -> anyhow::Result<String> {
        let mut entry = Table::from_iter([("name".into(), name.into())]);
        entry.extend(self.keys.clone());
        entry.extend(self.has_own_labels.then(|| ("labels".into(), class_names.to_vec().into())));
        let defaults = options
            .detection_changes()
            .into_iter()
            .map(|(setting, value)| Ok((setting.name.into(), Value::try_from(value)?)));
        entry.insert("defaults".into(), defaults.collect::<anyhow::Result<Table>>()?.into());
        Ok(Table::from_iter([("models".into(), vec![entry].into())]).to_string())
    }
}
