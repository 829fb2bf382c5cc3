//! Tells several JPEGs in a row from one photo with its depth map or its preview after it.

use memchr::memmem;

use super::segments::{END_MARKER, START_OF_SCAN, segments};

const START: [u8; 3] = [0xff, 0xd8, 0xff];
/// The entry of the Multi-Picture Format that the number of pictures follows, in each byte order.
const COUNT_BIG_ENDIAN: &[u8] = b"\xb0\x01\x00\x04\x00\x00\x00\x01\x00\x00\x00";
const COUNT_LITTLE_ENDIAN: &[u8] = b"\x01\xb0\x04\x00\x01\x00\x00\x00";

pub fn is_sequence(file: &[u8]) -> bool {
    std::iter::successors(Some(file), |file| next_picture(file)).nth(own_pictures(file)).is_some()
}

/// How many JPEGs the first one's metadata declares as parts of the same photo, itself included.
fn own_pictures(file: &[u8]) -> usize {
    let count = |body: &[u8]| {
        let after = |entry: &[u8]| body.get(memmem::find(body, entry)? + entry.len()).copied().map(usize::from);
        let declared =
            body.starts_with(b"MPF\0").then(|| after(COUNT_BIG_ENDIAN).or_else(|| after(COUNT_LITTLE_ENDIAN)));
        // Android lists the parts in XMP instead.
        let listed = Some(memmem::find_iter(body, b"Item:Mime=\"image/jpeg\"").count());
        declared.flatten().max(listed)
    };
    let header = segments(file).take_while(|segment| segment.marker != START_OF_SCAN);
    header.filter_map(|segment| count(segment.body)).fold(1, usize::max)
}

/// The rest of the file after its first JPEG, if another JPEG starts there. Cameras pad each JPEG with zeros.
fn next_picture(file: &[u8]) -> Option<&[u8]> {
    let data = segments(file).find(|segment| segment.marker == START_OF_SCAN)?.rest;
    let rest = &data[memmem::find(data, &END_MARKER)? + END_MARKER.len()..];
    Some(&rest[rest.iter().position(|&byte| byte != 0)?..]).filter(|rest| rest.starts_with(&START))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PHOTO: &[u8] = include_bytes!("../../../../../../inputs/astronaut.jpg");

    #[test]
    fn only_pictures_beyond_those_that_the_first_declares_make_a_sequence() {
        let declaration = [b"\xff\xe2\x00\x12MPF\0", COUNT_BIG_ENDIAN, &[2]].concat();
        let with_depth_map = [&PHOTO[..2], &declaration, &PHOTO[2..], PHOTO].concat();
        assert!(!is_sequence(PHOTO));
        assert!(!is_sequence(&with_depth_map));
        assert!(is_sequence(&[PHOTO, &[0; 7], PHOTO].concat()));
        assert!(is_sequence(&with_depth_map.repeat(2)));

        let mut rng = fastrand::Rng::with_seed(56);
        assert!((0..300).all(|_| !is_sequence(&with_depth_map[..rng.usize(..with_depth_map.len())])));
    }
}
