//! Which version of a model answers, and which of Triton's parameters holds that version's metadata.
//!
//! All versions share one configuration. By Ultralytics' convention its parameter `metadata` is the latest version's.
//! An earlier version whose metadata differs has a parameter of its own, such as `metadata.3`.

use super::interface::ModelId;

pub const LATEST_METADATA: &str = "metadata";

pub fn metadata_key(version: u64) -> String {
    format!("{LATEST_METADATA}.{version}")
}

/// The version that is asked for, or else the highest that is loaded. It is `None` if versions are not numbers.
pub fn answering(model: &ModelId, loaded: &[String]) -> Option<u64> {
    let asked = model.version.as_ref().and_then(|version| version.parse().ok());
    asked.or_else(|| loaded.iter().filter_map(|version| version.parse().ok()).max())
}

/// The answering version's metadata. `parameter` looks a key up in the model's configuration.
pub fn metadata(model: &ModelId, loaded: &[String], parameter: impl Fn(&str) -> Option<String>) -> Option<String> {
    let own = answering(model, loaded).and_then(|version| parameter(&metadata_key(version)));
    // An empty parameter marks a version that has no metadata, so that it borrows none.
    own.or_else(|| parameter(LATEST_METADATA)).filter(|text| !text.is_empty())
}
