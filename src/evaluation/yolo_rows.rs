//! The rows of one YOLO label file.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use seggate_vision::text::lines;

use super::truth::{Label, Outline, bounds};

/// Labelling tools let a point stray a little over the edge. Beyond this, the numbers are no shares of a side.
const SLACK: f64 = 0.5;

#[derive(Clone, Copy)]
pub struct RowFormat {
    pub class_count: usize,
    /// In a dataset of keypoints, so many numbers follow each box. Only the boxes are scored.
    pub keypoint_values: Option<usize>,
}

impl RowFormat {
    /// Gives the labels, and how many rows were dropped because they repeat an earlier one.
    pub fn read(self, text: &str) -> anyhow::Result<(Vec<Label>, usize)> {
        let mut seen = HashSet::new();
        let mut labels = Vec::new();
        for line in lines(text) {
            let in_line = || format!("in the line {line:.60?}");
            let numbers = numbers(line).with_context(in_line)?;
            if seen.insert(numbers.iter().map(|number| number.to_bits()).collect::<Vec<_>>()) {
                labels.push(self.label(&numbers).with_context(in_line)?);
            }
        }
        let repeats = lines(text).count() - labels.len();
        Ok((labels, repeats))
    }

    fn label(self, numbers: &[f64]) -> anyhow::Result<Label> {
        let (&class, values) = numbers.split_first().context("it is empty")?;
        ensure!(
            class.fract() == 0.0 && (0.0..self.class_count as f64).contains(&class),
            "`names` has no class {class}"
        );
        let values = self.coordinates(values)?;
        ensure!(values.iter().all(|value| (-SLACK..=1.0 + SLACK).contains(value)), "coordinates must go from 0 to 1");
        let (bbox, outline) = match *values {
            [cx, cy, width, height] => ([cx - width / 2.0, cy - height / 2.0, width, height], Outline::None),
            _ => (bounds(values), Outline::Polygons([values.into()].into())),
        };
        Ok(Label { class: class as usize, is_crowd: false, bbox, outline, area: None })
    }

    /// The box or the polygon at the start of `values`. A row of a video's labels may end in a track's id.
    fn coordinates(self, values: &[f64]) -> anyhow::Result<&[f64]> {
        let expected = self.keypoint_values.map_or(values.len() / 2 * 2, |count| 4 + count);
        let fits = match values.get(expected..) {
            Some([track_id]) => track_id.fract() == 0.0,
            rest => rest.is_some_and(<[_]>::is_empty),
        };
        match self.keypoint_values {
            Some(_) if fits => Ok(&values[..4]),
            Some(count) => {
                bail!("by `kpt_shape`, a class is followed by `cx cy w h` and {count} numbers for keypoints")
            }
            None if fits && expected >= 4 => Ok(&values[..expected]),
            None => {
                bail!("a class is followed by `cx cy w h`, or by three or more pairs of `x y`, and by no confidence")
            }
        }
    }
}

fn numbers(line: &str) -> anyhow::Result<Vec<f64>> {
    let number = |word: &str| word.parse().with_context(|| format!("{word:?} is no number, such as 0.5"));
    line.split_whitespace().map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: RowFormat = RowFormat { class_count: 2, keypoint_values: None };

    #[test]
    fn a_line_is_a_box_or_a_polygon_however_it_is_spaced_and_with_or_without_a_track() {
        let mut rng = fastrand::Rng::with_seed(71);
        for _ in 0..500 {
            let values: Vec<f64> = (0..rng.usize(..12)).map(|_| rng.f64()).collect();
            let [gap, end] = [[" ", "\t", "  "], ["\n", "\r\n", " \r\r"]].map(|forms| rng.choice(forms).unwrap());
            let line: String = values.iter().map(|value| format!("{gap}{value}")).collect();
            match PLAIN.read(&format!("1{line}{end}1.0{line}{end}1{line}{gap}17")) {
                Ok((labels, repeats)) => {
                    assert!([4, 6, 8, 10].contains(&values.len()) && labels[0].has_outline() == (values.len() > 4));
                    assert!(repeats == 1 && labels[0].bbox == labels[1].bbox && labels[1].class == 1);
                }
                Err(_) => assert!(![4, 6, 8, 10].contains(&values.len())),
            }
        }
        for line in ["2 .5 .5 .1 .1", "0 320 240 50 50", "0 0,5 0,5 0,1 0,1", "0 nan 0 0 0", "0 .5 .5 .1 .1 .9"] {
            assert!(PLAIN.read(line).is_err(), "{line}");
        }
    }

    #[test]
    fn a_row_of_keypoints_is_its_box() {
        let pose = RowFormat { keypoint_values: Some(3), ..PLAIN };
        let (labels, _) = pose.read("0 .5 .5 .5 .5 .1 .1 2\n1 .5 .5 .5 .5 .1 .1 2 9").unwrap();
        assert!(
            labels.len() == 2
                && labels.iter().all(|label| label.bbox == [0.25, 0.25, 0.5, 0.5] && !label.has_outline())
        );
        assert!(pose.read("0 .5 .5 .5 .5").is_err());
    }
}
