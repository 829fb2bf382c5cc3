//! Pyramidal Lucas-Kanade optical flow: finds a small patch again in a later frame, from coarse to fine.

use std::array;

use image::GrayImage;

use super::similarity::Point;
use super::thumbnail::Thumbnail;

const SIDE: usize = 8;
/// The thumbnail's finer levels, on which a patch is followed.
const LEVELS: usize = 3;
const MAX_STEPS: usize = 5;
/// A step shorter than this, in pixels, ends the search on a level.
const SETTLED: f32 = 0.05;
/// A patch has been found if it correlates at least so well with the place where the search ends.
const MIN_CORRELATION: f32 = 0.8;

/// Grey levels less their mean, so that a change of exposure matters little.
type Patch = [[f32; SIDE]; SIDE];

/// A corner of the background, as a key frame shows it.
pub struct Feature {
    /// In the pixels of the thumbnail's finest level, as are all points here.
    pub place: Point,
    /// The feature's patch on each pyramid level. Near the picture's border, the coarser levels have none.
    templates: [Option<Template>; LEVELS],
}

struct Template {
    patch: Patch,
    /// For x and for y, the weights that turn differences from the patch into the step that undoes them.
    steps: [Patch; 2],
}

impl Feature {
    /// Gives `None` for a place that could slide along an edge, or that lies too near the picture's border.
    pub fn at(place: Point, thumbnail: &Thumbnail) -> Option<Self> {
        let templates = array::from_fn(|level| Template::at(on_level(place, level), &thumbnail.levels[level]));
        templates[0].is_some().then_some(Self { place, templates })
    }

    /// The feature's place in a later frame, if that is within about a dozen pixels of `guess`.
    pub fn find(&self, later: &Thumbnail, guess: Point) -> Option<Point> {
        // Coarse patches also hold what moves around the corner, so they are used only if the guess is not enough.
        self.find_from_level(0, later, guess).or_else(|| self.find_from_level(LEVELS - 1, later, guess))
    }

    fn find_from_level(&self, coarsest: usize, later: &Thumbnail, mut place: Point) -> Option<Point> {
        for level in (0..=coarsest).rev() {
            let found =
                self.templates[level].as_ref().and_then(|own| own.follow(on_level(place, level), &later.levels[level]));
            place = found.map_or(place, |found| found.map(|position| position * (1 << level) as f32));
        }
        let (own, seen) = (&self.templates[0].as_ref()?.patch, patch_at(place, &later.levels[0])?);
        (dot(own, &seen) > MIN_CORRELATION * (dot(own, own) * dot(&seen, &seen)).sqrt()).then_some(place)
    }
}

impl Template {
    fn at([x, y]: Point, level: &GrayImage) -> Option<Self> {
        let slope = |[dx, dy]: Point| {
            let (before, after) = (patch_at([x - dx, y - dy], level)?, patch_at([x + dx, y + dy], level)?);
            Some(mix(0.5, &after, -0.5, &before))
        };
        let (across, down) = (slope([1.0, 0.0])?, slope([0.0, 1.0])?);
        let (xx, xy, yy) = (dot(&across, &across), dot(&across, &down), dot(&down, &down));
        let determinant = xx * yy - xy * xy;
        // Along an edge, the slopes are weak in one direction.
        let is_corner = determinant > 0.02 * (xx + yy).powi(2);
        let steps = [
            mix(yy / determinant, &across, -xy / determinant, &down),
            mix(xx / determinant, &down, -xy / determinant, &across),
        ];
        is_corner.then_some(Self { patch: patch_at([x, y], level)?, steps })
    }

    fn follow(&self, [mut x, mut y]: Point, level: &GrayImage) -> Option<Point> {
        for _ in 0..MAX_STEPS {
            let differences = mix(1.0, &self.patch, -1.0, &patch_at([x, y], level)?);
            let [dx, dy] = [0, 1].map(|axis| dot(&self.steps[axis], &differences));
            (x, y) = (x + dx, y + dy);
            if dx.abs().max(dy.abs()) < SETTLED {
                break;
            }
        }
        Some([x, y])
    }
}

fn on_level(place: Point, level: usize) -> Point {
    place.map(|position| position / (1 << level) as f32)
}

/// The patch around a point, sampled bilinearly; `None` if part of it lies outside.
fn patch_at(centre: Point, level: &GrayImage) -> Option<Patch> {
    let [left, top] = centre.map(|position| position - (SIDE / 2) as f32);
    let fits = |start: f32, side: u32| start >= 0.0 && start + ((SIDE + 1) as f32) < side as f32;
    if !fits(left, level.width()) || !fits(top, level.height()) {
        return None;
    }
    let (column, row) = (left as usize, top as usize);
    let (across, down) = (left - column as f32, top - row as f32);
    let lines: [[f32; SIDE]; SIDE + 1] = array::from_fn(|y| {
        let levels = &level.as_raw()[(row + y) * level.width() as usize + column..][..=SIDE];
        array::from_fn(|x| f32::from(levels[x]) * (1.0 - across) + f32::from(levels[x + 1]) * across)
    });
    let patch: Patch = array::from_fn(|y| array::from_fn(|x| lines[y][x] * (1.0 - down) + lines[y + 1][x] * down));
    let ones = [[1.0; SIDE]; SIDE];
    Some(mix(1.0, &patch, -dot(&patch, &ones) / (SIDE * SIDE) as f32, &ones))
}

fn mix(one_weight: f32, one: &Patch, other_weight: f32, other: &Patch) -> Patch {
    array::from_fn(|y| array::from_fn(|x| one_weight * one[y][x] + other_weight * other[y][x]))
}

/// The dot product, summed column by column so that the compiler can vectorise the loop.
fn dot(one: &Patch, other: &Patch) -> f32 {
    let mut sums = [0.0; SIDE];
    for (one, other) in one.iter().zip(other) {
        sums = array::from_fn(|x| sums[x] + one[x] * other[x]);
    }
    sums.iter().sum()
}
