//! Estimates the camera's motion by RANSAC: the similarity transform that most of the features agree on.

use super::similarity::{Point, Similarity, distance};
use crate::geometry::Rect;

/// Fewer features than this say nothing about the camera.
pub const MIN_FEATURES: usize = 10;
/// The inlier threshold: how far a feature may lie from where a transform puts it, in thumbnail pixels.
const AGREEING: f32 = 1.0;
/// A feature that moves by less than this many thumbnail pixels is taken to be still.
const UNMOVED: f32 = 0.4;
/// If this share of the features that were found is still, the still ones are the background, whatever the others do.
const UNMOVED_SHARE: f32 = 0.25;
/// The features that show a motion must spread over this share of the view, or they are those of one object.
const MIN_SPREAD: f32 = 0.2;
const TRIALS: usize = 60;

pub struct Fit {
    pub pose: Similarity,
    pub agreeing: usize,
}

/// Each pair is a feature's place in the key frame and in the current frame, in thumbnail pixels. If the camera has not
/// moved, the result is exactly the `previous` transform, so that noise never moves a counting line.
pub fn fit(pairs: &[[Point; 2]], previous: Similarity, [width, height]: Point) -> Option<Fit> {
    if pairs.len() < MIN_FEATURES {
        return None;
    }
    let within =
        |pose: Similarity, limit: f32| pairs.iter().filter(move |&&[from, to]| distance(pose.point(from), to) < limit);
    let unmoved = within(previous, UNMOVED).count();
    let mut rng = fastrand::Rng::with_seed(0);
    let mut through_two = || Similarity::between(&[(); 2].map(|()| pairs[rng.usize(..pairs.len())]));
    let best = (0..TRIALS).filter_map(|_| through_two()).max_by_key(|&pose| within(pose, AGREEING).count())?;
    let agreeing: Vec<_> = within(best, AGREEING).copied().collect();

    // A slow zoom or turn leaves the features near its centre unmoved, but they are inliers of that motion too.
    let left_behind =
        within(previous, UNMOVED).filter(|&&[from, to]| distance(best.point(from), to) >= AGREEING).count();
    let is_background = |count: usize| count >= MIN_FEATURES && count as f32 >= UNMOVED_SHARE * pairs.len() as f32;
    if is_background(left_behind) || (is_background(unmoved) && 3 * unmoved >= 2 * agreeing.len()) {
        return Some(Fit { pose: previous, agreeing: within(previous, AGREEING).count() });
    }
    let bounds = agreeing.iter().map(|&[[x, y], _]| Rect::around(x, y, 0.0, 0.0)).reduce(Rect::union)?;
    let is_enough = agreeing.len() >= MIN_FEATURES && bounds.area() >= MIN_SPREAD * width * height;
    let pose = Similarity::between(&agreeing).filter(|pose| is_enough && (0.5..2.0).contains(&pose.scale()))?;
    Some(Fit { pose, agreeing: agreeing.len() })
}
