//! Makes what lies under a mask unrecognisable.
//!
//! Blurring and pixelating first reduce the box to a few average colours, and paint from those alone. Unlike a
//! convolution, that leaves no detail to be recovered, and is as strong for a large object as for a small one.

use super::pixels::pixels;
use crate::geometry::Rect;
use crate::mask::Mask;
use crate::picture::Picture;

/// How many cells lie along the box's longer side.
const CELLS: u32 = 8;
const MIN_CELL_PIXELS: u32 = 4;
/// How many pixels are sampled along each side of a cell; more would not change its average visibly.
const MAX_SAMPLES: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Blur,
    Pixelate,
    Fill,
}

pub fn redact(picture: &mut Picture, mask: &Mask, rect: Rect, method: Method) {
    if method == Method::Fill {
        return mask.spans().iter().for_each(|&span| pixels(&mut picture.0, span).fill([0; 3]));
    }
    // Not every model keeps its masks inside their boxes.
    let (columns, rows) = mask.bounds().map_or(rect, |bounds| bounds.union(rect)).pixels();
    let side = (columns.len().max(rows.len()) as u32).div_ceil(CELLS).max(MIN_CELL_PIXELS);
    let lefts = columns.clone().step_by(side as usize);
    let tops = rows.clone().step_by(side as usize);
    let cells: Vec<Vec<[f32; 3]>> =
        tops.map(|top| lefts.clone().map(|left| average(picture, left, top, side)).collect()).collect();

    // Each cell's share of a pixel, along one axis.
    let shares = |offset: u32, count: usize| -> [f32; CELLS as usize] {
        let weight = |cell: usize| match method {
            _ if cell >= count => 0.0,
            Method::Blur => (-((offset as f32 + 0.5) / side as f32 - cell as f32 - 0.5).powi(2)).exp(),
            _ => f32::from(cell as u32 == offset / side),
        };
        let total: f32 = (0..count).map(weight).sum();
        std::array::from_fn(|cell| weight(cell) / total)
    };
    let across: Vec<_> = (0..columns.len() as u32).map(|offset| shares(offset, lefts.len())).collect();
    for &span in mask.spans() {
        let down = shares(span.y - rows.start, cells.len());
        let line: Vec<_> = (0..lefts.len()).map(|column| mix(cells.iter().map(|row| row[column]), &down)).collect();
        for (pixel, shares) in
            pixels(&mut picture.0, span).iter_mut().zip(&across[(span.x1 - columns.start) as usize..])
        {
            *pixel = mix(line.iter().copied(), shares).map(|value| (value + 0.5) as u8);
        }
    }
}

fn mix(colours: impl Iterator<Item = [f32; 3]>, shares: &[f32]) -> [f32; 3] {
    colours
        .zip(shares)
        .fold([0.0; 3], |sum, (colour, share)| [0, 1, 2].map(|channel| sum[channel] + colour[channel] * share))
}

/// The mean colour of the part of a square that lies inside the picture.
fn average(picture: &Picture, left: u32, top: u32, side: u32) -> [f32; 3] {
    // An odd step, so that it does not alias with a fine pattern.
    let samples = |start: u32| (start..start + side).step_by((side / MAX_SAMPLES) as usize | 1);
    let inside = samples(top).flat_map(|y| samples(left).filter_map(move |x| picture.0.get_pixel_checked(x, y)));
    let (sum, count) = inside.fold(([0.0; 3], 0f32), |(sum, count), pixel| {
        ([0, 1, 2].map(|channel| sum[channel] + f32::from(pixel[channel])), count + 1.0)
    });
    sum.map(|sum| sum / count.max(1.0))
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::Size;

    #[test]
    fn detail_vanishes_at_any_size_and_only_under_the_mask() {
        for (side, method) in
            [32, 256, 1024].into_iter().flat_map(|side| [(side, Method::Blur), (side, Method::Pixelate)])
        {
            // Sixteen checks across the object, whatever its size.
            let checks =
                RgbImage::from_fn(side, side, |x, y| Rgb([((x * 16 / side + y * 16 / side) % 2 * 255) as u8; 3]));
            let mut picture = Picture(checks.clone());
            let rect = Rect { x1: 0.0, y1: 0.0, x2: side as f32, y2: side as f32 };
            redact(&mut picture, &Mask::from_fn(Size::new(side, side), |x, y| x > y), rect, method);
            for (x, y, pixel) in picture.0.enumerate_pixels() {
                let right = if x > y { pixel[0].abs_diff(128) < 8 } else { *pixel == checks[(x, y)] };
                assert!(right, "{method:?} at {side}: ({x}, {y}) is {pixel:?}");
            }
        }
    }
}
