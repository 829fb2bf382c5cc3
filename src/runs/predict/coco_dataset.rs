//! One COCO dataset for a whole run. It grows on disk, not in memory, and takes its name only when complete.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use seggate_engine::models::Classes;
use seggate_engine::pipeline::{Outcome, Permit};
use seggate_vision::error::Result;
use seggate_vision::read_at::{Reader, StoredFile};
use seggate_vision::{Instance, Size};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::formats::{CocoResult, Shape, masks};
use crate::storage::{Claim, Draft, Location, RelativePath};

/// The form of a dataset's masks.
#[derive(Clone, Copy)]
pub enum CocoMasks {
    Rle,
    /// A ring may stray from its mask by so many pixels.
    Polygons {
        tolerance: f32,
    },
}

impl CocoMasks {
    /// Importers expect a `segmentation` even of a detector.
    fn shape(self, instance: &Instance, picture: Size, permit: &Permit) -> Result<Shape> {
        Ok(match (&instance.mask, self) {
            (None, _) => Shape::Polygons(Vec::new()),
            (Some(mask), Self::Rle) => Shape::Rle(masks::rle(mask, picture, permit)?),
            (Some(mask), Self::Polygons { tolerance }) => {
                // COCO has parts, but no holes.
                let rings = masks::polygons(mask, tolerance, permit)?
                    .into_iter()
                    .filter_map(|part| seggate_vision::joined(&[part]));
                Shape::Polygons(rings.map(|ring| ring[1..].concat()).collect())
            }
        })
    }
}

/// One picture and its detections.
pub struct DatasetEntry {
    image: Value,
    results: Vec<CocoResult>,
    /// One more than its highest class id.
    class_count: usize,
}

impl DatasetEntry {
    /// The outcome must have its masks. They are encoded on a worker.
    pub async fn new(id: u64, name: &RelativePath, outcome: &Outcome, masks: CocoMasks) -> Result<Self> {
        let segmentation = Arc::clone(&outcome.segmentation);
        let file_name = name.path().to_string_lossy();
        let size = segmentation.size;
        let image = json!({"id": id, "file_name": file_name, "width": size.width, "height": size.height});
        let class_count = segmentation.instances.iter().map(|found| found.class_id + 1).max().unwrap_or(0);
        let results = move |permit: &Permit| {
            let result = |found: &Instance| {
                Ok(CocoResult::new(found, &segmentation.profile.names, id, Some(masks.shape(found, size, permit)?)))
            };
            segmentation.instances.iter().map(result).collect()
        };
        Ok(Self { image, results: outcome.permit.on_worker(results).await?, class_count })
    }
}

#[derive(Serialize)]
struct Annotation {
    id: u64,
    iscrowd: u8,
    #[serde(flatten)]
    result: CocoResult,
}

pub struct CocoDataset {
    file: Location,
    images: SpooledList,
    /// A hash of each picture's name, which takes far less memory than the name.
    names: HashSet<u64>,
    hasher: RandomState,
    annotations: SpooledList,
    /// The number of classes as far as the entries show, for a model that does not say.
    class_count: usize,
}

impl CocoDataset {
    /// Fails now, not after the run, if the file's folder cannot be written to.
    pub fn create(file: &Location) -> io::Result<Self> {
        let draft = Draft::create(file)?;
        let folder = draft.path().parent().ok_or(io::ErrorKind::IsADirectory)?;
        Ok(Self {
            images: SpooledList::new(folder)?,
            annotations: SpooledList::new(folder)?,
            file: file.clone(),
            class_count: 0,
            names: HashSet::new(),
            hasher: RandomState::new(),
        })
    }

    pub fn add(&mut self, DatasetEntry { image, results, class_count }: DatasetEntry) -> io::Result<()> {
        self.class_count = self.class_count.max(class_count);
        self.names.insert(self.hasher.hash_one(image["file_name"].as_str().unwrap_or_default()));
        self.images.push(&image)?;
        results.into_iter().try_for_each(|result| {
            self.annotations.push(&Annotation { id: self.annotations.length + 1, iscrowd: 0, result })
        })
    }

    /// The dataset of a run with failures goes beside an earlier one that has more, and not in its place.
    pub async fn finish(self, class_names: &Classes, has_failures: bool) -> io::Result<()> {
        let mut file = self.file.clone();
        if has_failures && self.lacks_pictures_of_earlier().await {
            file = file.with_path(file.path().with_extension("partial.json"));
            tracing::warn!(
                "{:?} has pictures that this run lacks, so it stays, and this run's are in {file:?}",
                self.file
            );
        }
        let category =
            |(class_id, name)| json!({"id": class_names.category_id(class_id), "name": name, "supercategory": ""});
        let unnamed = (class_names.len()..self.class_count).map(|id| id.to_string());
        let categories: Value = class_names.iter().cloned().chain(unnamed).enumerate().map(category).collect();
        let info = json!({"description": "Model-labelled with seggate"});
        let mut draft = Draft::create(&file)?;
        draft.write_all(format!(r#"{{"info":{info},"licenses":[],"categories":{categories},"images":"#).as_bytes())?;
        self.images.copy_to(&mut draft)?;
        write!(draft, r#","annotations":"#)?;
        self.annotations.copy_to(&mut draft)?;
        writeln!(draft, "}}")?;
        draft.keep(Claim::Replace("dataset".into())).await
    }

    async fn lacks_pictures_of_earlier(&self) -> bool {
        #[derive(Deserialize)]
        struct Earlier {
            images: Vec<Image>,
        }
        #[derive(Deserialize)]
        struct Image {
            file_name: String,
        }
        let read = |file: StoredFile| serde_json::from_reader(BufReader::new(Reader::new(&*file))).ok();
        let Some(Earlier { images }) = self.file.peek(true, read).await else { return false };
        images.iter().any(|image| !self.names.contains(&self.hasher.hash_one(image.file_name.as_str())))
    }
}

/// The items of a JSON list, in a file that has no name and so is never left behind.
struct SpooledList {
    file: BufWriter<File>,
    length: u64,
}

impl SpooledList {
    fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile_in(folder)?), length: 0 })
    }

    fn push(&mut self, item: &impl Serialize) -> io::Result<()> {
        self.file.write_all(if self.length == 0 { b"\n" } else { b",\n" })?;
        self.length += 1;
        Ok(serde_json::to_writer(&mut self.file, item)?)
    }

    fn copy_to(self, out: &mut dyn Write) -> io::Result<()> {
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        out.write_all(b"[")?;
        io::copy(&mut file, out)?;
        out.write_all(b"]")
    }
}
