//! What becomes of `config.pbtxt`, and of the user's edits to it, when a version is added.

use std::collections::BTreeMap;

use super::metadata::{Parameters, have_same_names};
use super::pbtxt;

/// These depend on each other, because Triton leaves the batch axis out of `dims` when it batches.
const SHAPE_FIELDS: [&str; 4] = ["max_batch_size", "input", "output", "dynamic_batching"];
const OUTPUT: [&str; 1] = ["output"];

/// An entry's configurations.
pub struct Configs {
    /// `config.pbtxt`, which is empty if there is none.
    pub current: String,
    /// What was generated for each version. A folder that seggate did not write has nothing.
    pub generated: BTreeMap<u64, Option<String>>,
}

pub struct Update {
    pub config: String,
    /// What was rewritten, if that may have cost an edit.
    pub loss: Option<&'static str>,
}

impl Configs {
    /// The configuration with every version's metadata in its place, or `None` if it is malformed.
    pub fn with_all_metadata(&self) -> Option<String> {
        Parameters::of_versions(&self.metadata()).write_into(&self.current)
    }

    /// `new` is the configuration that was generated for version `number`, whose file may have the same tensors as the
    /// file of the version before it.
    pub fn with_version(&self, number: u64, new: &str, has_same_tensors: bool) -> Update {
        let previous = self.generated.values().next_back().cloned().flatten().unwrap_or_default();
        let parameters = self.parameters_with(number, new, &previous, has_same_tensors);
        let [current_settings, previous_settings, new_settings] = [&self.current, &previous, new].map(settings);
        let is_edited = !self.current.is_empty() && ![&previous_settings, &new_settings].contains(&&current_settings);
        let (kept, loss) = if !is_edited {
            (None, None)
        } else if previous_settings == new_settings {
            (Some(self.current.clone()), None)
        } else if has_same_tensors && beside_outputs(&previous) == beside_outputs(new) {
            (with_fields_of(&OUTPUT, new, &self.current), Some("its outputs are written anew"))
        } else if has_same_tensors {
            (with_fields_of(&SHAPE_FIELDS, new, &self.current), Some("its batching and dims are written anew"))
        } else {
            (None, None)
        };
        if let Some(config) = kept.and_then(|kept| parameters.write_into(&kept)) {
            return Update { config, loss };
        }
        let config = new_settings.unwrap_or_default() + &parameters.text();
        Update { config, loss: is_edited.then_some("it is written anew for this model") }
    }

    fn metadata(&self) -> BTreeMap<u64, String> {
        let read = |(&number, config): (&u64, &Option<String>)| (number, config.as_deref().map(Parameters::read));
        Parameters::read(&self.current).by_version(&self.generated.iter().map(read).collect())
    }

    /// Metadata that the user has corrected passes to the new version, unless that brings other tensors or names.
    fn parameters_with(&self, number: u64, new: &str, previous: &str, has_same_tensors: bool) -> Parameters {
        let [new, previous] = [new, previous].map(Parameters::read);
        let mut versions = self.metadata();
        let corrected = versions.values().next_back().filter(|served| *served != previous.latest());
        let inherited = corrected.filter(|_| has_same_tensors && have_same_names(previous.latest(), new.latest()));
        let metadata = inherited.map_or(new.latest(), String::as_str).to_owned();
        versions.insert(number, metadata);
        Parameters::of_versions(&versions)
    }
}

/// A configuration less its metadata, or `None` if it is malformed.
fn settings(config: &str) -> Option<String> {
    Parameters::default().write_into(config)
}

fn beside_outputs(config: &str) -> Option<String> {
    pbtxt::replace(&settings(config)?, |field| OUTPUT.contains(&field.name).then(String::new))
}

/// `edited` with the fields of these `names` taken from `new`.
fn with_fields_of(names: &[&str], new: &str, edited: &str) -> Option<String> {
    let fields = pbtxt::replace(new, |field| (!names.contains(&field.name)).then(String::new))?;
    let mut config = pbtxt::replace(edited, |field| names.contains(&field.name).then(String::new))?;
    pbtxt::append(&mut config, &fields);
    Some(config)
}
