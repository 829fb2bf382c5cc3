//! The parts of a JPEG file.

pub const START_OF_SCAN: u8 = 0xda;
pub const END_MARKER: [u8; 2] = [0xff, 0xd9];

pub struct Segment<'a> {
    pub marker: u8,
    pub body: &'a [u8],
    /// All that follows the segment in the file.
    pub rest: &'a [u8],
}

/// The search for each marker passes over a scan's data, in which none but restart markers can occur.
pub fn segments(file: &[u8]) -> impl Iterator<Item = Segment<'_>> {
    let mut rest = file;
    std::iter::from_fn(move || {
        loop {
            if let [0xff, marker @ (0xc0..=0xcf | 0xda..=0xfe), high, low, ..] = *rest {
                let end = 2 + usize::from(u16::from_be_bytes([high, low]));
                let body = rest.get(4..end.max(4))?;
                rest = rest.get(end..)?;
                return Some(Segment { marker, body, rest });
            }
            rest = rest.get(1..)?;
        }
    })
}
