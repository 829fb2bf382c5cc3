//! COCO's compressed run-length encoding.

use super::geometry::Size;
use super::mask::Mask;

/// The `counts` string of a mask on a picture of `size`.
pub fn coco_rle(mask: &Mask, size: Size) -> String {
    let runs = column_runs(mask, size);
    let mut text = String::new();
    for (index, &run) in runs.iter().enumerate() {
        // From the fourth run on, the format stores the change from the last run of the same colour.
        push_number(&mut text, if index > 2 { run - runs[index - 2] } else { run });
    }
    text
}

/// Lengths of alternating runs down each column in turn, starting with background.
pub(super) fn column_runs(mask: &Mask, size: Size) -> Vec<i64> {
    let height = i64::from(size.height);
    let edges = mask.horizontal_edges();
    let mut changes: Vec<i64> =
        edges.iter().flat_map(|edge| (edge.x1..edge.x2).map(|x| i64::from(x) * height + i64::from(edge.y))).collect();
    changes.sort_unstable();
    let end = size.pixels() as i64;
    // Two changes meet where a run goes on from the foot of one column to the head of the next.
    let single = changes.chunk_by(i64::eq).filter_map(|equal| (equal.len() == 1 && equal[0] < end).then_some(equal[0]));
    single.chain([end]).scan(0, |start, change| Some(change - std::mem::replace(start, change))).collect()
}

/// Five bits to a character, lowest first. Bit 5 says that more follow; the last group's top bit is the sign.
fn push_number(text: &mut String, mut number: i64) {
    while !(-16..16).contains(&number) {
        text.push(char::from(b'0' + 32 + (number & 31) as u8));
        number >>= 5;
    }
    text.push(char::from(b'0' + (number & 31) as u8));
}

/// The runs in a `counts` string; `None` if it is malformed.
pub fn coco_runs(counts: &str) -> Option<Vec<u64>> {
    let groups: Vec<i64> = counts.bytes().map(|byte| i64::from(byte) - i64::from(b'0')).collect();
    let mut runs: Vec<u64> = Vec::new();
    for number in groups.split_inclusive(|group| group & 32 == 0) {
        let last = number.last().filter(|&last| last & 32 == 0 && number.len() <= 8)?;
        let sign = if last & 16 == 0 { 0 } else { -1 };
        let value = number
            .iter()
            .rev()
            .try_fold(sign, |high, group| (0..64).contains(group).then_some(high << 5 | group & 31))?;
        let base = if runs.len() > 2 { runs[runs.len() - 2] } else { 0 };
        runs.push(base.checked_add_signed(value)?);
    }
    Some(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_equal_those_of_pycocotools() {
        let size = Size::new(40, 30);
        let encode = |inside: fn(u32, u32) -> bool| coco_rle(&Mask::from_fn(size, inside), size);
        assert_eq!(encode(|_, _| false), "`U1");
        assert_eq!(encode(|_, _| true), "0`U1");
        assert_eq!(encode(|x, y| (3..8).contains(&x) && y > x && y < 29 - 2 * x), "n2c0<M3M3M3Mjm0");
    }

    #[test]
    fn runs_of_any_mask_spell_its_pixels() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let (mask, size) = Mask::random(&mut rng);
            let runs = column_runs(&mask, size);
            assert!(runs[1..].iter().all(|&run| run > 0), "{runs:?}");
            let pixels: Vec<bool> =
                runs.iter().enumerate().flat_map(|(i, &run)| vec![i % 2 == 1; run as usize]).collect();
            assert_eq!(pixels.len() as u64, size.pixels());
            assert_eq!(coco_runs(&coco_rle(&mask, size)), Some(runs.iter().map(|&run| run as u64).collect()));
            assert_eq!(Mask::from_fn(size, |x, y| pixels[(x * size.height + y) as usize]), mask);
        }
    }
}
