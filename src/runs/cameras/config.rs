//! The server's own part of the TOML file: its cameras, and where their events go.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use seggate_engine::models::{Catalog, read_toml};
use seggate_engine::options::{Delivery, Format, Options, as_query_text};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::video::StreamAddress;

const MAX_CAMERAS: usize = 1000;
const MAX_NAME_LETTERS: usize = 64;
/// The options that choose a part of a file, or the form of its result.
const FILE_OPTIONS: [&str; 4] = ["start", "end", "format", "overlay"];

/// Neither this nor [`CameraEntry`] has `Debug`, so that passwords cannot reach a log.
#[derive(Default, Deserialize)]
pub struct SiteFile {
    #[serde(default)]
    pub notify: Vec<String>,
    #[serde(default)]
    pub cameras: Vec<CameraEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CameraEntry {
    pub name: String,
    url: Option<String>,
    /// The name of an environment variable that holds the address.
    url_env: Option<String>,
    model: Option<String>,
    #[serde(default)]
    options: Map<String, Value>,
    #[serde(default)]
    pub(super) record: bool,
    pub(super) record_days: Option<f64>,
    pub(super) record_gib: Option<f64>,
}

impl SiteFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let file: Self = read_toml(path)?;
            ensure!(file.cameras.len() <= MAX_CAMERAS, "it lists more than {MAX_CAMERAS} cameras");
            for (index, CameraEntry { name, .. }) in file.cameras.iter().enumerate() {
                check_name(name).with_context(|| format!("camera number {}", index + 1))?;
                // Some file systems would give two such cameras one folder.
                let is_namesake = |earlier: &CameraEntry| earlier.name.to_lowercase() == name.to_lowercase();
                ensure!(!file.cameras[..index].iter().any(is_namesake), "two cameras are named {name:?}");
            }
            Ok(file)
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }
}

/// A camera's name is a part of routes, file names, MQTT topics and metrics.
fn check_name(name: &str) -> anyhow::Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    ensure!(
        is_plain && (1..=MAX_NAME_LETTERS).contains(&name.chars().count()),
        "a name has 1 to {MAX_NAME_LETTERS} letters, digits, - and _, as in \"front-door\""
    );
    ensure!(name != "jobs", "the name \"jobs\" is kept for the events of jobs");
    Ok(())
}

impl CameraEntry {
    pub(super) fn address(&self) -> anyhow::Result<StreamAddress> {
        let text = match (&self.url, &self.url_env) {
            (Some(url), None) => url.clone(),
            // The variable's name is not shown, because it may be an address that was put under the wrong key.
            (None, Some(name)) => std::env::var(name).ok().context("`url_env` names no variable that is set")?,
            _ => bail!("give it either `url` or `url_env`"),
        };
        Ok(StreamAddress::for_camera(text.trim())?)
    }

    /// The camera's options, over the defaults of its model. From now on, a file that replaces the model must suit them.
    pub(super) fn options(&self, catalog: &Catalog) -> anyhow::Result<Options> {
        if let Some(name) = FILE_OPTIONS.iter().find(|&&name| self.options.contains_key(name)) {
            bail!("the option `{name}` is for files; a camera has events, snapshots and `record`");
        }
        let own = self.options.iter().map(|(name, value)| (name.clone(), as_query_text(value)));
        let pairs = own.chain(self.model.clone().map(|model| ("model".into(), model))).collect();
        let options = catalog.options(pairs)?;
        let model = catalog.find(options.model.as_deref())?;
        ensure!(
            !(options.hides() && model.is_demo),
            "hiding needs a model of your own: the built-in demo finds only drawn shapes, and would hide nothing"
        );
        if let Ok(profile) = model.status() {
            profile.filter(&options, false)?;
        }
        model.require(format!("camera {:?}", self.name), options.clone());
        // The server's defaults for files must not end a camera's stream, or keep its frames from being hidden.
        Ok(Options { start: None, end: None, format: Format::Json, overlay: Delivery::File, ..options })
    }
}
