//! A reference frame that later frames are compared with. Comparing consecutive frames would accumulate drift.

use std::collections::BTreeMap;

use imageproc::corners::{Corner, corners_fast9};

use super::fit::{Fit, MIN_FEATURES, fit};
use super::flow::Feature;
use super::similarity::{Point, Similarity, difference, distance};
use super::thumbnail::Thumbnail;
use crate::geometry::Rect;

/// The view is a grid with this many cells along each side. Each cell gives at most one feature, which spreads the
/// features evenly.
const CELLS: u32 = 11;
/// The least difference of grey levels that makes a corner.
const CORNER_CONTRAST: u8 = 10;
/// Two fits are far apart if they place the view's centre more than so many thumbnail pixels apart.
const FAR_FIT: f32 = 12.0;

pub struct KeyFrame {
    thumbnail: Thumbnail,
    features: Vec<Feature>,
    /// The transform from scene space to this frame. Like all transforms in this file, it is in thumbnail pixels.
    pub pose: Similarity,
}

/// Where a later frame lies in the scene, as measured against one key frame.
pub struct Bearing {
    /// The transform from scene space to the later frame.
    pub pose: Similarity,
    /// The share of the key frame's features that are inliers of `pose`, from 0 to 1.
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

    /// Looks for the features where the scene-to-frame transform `expected` puts them. If few are there, searches again
    /// from a rough estimate of the whole view's shift.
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
            // A pattern that repeats fits about as well one period further on, so a far fit must be clearly better.
            let is_better = |shifted: &Fit| {
                best.as_ref().is_none_or(|near| {
                    let is_far = distance(near.pose.point(centre), shifted.pose.point(centre)) > FAR_FIT;
                    shifted.agreeing > if is_far { near.agreeing * 3 / 2 } else { near.agreeing }
                })
            };
            best = shifted.filter(is_better).or(best);
        }
        best.map(|Fit { pose, agreeing }| Bearing {
            pose: if pose == unchanged { expected } else { self.pose.then(pose) },
            support: agreeing as f32 / self.features.len() as f32,
        })
    }
}
