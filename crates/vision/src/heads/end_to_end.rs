//! Models that need no NMS (YOLO26, v10, `nms=True`): rows of `x1, y1, x2, y2, confidence, class, mask coefficients`.

use ndarray::{Ix2, s};

use super::candidates::{Candidate, Candidates};
use super::checks::{BoxUnit, is_out_of_range, not_scores};
use super::filter::Filter;
use super::floats::Floats;
use super::head::{find_output, with_free_axes};
use super::reader::{MAX_KEPT_ROWS, Reader, Signature};
use crate::error::{Code, Result};
use crate::tensor::{Tensor, TensorSpec};

const CONFIDENCE: usize = 4;
pub const FIRST_COEFFICIENT: usize = 6;

#[derive(Debug)]
pub struct EndToEnd {
    pub output: TensorSpec,
}

/// A reply's rows without their coefficients, with their values checked.
pub struct Rows {
    pub values: Vec<[f32; FIRST_COEFFICIENT]>,
    pub unit: BoxUnit,
    /// No row that the model left out has a higher confidence than this.
    pub lowest_confidence: f32,
}

pub fn recognise(signature: &Signature) -> Option<Box<dyn Reader>> {
    signature.tables().find_map(|(output, rows, columns)| {
        let is_as_wide = columns.checked_sub(FIRST_COEFFICIENT) == Some(signature.coefficients);
        (is_as_wide && (rows <= MAX_KEPT_ROWS || signature.forced))
            .then(|| Box::new(EndToEnd { output: output.clone() }) as _)
    })
}

impl EndToEnd {
    /// The output as `[rows, columns]`.
    fn table<'a>(&self, reply: &'a [Tensor]) -> Result<Floats<'a, Ix2>> {
        Floats::of(find_output(reply, &self.output)?)
    }

    pub fn rows(&self, reply: &[Tensor]) -> Result<Rows> {
        let table = self.table(reply)?;
        let values = table.slice(s![.., ..FIRST_COEFFICIENT]).to_vec().as_chunks().0.to_vec();
        let unit = BoxUnit::of(&table.slice(s![.., ..CONFIDENCE]));
        values.iter().try_for_each(|row| check(row, unit))?;
        // `max` turns NaN into 0.
        let lowest_confidence = values.iter().map(|row| row[CONFIDENCE].max(0.0)).reduce(f32::min).unwrap_or(0.0);
        Ok(Rows { values, unit, lowest_confidence })
    }
}

impl Reader for EndToEnd {
    fn outputs(&self) -> &[TensorSpec] {
        std::slice::from_ref(&self.output)
    }

    fn class_count(&self) -> Option<usize> {
        None
    }

    fn has_suppressed(&self) -> bool {
        true
    }

    fn for_any_size(&self) -> Box<dyn Reader> {
        Box::new(Self { output: with_free_axes(&self.output, &[1]) })
    }

    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates> {
        let Rows { values, unit, lowest_confidence } = self.rows(reply)?;
        let list = values.into_iter().enumerate().filter_map(|(row, own)| Candidate::from_xyxy_row(row, own, filter));
        Ok(Candidates { list: list.collect(), unit, cut_at: lowest_confidence })
    }

    fn coefficients(&self, reply: &[Tensor], row: usize) -> Result<Vec<f32>> {
        Ok(self.table(reply)?.slice(s![row, FIRST_COEFFICIENT..]).to_vec())
    }
}

fn check(&[x1, y1, x2, y2, confidence, class]: &[f32; FIRST_COEFFICIENT], unit: BoxUnit) -> Result<()> {
    if is_out_of_range(confidence) {
        return Err(not_scores([(0, confidence)], 1));
    }
    let has_no_corners = unit == BoxUnit::Shares && (x2 < x1 || y2 < y1);
    if confidence > 0.0 && (has_no_corners || class.fract().abs() > 0.0) {
        return Err(Code::UnsupportedModel.because("its rows are not two corners, a confidence and a class id"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Hints, Instance, Placement, Resize, Size, Window};

    /// The layout's name, the instances, and whether they are truncated.
    fn decode(name: &str, rows: [[f32; 6]; 3], filter: &Filter) -> (String, Vec<Instance>, bool) {
        let size = Size::new(64, 64);
        let reply = [Tensor::from_vec(name, vec![1, 3, 6], rows.concat()).unwrap()];
        let head = crate::recognise(size, &[reply[0].spec()], Hints::default(), None).unwrap();
        let decoding =
            head.decode(&reply, Placement::new(Window::whole(size), size, Resize::Letterbox), filter).unwrap();
        (head.name(), decoding.instances.collect(), decoding.truncated)
    }

    #[test]
    fn overlapping_boxes_stay_and_a_full_table_is_truncated() {
        let rows = [[0.0, 0.0, 9.0, 9.0, 0.9, 7.0], [0.0, 0.0, 9.0, 8.0, 0.5, 7.0], [0.0, 0.0, 9.0, 9.0, 0.4, -1.0]];
        for (conf, agnostic, expected) in
            [(0.25, false, (2, true)), (0.45, false, (2, false)), (0.45, true, (1, false))]
        {
            let (_, instances, truncated) = decode("t", rows, &Filter { agnostic, ..Filter::above(conf) });
            assert_eq!((instances.len(), truncated), expected);
            assert_eq!(instances[0].class_id, 7);
        }
    }

    /// Users keep packaged models, so this name and these columns never change.
    #[test]
    fn a_compact_table_is_known_by_its_name_and_still_gets_nms() {
        let rows = [[1.0, 2.0, 9.0, 8.0, 0.9, 7.0], [1.0, 2.0, 9.0, 7.0, 0.5, 7.0], [0.0; 6]];
        let (layout, instances, truncated) = decode("compact_candidates", rows, &Filter::above(0.25));
        let [only] = &instances[..] else { panic!("{instances:?}") };
        assert_eq!((layout.as_str(), only.class_id, only.rect.y2, truncated), ("compact", 7, 8.0, false));
    }
}
