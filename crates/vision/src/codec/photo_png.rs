//! PNG for photographs, in a fraction of a general compressor's time.
//!
//! Each row is stored as its difference from the one above. In a photograph those differences are small but
//! hardly ever repeat, so the search for repeats is left out: one Huffman code, made for the picture, is all.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use image::RgbImage;

/// PNG's number for the filter that subtracts the row above.
const UP: u8 = 2;
const END_OF_BLOCK: usize = 256;
const SYMBOLS: usize = 257;
/// Two codes and their length fit 32 bits, and four codes fit one write.
const MAX_CODE_BITS: u8 = 13;
/// The code is made from every so many rows.
const SAMPLE_STEP: usize = 16;
/// The stream is written in pieces that stay in the cache.
const CHUNK_BYTES: usize = 256 << 10;

/// `None` for a picture with large flat areas, which a general compressor makes far smaller, and as fast.
pub fn encode(picture: &RgbImage, icc_profile: Option<&[u8]>) -> Option<Result<Vec<u8>, png::EncodingError>> {
    let counts = sample(picture);
    (counts[0] < counts.iter().sum::<u64>() * 3 / 5).then(|| write(picture, &code_lengths(counts), icc_profile))
}

fn rows(picture: &RgbImage) -> std::slice::ChunksExact<'_, u8> {
    picture.as_raw().chunks_exact(3 * picture.width() as usize)
}

fn sample(picture: &RgbImage) -> [u64; SYMBOLS] {
    let mut counts = [0; SYMBOLS];
    for (above, row) in rows(picture).zip(rows(picture).skip(1)).step_by(SAMPLE_STEP) {
        row.iter().zip(above).for_each(|(level, &above)| counts[usize::from(level.wrapping_sub(above))] += 1);
    }
    counts
}

fn write(
    picture: &RgbImage,
    lengths: &[u8; SYMBOLS],
    icc_profile: Option<&[u8]>,
) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::with_capacity(picture.len() / 3 * 2);
    let mut info = png::Info::with_size(picture.width(), picture.height());
    info.color_type = png::ColorType::Rgb;
    info.icc_profile = icc_profile.map(Into::into);
    let mut chunks = png::Encoder::with_info(&mut file, info)?.write_header()?;

    let mut line = vec![UP; 1 + 3 * picture.width() as usize];
    let mut stream = Stream { bytes: vec![0; CHUNK_BYTES + 2 * line.len() + 16], bits: Bits::default() };
    let codes = codes(lengths);
    let pairs = Pairs::new(&codes);
    let mut checksum = simd_adler32::Adler32::new();
    let black = vec![0; line.len()];
    stream.start(lengths);
    for (above, row) in std::iter::once(&black[..]).chain(rows(picture)).zip(rows(picture)) {
        line[1..]
            .iter_mut()
            .zip(row.iter().zip(above))
            .for_each(|(out, (level, &above))| *out = level.wrapping_sub(above));
        checksum.write(&line);
        let (fours, rest) = line.as_chunks();
        stream.bits = put_fours(stream.bits, &mut stream.bytes, fours, &pairs);
        rest.iter().for_each(|&symbol| stream.put(codes[usize::from(symbol)]));
        if stream.bits.length >= CHUNK_BYTES {
            chunks.write_chunk(png::chunk::IDAT, stream.take())?;
        }
    }
    stream.finish(codes[END_OF_BLOCK], checksum.finish());
    chunks.write_chunk(png::chunk::IDAT, stream.take())?;
    chunks.finish()?;
    Ok(file)
}

/// Some bits, the first in the lowest place, and how many they are.
type Code = (u64, u32);

/// Where writing has got to: whole bytes, and fewer than 8 bits after them.
#[derive(Clone, Copy, Default)]
struct Bits {
    length: usize,
    rest: Code,
}

impl Bits {
    /// Up to 56 bits. It always stores 8 bytes, which costs less than deciding how many.
    #[inline(always)]
    fn put(self, bytes: &mut [u8], code: Code) -> Self {
        let (bits, count) = join(self.rest, code);
        bytes[self.length..self.length + 8].copy_from_slice(&bits.to_le_bytes());
        Self { length: self.length + count as usize / 8, rest: (bits >> (count & !7), count & 7) }
    }
}

#[inline(always)]
fn join(first: Code, second: Code) -> Code {
    (first.0 | second.0 << first.1, first.1 + second.1)
}

/// The code for each two symbols, above its length in the low 6 bits. A photograph uses few, which stay in the cache.
struct Pairs(Box<[u32; 1 << 16]>);

impl Pairs {
    fn new(codes: &[Code; SYMBOLS]) -> Self {
        let mut pairs = Box::new([0; 1 << 16]);
        for (row, &second) in pairs.chunks_exact_mut(256).zip(codes) {
            for (pair, &first) in row.iter_mut().zip(codes) {
                let (bits, count) = join(first, second);
                *pair = (bits as u32) << 6 | count;
            }
        }
        Self(pairs)
    }

    #[inline(always)]
    fn code(&self, symbols: [u8; 2]) -> Code {
        let pair = self.0[usize::from(u16::from_le_bytes(symbols))];
        ((pair >> 6).into(), pair & 63)
    }
}

/// Nearly all the work is shifts by a variable, which BMI2 does in one step.
#[multiversion::multiversion(targets("x86_64+bmi2"))]
fn put_fours(start: Bits, bytes: &mut [u8], fours: &[[u8; 4]], pairs: &Pairs) -> Bits {
    let (mut length, mut rest) = (start.length, start.rest);
    for &[a, b, c, d] in fours {
        Bits { length, rest } = Bits { length, rest }.put(bytes, join(pairs.code([a, b]), pairs.code([c, d])));
    }
    Bits { length, rest }
}

/// A zlib stream (RFC 1950) of one deflate block (RFC 1951).
struct Stream {
    bytes: Vec<u8>,
    bits: Bits,
}

impl Stream {
    fn put(&mut self, code: Code) {
        self.bits = self.bits.put(&mut self.bytes, code);
    }

    fn start(&mut self, lengths: &[u8; SYMBOLS]) {
        // zlib's header; the last block, with its own code; 257 symbols, 2 distances and 19 kinds of length.
        [(0x0178, 16), (1, 1), (2, 2), (0, 5), (1, 5), (15, 4)].into_iter().for_each(|field| self.put(field));
        // The three kinds that mean a repeat come first and go unused, so each length is written in 4 bits.
        (0..19).for_each(|kind| self.put((if kind < 3 { 0 } else { 4 }, 3)));
        lengths.iter().chain(&[1, 1]).for_each(|&length| self.put(reversed(length.into(), 4)));
    }

    fn finish(&mut self, end_of_block: Code, checksum: u32) {
        self.put(end_of_block);
        self.put((0, (8 - self.bits.rest.1) % 8));
        self.put((checksum.swap_bytes().into(), 32));
    }

    /// The whole bytes since the last call.
    fn take(&mut self) -> &[u8] {
        &self.bytes[..std::mem::take(&mut self.bits.length)]
    }
}

/// Deflate sends a Huffman code's highest bit first.
fn reversed(code: u16, count: u8) -> Code {
    ((code.reverse_bits() >> (16 - count)).into(), count.into())
}

/// The canonical code: shorter ones first, and in the symbols' order within a length.
fn codes(lengths: &[u8; SYMBOLS]) -> [Code; SYMBOLS] {
    let mut codes = [(0, 0); SYMBOLS];
    let mut next = 0;
    for length in 1..=MAX_CODE_BITS {
        next *= 2;
        for symbol in (0..SYMBOLS).filter(|&symbol| lengths[symbol] == length) {
            codes[symbol] = reversed(next, length);
            next += 1;
        }
    }
    codes
}

/// Huffman's lengths. Rare symbols are counted as more common until the longest is short enough.
fn code_lengths(counts: [u64; SYMBOLS]) -> [u8; SYMBOLS] {
    let mut least = 1 + (counts.iter().sum::<u64>() >> MAX_CODE_BITS);
    loop {
        let leaves = (0..SYMBOLS).map(|symbol| Reverse((counts[symbol].max(least), vec![symbol])));
        let mut trees: BinaryHeap<_> = leaves.collect();
        let mut lengths = [0; SYMBOLS];
        while let (Some(Reverse((one, mut symbols))), Some(Reverse((other, more)))) = (trees.pop(), trees.pop()) {
            symbols.extend(more);
            symbols.iter().for_each(|&symbol| lengths[symbol] += 1);
            trees.push(Reverse((one + other, symbols)));
        }
        if lengths.iter().all(|&length| length <= MAX_CODE_BITS) {
            return lengths;
        }
        least *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(file: &[u8]) -> Vec<u8> {
        let mut decoder = png::Decoder::new(std::io::Cursor::new(file));
        decoder.ignore_checksums(false);
        let mut reader = decoder.read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).and_then(|_| reader.finish()).unwrap();
        pixels
    }

    #[test]
    fn any_picture_comes_back_whole_under_any_code() {
        let mut rng = fastrand::Rng::with_seed(27);
        let small: Vec<_> = (0..300).map(|_| (rng.u32(1..40), rng.u32(1..40))).collect();
        for (width, height) in small.into_iter().chain([(65_535, 3), (1, 65_535), (700, 500)]) {
            let spread = rng.u8(1..);
            let picture = RgbImage::from_fn(width, height, |_, _| [(); 3].map(|()| rng.u8(..=spread)).into());
            // Counts that have nothing to do with the picture give its symbols the longest codes.
            let skewed = std::array::from_fn(|_| if rng.u8(..8) == 0 { 1 << rng.u8(..40) } else { 0 });
            for counts in [sample(&picture), skewed] {
                assert!(
                    decode(&write(&picture, &code_lengths(counts), None).unwrap()) == *picture.as_raw(),
                    "{width}x{height}"
                );
            }
        }
    }

    #[test]
    fn a_photograph_is_about_as_small_as_by_the_library_and_a_flat_picture_is_left_to_it() {
        use image::codecs::png::{CompressionType, FilterType, PngEncoder};

        let photo =
            image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../../inputs/astronaut.jpg")).unwrap().into_rgb8();
        let mut general = Vec::new();
        photo
            .write_with_encoder(PngEncoder::new_with_quality(&mut general, CompressionType::Fast, FilterType::Up))
            .unwrap();
        assert!(encode(&photo, None).unwrap().unwrap().len() <= general.len() * 11 / 10);
        assert!(encode(&RgbImage::new(99, 99), None).is_none());
    }
}
