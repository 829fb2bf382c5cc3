//! Tells a JPEG that lacks only its end marker from one that was cut.
//!
//! zune-jpeg decodes the pictures, but makes up whatever is missing. libjpeg-turbo-rs reports a short scan, but is
//! slower, so it sees only the rare files that have no end marker.

use libjpeg_turbo_rs::{DecodeLimits, Decoder, ScalingFactor};

use super::segments::{END_MARKER, START_OF_SCAN, Segment, segments};
use crate::Size;

const BASELINE_FRAME: u8 = 0xc0;
const PROGRESSIVE_FRAME: u8 = 0xc2;
/// Each scan costs a pass over the picture. Encoders write about ten.
const MAX_SCANS: usize = 100;

/// Whether the file holds all of its picture. `size` is the size that the decoder found, and that memory was reserved
/// for.
pub fn is_complete(file: &[u8], size: Size) -> bool {
    // Before the first scan, a thumbnail may have an end marker of its own.
    let Some(first_scan) = segments(file).find(|segment| segment.marker == START_OF_SCAN) else { return false };
    if memchr::memmem::find(first_scan.rest, &END_MARKER).is_some() {
        return true;
    }
    // Cameras pad files with zeros, and zeros after a cut are valid codes too. A real scan often ends in one zero
    // byte, which can hide a cut only in the last blocks. A longer run counts only if the scan needs all of it.
    let last_nonzero = file.iter().rposition(|&byte| byte != 0).unwrap_or(0);
    let stuffing = usize::from(file[last_nonzero] == 0xff);
    let unpadded = file.len().min(last_nonzero + stuffing + 2);
    let decodes = |length: usize| has_whole_scans(&file[..length], size);
    has_every_scan(file)
        && (decodes(unpadded) || unpadded < file.len() && decodes(file.len()) && !decodes(file.len() - 1))
}

fn has_whole_scans(file: &[u8], size: Size) -> bool {
    let file = [file, &END_MARKER].concat();
    let limits = DecodeLimits { max_pixels: size.pixels(), max_scans: MAX_SCANS, ..DecodeLimits::default() };
    // The pixels are not used, and an eighth of the size needs all the same data.
    let decode = || Decoder::new_with_limits(&file, limits)?.with_scale(ScalingFactor::try_new(1, 8)?).decode_image();
    decode().is_ok()
}

/// Whether the scans' headers promise the last bit of each component's 64 coefficients. A cut between two scans
/// leaves a valid file of a coarser picture, so no decoder reports it.
fn has_every_scan(file: &[u8]) -> bool {
    let is_frame = |segment: &Segment| (BASELINE_FRAME..=PROGRESSIVE_FRAME).contains(&segment.marker);
    let Some(frame) = segments(file).find(is_frame) else { return false };
    // For each component's id, there is a bit for each coefficient.
    let mut finished = [0u64; 256];
    for scan in segments(file).filter(|segment| segment.marker == START_OF_SCAN) {
        let &[_count, ref components @ .., first, last, approximation] = scan.body else { return false };
        let coefficients = match (frame.marker, approximation & 15) {
            (PROGRESSIVE_FRAME, 0) => (first..=last.min(63)).map(|index| 1 << index).sum(),
            (PROGRESSIVE_FRAME, _) => 0,
            _ => u64::MAX,
        };
        components.iter().step_by(2).for_each(|&id| finished[usize::from(id)] |= coefficients);
    }
    // A frame's header has 6 bytes, and then each component's id, sampling and table.
    frame.body.iter().skip(6).step_by(3).all(|&id| finished[usize::from(id)] == u64::MAX)
}

#[cfg(test)]
mod tests {
    use image::codecs::jpeg::JpegEncoder;
    use image::{Rgb, RgbImage};

    use super::*;

    const HUFFMAN_TABLES: u8 = 0xc4;

    fn without_end_marker(rng: &mut fastrand::Rng) -> (Vec<u8>, Size) {
        let size = Size::new(rng.u32(1..30), rng.u32(1..30));
        let noise = RgbImage::from_fn(size.width, size.height, |_, _| Rgb([(); 3].map(|()| rng.u8(..))));
        let mut file = Vec::new();
        noise.write_with_encoder(JpegEncoder::new_with_quality(&mut file, rng.u8(20..=100))).unwrap();
        (file.strip_suffix(&END_MARKER).unwrap().to_vec(), size)
    }

    #[test]
    fn whole_scans_are_complete_and_cut_ones_are_not() {
        let mut rng = fastrand::Rng::with_seed(21);
        for _ in 0..30 {
            let (file, size) = without_end_marker(&mut rng);
            for padding in [&[][..], &[0xff]] {
                assert!(is_complete(&[&file, padding].concat(), size));
                for length in (0..file.len() - 1).rev().step_by(11) {
                    assert!(!is_complete(&[&file[..length], padding].concat(), size), "{length} of {}", file.len());
                }
            }
        }
    }

    #[test]
    fn zeros_can_hide_no_cut_before_the_last_block() {
        let mut rng = fastrand::Rng::with_seed(24);
        for _ in 0..30 {
            let (file, size) = without_end_marker(&mut rng);
            let padded = |length: usize| [&file[..length], &[0; 512]].concat();
            let before_last_block = |file: &[u8]| -> Vec<Rgb<u8>> {
                let picture = image::load_from_memory(file).unwrap().into_rgb8();
                let earlier = picture.enumerate_pixels().filter(|(x, y, _)| x + 8 < size.width || y + 8 < size.height);
                earlier.map(|(.., pixel)| *pixel).collect()
            };
            assert!(is_complete(&padded(file.len()), size));
            for cut in (0..file.len()).step_by(7).map(padded).filter(|cut| is_complete(cut, size)) {
                assert!(before_last_block(&cut) == before_last_block(&file), "{} of {}", cut.len(), file.len());
            }
        }
    }

    #[test]
    fn a_webcams_frame_needs_no_huffman_tables() {
        let (file, size) = without_end_marker(&mut fastrand::Rng::with_seed(22));
        let mut bare = file.clone();
        for table in segments(&file).filter(|segment| segment.marker == HUFFMAN_TABLES) {
            // The segment becomes a comment.
            bare[file.len() - table.rest.len() - table.body.len() - 3] = 0xfe;
        }
        assert!(bare != file);
        assert!(is_complete(&bare, size));
    }

    #[test]
    fn damage_to_any_header_is_judged_without_a_panic() {
        let mut rng = fastrand::Rng::with_seed(23);
        let mut refused = 0;
        for _ in 0..3000 {
            let (mut file, size) = without_end_marker(&mut rng);
            let starts: Vec<usize> =
                segments(&file).map(|found| file.len() - found.rest.len() - found.body.len()).collect();
            if rng.bool() {
                let frame = memchr::memmem::find(&file, &[0xff, BASELINE_FRAME]).unwrap();
                file[frame + 1] = PROGRESSIVE_FRAME;
            }
            for _ in 0..rng.usize(1..4) {
                let position = starts[rng.usize(..starts.len())] + rng.usize(..15) - 3;
                file[position] = if rng.bool() { rng.u8(..) } else { rng.u8(..4) };
            }
            refused += usize::from(!is_complete(&file, size));
        }
        assert!((1000..3000).contains(&refused), "{refused}");
    }
}
