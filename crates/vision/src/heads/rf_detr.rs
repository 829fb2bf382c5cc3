//! RF-DETR. Each query has a box in `dets`, a logit for each class in `labels`, and perhaps a grid of logits over the
//! whole input in `masks`. Every pair of a query and a class that passes is an instance, and there is no NMS.

use ndarray::{Ix2, Ix3, s};

use super::candidates::Candidate;
use super::checks::{BoxUnit, unsupported};
use super::filter::Filter;
use super::floats::Floats;
use super::head::{Decoding, Head, Layout, MAX_CLASSES, find_output};
use super::nms::suppress;
use super::reader::Signature;
use crate::error::{Code, Result};
use crate::geometry::{Placement, Rect};
use crate::instance::Instance;
use crate::logits::Sampler;
use crate::mask::Mask;
use crate::setting::Setting;
use crate::tensor::{Tensor, TensorSpec};

/// A logit that training never used stays far below this, which is a probability of one half.
const SURE_LOGIT: f32 = 0.0;

#[derive(Debug)]
pub struct RfDetr {
    /// The boxes `[1, queries, 4]`, and the logits `[1, queries, classes]`.
    outputs: [TensorSpec; 2],
    /// The output `[1, queries, height, width]`, which a model that only detects lacks.
    masks: Option<TensorSpec>,
    /// How many of the logits are classes: all, or all but the last if that one has no name.
    classes: usize,
}

/// `class_names` is how many names there are, if any.
pub fn recognise(signature: &Signature, class_names: Option<usize>) -> Option<RfDetr> {
    // With four classes, only the names tell the two tables apart.
    let (boxes, queries, _) =
        signature.tables().filter(|&(.., columns)| columns == 4).min_by_key(|(output, ..)| output.name != "dets")?;
    let is_logits = |&(output, rows, columns): &(&TensorSpec, usize, usize)| {
        output.name != boxes.name && rows == queries && columns <= MAX_CLASSES
    };
    let (logits, _, columns) = signature.tables().find(is_logits)?;
    let masks = signature.outputs.iter().find(|output| {
        output.is_float()
            && matches!(output.shape[..], [Some(1), Some(planes), Some(1..), Some(1..)] if planes == queries)
    });
    // Other DETRs have these two shapes too, but want other preprocessing or a softmax.
    let is_certain = signature.forced || masks.is_some() || (boxes.name == "dets" && logits.name == "labels");
    let classes = class_names.filter(|&names| names > 0 && names == columns - 1).unwrap_or(columns);
    is_certain.then(|| RfDetr { outputs: [boxes.clone(), logits.clone()], masks: masks.cloned(), classes })
}

impl RfDetr {
    /// Training leaves one logit unused: the last, or in older releases the first. Names for all but the last are
    /// wrong if the model is sure of that one and not of the first.
    fn check_unnamed_logit(&self, logits: &Floats<Ix2>) -> Result<()> {
        let is_sure = |logit| logit > SURE_LOGIT;
        if logits.slice(s![.., self.classes..]).any(is_sure) && !logits.slice(s![.., 0]).any(is_sure) {
            return Err(Code::UnsupportedModel.because(format!(
                "the model has found its last class, which has no name, so its classes count from 1, as after training \
                 with rfdetr 1.5.2 or earlier; give {} with one more name in front, such as `unused`",
                Setting("labels")
            )));
        }
        Ok(())
    }

    fn candidates(&self, reply: &[Tensor], placement: Placement, filter: &Filter) -> Result<Vec<Candidate>> {
        let [boxes, logits] = self.outputs.each_ref().map(|spec| Floats::<Ix2>::of(find_output(reply, spec)?));
        let boxes = boxes?;
        if BoxUnit::of(&boxes) != BoxUnit::Shares {
            return Err(unsupported("its boxes do not go from 0 to 1, as RF-DETR's do"));
        }
        let boxes = boxes.to_array();
        let logits = logits?;
        self.check_unnamed_logit(&logits)?;
        let logits = logits.slice(s![.., ..self.classes]).to_array();
        let candidates = logits.indexed_iter().filter_map(|((query, class_id), &logit)| {
            let confidence = 1.0 / (1.0 + (-logit).exp());
            let values = filter.admits(class_id, confidence).then(|| boxes.row(query))?;
            let shares = Rect::around(values[0], values[1], values[2], values[3]);
            let rect = BoxUnit::Shares.to_pixels(shares, placement.input());
            placement.shows(rect).then_some(Candidate { row: query, class_id, confidence, rect })
        });
        Ok(candidates.collect())
    }
}

impl Head for RfDetr {
    fn layout(&self) -> Layout {
        Layout::RfDetr
    }

    fn class_count(&self) -> Option<usize> {
        Some(self.classes)
    }

    fn box_outputs(&self) -> &[TensorSpec] {
        &self.outputs
    }

    fn mask_output(&self) -> Option<&TensorSpec> {
        self.masks.as_ref()
    }

    fn decode<'a>(&'a self, reply: &'a [Tensor], placement: Placement, filter: &Filter) -> Result<Decoding<'a>> {
        let (survivors, cut_at) = suppress(&mut self.candidates(reply, placement, filter)?, &filter.after_own_nms());
        let masks = match (&self.masks, filter.mask_threshold) {
            (Some(spec), Some(threshold)) => Some((Floats::<Ix3>::of(find_output(reply, spec)?)?, threshold)),
            _ => None,
        };
        let instances = survivors.into_iter().map(move |Candidate { row, class_id, confidence, rect }| {
            let rect = placement.to_source(rect);
            let mask = masks.as_ref().map(|(grids, threshold)| mask(&grids.at(row), rect, placement, *threshold));
            Instance { class_id, confidence, rect, mask }
        });
        Ok(Decoding { instances: Box::new(instances), truncated: cut_at > filter.lowest_passing() })
    }
}

/// The model's own decoder does not cut a mask to its box, so neither does this. A threshold of 0 still means the box.
fn mask(grid: &Floats<Ix2>, rect: Rect, placement: Placement, threshold: f32) -> Mask {
    let (height, width) = grid.dim();
    let region = if threshold > 0.0 { placement.window().rect() } else { rect };
    let sampler = Sampler::new(region, placement, [height, width]);
    sampler.mask(grid.slice(s![sampler.down.clone(), sampler.across.clone()]).to_array().view(), threshold)
}
