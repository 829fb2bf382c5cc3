//! A frame that later ones are compared with. Comparing each with the one before would add their errors up.

use std::collections::BTreeMap;

use imageproc::corners::{Corner, corners_fast9};

use super::fit::{Fit, MIN_FEATURES, fit};
use super::flow::Feature;
use super::similarity::{Point, Similarity, difference};
use super::thumbnail::Thumbnail;
use crate::geometry::Rect;

/// The view is cut into so many cells along each side, and each gives at most one feature, so that they are spread.
const CELLS: u32 = 11;
/// The least difference of grey levels that makes a corner.
const CORNER_CONTRAST: u8 = 10;

pub struct KeyFrame {
    thumbnail: Thumbnail,
    features: Vec<Feature>,
    /// From scene space to this frame. Like all poses here, it is in the thumbnail's pixels.
    pub pose: Similarity,
}

/// Where a later frame lies.
pub struct Bearing {
    /// From scene space to that frame.
    pub pose: Similarity,
    /// The share of the key frame's features that agree.
    pub support: f32,
}

impl KeyFrame {
    /// Gives `None` if too little of the background shows between the `objects`, which are in the thumbnail's pixels.
    pub fn new(thumbnail: Thumbnail, objects: &[Rect], pose: Similarity) -> Option<Self> {
        let finest = &thumbnail.levels[0];
        if finest.width().min(finest.height()) < 4 * CELLS {
            return None;
        }
        let mut strongest: BTreeMap<_, Vec<Corner>> = BTreeMap::new();
        for corner in corners_fast9(finest, CORNER_CONTRAST) {
            let cell = (corner.x * CELLS / finest.width(), corner.y * CELLS / finest.height());
            strongest.entry(cell).or_default().push(corner);
        }
        let feature_of = |mut corners: Vec<Corner>| {
            corners.sort_by(|one, other| other.score.total_cmp(&one.score));
            let places = corners.iter().take(16).map(|corner| [corner.x as f32 + 0.5, corner.y as f32 + 0.5]);
            let is_clear =
                |&[x, y]: &Point| objects.iter().all(|object| object.shared_area(Rect::around(x, y, 8.0, 8.0)) == 0.0);
            places.filter(is_clear).find_map(|place| Feature::at(place, &thumbnail))
        };
        let features: Vec<Feature> = strongest.into_values().filter_map(feature_of).collect();
        (features.len() >= MIN_FEATURES).then_some(Self { thumbnail, features, pose })
    }

    /// Looks for the features where a frame with the pose `expected` would have them, and if few are there, where
    /// the whole view seems to have gone.
    pub fn locate(&self, later: &Thumbnail, expected: Similarity) -> Option<Bearing> {
        let unchanged = self.pose.change_to(expected);
        let look = |guess: Similarity| {
            let found = |feature: &Feature| Some([feature.place, feature.find(later, guess.point(feature.place))?]);
            fit(&self.features.iter().filter_map(found).collect::<Vec<_>>(), unchanged, later.sides())
        };
        let mut best = look(unchanged);
        if best.as_ref().is_none_or(|fit| 3 * fit.agreeing < 2 * self.features.len()) {
            let centre = later.sides().map(|side| side / 2.0);
            let about_centre = unchanged.shifted(difference(centre, unchanged.point(centre)));
            let shifted = look(about_centre.shifted(self.thumbnail.rough_shift(later)));
            best = shifted.into_iter().chain(best).max_by_key(|fit| fit.agreeing);
        }
        best.map(|Fit { pose, agreeing }| Bearing {
            pose: if pose == unchanged { expected } else { self.pose.then(pose) },
            support: agreeing as f32 / self.features.len() as f32,
        })
    }
}
