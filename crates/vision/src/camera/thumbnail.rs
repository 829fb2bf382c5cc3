//! A frame as a small pyramid of grey pictures, which is all that the camera's motion is judged by.

use image::GrayImage;

use super::similarity::Point;
use crate::frame_pixels::FramePixels;
use crate::geometry::Size;

/// The most pixels along the finest level's longer side.
const LONGEST_SIDE: u32 = 480;
pub const LEVELS: usize = 4;
/// The cap on one pixel's difference in grey levels. Without it, one bright object would outweigh a dull background.
const UNLIKE: u8 = 12;

pub struct Thumbnail {
    /// The finest comes first, and each has half the sides of the one before.
    pub levels: [GrayImage; LEVELS],
    /// The downscale factor from the frame to the finest level.
    pub reduction: u32,
}

impl Thumbnail {
    pub fn of(frame: &FramePixels) -> Self {
        let size = frame.size();
        let reduction = size.width.max(size.height).div_ceil(LONGEST_SIDE);
        let finest = match frame {
            // Green stands for brightness.
            FramePixels::Rgb(picture) => {
                reduced(picture.rgb().as_chunks().0, size, reduction as usize, |[_, green, _]| green)
            }
            FramePixels::Yuv(frame) => {
                let mut finest = reduced(frame.luma(), size, reduction as usize, |luma| luma);
                finest.iter_mut().for_each(|level| *level = frame.matrix.grey(*level));
                finest
            }
        };
        let second = halved(&finest);
        let third = halved(&second);
        let coarsest = halved(&third);
        Self { levels: [finest, second, third, coarsest], reduction }
    }

    /// The finest level's width and height.
    pub fn sides(&self) -> Point {
        [self.levels[0].width() as f32, self.levels[0].height() as f32]
    }

    /// How far the whole view has shifted in `later`, in the finest level's pixels, to within a few. The search reaches
    /// a quarter of each side.
    pub fn rough_shift(&self, later: &Self) -> Point {
        let (before, after) = (&self.levels[LEVELS - 1], &later.levels[LEVELS - 1]);
        let (width, height) = (before.width() as usize, before.height() as usize);
        let (reach_x, reach_y) = (width / 4, height / 4);
        let (before, after) = (before.as_raw(), after.as_raw());
        // The middle of the earlier view is laid on the later one, with its top left corner at each place in turn.
        let unlikeness = |&(left, top): &(usize, usize)| -> u32 {
            let length = width - 2 * reach_x;
            let of_row = |row: usize| -> u32 {
                let ours = &before[(reach_y + row) * width + reach_x..][..length];
                let theirs = &after[(top + row) * width + left..][..length];
                ours.iter().zip(theirs).map(|(&ours, &theirs)| u32::from(ours.abs_diff(theirs).min(UNLIKE))).sum()
            };
            (0..height - 2 * reach_y).map(of_row).sum()
        };
        let corners = (0..=2 * reach_y).flat_map(|top| (0..=2 * reach_x).map(move |left| (left, top)));
        let (left, top) = corners.min_by_key(unlikeness).unwrap_or((reach_x, reach_y));
        [left as f32 - reach_x as f32, top as f32 - reach_y as f32].map(|cells| cells * (1 << (LEVELS - 1)) as f32)
    }
}

/// Downscales by the factor `block`. Each result is the mean of only four pixels of its block, which saves time.
fn reduced<P: Copy>(pixels: &[P], size: Size, block: usize, brightness: impl Fn(P) -> u8) -> GrayImage {
    let (width, height) = (size.width as usize, size.height as usize);
    let (near, far) = (block / 4, block - 1 - block / 4);
    let mut levels = Vec::with_capacity((width / block) * (height / block));
    for rows in pixels.chunks_exact(block * width) {
        let [upper, lower] = [near, far].map(|row| rows[row * width..][..width].chunks_exact(block));
        let pair = |pixels: &[P]| u16::from(brightness(pixels[near])) + u16::from(brightness(pixels[far]));
        levels.extend(upper.zip(lower).map(|(upper, lower)| ((pair(upper) + pair(lower) + 2) / 4) as u8));
    }
    GrayImage::from_raw((width / block) as u32, (height / block) as u32, levels).unwrap_or_default()
}

fn halved(level: &GrayImage) -> GrayImage {
    let width = level.width().max(1) as usize;
    let mut levels = Vec::with_capacity(level.len() / 4);
    for rows in level.chunks_exact(2 * width) {
        let [upper, lower] = [&rows[..width], &rows[width..]].map(|row| row.as_chunks::<2>().0);
        let pair = |&[left, right]: &[u8; 2]| u16::from(left) + u16::from(right);
        levels.extend(upper.iter().zip(lower).map(|(upper, lower)| ((pair(upper) + pair(lower) + 2) / 4) as u8));
    }
    GrayImage::from_raw(level.width() / 2, level.height() / 2, levels).unwrap_or_default()
}
