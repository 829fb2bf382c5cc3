//! What an object looks like: the colours under its mask, which leaves the background out.

use crate::frame_pixels::FramePixels;
use crate::geometry::Window;
use crate::instance::Instance;

/// Each of red, green and blue is cut into this many levels.
const LEVELS: usize = 6;
const BINS: usize = LEVELS.pow(3);
/// A box is cut into this many horizontal bands, such as a person's head, body and legs.
const BANDS: usize = 3;
/// About this many pixels are sampled along each side of a large box.
const SAMPLES: f32 = 24.0;
/// The steps of a sequence whose points spread evenly over the unit cube: the powers of 1 / x, where x⁴ = x + 1.
const DITHER_STEPS: [f32; 3] = [0.819_172_5, 0.671_043_6, 0.549_700_5];

/// Some of an object's RGB pixels, for each band of its box.
pub struct Swatch([Vec<[u8; 3]>; BANDS]);

impl Swatch {
    pub fn of_scene(frame: &FramePixels) -> Self {
        let rect = Window::whole(frame.size()).rect();
        Self::of(&Instance { class_id: 0, confidence: 1.0, rect, mask: None }, frame)
    }

    pub fn of(instance: &Instance, frame: &FramePixels) -> Self {
        let step = (instance.rect.area().sqrt() / SAMPLES).max(1.0) as u32;
        let mut bands: [Vec<[u8; 3]>; BANDS] = Default::default();
        for span in instance.region().spans().iter().filter(|span| span.y.is_multiple_of(step)) {
            let depth = (span.y as f32 - instance.rect.y1) / instance.rect.height();
            let band = &mut bands[((depth * BANDS as f32) as usize).min(BANDS - 1)];
            band.extend((span.x1..span.x2).step_by(step as usize).filter_map(|x| frame.pixel(x, span.y)));
        }
        Self(bands)
    }

    pub fn byte_size(&self) -> u64 {
        self.0.iter().map(|band| 3 * band.capacity() as u64).sum()
    }
}

/// An RGB histogram for each band. A bin holds the square root of its share, so that a dot product is the Bhattacharyya
/// coefficient.
#[derive(Clone)]
pub struct Appearance(Box<[[f32; BINS]; BANDS]>);

impl Appearance {
    pub const BYTES: usize = size_of::<[[f32; BINS]; BANDS]>();

    /// The pixels are multiplied by `gain` first. They are also dithered by up to half a bin, so that an even colour
    /// near a bin's border does not jump whole to the next bin.
    pub fn of(swatch: &Swatch, gain: f32) -> Self {
        let scale = gain * LEVELS as f32 / 256.0;
        let mut histograms = Box::new([[0.0; BINS]; BANDS]);
        for (counts, pixels) in histograms.iter_mut().zip(&swatch.0) {
            let mut dither = [0.5; 3];
            for pixel in pixels {
                let mut bin = 0;
                for channel in 0..3 {
                    let level = (f32::from(pixel[channel]) * scale + dither[channel] - 0.5) as usize;
                    bin = bin * LEVELS + level.min(LEVELS - 1);
                    dither[channel] += DITHER_STEPS[channel];
                    dither[channel] -= f32::from(dither[channel] >= 1.0);
                }
                counts[bin] += 1.0;
            }
        }
        histograms.as_flattened_mut().iter_mut().for_each(|count| *count = f32::sqrt(*count));
        let mut appearance = Self(histograms);
        appearance.normalise();
        appearance
    }

    /// From 0 for the same colours to 1 for none in common.
    pub fn distance(&self, other: &Self) -> f32 {
        1.0 - ndarray::aview1(self.0.as_flattened()).dot(&ndarray::aview1(other.0.as_flattened())) / BANDS as f32
    }

    /// Moves this appearance `share` of the way to `other`.
    pub fn approach(&mut self, other: &Self, share: f32) {
        for (ours, theirs) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *ours += (theirs - *ours) * share;
        }
        self.normalise();
    }

    fn normalise(&mut self) {
        for band in self.0.iter_mut() {
            let length = band.iter().map(|root| root * root).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            band.iter_mut().for_each(|root| *root /= length);
        }
    }
}
