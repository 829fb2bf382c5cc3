//! A YOLO dataset that trains as it is: `images` and `labels`, each with `train` and `val`, and `data.yaml`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::codec::{self, Encoding};
use crate::error::Result;
use crate::formats::{picture, yolo};
use crate::models::read_labels;
use crate::pipeline::{Outcome, Permit};
use crate::storage::{Mark, Outputs, RelativePath};

const TRAIN: &str = "train";
const VAL: &str = "val";
/// One picture in so many is for validation.
const VAL_EVERY: u64 = 5;

pub struct YoloDataset {
    folder: Outputs,
    /// The number of classes as far as the samples show, for a model that does not say.
    class_count: AtomicUsize,
}

/// One picture and its labels.
pub struct Sample {
    picture: Vec<u8>,
    extension: &'static str,
    labels: String,
    class_count: usize,
}

impl Sample {
    /// A JPEG is kept as it is, since trainers turn it upright too. Any other picture becomes a PNG of the very pixels
    /// that the model saw, which the outcome must then have.
    pub async fn new(outcome: &Outcome, tolerance: f32) -> Result<Self> {
        let jpeg = Some(outcome.file.bytes()).filter(|file| file.starts_with(b"\xff\xd8\xff")).map(Vec::from);
        let found = Arc::clone(&outcome.segmentation);
        let pixels = outcome.picture.as_ref().filter(|_| jpeg.is_none()).cloned();
        let sample = move |permit: &Permit| {
            let (picture, extension) = match jpeg {
                Some(jpeg) => (jpeg, ".jpg"),
                None => {
                    (codec::encode(picture::kept(pixels)?.into(), Encoding::Png, found.icc_profile.as_deref())?, ".png")
                }
            };
            let labels = if found.profile.has_masks() {
                yolo::outline_lines(&found, tolerance, permit)?
            } else {
                found.instances.iter().map(|instance| yolo::box_label(instance, found.size) + "\n").collect()
            };
            let class_count = found.instances.iter().map(|instance| instance.class_id + 1).max().unwrap_or(0);
            Ok(Self { picture, extension, labels, class_count })
        };
        outcome.permit.on_worker(sample).await
    }
}

impl YoloDataset {
    /// A dataset that is there already is added to, if its classes are these.
    pub fn open(folder: &Path, class_names: &[String]) -> anyhow::Result<Self> {
        std::fs::create_dir_all(folder)?;
        let dataset = Self { folder: Outputs::new(std::path::absolute(folder)?), class_count: 0.into() };
        if dataset.data_yaml().exists() {
            let names = read_labels(&dataset.data_yaml())?;
            ensure!(
                names.starts_with(class_names),
                "its data.yaml has other classes than the model; give another folder"
            );
            dataset.class_count.store(names.len(), Relaxed);
        }
        Ok(dataset)
    }

    /// `number` counts the run's pictures from 1, and `recipe` is what the labels were made from. This blocks.
    pub fn add(&self, number: u64, stem: &RelativePath, sample: &Sample, recipe: &str) -> Result<()> {
        self.class_count.fetch_max(sample.class_count, Relaxed);
        // A trainer finds the labels by replacing the last folder called `images`.
        let mut parts: Vec<_> = stem.parts().collect();
        parts
            .iter_mut()
            .rev()
            .skip(1)
            .filter(|folder| **folder == "images")
            .for_each(|folder| *folder = "images_".as_ref());
        let name =
            |kind: &str, split: &str| RelativePath::new(Path::new(kind).join(split).join(PathBuf::from_iter(&parts)));
        let labels_in = |split: &str| name("labels", split).map(|name| self.folder.path_of(&name.with_suffix(".txt")));

        // A picture stays on its side when others are added, or it would be validated on after being trained on.
        let earlier = [TRAIN, VAL].into_iter().find(|split| labels_in(split).is_ok_and(|labels| labels.is_file()));
        let split = earlier.unwrap_or(if number % VAL_EVERY == 2 { VAL } else { TRAIN });
        self.folder.write(&name("images", split)?, &[(sample.extension, &sample.picture)], Some(recipe))?;
        // Labels that someone has corrected since stay as they are.
        if Mark::of(&labels_in(split)?).is_some_and(|mark| mark.recipe == recipe) {
            return Ok(());
        }
        self.folder.write(&name("labels", split)?, &[(".txt", sample.labels.as_bytes())], Some(recipe))
    }

    /// It has no `path`, so that the folder can be moved.
    pub fn finish(&self, class_names: &[String]) -> anyhow::Result<()> {
        let has = |split: &&str| self.folder.folder().join("images").join(split).is_dir();
        let Some((train, val)) = [TRAIN, VAL].into_iter().find(has).zip([VAL, TRAIN].into_iter().find(has)) else {
            return Ok(());
        };
        if train == val {
            tracing::warn!("the dataset has too few pictures to split, so it validates on those that it trains on");
        }
        let unnamed = (class_names.len()..self.class_count.load(Relaxed).max(1)).map(|id| id.to_string());
        let mut data = format!("# Model-labelled with seggate\ntrain: images/{train}\nval: images/{val}\nnames:\n");
        for (id, name) in class_names.iter().cloned().chain(unnamed).enumerate() {
            // JSON's quotes are YAML's too. Without them, PyYAML would read a class called `no` as false.
            data += &format!("  {id}: {}\n", Value::from(name));
        }
        self.folder
            .write(&RelativePath::new("data")?, &[(".yaml", data.as_bytes())], Some("dataset"))
            .context("cannot write the dataset's data.yaml")
    }

    fn data_yaml(&self) -> PathBuf {
        self.folder.folder().join("data.yaml")
    }
}
