//! A YOLO dataset that trains as it is: `images` and `labels`, each with `train` and `val`, and `data.yaml`.
//!
//! It only grows. No picture is replaced, and labels that someone has corrected stay with their picture.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use seggate_engine::pipeline::{Outcome, Permit};
use seggate_vision::codec::{self, Encoding};
use seggate_vision::digest::sha256;
use seggate_vision::error::{Code, Result};

use super::data_yaml::{DataYaml, TRAIN, VAL};
use crate::formats::{picture, yolo};
use crate::storage::{Claim, Draft, Location, Mark, Outputs, RelativePath, pictures_named};

/// Users may have moved pictures to the last of these.
const SPLITS: [&str; 3] = [TRAIN, VAL, "test"];
/// One picture in so many is for validation.
const VAL_EVERY: u64 = 5;

pub struct YoloDataset {
    folder: PathBuf,
    /// Its lock is held while a sample is added.
    data_yaml: Mutex<DataYaml>,
}

/// What the dataset has under one name.
enum Slot {
    Free,
    /// In this split lies the very picture, or a label of seggate's that has none yet.
    Ours {
        split: &'static str,
        has_picture: bool,
    },
    Taken,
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
        let folder = std::path::absolute(folder)?;
        let data_yaml = DataYaml::open(&folder, class_names)?.into();
        fs::create_dir_all(&folder)?;
        Location::on_disk(&folder).sweep(usize::MAX);
        Ok(Self { folder, data_yaml })
    }

    /// `number` counts the run's pictures from 1, and `recipe` is what the labels were made from. This blocks.
    pub fn add(&self, number: u64, stem: &RelativePath, sample: &Sample, recipe: &str) -> Result<()> {
        let mut data_yaml = self.data_yaml.lock();
        let _other_runs = self.lock().map_err(Outputs::unwritable)?;
        let (name, slot) = self.find_slot(&trainable_name(stem), sample)?;
        let (split, has_picture) = match slot {
            // A picture stays on its side, or it would be validated on after being trained on.
            Slot::Ours { split, has_picture } => (split, has_picture),
            _ => (if number % VAL_EVERY == 2 { VAL } else { TRAIN }, false),
        };
        // In this order, a run that is killed leaves no labels without their classes, and no picture without its
        // labels, which a trainer would take for background.
        data_yaml.include(split, sample.class_count)?;
        let labels = in_split("labels", split, &name)?.with_suffix(".txt");
        let earlier = self.folder.join(labels.path());
        if !earlier.exists() || Mark::of_own(&earlier).is_some_and(|mark| mark.recipe != recipe) {
            self.write(&labels, sample.labels.as_bytes(), Claim::Replace(recipe.into()))?;
        }
        if !has_picture {
            let picture = in_split("images", split, &name)?;
            self.write(&picture.with_suffix(sample.extension), &sample.picture, Claim::Vacant(recipe.into()))?;
        }
        Ok(())
    }

    fn write(&self, name: &RelativePath, bytes: &[u8], claim: Claim) -> Result<()> {
        let file = Location::on_disk(&self.folder).confined().join(name.path());
        Draft::write_on_disk(&file, bytes, claim).map_err(Outputs::unwritable)
    }

    pub fn warn_if_unusable(&self) {
        self.data_yaml.lock().warn_if_unusable();
    }

    /// Other runs, such as shards, may add at the same time.
    fn lock(&self) -> std::io::Result<impl Sized> {
        let labels = self.folder.join("labels");
        fs::create_dir_all(&labels)?;
        Ok(File::open(labels).inspect(|folder| _ = folder.lock()))
    }

    /// A picture keeps its name unless another has that. It then adds some of its hash, and so finds itself again.
    fn find_slot(&self, name: &Path, sample: &Sample) -> Result<(PathBuf, Slot)> {
        let digest = sha256(&sample.picture[..]).unwrap_or_default();
        for suffix in [String::new(), format!("-{digest:.8}"), format!("-{digest}")] {
            let name = RelativePath::new(name)?.with_suffix(&suffix).path().to_owned();
            match self.slot(&name, sample) {
                Slot::Taken => {}
                slot => return Ok((name, slot)),
            }
        }
        Err(Code::StorageFailed.because("the dataset has other pictures under every name that this one could have"))
    }

    fn slot(&self, name: &Path, sample: &Sample) -> Slot {
        let path = |kind: &str, split: &str| self.folder.join(kind).join(split).join(name);
        let mut slot = Slot::Free;
        for split in SPLITS {
            let pictures: Vec<PathBuf> = pictures_named(&path("images", split)).collect();
            if pictures.iter().any(|picture| fs::read(picture).is_ok_and(|bytes| bytes == sample.picture)) {
                return Slot::Ours { split, has_picture: true };
            }
            let labels = path("labels", split).with_added_extension("txt");
            if !pictures.is_empty() || (labels.exists() && Mark::of_own(&labels).is_none()) {
                slot = Slot::Taken;
            } else if labels.exists() && matches!(slot, Slot::Free) {
                slot = Slot::Ours { split, has_picture: false };
            }
        }
        slot
    }
}

/// A trainer finds the labels by replacing the last folder called `images`, so no other may have that name.
fn trainable_name(stem: &RelativePath) -> PathBuf {
    let mut parts: Vec<_> = stem.parts().collect();
    for folder in parts.iter_mut().rev().skip(1).filter(|folder| **folder == "images") {
        *folder = "images_".as_ref();
    }
    parts.into_iter().collect()
}

fn in_split(kind: &str, split: &str, name: &Path) -> Result<RelativePath> {
    RelativePath::new(Path::new(kind).join(split).join(name))
}
