//! The labelled pictures that a model is scored against.

use std::path::PathBuf;

use seggate_vision::error::{Code, Result};
use seggate_vision::{ColumnMask, Size, coco_runs};

pub struct Truth {
    /// The class names, in the order of their ids.
    pub classes: Vec<String>,
    pub pictures: Vec<LabelledPicture>,
    /// How many more pictures have labels, but no file.
    pub missing: usize,
}

pub struct LabelledPicture {
    pub path: PathBuf,
    pub unit: Unit,
    pub labels: Vec<Label>,
}

/// What a picture's labels are measured in.
#[derive(Clone, Copy)]
pub enum Unit {
    /// The labels may say of what size the picture is.
    Pixels(Option<Size>),
    SharesOfSides,
}

pub struct Label {
    /// The class's index in [`Truth::classes`].
    pub class: usize,
    /// A crowd need not be found, and what is found in it is no mistake.
    pub is_crowd: bool,
    /// Left, top, width and height.
    pub bbox: [f64; 4],
    pub outline: Outline,
    /// In pixels, if the file says.
    pub area: Option<f64>,
}

/// A label's shape stays as it was written until its picture is scored, because that is its smallest form.
pub enum Outline {
    None,
    /// Each polygon is `x, y, x, y, ...`.
    Polygons(Box<[Box<[f64]>]>),
    Runs(Box<[u64]>),
    /// COCO's compressed form of the runs.
    Counts(Box<str>),
}

impl Truth {
    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.pictures.iter().flat_map(|picture| &picture.labels)
    }

    /// The most labels of one class that any picture has.
    pub fn most_of_one_class(&self) -> usize {
        let most_in = |picture: &LabelledPicture| {
            let mut classes: Vec<usize> = picture.labels.iter().map(|label| label.class).collect();
            classes.sort_unstable();
            classes.chunk_by(usize::eq).map(<[_]>::len).max()
        };
        self.pictures.iter().filter_map(most_in).max().unwrap_or(0)
    }

    pub fn has_masks(&self) -> bool {
        self.labels().any(Label::has_outline)
    }
}

impl LabelledPicture {
    /// Labels that were drawn on another size would score as if the model were bad.
    pub(super) fn check_size(&self, picture: Size) -> Result<()> {
        match self.unit {
            Unit::Pixels(Some(labelled)) if labelled != picture => Err(Code::BadRequest
                .because(format!("its labels are for {labelled} pixels, but the upright picture has {picture}"))),
            _ => Ok(()),
        }
    }

    /// Left, top, width and height, in pixels.
    pub fn box_of(&self, label: &Label, picture: Size) -> [f64; 4] {
        std::array::from_fn(|index| label.bbox[index] * self.scale(picture)[index % 2])
    }

    /// A label with no outline has its box as its mask.
    pub(super) fn mask_of(&self, label: &Label, picture: Size) -> Result<ColumnMask> {
        let from_runs = |runs: Option<&[u64]>| {
            let covers = |runs: &&[u64]| runs.iter().copied().try_fold(0, u64::checked_add) == Some(picture.pixels());
            let runs =
                runs.filter(covers).ok_or_else(|| Code::BadRequest.because("a label's RLE is not of its size"))?;
            Ok(ColumnMask::from_runs(runs.iter().copied()))
        };
        match &label.outline {
            Outline::Runs(runs) => from_runs(Some(runs)),
            Outline::Counts(counts) => from_runs(coco_runs(counts).as_deref()),
            Outline::Polygons(polygons) => {
                let scale = self.scale(picture);
                let in_pixels = polygons.iter().map(|polygon| {
                    polygon.iter().zip(scale.iter().cycle()).map(|(value, scale)| value * scale).collect()
                });
                Ok(ColumnMask::from_polygons(in_pixels, picture))
            }
            Outline::None => {
                let [x, y, width, height] = self.box_of(label, picture);
                let corners = vec![x, y, x + width, y, x + width, y + height, x, y + height];
                Ok(ColumnMask::from_polygons([corners].into_iter(), picture))
            }
        }
    }

    fn scale(&self, picture: Size) -> [f64; 2] {
        match self.unit {
            Unit::Pixels(_) => [1.0; 2],
            Unit::SharesOfSides => [picture.width.into(), picture.height.into()],
        }
    }
}

impl Label {
    pub fn has_outline(&self) -> bool {
        !matches!(self.outline, Outline::None)
    }
}

/// Left, top, width and height of the box around `x, y, x, y, ...`.
pub(super) fn bounds(points: &[f64]) -> [f64; 4] {
    let extreme = |axis: usize, pick: fn(f64, f64) -> f64| {
        points.iter().skip(axis).step_by(2).copied().reduce(pick).unwrap_or(0.0)
    };
    let (left, top) = (extreme(0, f64::min), extreme(1, f64::min));
    [left, top, extreme(0, f64::max) - left, extreme(1, f64::max) - top]
}

/// The first few names, for a message.
pub(super) fn some_of(names: &[impl std::fmt::Debug]) -> String {
    let shown: Vec<String> = names.iter().take(5).map(|name| format!("{name:?}")).collect();
    shown.join(", ") + if names.len() > shown.len() { " and more" } else { "" }
}
