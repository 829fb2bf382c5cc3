//! The elements of Matroska and WebM (RFC 9559).

use std::io::{Read, Seek};

use seggate_vision::Size;

use super::facts::Crop;
use super::tree::{Head, Tree, big_endian};

const SEGMENT: u32 = 0x1853_8067;
const TRACKS: u32 = 0x1654_ae6b;
const TRACK_ENTRY: u32 = 0xae;
const VIDEO: u32 = 0xe0;
/// The ids of the elements that crop the left, the top, the right and the bottom.
const PIXEL_CROP: [u32; 4] = [0x54cc, 0x54bb, 0x54dd, 0x54aa];
/// The width and the height at which the cropped picture is shown.
const DISPLAY_SIZE: [u32; 2] = [0x54b0, 0x54ba];

pub fn crop(file: impl Read + Seek, video: usize, size: Size) -> Option<Crop> {
    let mut tree = Tree::new(file, read_head);
    let mut tracks = tree.find(&(0..u64::MAX), &[SEGMENT, TRACKS])?;
    let entries = std::iter::from_fn(|| tree.next(&mut tracks, TRACK_ENTRY).map(|entry| tree.find(&entry, &[VIDEO])));
    let settings = entries.flatten().nth(video)?;
    let mut number = |id| tree.find(&settings, &[id]).map_or(0, |body| big_endian(&tree.bytes(&body, 8)));

    let crop = Crop::new(PIXEL_CROP.map(|id| number(id).try_into().unwrap_or(u32::MAX)), size)?;
    let [shown_width, shown_height] = DISPLAY_SIZE.map(|id| number(id) as f64);
    let (width, height) = (size.width - crop.left - crop.right, size.height - crop.top - crop.bottom);
    let sample_aspect = (shown_width / f64::from(width)) / (shown_height / f64::from(height));
    Some(Crop { sample_aspect: Some(sample_aspect).filter(|ratio| ratio.is_normal()), ..crop })
}

/// The id and the length each have one more byte than they have leading zeros.
fn read_head(bytes: &[u8]) -> Option<Head> {
    let width_at = |at: usize| bytes.get(at).map(|first| first.leading_zeros() as usize + 1);
    let id_bytes = width_at(0).filter(|&width| width <= 4)?;
    let length_bytes = width_at(id_bytes).filter(|&width| width <= 8)?;
    let (id, length) = bytes.get(..id_bytes + length_bytes)?.split_at(id_bytes);
    // A writer that cannot seek sets all bits of a length.
    let all_bits = (1 << (7 * length_bytes)) - 1;
    let body_bytes = Some(big_endian(length) & all_bits).filter(|&length| length != all_bits).unwrap_or(u64::MAX);
    Some(Head { id: big_endian(id) as u32, bytes: (id_bytes + length_bytes) as u64, body_bytes })
}
