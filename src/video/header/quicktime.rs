//! The boxes of MOV and MP4 (ISO/IEC 14496-12).

use std::io::{Read, Seek};

use seggate_vision::Size;

use super::facts::{Crop, Header};
use super::tree::{Body, Head, Tree, big_endian};

/// A codec's priming and padding are trimmed in most files. Up to so many seconds at each end count as such padding.
const CODEC_PADDING: f64 = 0.06;
/// In `stsd`, so many bytes come before the first description's own boxes.
const DESCRIPTION_BYTES: u64 = 8 + 8 + 78;
/// A delay and one edit take less than this, in either version of `elst`.
const EDIT_LIST_BYTES: usize = 8 + 3 * 20;

pub fn read(file: impl Read + Seek, video: usize, size: Size) -> Header {
    let mut tree = Tree::new(file, read_head);
    let mut header = Header::default();
    let mut videos = 0;
    let mut has_sound = false;
    let mut movie = tree.find(&(0..u64::MAX), &[id(b"moov")]).unwrap_or_default();
    let movie_rate = clock(&mut tree, &movie, &[id(b"mvhd")]).map_or(f64::NAN, |(rate, _)| rate);
    while let Some(track) = tree.next(&mut movie, id(b"trak")) {
        let handler = tree.find(&track, &[b"mdia", b"hdlr"].map(id)).unwrap_or_default();
        match tree.bytes(&handler, 12).get(8..) {
            Some(b"vide") => {
                if videos == video {
                    read_description(&mut tree, &track, size, &mut header);
                }
                videos += 1;
            }
            Some(b"soun") => {
                has_sound = true;
                header.may_trim_sound |= plays_whole(&mut tree, &track, movie_rate) != Some(true);
            }
            _ => {}
        }
    }
    // Sound that ffmpeg finds and this parser does not, as in a compressed header, may be anything.
    header.may_trim_sound |= !has_sound;
    header
}

fn id(name: &[u8; 4]) -> u32 {
    u32::from_be_bytes(*name)
}

fn read_head(bytes: &[u8]) -> Option<Head> {
    let id = big_endian(bytes.get(4..8)?) as u32;
    let (length, head_bytes) = match big_endian(bytes.get(..4)?) {
        0 => (u64::MAX, 8),
        1 => (big_endian(bytes.get(8..16)?), 16),
        length => (length, 8),
    };
    Some(Head { id, bytes: head_bytes, body_bytes: length.checked_sub(head_bytes)? })
}

fn read_description(tree: &mut Tree<impl Read + Seek>, track: &Body, size: Size, header: &mut Header) {
    let Some(table) = tree.find(track, &[b"mdia", b"minf", b"stbl", b"stsd"].map(id)) else { return };
    let boxes = table.start + DESCRIPTION_BYTES..table.end;
    header.has_alpha_layer = tree.find(&boxes, &[id(b"almo")]).is_some();
    header.crop = tree.find(&boxes, &[id(b"clap")]).and_then(|aperture| crop(&tree.bytes(&aperture, 32), size));
}

/// A clean aperture is four fractions: its width, its height, and how far its centre is to the right and down.
fn crop(aperture: &[u8], size: Size) -> Option<Crop> {
    let fraction = |bytes: &[u8; 8]| f64::from(big_endian(&bytes[..4]) as i32) / big_endian(&bytes[4..]) as f64;
    let [width, height, right, down] = <&[_; 4]>::try_from(aperture.as_chunks().0).ok()?.each_ref().map(fraction);
    let (across, along) = ((f64::from(size.width) - width) / 2.0, (f64::from(size.height) - height) / 2.0);
    Crop::new([across + right, along + down, across - right, along - down].map(|side| side.round() as u32), size)
}

/// The ticks in a second, and the duration in ticks, from the `mvhd` or `mdhd` at this path.
fn clock(tree: &mut Tree<impl Read + Seek>, parent: &Body, path: &[u32]) -> Option<(f64, f64)> {
    let body = tree.find(parent, path)?;
    let bytes = tree.bytes(&body, 32);
    let (rate, duration) = if *bytes.first()? == 1 { (20..24, 24..32) } else { (12..16, 16..20) };
    Some((big_endian(bytes.get(rate)?) as f64, big_endian(bytes.get(duration)?) as f64))
}

/// Whether the track's edit list leaves nothing of it out.
fn plays_whole(tree: &mut Tree<impl Read + Seek>, track: &Body, movie_rate: f64) -> Option<bool> {
    let Some(list) = tree.find(track, &[b"edts", b"elst"].map(id)) else { return Some(true) };
    let list = tree.bytes(&list, EDIT_LIST_BYTES);
    let (rate, duration) = clock(tree, track, &[b"mdia", b"mdhd"].map(id))?;

    // Each edit is its length in the movie's ticks, its start in the track's, and a speed. A delay starts at -1.
    let width = if *list.first()? == 1 { 8 } else { 4 };
    let edits = list.get(8..)?.chunks_exact(2 * width + 4);
    let mut played = edits.clone().filter(|edit| edit[width] != 0xff);
    let only = played.next().filter(|_| played.next().is_none() && edits.len() <= 2)?;
    let start = big_endian(&only[width..2 * width]) as f64 / rate;
    let end = start + big_endian(&only[..width]) as f64 / movie_rate;
    Some(start <= CODEC_PADDING && duration / rate - end <= CODEC_PADDING)
}
