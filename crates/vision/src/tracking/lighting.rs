//! Tells a change of light from a cut between scenes, and measures it, so that objects keep their colours.

use image::GrayImage;

use super::appearance::{Appearance, Swatch};
use crate::camera::Thumbnail;

/// Two frames show different scenes if their colours are further apart than this, and their patterns correlate less.
const CUT_COLOUR_DISTANCE: f32 = 0.5;
const CUT_CORRELATION: f32 = 0.5;
/// A pixel is a detail if it differs from its picture's median by more than so many grey levels.
const DETAIL_CONTRAST: u8 = 4;
/// A blank frame has detail in less than this share of its pixels, which leaves room for a burnt-in stamp.
const BLANK: f32 = 0.05;
/// Only grey levels in this range measure the light, because darker and brighter ones are clipped.
const UNCLIPPED: std::ops::Range<u8> = 8..250;
/// A smaller change of brightness between two frames is noise, or so slow that the tracks' colours follow it.
const LEAST_CHANGE: f32 = 0.03;
const MAX_GAIN: f32 = 8.0;
/// The gain fades with this time constant, in seconds, so that errors cannot add up.
const FADE_SECONDS: f32 = 20.0;

#[derive(Default)]
pub struct Lighting {
    previous: Option<View>,
}

struct View {
    /// The coarsest level of the frame's thumbnail.
    pattern: GrayImage,
    colours: Appearance,
    gain: f32,
}

impl Lighting {
    /// The factor that takes the latest frame's pixels to the brightness that the scene had before.
    pub fn gain(&self) -> f32 {
        self.previous.as_ref().map_or(1.0, |view| view.gain)
    }

    /// Takes the next frame, which comes `seconds` after the last, and says whether there is a cut between the two.
    /// A flash or a blackout shows no scene, so the frame that follows it is compared with the one before it.
    pub fn is_cut(&mut self, seconds: f32, scene: &Swatch, thumbnail: &Thumbnail) -> bool {
        let [.., pattern] = &thumbnail.levels;
        let view_at = |gain| View { pattern: pattern.clone(), colours: Appearance::of(scene, gain), gain };
        let Some(before) = self.previous.take() else {
            self.previous = Some(view_at(1.0));
            return false;
        };
        let faded = before.gain.powf((-seconds / FADE_SECONDS).exp());
        let now = view_at((faded / brightening(&before.pattern, pattern)).clamp(1.0 / MAX_GAIN, MAX_GAIN));
        let is_cut = before.colours.distance(&now.colours) > CUT_COLOUR_DISTANCE
            && correlation(&before.pattern, pattern) < CUT_CORRELATION;
        if is_cut && goes_blank(&before.pattern, pattern) {
            self.previous = Some(before);
            return false;
        }
        self.previous = Some(if is_cut { view_at(1.0) } else { now });
        is_cut
    }
}

/// Small objects on a plain ground are little detail too, so the view must also lose most of the detail that it had.
fn goes_blank(before: &GrayImage, after: &GrayImage) -> bool {
    share_of_detail(after) < BLANK.min(share_of_detail(before) / 2.0)
}

fn share_of_detail(pattern: &GrayImage) -> f32 {
    let mut levels = pattern.to_vec();
    levels.sort_unstable();
    let Some(median) = levels.get(levels.len() / 2) else { return 0.0 };
    levels.iter().filter(|level| level.abs_diff(*median) > DETAIL_CONTRAST).count() as f32 / levels.len() as f32
}

/// By what factor most of the view has become brighter. A median is not swayed by what moves through the view.
fn brightening(before: &GrayImage, after: &GrayImage) -> f32 {
    let pairs = before.iter().zip(after.iter()).filter(|(old, new)| UNCLIPPED.contains(old) && UNCLIPPED.contains(new));
    let mut ratios: Vec<f32> = pairs.map(|(&old, &new)| f32::from(new) / f32::from(old)).collect();
    if ratios.len() <= before.len() / 4 {
        return 1.0;
    }
    let middle = ratios.len() / 2;
    let median = *ratios.select_nth_unstable_by(middle, f32::total_cmp).1;
    if (median - 1.0).abs() < LEAST_CHANGE { 1.0 } else { median }
}

/// Pearson's correlation of two pictures of one size. It is 0 if either is even.
fn correlation(one: &GrayImage, other: &GrayImage) -> f32 {
    let centred = |picture: &GrayImage| {
        let levels = ndarray::aview1(picture).mapv(f32::from);
        &levels - levels.mean().unwrap_or(0.0)
    };
    let (one, other) = (centred(one), centred(other));
    let spread = (one.dot(&one) * other.dot(&other)).sqrt();
    if one.len() == other.len() && spread > 0.0 { one.dot(&other) / spread } else { 0.0 }
}
