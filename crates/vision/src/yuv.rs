//! A frame as most decoders give it, and its conversion to RGB.

use std::ops::Range;

use image::RgbImage;

use super::geometry::{Size, Window};
use super::picture::Picture;

/// The conversion works in 64ths of a level, which fit 16 bits. That is three times as fast as finer steps.
const FRACTION_BITS: u32 = 6;

/// How a video's luma and chroma become red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct YuvMatrix {
    /// The luma's multiplier in fixed point, with one more bit of fraction than the other fields.
    luma_gain: u16,
    /// Added to the scaled luma, to subtract the black level and round the result.
    luma_offset: i16,
    red_of_v: i16,
    green_of_u: i16,
    green_of_v: i16,
    blue_of_u: i16,
}

impl YuvMatrix {
    /// `red` and `blue` are those colours' shares of the luma, which the standards call Kr and Kb. In the limited
    /// range, luma goes from 16 to 235, and chroma from 16 to 240.
    pub fn new([red, blue]: [f32; 2], is_full_range: bool) -> Self {
        let (black, luma_span, chroma_span) = if is_full_range { (0.0, 255.0, 255.0) } else { (16.0, 219.0, 224.0) };
        let one = f32::from(1u8 << FRACTION_BITS);
        let of_chroma = |weight: f32| (2.0 * weight * one * 255.0 / chroma_span).round() as i16;
        let green = 1.0 - red - blue;
        Self {
            luma_gain: (2.0 * one * 255.0 / luma_span).round() as u16,
            luma_offset: (one * (0.5 - black * 255.0 / luma_span)).round() as i16,
            red_of_v: of_chroma(1.0 - red),
            green_of_u: of_chroma((1.0 - blue) * blue / green),
            green_of_v: of_chroma((1.0 - red) * red / green),
            blue_of_u: of_chroma(1.0 - blue),
        }
    }

    /// The grey of this luma, from 0 to 255.
    #[inline(always)]
    pub(super) fn grey(self, luma: u8) -> u8 {
        self.rgb(luma, 128, 128)[1]
    }

    #[inline(always)]
    fn rgb(self, luma: u8, u: u8, v: u8) -> [u8; 3] {
        let grey = ((u16::from(luma) * self.luma_gain) >> 1) as i16 + self.luma_offset;
        let (u, v) = (i16::from(u) - 128, i16::from(v) - 128);
        let level = |fixed: i16| (fixed >> FRACTION_BITS).clamp(0, 255) as u8;
        [
            level(grey.saturating_add(v * self.red_of_v)),
            level(grey - u * self.green_of_u - v * self.green_of_v),
            level(grey.saturating_add(u * self.blue_of_u)),
        ]
    }
}

/// Upright 8-bit 4:2:0 pixels; never empty. Each block of two by two pixels has one U and one V.
#[derive(Clone)]
pub struct Yuv {
    size: Size,
    /// The planes Y, U and V, each row by row.
    planes: Vec<u8>,
    pub(super) matrix: YuvMatrix,
}

impl Yuv {
    pub fn byte_size(size: Size) -> u64 {
        size.pixels() + 2 * chroma_size(size).pixels()
    }

    /// Gives `None` unless `planes` has just the pixels of this size.
    pub fn new(size: Size, planes: Vec<u8>, matrix: YuvMatrix) -> Option<Self> {
        let fits = !planes.is_empty() && planes.len() as u64 == Self::byte_size(size);
        fits.then_some(Self { size, planes, matrix })
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub(super) fn luma(&self) -> &[u8] {
        &self.planes[..self.size.pixels() as usize]
    }

    /// Gives `None` outside the frame.
    pub(super) fn pixel(&self, x: u32, y: u32) -> Option<[u8; 3]> {
        (x < self.size.width && y < self.size.height).then(|| {
            let ([luma, u, v], x) = (self.row(y), x as usize);
            self.matrix.rgb(luma[x], u[x / 2], v[x / 2])
        })
    }

    /// The RGB of a window, which lies inside the frame.
    pub fn picture(&self, Window { x, y, size }: Window) -> Picture {
        let mut picture = RgbImage::new(size.width, size.height);
        for (row, rgb) in (y..).zip(picture.chunks_exact_mut(3 * size.width as usize)) {
            self.convert_row(row, x..x + size.width, rgb);
        }
        Picture(picture)
    }

    /// Fills `rgb` with three bytes for each of the columns, which lie inside the frame.
    pub(super) fn convert_row(&self, row: u32, columns: Range<u32>, rgb: &mut [u8]) {
        convert(self.matrix, self.row(row), columns.start as usize..columns.end as usize, rgb);
    }

    /// The Y, U and V of one row of pixels.
    fn row(&self, row: u32) -> [&[u8]; 3] {
        let chroma = chroma_size(self.size);
        let line = |plane_start: u64, row: u32, width: u32| {
            &self.planes[plane_start as usize + row as usize * width as usize..][..width as usize]
        };
        let (u_start, v_start) = (self.size.pixels(), self.size.pixels() + chroma.pixels());
        [line(0, row, self.size.width), line(u_start, row / 2, chroma.width), line(v_start, row / 2, chroma.width)]
    }
}

fn chroma_size(frame: Size) -> Size {
    Size::new(frame.width.div_ceil(2), frame.height.div_ceil(2))
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn convert(matrix: YuvMatrix, planes: [&[u8]; 3], columns: Range<usize>, rgb: &mut [u8]) {
    let [luma, u, v] = planes;
    // The compiler vectorises the loop below only if each pixel has its own chroma.
    let blocks = columns.start / 2..columns.end.div_ceil(2);
    let doubled = |chroma: &[u8]| chroma[blocks.clone()].iter().map(|&level| [level; 2]).collect::<Vec<_>>();
    let (u, v) = (doubled(u), doubled(v));
    let [u, v] = [&u, &v].map(|chroma| &chroma.as_flattened()[columns.start % 2..]);
    for (((pixel, &luma), &u), &v) in rgb.as_chunks_mut().0.iter_mut().zip(&luma[columns]).zip(u).zip(v) {
        *pixel = matrix.rgb(luma, u, v);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::{DataType, TensorSpec};
    use crate::{FramePixels, InputFormat, Placement, Resize};

    const BT709: [f32; 2] = [0.2126, 0.0722];

    /// A frame of noise, and a window of it.
    fn noise(rng: &mut fastrand::Rng) -> (Yuv, Window) {
        let size = Size::new(rng.u32(1..200), rng.u32(1..200));
        let planes = (0..Yuv::byte_size(size)).map(|_| rng.u8(..)).collect();
        let (x, y) = (rng.u32(..=size.width / 3), rng.u32(..=size.height / 3));
        let part = Window { x, y, size: Size::new(rng.u32(1..=size.width - x), rng.u32(1..=size.height - y)) };
        let window = if rng.bool() { part } else { Window::whole(size) };
        (Yuv::new(size, planes, YuvMatrix::new(BT709, rng.bool())).unwrap(), window)
    }

    #[test]
    fn any_colour_is_within_two_levels_of_the_standards_formula() {
        let mut rng = fastrand::Rng::with_seed(60);
        for [red, blue] in [[0.299, 0.114], BT709, [0.2627, 0.0593]] {
            for (is_full_range, black, luma_span, chroma_span) in [(true, 0., 255., 255.), (false, 16., 219., 224.)] {
                let matrix = YuvMatrix::new([red, blue], is_full_range);
                for _ in 0..20_000 {
                    let [y, u, v] = [(); 3].map(|()| [0, 255, rng.u8(..), rng.u8(..)][rng.usize(..4)]);
                    let luma = (f32::from(y) - black) / luma_span;
                    let [pb, pr] = [u, v].map(|level| (f32::from(level) - 128.0) / chroma_span);
                    let (r, b) = (luma + 2.0 * (1.0 - red) * pr, luma + 2.0 * (1.0 - blue) * pb);
                    let g = (luma - red * r - blue * b) / (1.0 - red - blue);
                    for (found, exact) in matrix.rgb(y, u, v).into_iter().zip([r, g, b]) {
                        assert!(found.abs_diff((255.0 * exact).round() as u8) <= 2, "{y} {u} {v}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_window_has_the_colours_of_its_single_pixels() {
        let mut rng = fastrand::Rng::with_seed(61);
        for _ in 0..100 {
            let (frame, window) = noise(&mut rng);
            for (x, y, pixel) in frame.picture(window).0.enumerate_pixels() {
                assert_eq!(frame.pixel(window.x + x, window.y + y), Some(pixel.0));
            }
        }
    }

    #[test]
    fn a_frame_gives_the_tensor_of_its_whole_conversion() {
        let mut rng = fastrand::Rng::with_seed(62);
        for round in 0..400 {
            let (frame, window) = noise(&mut rng);
            // Whole scales put each tap on a pixel, or halfway between two.
            let scale = rng.u32(1..6);
            let mut side = |source: u32| if round % 2 == 0 { (source / scale).max(4) } else { rng.u32(4..60) };
            let shape = [1, side(window.size.height).into(), side(window.size.width).into(), 3];
            let input = InputFormat::recognise(&[TensorSpec::new("images", DataType::Uint8, &shape)], None).unwrap();
            let placement = Placement::new(window, input.size, [Resize::Letterbox, Resize::Stretch][rng.usize(..2)]);
            let expected = input.tensor(&frame.picture(Window::whole(frame.size())), placement).unwrap();
            let found = input.tensor_of_frame(&FramePixels::Yuv(frame), placement).unwrap();
            assert!(found.bytes() == expected.bytes(), "round {round}");
        }
    }
}
