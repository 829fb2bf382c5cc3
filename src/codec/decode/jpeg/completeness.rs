//! Follows a JPEG's segments and scans, to tell a file that lacks only its end marker from one that was cut.

use std::sync::LazyLock;

use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;

use super::entropy::{BitReader, HuffmanTable};
use super::scan::{Coefficients, Scan};
use super::segments::{END_MARKER, START_OF_SCAN, Segment, segments};
use crate::vision::Size;

const BASELINE_FRAME: u8 = 0xc0;
const PROGRESSIVE_FRAME: u8 = 0xc2;
const HUFFMAN_TABLES: u8 = 0xc4;
const RESTART_INTERVAL: u8 = 0xdd;
/// Each scan costs a pass over the picture. Encoders write about ten.
const MAX_SCANS: usize = 100;

/// Webcams leave out the standard Huffman tables. The encoder writes them into every file, so this one has them.
static STANDARD_TABLES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut file = Vec::new();
    _ = RgbImage::new(1, 1).write_with_encoder(JpegEncoder::new(&mut file));
    file
});

/// `size` is the one that the decoder found, and that memory was reserved for.
pub fn is_complete(file: &[u8], size: Size) -> bool {
    // Before the first scan, a thumbnail may have an end marker of its own.
    let Some(first_scan) = segments(file).find(|segment| segment.marker == START_OF_SCAN) else { return false };
    memchr::memmem::find(first_scan.rest, &END_MARKER).is_some()
        || end_of_last_scan(file, size).is_some_and(|end| !ran_into_padding(file, &end))
}

/// Zeros that follow a cut are valid codes too, so a scan may seem to end among them.
fn ran_into_padding(file: &[u8], end: &BitReader) -> bool {
    let coded = &file[..file.len() - end.rest.len()];
    let zeros = coded.iter().rev().take_while(|&&byte| byte == 0).count();
    if zeros == 0 || coded.ends_with(&[0xff, 0]) {
        return false;
    }
    // Encoders fill the last byte with ones, so a real scan can end in a zero only if it needs all of that byte.
    // One such byte is common, and can hide a cut only in the last blocks. A run of them is believed only where the
    // file ends with the scan.
    end.spare_bits > 0 || (zeros > 1 && !end.rest.is_empty())
}

/// Where the data stands once every bit of every coefficient has been coded, if that ever happens.
fn end_of_last_scan(file: &[u8], size: Size) -> Option<BitReader<'_>> {
    let standard_tables = segments(&STANDARD_TABLES).filter(|segment| segment.marker == HUFFMAN_TABLES);
    let mut frame = Frame::default();
    let mut scans = 0;
    for Segment { marker, body, rest } in standard_tables.chain(segments(file)) {
        match marker {
            BASELINE_FRAME..=PROGRESSIVE_FRAME => frame.start(body, marker == PROGRESSIVE_FRAME, size)?,
            HUFFMAN_TABLES => frame.add_tables(body)?,
            RESTART_INTERVAL => frame.restart_interval = u16::from_be_bytes(*body.first_chunk()?).into(),
            START_OF_SCAN if scans == MAX_SCANS => return None,
            START_OF_SCAN => {
                scans += 1;
                let mut data = BitReader::new(rest);
                frame.skip_scan(body, &mut data)?;
                if frame.components.iter().all(|component| component.finished == Coefficients::MAX) {
                    return Some(data);
                }
            }
            _ => {}
        }
    }
    None
}

#[derive(Default)]
struct Frame {
    progressive: bool,
    components: Vec<Component>,
    /// How many units (MCUs) a scan of several components has.
    interleaved_units: usize,
    /// How many units lie between restart markers; 0 if there are none.
    restart_interval: usize,
    dc_tables: [HuffmanTable; 4],
    ac_tables: [HuffmanTable; 4],
}

struct Component {
    id: u8,
    /// How many of its blocks are in each unit of a scan of several components.
    blocks_per_unit: usize,
    /// The nonzero coefficients of each block, row by row.
    blocks: Vec<Coefficients>,
    /// The coefficients whose last bit has been coded.
    finished: Coefficients,
}

impl Frame {
    fn start(&mut self, header: &[u8], progressive: bool, size: Size) -> Option<()> {
        // The precision, the size and the count come first, and then each component's id, sampling and table.
        let components = header.get(6..)?.as_chunks::<3>().0;
        if !self.components.is_empty() || components.len() > 4 {
            return None;
        }
        let sampling = |&[_, factors, _]: &[u8; 3]| Size::new((factors >> 4).into(), (factors & 15).into());
        let unit_width = 8 * components.iter().map(|entry| sampling(entry).width).max()?.max(1);
        let unit_height = 8 * components.iter().map(|entry| sampling(entry).height).max()?.max(1);
        let blocks = |sampling: Size| {
            let across = (size.width * sampling.width).div_ceil(unit_width);
            let down = (size.height * sampling.height).div_ceil(unit_height);
            across as usize * down as usize
        };
        let component = |entry: &[u8; 3]| Component {
            id: entry[0],
            blocks_per_unit: sampling(entry).pixels() as usize,
            blocks: vec![0; blocks(sampling(entry))],
            finished: 0,
        };
        self.components = components.iter().map(component).collect();
        self.interleaved_units = blocks(Size::new(1, 1));
        self.progressive = progressive;
        Some(())
    }

    fn add_tables(&mut self, mut body: &[u8]) -> Option<()> {
        while let Some((name, rest)) = body.split_first() {
            let (&counts, rest) = rest.split_first_chunk::<16>()?;
            let (symbols, rest) = rest.split_at_checked(counts.map(usize::from).iter().sum())?;
            let tables = if name >> 4 == 0 { &mut self.dc_tables } else { &mut self.ac_tables };
            *tables.get_mut(usize::from(name & 15))? = HuffmanTable { counts, symbols: symbols.to_vec() };
            body = rest;
        }
        Some(())
    }

    fn skip_scan(&mut self, header: &[u8], data: &mut BitReader) -> Option<()> {
        let &[1..=4, ref selectors @ .., first, last, approximation] = header else { return None };
        let (first, last, approximation) =
            if self.progressive { (first, last.min(63), approximation) } else { (0, 63, 0) };
        let mut scan = Scan {
            progressive: self.progressive,
            first: first.into(),
            last: last.into(),
            refines: approximation >> 4 > 0,
            empty_blocks: 0,
        };
        let member = |&[id, tables]: &[u8; 2]| {
            let index = self.components.iter().position(|component| component.id == id)?;
            Some((index, self.dc_tables.get(usize::from(tables >> 4))?, self.ac_tables.get(usize::from(tables & 15))?))
        };
        let members: Vec<_> = selectors.as_chunks().0.iter().take(4).map(member).collect::<Option<_>>()?;
        let interleaved = members.len() > 1;
        if interleaved && first > 0 {
            return None;
        }

        let units = if interleaved { self.interleaved_units } else { self.components[members.first()?.0].blocks.len() };
        for unit in 0..units {
            if unit > 0 && unit.is_multiple_of(self.restart_interval) {
                data.restart()?;
                scan.empty_blocks = 0;
            }
            for &(index, dc, ac) in &members {
                let component = &mut self.components[index];
                if interleaved {
                    // Only scans of one component refine AC coefficients, so nothing need be remembered here.
                    (0..component.blocks_per_unit).try_for_each(|_| scan.skip_block(data, dc, ac, &mut 0))?;
                } else {
                    scan.skip_block(data, dc, ac, &mut component.blocks[unit])?;
                }
            }
        }
        if approximation & 15 == 0 {
            for (index, ..) in members {
                self.components[index].finished |= scan.band_from(scan.first);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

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
        assert!(bare != file && is_complete(&bare, size));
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
