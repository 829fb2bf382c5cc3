//! Labels in COCO's JSON.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use seggate_vision::Size;
use seggate_vision::text::read_text;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::crowds::{CrowdMarks, Crowds};
use super::truth::{Label, LabelledPicture, Outline, Truth, Unit, bounds, some_of};
use crate::storage::{files_on_disk, has_picture_extension};

#[derive(Deserialize)]
#[serde(expecting = "an object with images, annotations and categories")]
struct Dataset {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    categories: Vec<Category>,
}

/// Tools that pass through tables or forms write the id 1 as `1.0` or `"1"`, and not always alike within one file.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "Value")]
enum Id {
    Number(i64),
    Text(String),
}

impl TryFrom<Value> for Id {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = match value {
            Value::String(text) => text,
            // A float that is whole is shown without a point.
            Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
                Some(float) if float.fract() != 0.0 => return Err("an id is a whole number, or text"),
                Some(float) => float.to_string(),
                None => number.to_string(),
            },
            _ => return Err("an id is a whole number, or text"),
        };
        // "007" is not the id 7.
        Ok(text.parse().ok().filter(|number: &i64| number.to_string() == text).map_or(Self::Text(text), Self::Number))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

#[derive(Deserialize)]
struct Image {
    id: Id,
    file_name: String,
    width: Option<f64>,
    height: Option<f64>,
}

#[derive(Deserialize)]
struct Category {
    id: Id,
    name: String,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Id,
    category_id: Id,
    bbox: Option<[f64; 4]>,
    iscrowd: Option<Flag>,
    #[serde(default)]
    id: Value,
    #[serde(default)]
    area: Value,
    attributes: Option<Attributes>,
    segmentation: Option<Segmentation>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Attributes {
    OfCvat {
        #[serde(rename = "occluded")]
        _occluded: IgnoredAny,
    },
    Other(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "iscrowd is 0 or 1")]
enum Flag {
    Word(bool),
    Number(Id),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a segmentation is a list of polygons, or RLE")]
enum Segmentation {
    Polygons(Vec<Box<[f64]>>),
    /// A lone polygon, without the list around it.
    Polygon(Box<[f64]>),
    Runs {
        counts: Box<[u64]>,
    },
    Counts {
        counts: Box<str>,
    },
}

/// The pictures are looked for under `images`, or else under the file's own folder. Without `crowds`, the labels must
/// show what their `iscrowd` means.
pub fn read_coco(path: &Path, images: Option<&Path>, crowds: Option<Crowds>) -> anyhow::Result<Truth> {
    let mut dataset: Dataset = serde_json::from_str(&read_text(path)?).context("it is not COCO's JSON")?;
    dataset.categories.sort_by(|one, other| one.id.cmp(&other.id));
    let class_of: BTreeMap<&Id, usize> = dataset.categories.iter().map(|category| &category.id).zip(0..).collect();

    let count = dataset.images.len();
    let mut pictures: BTreeMap<Id, (String, LabelledPicture)> = dataset.images.into_iter().map(unlabelled).collect();
    ensure!(pictures.len() == count, "two of its images have the same id");
    let mut marks = CrowdMarks::default();
    for annotation in dataset.annotations {
        let Annotation { image_id, category_id, .. } = &annotation;
        let (_, picture) = pictures.get_mut(image_id).with_context(|| format!("no image has the id {image_id:?}"))?;
        let class = *class_of.get(category_id).with_context(|| format!("no category has the id {category_id:?}"))?;
        let is_cvats = matches!(annotation.attributes, Some(Attributes::OfCvat { .. }));
        let id = annotation.id.as_u64();
        let label = annotation.into_label(class)?;
        marks.count(&label, id, is_cvats);
        picture.labels.push(label);
    }

    if crowds.map_or_else(|| marks.meaning(), Ok)? == Crowds::Objects {
        pictures.values_mut().flat_map(|(_, picture)| &mut picture.labels).for_each(|label| label.is_crowd = false);
    }
    let folder = images.map_or_else(|| path.with_file_name("."), Path::to_owned);
    let pictures = locate(pictures.into_values().collect(), &folder)?;
    let classes = dataset.categories.into_iter().map(|category| category.name).collect();
    Ok(Truth { classes, missing: count - pictures.len(), pictures })
}

fn unlabelled(Image { id, file_name, width, height }: Image) -> (Id, (String, LabelledPicture)) {
    let size = width.zip(height).map(|(width, height)| Size::new(width as u32, height as u32));
    let unit = Unit::Pixels(size.filter(|size| size.pixels() > 0));
    (id, (file_name.replace('\\', "/"), LabelledPicture { path: PathBuf::new(), unit, labels: Vec::new() }))
}

impl Annotation {
    fn into_label(self, class: usize) -> anyhow::Result<Label> {
        let outline = match self.segmentation {
            Some(Segmentation::Polygons(mut polygons)) => {
                polygons.retain(|polygon| polygon.len() >= 6);
                if polygons.is_empty() { Outline::None } else { Outline::Polygons(polygons.into()) }
            }
            Some(Segmentation::Polygon(polygon)) if polygon.len() >= 6 => Outline::Polygons([polygon].into()),
            Some(Segmentation::Runs { counts }) => Outline::Runs(counts),
            Some(Segmentation::Counts { counts }) => Outline::Counts(counts),
            Some(Segmentation::Polygon(_)) | None => Outline::None,
        };
        let bbox = match &outline {
            Outline::Polygons(polygons) => self.bbox.or_else(|| Some(bounds(&polygons.concat()))),
            _ => self.bbox,
        };
        let bbox = bbox.with_context(|| format!("an annotation of the image {:?} has no bbox", self.image_id))?;
        let is_crowd = match self.iscrowd {
            None | Some(Flag::Word(false) | Flag::Number(Id::Number(0))) => false,
            Some(Flag::Word(true) | Flag::Number(Id::Number(1..))) => true,
            Some(Flag::Number(other)) => bail!("iscrowd is 0 or 1, and not {other:?}"),
        };
        Ok(Label { class, is_crowd, bbox, outline, area: self.area.as_f64().filter(|&area| area > 0.0) })
    }
}

/// Gives each picture its path: its name under `folder`, or else the only file there that ends as its name does.
/// Pictures that have neither are left out, and the log says so.
fn locate(named: Vec<(String, LabelledPicture)>, folder: &Path) -> anyhow::Result<Vec<LabelledPicture>> {
    ensure!(folder.is_dir(), "there is no folder {folder:?} (--images)");
    let mut by_file_name: HashMap<_, Vec<PathBuf>> = HashMap::new();
    for path in files_on_disk(vec![folder.into()]).filter(|path| has_picture_extension(path)) {
        by_file_name.entry(path.file_name().map(ToOwned::to_owned)).or_default().push(path);
    }
    let mut claims: HashMap<_, usize> = HashMap::new();
    named.iter().for_each(|(name, _)| *claims.entry(Path::new(name).file_name()).or_default() += 1);
    let find = |name: &str| {
        let file_name = Path::new(name).file_name();
        let alike = by_file_name.get(&file_name.map(ToOwned::to_owned));
        let only = alike.filter(|paths| paths.len() == 1 && claims.get(&file_name) == Some(&1));
        Some(folder.join(name)).filter(|path| path.is_file()).or_else(|| only?.first().cloned())
    };
    let paths: Vec<Option<PathBuf>> = named.iter().map(|(name, _)| find(name)).collect();

    let missing: Vec<&String> =
        named.iter().zip(&paths).filter(|(_, path)| path.is_none()).map(|((name, _), _)| name).collect();
    ensure!(
        missing.len() < named.len(),
        "none of its pictures ({}) is under {folder:?}; give their folder with --images",
        some_of(&missing)
    );
    if !missing.is_empty() {
        tracing::warn!(
            "{} labelled pictures are not under {folder:?}, and are left out: {}",
            missing.len(),
            some_of(&missing)
        );
    }
    let strays: Vec<&PathBuf> = named
        .iter()
        .zip(&paths)
        .filter_map(|((name, _), path)| path.as_ref().filter(|path| is_stray(name, path)))
        .collect();
    if !strays.is_empty() {
        tracing::warn!(
            "{} pictures were taken from another folder than their labels name, and may be only namesakes: {}",
            strays.len(),
            some_of(&strays)
        );
    }
    let labelled: HashSet<&PathBuf> = paths.iter().flatten().collect();
    let others: Vec<&PathBuf> = by_file_name.values().flatten().filter(|path| !labelled.contains(path)).collect();
    if !others.is_empty() {
        tracing::warn!("{} pictures under {folder:?} are not in the labels: {}", others.len(), some_of(&others));
    }
    let located = named.into_iter().zip(paths);
    Ok(located.filter_map(|((_, picture), path)| Some(LabelledPicture { path: path?, ..picture })).collect())
}

/// Whether the labels' name for a picture has a folder, and the file that was found lies in one of another name.
fn is_stray(name: &str, found: &Path) -> bool {
    let folder_of = |path: &Path| Some(path.parent()?.file_name()?.to_owned());
    let found = std::path::absolute(found).unwrap_or_default();
    folder_of(Path::new(name)).is_some_and(|named| Some(named) != folder_of(&found))
}
