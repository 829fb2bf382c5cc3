//! A model's outputs to detections in source space.

use super::layout::{Layout, output};
use super::nms::suppress;
use super::prototypes::Prototypes;
use super::{Mask, Placement, Rect};
use crate::error::Result;
use crate::tensor::Tensor;

/// Which candidates become detections.
#[derive(Clone, Debug)]
pub struct Filter {
    /// The confidence to exceed, by class id. Infinity leaves a class out.
    pub thresholds: Vec<f32>,
    /// The same for ids past the end of that list: some layouts do not show how many classes there are.
    pub other_classes: f32,
    pub iou: f32,
    pub agnostic: bool,
    pub max_detections: usize,
}

impl Filter {
    pub(super) fn lowest_threshold(&self) -> f32 {
        self.thresholds.iter().copied().fold(self.other_classes, f32::min)
    }

    pub(super) fn admits(&self, class_id: usize, confidence: f32) -> bool {
        confidence.is_finite() && confidence > *self.thresholds.get(class_id).unwrap_or(&self.other_classes)
    }
}

#[derive(Clone, Debug)]
pub struct Detection {
    pub class_id: usize,
    pub confidence: f32,
    /// In source space, inside the picture, never empty.
    pub rect: Rect,
    pub(super) coefficients: Vec<f32>,
}

impl Detection {
    /// The id stands in for a name that `names` lacks.
    pub fn class_name(&self, names: &[String]) -> String {
        names.get(self.class_id).cloned().unwrap_or_else(|| self.class_id.to_string())
    }
}

pub struct Found<'a> {
    /// Best first.
    pub detections: Vec<Detection>,
    /// Whether a cap dropped detections that passed the threshold.
    pub truncated: bool,
    layout: &'a Layout,
    reply: &'a [Tensor],
    placement: Placement,
}

pub fn detect<'a>(layout: &'a Layout, reply: &'a [Tensor], placement: Placement, filter: &Filter) -> Result<Found<'a>> {
    let tensors = layout.reader.outputs().iter().map(|spec| output(reply, spec)).collect::<Result<Vec<_>>>()?;
    let mut candidates = layout.reader.candidates(&tensors, filter);
    let is_full = layout.reader.is_full(&tensors, filter);
    // A box that lies wholly in the padding shows nothing of the picture.
    candidates.retain(|candidate| candidate.rect.is_proper() && placement.to_source(candidate.rect).is_proper());
    // Such a model means its overlapping boxes; only `agnostic` asks for more than it has done.
    let iou = if layout.family.has_suppressed() && !filter.agnostic { f32::INFINITY } else { filter.iou };
    let (kept, capped) = suppress(candidates, &Filter { iou, ..filter.clone() });
    let detections = kept.into_iter().map(|candidate| Detection {
        class_id: candidate.class_id,
        confidence: candidate.confidence,
        rect: placement.to_source(candidate.rect),
        coefficients: layout.reader.coefficients(&tensors, candidate.row),
    });
    Ok(Found { detections: detections.collect(), truncated: capped || is_full, layout, reply, placement })
}

impl Found<'_> {
    /// Each detection's mask, decoded only as it is asked for, so that memory follows one box.
    /// A pixel belongs to a mask when its probability exceeds `threshold`.
    /// If the model has no masks, each detection's box stands in.
    pub fn masks(&self, threshold: f32) -> Result<impl Iterator<Item = Mask>> {
        let read = |spec| Prototypes::new(output(self.reply, spec)?, self.placement, threshold);
        let prototypes = self.layout.prototypes.as_ref().map(read).transpose()?;
        Ok(self.detections.iter().map(move |found| match &prototypes {
            Some(prototypes) => prototypes.mask(&found.coefficients, found.rect),
            None => Mask::filling(found.rect),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Code;
    use crate::vision::{Family, Hints, Resize, Size};

    const INPUT: Size = Size::new(64, 64);
    const ROWS: usize = 3 * (64 + 16 + 4);

    /// A two-class model with one prototype that is positive everywhere.
    fn reply(rows: &[[f32; 8]]) -> Vec<Tensor> {
        let mut values = rows.concat();
        values.resize(ROWS * 8, 0.0);
        vec![
            Tensor::from_vec("prototypes", vec![1, 1, 16, 16], vec![1f32; 256]).unwrap(),
            Tensor::from_vec("rows", vec![1, ROWS, 8], values).unwrap(),
        ]
    }

    fn layout() -> Layout {
        Layout::recognise(INPUT, &reply(&[]).iter().map(Tensor::spec).collect::<Vec<_>>(), Hints::default()).unwrap()
    }

    fn filter(thresholds: [f32; 2]) -> Filter {
        Filter {
            thresholds: thresholds.into(),
            other_classes: f32::INFINITY,
            iou: 0.45,
            agnostic: false,
            max_detections: 10,
        }
    }

    /// On a 128x64 picture, which has 16 rows of padding above it.
    fn run(rows: &[[f32; 8]], thresholds: [f32; 2]) -> (Vec<(Detection, Mask)>, bool) {
        let (layout, reply) = (layout(), reply(rows));
        let placement = Placement::new(Size::new(128, 64), INPUT, Resize::Letterbox);
        let found = detect(&layout, &reply, placement, &filter(thresholds)).unwrap();
        (found.detections.iter().cloned().zip(found.masks(0.5).unwrap()).collect(), found.truncated)
    }

    #[test]
    fn confidence_is_objectness_times_the_best_class() {
        let rows = [[10.0, 30.0, 8.0, 4.0, 0.5, 0.25, 0.75, 1.0], [40.0, 30.0, 8.0, 4.0, 0.5, 0.5, 0.0, 1.0]];
        let [(found, mask)] = &run(&rows, [0.25; 2]).0[..] else { panic!("expected one detection") };
        assert_eq!((found.class_id, found.confidence), (1, 0.375));
        assert_eq!(found.rect, Rect { x1: 12.0, y1: 24.0, x2: 28.0, y2: 32.0 });
        assert_eq!(mask.area(), 16 * 8);
        assert_eq!(run(&rows, [0.2, f32::INFINITY]).0[0].0.class_id, 0);
    }

    #[test]
    fn a_confident_box_with_an_empty_mask_stays() {
        let (found, _) = run(&[[10.0, 30.0, 8.0, 4.0, 1.0, 1.0, 0.0, -1.0]], [0.25; 2]);
        assert_eq!(found.iter().map(|(_, mask)| mask.area()).collect::<Vec<_>>(), [0]);
    }

    #[test]
    fn a_box_in_the_padding_is_dropped() {
        assert!(run(&[[10.0, 5.0, 8.0, 8.0, 1.0, 1.0, 0.0, 1.0]], [0.25; 2]).0.is_empty());
    }

    #[test]
    fn when_every_row_passes_the_best_are_kept() {
        let row =
            |i: usize| [(i % 60) as f32 + 1.0, (i / 60 * 2) as f32 + 20.0, 1.0, 1.0, 1.0, i as f32 / 256.0, 0.0, 1.0];
        let (found, truncated) = run(&(0..ROWS).map(row).collect::<Vec<_>>(), [0.0; 2]);
        let ranks: Vec<_> = found.iter().map(|(found, _)| (found.confidence * 256.0) as usize).collect();
        assert_eq!(ranks, (ROWS - 10..ROWS).rev().collect::<Vec<_>>());
        assert!(truncated);
    }

    #[test]
    fn any_values_give_finite_boxes_inside_the_picture() {
        let mut rng = fastrand::Rng::with_seed(2);
        let odd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 0.0, -1.0];
        let mut value = |_| if rng.u8(..6) == 0 { odd[rng.usize(..odd.len())] } else { rng.f32() * 70.0 };
        let mut seen = 0;
        for _ in 0..200 {
            let rows: Vec<[f32; 8]> = (0..20).map(|_| std::array::from_fn(&mut value)).collect();
            for (Detection { confidence, rect, .. }, _) in run(&rows, [0.1; 2]).0 {
                assert!(confidence.is_finite() && rect.is_proper());
                assert!(rect.x1 >= 0.0 && rect.y1 >= 0.0 && rect.x2 <= 128.0 && rect.y2 <= 64.0, "{rect:?}");
                seen += 1;
            }
        }
        assert!(seen > 200);
    }

    #[test]
    fn any_shapes_are_refused_or_decoded() {
        let (mut rng, mut decoded) = (fastrand::Rng::with_seed(15), 0);
        for round in 0..3000 {
            let mut tensor = |name: &str, usual: &[usize]| {
                let mut shape: Vec<usize> =
                    usual.iter().map(|&axis| if rng.u8(..4) == 0 { rng.usize(..12) } else { axis }).collect();
                shape.truncate(rng.usize(2..12));
                let value = |_| if rng.u8(..20) == 0 { f32::from_bits(rng.u32(..)) } else { rng.f32() * 40.0 - 4.0 };
                Tensor::from_vec(name, shape.clone(), (0..shape.iter().product()).map(value).collect()).unwrap()
            };
            let (family, rows) =
                [(Family::YoloV5, [1, ROWS, 9]), (Family::YoloV8, [1, 8, 84]), (Family::EndToEnd, [1, 30, 8])]
                    [round % 3];
            let reply = [tensor("rows", &rows), tensor("prototypes", &[1, 2, 16, 16])];
            let hints = Hints { family: (round % 2 == 0).then_some(family), ..Hints::default() };
            let Ok(layout) = Layout::recognise(INPUT, &reply.each_ref().map(Tensor::spec), hints) else { continue };
            let size = Size::new(rng.u32(1..99), rng.u32(1..99));
            let found =
                detect(&layout, &reply, Placement::new(size, INPUT, Resize::Letterbox), &filter([0.0; 2])).unwrap();
            assert!(found.masks(rng.f32()).unwrap().all(|mask| mask.area() <= size.pixels()));
            decoded += 1;
        }
        assert!(decoded > 300);
    }

    #[test]
    fn a_missing_or_misshapen_output_is_the_backends_fault() {
        let (layout, placement) = (layout(), Placement::new(INPUT, INPUT, Resize::Letterbox));
        for reply in [vec![], vec![Tensor::from_vec("rows", vec![1, 2, 8], vec![0f32; 16]).unwrap()]] {
            let error = detect(&layout, &reply, placement, &filter([0.25; 2])).err().unwrap();
            assert_eq!(error.code, Code::BadBackendReply);
        }
    }
}
