//! Label Studio's run-length encoding of a brush, which is not COCO's.
//!
//! It encodes the whole picture row by row as RGBA, in fields that are packed with their highest bit first.

use seggate_vision::{Mask, Size, Window};

const CHANNELS: u64 = 4;
/// A run's length, less one, is written in the narrowest of these that holds it.
const LENGTH_BITS: [u32; 4] = [3, 4, 8, 16];
const LONGEST_RUN: u64 = 1 << 16;

pub fn encode(mask: &Mask, picture: Size) -> Vec<u8> {
    let mut bits = Bits::default();
    bits.push(CHANNELS * picture.pixels(), 32);
    bits.push(u64::from(u8::BITS - 1), 5);
    LENGTH_BITS.into_iter().for_each(|width| bits.push((width - 1).into(), 4));

    let mut done = 0;
    for run in mask.runs_in(Window::whole(picture).rect()) {
        bits.push_pixels(0, run.start - done);
        bits.push_pixels(255, run.end - run.start);
        done = run.end;
    }
    bits.push_pixels(0, picture.pixels() - done);
    // Label Studio's own encoder always pads, even by a whole byte.
    bits.push(0, 8 - bits.count);
    bits.bytes
}

#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    /// Its lowest `count` bits are still to be written.
    pending: u64,
    count: u32,
}

impl Bits {
    fn push(&mut self, value: u64, width: u32) {
        self.pending = self.pending << width | value;
        self.count += width;
        while self.count >= 8 {
            self.count -= 8;
            self.bytes.push((self.pending >> self.count) as u8);
        }
    }

    fn push_pixels(&mut self, level: u8, pixels: u64) {
        let mut rest = CHANNELS * pixels;
        while rest > 0 {
            let length = rest.min(LONGEST_RUN);
            let narrowest = LENGTH_BITS.partition_point(|width| length > 1 << width);
            // The first bit says that one value is repeated.
            self.push(1, 1);
            self.push(narrowest as u64, 2);
            self.push(length - 1, LENGTH_BITS[narrowest]);
            self.push(level.into(), 8);
            rest -= length;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> Vec<u8> {
        let mut bits = bytes.iter().flat_map(|byte| (0..8).rev().map(move |bit| usize::from(byte >> bit & 1)));
        let mut read = |width: usize| (0..width).fold(0, |value, _| value << 1 | bits.next().unwrap());
        let (count, value_width) = (read(32), read(5) + 1);
        let widths = [(); 4].map(|()| read(4) + 1);
        let mut values = Vec::new();
        while values.len() < count {
            assert_eq!(read(1), 1);
            let width = widths[read(2)];
            let length = read(width) + 1;
            values.extend(vec![read(value_width) as u8; length]);
        }
        values
    }

    #[test]
    fn a_brush_is_what_label_studio_wrote_for_the_same_mask() {
        let size = Size::new(2, 2);
        let bytes = encode(&Mask::from_fn(size, |x, _| x == 1), size);
        assert_eq!(bytes[..7], [0, 0, 0, 16, 57, 27, 252]);
        assert_eq!(
            decode(&[0, 0, 0, 16, 57, 27, 252, 96, 22, 255, 192]),
            [[0; 4], [255; 4], [255; 4], [255; 4]].concat()
        );
    }

    #[test]
    fn any_mask_comes_back() {
        let mut rng = fastrand::Rng::with_seed(72);
        for _ in 0..100 {
            let (size, density) = (Size::new(rng.u32(1..300), rng.u32(1..150)), rng.f32().powi(8));
            let mut is_inside = false;
            let mut expected = Vec::new();
            let mask = Mask::from_fn(size, |_, _| {
                is_inside ^= rng.f32() < density;
                expected.extend([255 * u8::from(is_inside); 4]);
                is_inside
            });
            assert!(decode(&encode(&mask, size)) == expected);
        }
    }
}
