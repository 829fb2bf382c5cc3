//! Each version's metadata, with its class names, in the one `config.pbtxt` that all versions share.

use std::collections::BTreeMap;

use seggate_engine::backend::versions::{LATEST_METADATA, metadata_key};

use super::pbtxt::{self, Field, Value};

const PARAMETERS: &str = "parameters";
/// The metadata of a version that has none.
const NONE: &str = "\"\"";

/// A configuration's metadata parameters. The values keep their quotes and escapes, as they were typed.
#[derive(Default, PartialEq)]
pub struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub fn read(config: &str) -> Self {
        let fields = pbtxt::fields(config).unwrap_or_default();
        let entries = fields.iter().filter(|field| field.name == PARAMETERS).flat_map(|field| &field.values);
        let metadata = |entry: &Value| {
            let text = entry.get("value")?.get("string_value")?.text;
            Some((key_if_metadata(entry)?.to_owned(), text.to_owned()))
        };
        Self(entries.filter_map(metadata).collect())
    }

    /// For a configuration that describes one version.
    pub fn of_latest(metadata: Option<&str>) -> Self {
        Self(metadata.map(|text| (LATEST_METADATA.into(), pbtxt::quoted(text))).into_iter().collect())
    }

    /// The last of `versions` is the latest. Only versions whose metadata differs from the latest need a parameter of
    /// their own.
    pub fn of_versions(versions: &BTreeMap<u64, String>) -> Self {
        let Some(latest) = versions.values().next_back() else { return Self::default() };
        let others = versions.iter().filter(|(_, metadata)| *metadata != latest);
        let mut parameters: BTreeMap<_, _> = others.map(|(&number, own)| (metadata_key(number), own.clone())).collect();
        if latest != NONE {
            parameters.insert(LATEST_METADATA.into(), latest.clone());
        }
        Self(parameters)
    }

    pub fn latest(&self) -> &str {
        self.0.get(LATEST_METADATA).map_or(NONE, String::as_str)
    }

    /// Each version's metadata, with the user's edits. `generated` has what each version was packaged with, or `None`
    /// for a folder that seggate did not write.
    pub fn by_version(&self, generated: &BTreeMap<u64, Option<Parameters>>) -> BTreeMap<u64, String> {
        // A user who goes back to a version restores its configuration, which says nothing about later versions.
        let is_edited = !self.0.is_empty() && generated.values().flatten().all(|own| own.latest() != self.latest());
        let last = generated.values().next_back().and_then(Option::as_ref);
        // An edit of the latest version's names holds for each version that was packaged with the same names.
        let follows_edit =
            |own: &Self| is_edited && last.is_some_and(|last| have_same_names(own.latest(), last.latest()));
        let metadata = |number: u64, own: &Option<Self>| match (self.0.get(&metadata_key(number)), own) {
            (Some(listed), _) => listed.clone(),
            (None, Some(own)) if !follows_edit(own) => own.latest().to_owned(),
            (None, _) => self.latest().to_owned(),
        };
        generated.iter().map(|(&number, own)| (number, metadata(number, own))).collect()
    }

    /// `config` with these parameters in the place of its own metadata parameters, or `None` if it is malformed.
    pub fn write_into(&self, config: &str) -> Option<String> {
        if Self::read(config) == *self {
            return pbtxt::fields(config).map(|_| config.to_owned());
        }
        let mut config = pbtxt::replace(config, without_metadata)?;
        pbtxt::append(&mut config, &self.text());
        Some(config)
    }

    pub fn text(&self) -> String {
        let entry =
            |(key, value)| format!("{PARAMETERS} {{\n  key: \"{key}\"\n  value {{ string_value: {value} }}\n}}\n");
        self.0.iter().map(entry).collect()
    }
}

/// Whether two values that seggate generated have the same class names, or none.
pub fn have_same_names(one: &str, other: &str) -> bool {
    let names = |quoted: &str| {
        let text: String = serde_json::from_str(quoted).ok()?;
        serde_json::from_str::<serde_json::Value>(&text).ok()?.get("names").cloned()
    };
    names(one) == names(other)
}

fn key_if_metadata<'a>(entry: &Value<'a>) -> Option<&'a str> {
    let key = entry.get("key")?.text.trim_matches(['"', '\'']);
    let version = key.rsplit_once('.').and_then(|(_, number)| number.parse().ok());
    (key == LATEST_METADATA || version.is_some_and(|number| key == metadata_key(number))).then_some(key)
}

/// What is left of a field that has metadata parameters. A list may have the user's own among them.
fn without_metadata(field: &Field) -> Option<String> {
    let others = field.values.iter().filter(|entry| key_if_metadata(entry).is_none());
    let others: Vec<String> = others.map(|entry| format!("{PARAMETERS} {}", entry.text)).collect();
    (field.name == PARAMETERS && others.len() < field.values.len()).then(|| others.join("\n"))
}
