//! What an object looks like: the colours under its mask, which leaves the background out.

use crate::frame_pixels::FramePixels;
use crate::geometry::Window;
use crate::instance::Instance;

/// Each of red, green and blue is cut into so many levels.
const LEVELS: usize = 6;
const BINS: usize = LEVELS.pow(3);
/// About so many pixels are sampled along each side of a large box.
const SAMPLES: f32 = 24.0;

/// Two RGB histograms, for the box's upper and lower halves. Each bin holds the square root of its share, so that a dot
/// product is the Bhattacharyya coefficient.
#[derive(Clone)]
pub struct Appearance(Box<[[f32; BINS]; 2]>);

impl Appearance {
    pub const BYTES: usize = size_of::<[[f32; BINS]; 2]>();

    pub fn of_scene(frame: &FramePixels) -> Self {
        let rect = Window::whole(frame.size()).rect();
        Self::of(&Instance { class_id: 0, confidence: 1.0, rect, mask: None }, frame)
    }

    pub fn of(instance: &Instance, frame: &FramePixels) -> Self {
        let step = (instance.rect.area().sqrt() / SAMPLES).max(1.0) as u32;
        let [_, middle] = instance.rect.centre();
        let mut counts = Box::new([[0.0; BINS]; 2]);
        for span in instance.region().spans().iter().filter(|span| span.y.is_multiple_of(step)) {
            let half = &mut counts[usize::from(span.y as f32 >= middle)];
            let columns = (span.x1..span.x2).step_by(step as usize);
            for pixel in columns.filter_map(|x| frame.pixel(x, span.y)) {
                half[pixel.iter().fold(0, |bin, &level| bin * LEVELS + usize::from(level) * LEVELS / 256)] += 1.0;
            }
        }
        counts.as_flattened_mut().iter_mut().for_each(|count| *count = f32::sqrt(*count));
        Self(counts).normalised()
    }

    /// From 0 for the same colours to 1 for none in common.
    pub fn distance(&self, other: &Self) -> f32 {
        let pairs = self.0.as_flattened().iter().zip(other.0.as_flattened());
        1.0 - pairs.map(|(ours, theirs)| ours * theirs).sum::<f32>() / 2.0
    }

    /// This appearance, moved `share` of the way to `other`.
    pub fn towards(mut self, other: &Self, share: f32) -> Self {
        for (ours, theirs) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *ours += (theirs - *ours) * share;
        }
        self.normalised()
    }

    fn normalised(mut self) -> Self {
        for half in self.0.iter_mut() {
            let length = half.iter().map(|root| root * root).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            half.iter_mut().for_each(|root| *root /= length);
        }
        self
    }
}
