//! The resize of a large picture, from only the pixels that it reads.
//!
//! The bilinear resize has two taps at any scale, so each pixel of the input comes from two rows and two columns. Of a
//! 12 MP photo that is a tenth, and a decoder need not keep the rest.

use super::geometry::{Axis, Placement};
use super::picture::Picture;
use super::yuv::Yuv;

/// The least downscale factor at which picking rows and columns saves more than it costs.
const LEAST_SCALE: u32 = 3;

/// Some of an upright picture's rows and columns, in ascending order.
pub struct Lines {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
}

impl Lines {
    /// The rows and columns that the resize of a whole picture reads: two for each resized row or column. Gives `None`
    /// if the picture shrinks too little for that to save work.
    pub fn read_by(Placement { x, y }: Placement) -> Option<Self> {
        let lines = |axis: Axis| {
            let pairs = taps(axis).flat_map(|(first, _)| [first, first + 1]);
            (axis.source / axis.length >= LEAST_SCALE).then(|| pairs.collect())
        };
        Some(Self { rows: lines(y)?, columns: lines(x)? })
    }
}

/// For each resized pixel, the first of the two that it lies between, and its share of the way to the second.
fn taps(axis: Axis) -> impl Iterator<Item = (u32, f64)> + Clone {
    let scale = f64::from(axis.source) / f64::from(axis.length);
    let positions = (0..axis.length).map(move |pixel| (f64::from(pixel) + 0.5) * scale - 0.5);
    positions.map(|position| (position as u32, position.fract()))
}

/// The weights of each pair of lines in fixed point, rounded as `fast_image_resize` rounds them.
struct Weights {
    pairs: Vec<[u32; 2]>,
    fraction_bits: u32,
}

impl Weights {
    fn of(axis: Axis) -> Self {
        let with_bits = |fraction_bits: u32| {
            let fixed = |weight: f64| (weight * f64::from(1 << fraction_bits)).round() as u32;
            Self { pairs: taps(axis).map(|(_, share)| [1.0 - share, share].map(fixed)).collect(), fraction_bits }
        };
        let finest = with_bits(15);
        let fits_i16 = finest.pairs.as_flattened().iter().all(|&weight| weight < 1 << 15);
        if fits_i16 { finest } else { with_bits(14) }
    }

    #[inline(always)]
    fn blend(&self, [first_weight, second_weight]: [u32; 2], first: u8, second: u8) -> u8 {
        let sum = first_weight * u32::from(first) + second_weight * u32::from(second);
        ((sum + (1 << (self.fraction_bits - 1))) >> self.fraction_bits) as u8
    }

    /// `pair` is the RGB of two pixels.
    #[inline(always)]
    fn blend_pixels(&self, weights: [u32; 2], pair: &[u8; 6]) -> [u8; 3] {
        if weights[1] == 0 {
            return [pair[0], pair[1], pair[2]];
        }
        let channel = |channel: usize| self.blend(weights, pair[channel], pair[3 + channel]);
        [channel(0), channel(1), channel(2)]
    }
}

/// The RGB bytes that resizing the whole picture would give: first down, and then across.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn resize_samples(samples: &Picture, placement: Placement) -> Vec<u8> {
    let (down, across) = (Weights::of(placement.y), Weights::of(placement.x));
    let row_bytes = 3 * samples.0.width() as usize;
    let mut resized = Vec::with_capacity(3 * down.pairs.len() * across.pairs.len());
    let mut line = vec![0; row_bytes];
    for (rows, &weights) in samples.0.chunks_exact(2 * row_bytes).zip(&down.pairs) {
        let (upper, lower) = rows.split_at(row_bytes);
        for ((level, &upper), &lower) in line.iter_mut().zip(upper).zip(lower) {
            *level = down.blend(weights, upper, lower);
        }
        for (pair, &weights) in line.as_chunks::<6>().0.iter().zip(&across.pairs) {
            resized.extend(across.blend_pixels(weights, pair));
        }
    }
    resized
}

/// As [`resize_samples`], for a YUV frame, of which only the rows that are read become RGB. Gives `None` unless both
/// sides shrink to a half or less.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn resize_yuv(frame: &Yuv, placement: Placement) -> Option<Vec<u8>> {
    let Placement { x, y } = placement;
    if x.source < 2 * x.length || y.source < 2 * y.length {
        return None;
    }
    let (down, across) = (Weights::of(y), Weights::of(x));
    let first_bytes: Vec<usize> = taps(x).map(|(column, _)| 3 * column as usize).collect();
    let [mut line, mut lower] = [(); 2].map(|()| vec![0; 3 * x.source as usize]);
    let mut resized = vec![[0; 3]; down.pairs.len() * across.pairs.len()];
    for (((row, _), &weights), pixels) in taps(y).zip(&down.pairs).zip(resized.chunks_exact_mut(x.length as usize)) {
        frame.convert_row(y.start + row, x.start..x.start + x.source, &mut line);
        // At a third of the size, as from 1080p to 640, each tap lies on one row.
        if weights[1] > 0 {
            frame.convert_row(y.start + row + 1, x.start..x.start + x.source, &mut lower);
            for (level, &lower) in line.iter_mut().zip(&lower) {
                *level = down.blend(weights, *level, lower);
            }
        }
        for ((pixel, &first), &weights) in pixels.iter_mut().zip(&first_bytes).zip(&across.pairs) {
            *pixel = across.blend_pixels(weights, line[first..].first_chunk()?);
        }
    }
    Some(resized.into_flattened())
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;
    use crate::tensor::{DataType, TensorSpec};
    use crate::{InputFormat, Resize, Size, Window};

    #[test]
    fn the_samples_give_the_whole_pictures_tensor() {
        let mut rng = fastrand::Rng::with_seed(25);
        for round in 0..200 {
            let input =
                InputFormat::recognise(&[TensorSpec::new("images", DataType::Uint8, &[1, 32, 64, 3])], None).unwrap();
            // Whole scales put each tap on a pixel, or halfway between two.
            let scale = rng.u32(4..9);
            let size = if round % 4 == 0 {
                Size::new(64 * scale, 32 * scale)
            } else {
                Size::new(rng.u32(260..500), rng.u32(130..300))
            };
            let whole =
                Picture(RgbImage::from_fn(size.width, size.height, |_, _| [rng.u8(..), rng.u8(254..), 255].into()));
            let resize = [Resize::Letterbox, Resize::Stretch][round % 2];
            let placement = Placement::new(Window::whole(size), input.size, resize);
            let Lines { rows, columns } = Lines::read_by(placement).unwrap();
            let pick = |x: u32, y: u32| whole.0[(columns[x as usize], rows[y as usize])];
            let samples = Picture(RgbImage::from_fn(columns.len() as u32, rows.len() as u32, pick));
            let [expected, found] = [input.tensor(&whole, placement), input.tensor_of_samples(&samples, placement)];
            assert_eq!(found.unwrap().bytes(), expected.unwrap().bytes(), "{size}");
        }
    }
}
