//! The one thing about a HEIF container that libheif before 1.16 cannot be asked: which items are only parts.

use std::collections::HashSet;

/// The ids of the items from which other pictures are derived, such as a grid's tiles.
pub fn source_items(file: &[u8]) -> HashSet<u32> {
    // `meta` and `iref` start with a version and three bytes of flags.
    let references = children(file, b"meta").next().and_then(|meta| children(meta.get(4..)?, b"iref").next());
    let Some(&[version, _, _, _, ref references @ ..]) = references else { return HashSet::new() };
    let id_bytes = if version == 0 { 2 } else { 4 };
    // A reference has the derived item's id, a count of two bytes, and the sources' ids.
    let sources = children(references, b"dimg").filter_map(|reference| reference.get(id_bytes + 2..));
    sources.flat_map(|ids| ids.chunks_exact(id_bytes)).map(|id| big_endian(id) as u32).collect()
}

/// The contents of each box of this type.
fn children<'a>(mut rest: &'a [u8], wanted: &'a [u8; 4]) -> impl Iterator<Item = &'a [u8]> {
    let boxes = std::iter::from_fn(move || {
        let (start, end) = match big_endian(rest.get(..4)?) {
            0 => (8, rest.len() as u64),
            1 => (16, big_endian(rest.get(8..16)?)),
            length => (8, length),
        };
        let (whole, after) = rest.split_at_checked(end.try_into().ok()?)?;
        rest = after;
        Some((whole.get(4..8)?, whole.get(start..)?))
    });
    boxes.filter(move |(kind, _)| kind == wanted).map(|(_, contents)| contents)
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_derived_pictures_sources_are_listed_and_no_damage_causes_a_panic() {
        let boxed = |kind: &[u8], body: &[u8]| [&(8 + body.len() as u32).to_be_bytes(), kind, body].concat();
        let references = [vec![0; 4], boxed(b"thmb", &[0, 9, 0, 1, 0, 1]), boxed(b"dimg", &[0, 1, 0, 2, 0, 2, 1, 0])];
        let meta = [vec![0; 4], boxed(b"hdlr", &[0; 9]), boxed(b"iref", &references.concat())].concat();
        let file = [boxed(b"ftyp", b"avif"), boxed(b"meta", &meta)].concat();
        assert_eq!(source_items(&file), [2, 256].into());

        let mut rng = fastrand::Rng::with_seed(82);
        for _ in 0..2000 {
            let mut damaged = file.clone();
            damaged[rng.usize(..file.len())] = if rng.bool() { rng.u8(..) } else { rng.u8(..9) };
            assert!(source_items(&damaged).len() < 20);
        }
    }
}
