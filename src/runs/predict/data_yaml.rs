//! A YOLO dataset's `data.yaml`. It is true from the first sample on, and once a user has edited it, it is theirs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use seggate_engine::models::read_labels;
use seggate_vision::error::{Code, Result};
use seggate_vision::text::read_text;

use crate::storage::{Claim, Draft, Location, Mark, Outputs};

pub const TRAIN: &str = "train";
pub const VAL: &str = "val";

pub struct DataYaml {
    folder: PathBuf,
    /// A model that does not name its classes has none.
    class_names: Vec<String>,
    /// The splits that this run has added to, and one more than its highest class id.
    splits: BTreeSet<&'static str>,
    class_count: usize,
}

impl DataYaml {
    /// Fails if the dataset has other classes.
    pub fn open(folder: &Path, class_names: &[String]) -> anyhow::Result<Self> {
        let this =
            Self { folder: folder.into(), class_names: class_names.into(), splits: BTreeSet::new(), class_count: 0 };
        this.names().map(|_| this)
    }

    /// Makes it true for one more sample, which is about to be added. This blocks.
    pub fn include(&mut self, split: &'static str, class_count: usize) -> Result<()> {
        if self.splits.contains(split) && class_count <= self.class_count {
            return Ok(());
        }
        // Another run may have written it since.
        let names =
            self.names().map_err(|why| Code::StorageFailed.because(format!("cannot add to the dataset: {why:#}")))?;
        let class_count = class_count.max(self.class_count);
        if !self.is_the_users() {
            let text = self.text(names, split, class_count);
            let file = Location::on_disk(self.folder.join("data.yaml"));
            Draft::write_on_disk(&file, text.as_bytes(), Claim::Replace("dataset".into()))
                .map_err(Outputs::unwritable)?;
        }
        self.splits.insert(split);
        self.class_count = class_count;
        Ok(())
    }

    pub fn warn_if_unusable(&self) {
        let Ok(text) = read_text(&self.path()) else { return };
        for split in self.splits.iter().filter(|split| !text.contains(&format!("images/{split}"))) {
            tracing::warn!("data.yaml has been edited, and stays as it is; add images/{split} to it");
        }
        if self.names().is_ok_and(|names| names.len() < self.class_count) {
            tracing::warn!("data.yaml has been edited, and stays as it is; it needs {} names", self.class_count);
        }
        if self.has(TRAIN) != self.has(VAL) {
            tracing::warn!("the dataset has too few pictures to split, so it validates on those that it trains on");
        }
    }

    fn path(&self) -> PathBuf {
        self.folder.join("data.yaml")
    }

    fn has(&self, split: &str) -> bool {
        self.folder.join("images").join(split).is_dir()
    }

    fn is_the_users(&self) -> bool {
        self.path().exists() && Mark::of_own(&self.path()).is_none()
    }

    /// The model's names, and any that the file has after them.
    fn names(&self) -> anyhow::Result<Vec<String>> {
        let names = if self.path().exists() { read_labels(&self.path())? } else { self.class_names.clone() };
        ensure!(
            names.starts_with(&self.class_names),
            "its data.yaml has other classes than the model; give another folder"
        );
        Ok(names)
    }

    /// It has no `path`, so that the folder can be moved. While one split is empty, the other stands in for it.
    fn text(&self, names: Vec<String>, next_split: &str, class_count: usize) -> String {
        let or_else = |wanted, other| if wanted == next_split || self.has(wanted) { wanted } else { other };
        let (train, val) = (or_else(TRAIN, VAL), or_else(VAL, TRAIN));
        let unnamed = (names.len()..class_count.max(1)).map(|id| id.to_string());
        let rows =
            names.into_iter().chain(unnamed).enumerate().map(|(id, name)| format!("  {id}: {}\n", quoted(&name)));
        format!(
            "# Model-labelled with seggate\ntrain: images/{train}\nval: images/{val}\nnames:\n{}",
            rows.collect::<String>()
        )
    }
}

/// Without quotes, PyYAML would read a class called `no` as false. JSON's are YAML's too, but YAML escapes more.
fn quoted(name: &str) -> String {
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.into(),
    };
    serde_json::Value::from(name).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_is_read_back_as_it_was() {
        let mut rng = fastrand::Rng::with_seed(92);
        for _ in 0..2000 {
            let ranges = ['\0'..='\u{ff}', '\u{2020}'..='\u{2030}', '\u{fef0}'..='\u{1000f}'];
            let mut letter = || {
                let range = rng.choice(&ranges).unwrap().clone();
                rng.char(range)
            };
            let name: String = (0..6).map(|_| letter()).collect();
            assert_eq!(yaml_serde::from_str::<String>(&quoted(&name)).unwrap(), name);
        }
    }
}
