//! The head that all of YOLO's layouts share: candidates, then NMS, then masks from prototypes.

use std::ops::Range;

use super::candidates::{Candidate, Candidates, MAX_CANDIDATES};
use super::filter::Filter;
use super::head::{Decoding, Head, Layout, find_output, with_free_axes};
use super::nms::suppress;
use super::prototypes::{self, PrototypeOutput, Prototypes};
use super::reader::Reader;
use super::refine;
use crate::error::Result;
use crate::geometry::Placement;
use crate::instance::Instance;
use crate::tensor::{Tensor, TensorSpec};

#[derive(Debug)]
pub struct YoloHead {
    pub layout: Layout,
    pub reader: Box<dyn Reader>,
    /// A model that only detects has none.
    pub prototypes: Option<PrototypeOutput>,
}

impl Head for YoloHead {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn class_count(&self) -> Option<usize> {
        self.reader.class_count()
    }

    fn box_outputs(&self) -> &[TensorSpec] {
        self.reader.outputs()
    }

    fn mask_output(&self) -> Option<&TensorSpec> {
        self.prototypes.as_ref().map(|output| &output.spec)
    }

    fn score_output(&self) -> Option<&TensorSpec> {
        self.reader.score_output()
    }

    fn coefficient_count(&self) -> usize {
        self.prototypes.as_ref().map_or(0, |output| output.count)
    }

    fn for_any_size(&self) -> Option<Box<dyn Head>> {
        let prototypes = self.prototypes.as_ref().map(|output| {
            let grid = if output.channels_last { [1, 2] } else { [2, 3] };
            PrototypeOutput { spec: with_free_axes(&output.spec, &grid), ..*output }
        });
        Some(Box::new(Self { layout: self.layout, reader: self.reader.for_any_size(), prototypes }))
    }

    fn lowest_read(&self, class_id: usize, filter: &Filter) -> f32 {
        let admitted = if self.reader.reads_every_row() { 0.0 } else { filter.admitted_above(class_id) };
        if filter.refine { refine::lowered(admitted) } else { admitted }
    }

    fn cells_read(
        &self,
        reply: &[Tensor],
        grid: [usize; 2],
        placement: Placement,
        filter: &Filter,
    ) -> Result<Vec<[Range<usize>; 2]>> {
        let filter = &if filter.refine { refine::before_rescoring(filter) } else { filter.clone() };
        let cells = |(survivor, _): (Candidate, _)| prototypes::cells_read(survivor.rect, grid, placement);
        Ok(self.survivors(reply, placement, filter)?.list.into_iter().map(cells).collect())
    }

    fn decode<'a>(&'a self, reply: &'a [Tensor], placement: Placement, filter: &Filter) -> Result<Decoding<'a>> {
        let prototypes = match (&self.prototypes, filter.mask_threshold) {
            (Some(output), Some(threshold)) => {
                Some(Prototypes::new(find_output(reply, &output.spec)?, output.channels_last, placement, threshold)?)
            }
            _ => None,
        };
        let Survivors { list, cut_at } = match prototypes.as_ref().filter(|_| filter.refine) {
            Some(prototypes) => self.rescored_survivors(reply, placement, filter, prototypes)?,
            None => self.survivors(reply, placement, filter)?,
        };
        let refine = filter.refine;
        let instances = list.into_iter().map(move |(survivor, coefficients)| {
            let rect = placement.to_source(survivor.rect);
            let mask = prototypes.as_ref().map(|prototypes| match refine {
                true => prototypes.refined_mask(&coefficients, placement.to_source(refine::trimmed(survivor.rect))),
                false => prototypes.mask(&coefficients, rect),
            });
            Instance { class_id: survivor.class_id, confidence: survivor.confidence, rect, mask }
        });
        Ok(Decoding { instances: Box::new(instances), truncated: cut_at > filter.lowest_passing() })
    }
}

/// What NMS has left.
struct Survivors {
    /// The best comes first, and each has its mask coefficients.
    list: Vec<(Candidate, Vec<f32>)>,
    /// The highest confidence that a cap may have dropped, or 0.
    cut_at: f32,
}

impl YoloHead {
    fn survivors(&self, reply: &[Tensor], placement: Placement, filter: &Filter) -> Result<Survivors> {
        let Candidates { list: mut candidates, unit, cut_at } = self.reader.candidates(reply, filter)?;
        for candidate in &mut candidates {
            candidate.rect = unit.to_pixels(candidate.rect, placement.input());
        }
        candidates.retain(|candidate| placement.shows(candidate.rect));
        let filter = &if self.reader.has_suppressed() { filter.after_own_nms() } else { filter.clone() };
        let (mut survivors, capped_at) = suppress(&mut candidates, filter);
        if filter.refine && !self.reader.has_suppressed() {
            candidates.truncate(MAX_CANDIDATES);
            survivors.iter_mut().for_each(|survivor| survivor.rect = refine::voted(survivor, &candidates, filter));
            survivors.retain(|survivor| placement.shows(survivor.rect));
        }
        let list = survivors.into_iter().map(|survivor| Ok((survivor, self.reader.coefficients(reply, survivor.row)?)));
        Ok(Survivors { list: list.collect::<Result<_>>()?, cut_at: cut_at.max(capped_at) })
    }

    /// The filter's thresholds hold for the new confidences, so that they mean what the reply shows.
    fn rescored_survivors(
        &self,
        reply: &[Tensor],
        placement: Placement,
        filter: &Filter,
        prototypes: &Prototypes,
    ) -> Result<Survivors> {
        let mut survivors = self.survivors(reply, placement, &refine::before_rescoring(filter))?;
        for (survivor, coefficients) in &mut survivors.list {
            let logits = prototypes.sharp_logits_in(coefficients, refine::trimmed(survivor.rect));
            survivor.confidence = refine::rescored(survivor.confidence, logits.view());
        }
        survivors.list.retain(|(survivor, _)| filter.admits(survivor.class_id, survivor.confidence));
        survivors.list.sort_by(|one, other| other.0.confidence.total_cmp(&one.0.confidence));
        Ok(survivors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Code;
    use crate::{Detections, Hints, Rect, Resize, Size, Window, recognise};

    const INPUT: Size = Size::new(64, 64);
    const ROWS: usize = 3 * (64 + 16 + 4);
    /// In the input, the picture has 16 rows of padding above it.
    const PICTURE: Window = Window::whole(Size::new(128, 64));

    /// A two-class model with one prototype that is positive everywhere.
    fn reply(rows: &[[f32; 8]]) -> Vec<Tensor> {
        let mut values = rows.concat();
        values.resize(ROWS * 8, 0.0);
        vec![
            Tensor::from_vec("prototypes", vec![1, 1, 16, 16], vec![1f32; 256]).unwrap(),
            Tensor::from_vec("rows", vec![1, ROWS, 8], values).unwrap(),
        ]
    }

    fn filter(thresholds: [f32; 2]) -> Filter {
        Filter { thresholds: thresholds.into(), max_detections: 10, ..Filter::above(f32::INFINITY) }
    }

    fn decode(tensors: &[Tensor], window: Window, thresholds: [f32; 2]) -> Result<Detections> {
        let head =
            recognise(INPUT, &reply(&[]).iter().map(Tensor::spec).collect::<Vec<_>>(), Hints::default(), None).unwrap();
        let decoding = head.decode(tensors, Placement::new(window, INPUT, Resize::Letterbox), &filter(thresholds))?;
        Ok(Detections { instances: decoding.instances.collect(), truncated: decoding.truncated })
    }

    fn instances(rows: &[[f32; 8]], thresholds: [f32; 2]) -> Vec<Instance> {
        decode(&reply(rows), PICTURE, thresholds).unwrap().instances
    }

    fn area(instance: &Instance) -> u64 {
        instance.mask.as_ref().unwrap().area()
    }

    #[test]
    fn confidence_is_objectness_times_the_best_class() {
        let rows = [[10.0, 30.0, 8.0, 4.0, 0.5, 0.25, 0.75, 1.0], [40.0, 30.0, 8.0, 4.0, 0.5, 0.5, 0.0, 1.0]];
        let [found] = &instances(&rows, [0.25; 2])[..] else { panic!("expected one instance") };
        assert_eq!((found.class_id, found.confidence), (1, 0.375));
        assert_eq!(found.rect, Rect { x1: 12.0, y1: 24.0, x2: 28.0, y2: 32.0 });
        assert_eq!(area(found), 16 * 8);
        assert_eq!(instances(&rows, [0.2, f32::INFINITY])[0].class_id, 0);
    }

    #[test]
    fn with_multi_label_a_row_is_reported_for_each_class_that_passes() {
        let reply = reply(&[[10.0, 30.0, 8.0, 4.0, 0.5, 0.625, 0.75, 1.0]]);
        let head =
            recognise(INPUT, &reply.iter().map(Tensor::spec).collect::<Vec<_>>(), Hints::default(), None).unwrap();
        let filter = Filter { multi_label: true, ..filter([0.25; 2]) };
        let decoding = head.decode(&reply, Placement::new(PICTURE, INPUT, Resize::Letterbox), &filter).unwrap();
        let found: Vec<_> = decoding.instances.map(|found| (found.class_id, found.confidence)).collect();
        assert_eq!(found, [(1, 0.375), (0, 0.3125)]);
    }

    #[test]
    fn classes_that_are_left_out_use_up_no_cap_and_neither_do_faint_pieces() {
        // Class 0 is the best of each row. Class 1 passes in the last one, and is faint in the others.
        let row = |i: usize| [3.0 * i as f32 + 2.0, 30.0, 2.0, 2.0, 1.0, 0.9, if i == 19 { 0.3 } else { 0.15 }, 1.0];
        let reply = reply(&(0..20).map(row).collect::<Vec<_>>());
        let head =
            recognise(INPUT, &reply.iter().map(Tensor::spec).collect::<Vec<_>>(), Hints::default(), None).unwrap();
        let whole = Filter { multi_label: true, ..filter([f32::INFINITY, 0.25]) };
        for (filter, count) in [(whole.for_pieces(), 10), (whole, 1)] {
            let decoding = head.decode(&reply, Placement::new(PICTURE, INPUT, Resize::Letterbox), &filter).unwrap();
            let found: Vec<_> = decoding.instances.map(|found| (found.class_id, found.confidence)).collect();
            assert_eq!((found[0], found.len(), decoding.truncated), ((1, 0.3), count, false));
        }
    }

    #[test]
    fn an_instance_in_a_window_is_in_the_whole_pictures_coordinates() {
        let reply = reply(&[[2.0, 30.0, 8.0, 4.0, 1.0, 1.0, 0.0, 1.0]]);
        let found = decode(&reply, Window { x: 1000, y: 500, ..PICTURE }, [0.25; 2]).unwrap().instances.remove(0);
        assert_eq!(found.rect, Rect { x1: 1000.0, y1: 524.0, x2: 1012.0, y2: 532.0 });
        assert_eq!(found.mask, Some(crate::Mask::filling(found.rect)));
    }

    #[test]
    fn a_confident_box_with_an_empty_mask_stays() {
        let found = instances(&[[10.0, 30.0, 8.0, 4.0, 1.0, 1.0, 0.0, -1.0]], [0.25; 2]);
        assert_eq!(found.iter().map(area).collect::<Vec<_>>(), [0]);
    }

    #[test]
    fn a_box_in_the_padding_is_dropped() {
        assert!(instances(&[[10.0, 5.0, 8.0, 8.0, 1.0, 1.0, 0.0, 1.0]], [0.25; 2]).is_empty());
    }

    #[test]
    fn when_every_row_passes_the_best_are_kept() {
        let row =
            |i: usize| [(i % 60) as f32 + 1.0, (i / 60 * 2) as f32 + 20.0, 1.0, 1.0, 1.0, i as f32 / 256.0, 0.0, 1.0];
        let found = decode(&reply(&(0..ROWS).map(row).collect::<Vec<_>>()), PICTURE, [0.0; 2]).unwrap();
        let ranks: Vec<_> = found.instances.iter().map(|found| (found.confidence * 256.0) as usize).collect();
        assert_eq!(ranks, (ROWS - 10..ROWS).rev().collect::<Vec<_>>());
        assert!(found.truncated);
    }

    #[test]
    fn any_values_give_finite_boxes_inside_the_picture() {
        let mut rng = fastrand::Rng::with_seed(2);
        let odd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 0.0, -1.0];
        let mut value = |_| if rng.u8(..6) == 0 { odd[rng.usize(..odd.len())] } else { rng.f32() * 70.0 };
        let mut seen = 0;
        for _ in 0..200 {
            let mut rows: Vec<[f32; 8]> = (0..20).map(|_| std::array::from_fn(&mut value)).collect();
            // Finite scores outside 0 to 1 would be a reason to refuse the whole reply.
            for score in rows.iter_mut().flat_map(|row| &mut row[4..7]).filter(|score| score.is_finite()) {
                *score = score.abs().fract();
            }
            for Instance { confidence, rect, .. } in instances(&rows, [0.1; 2]) {
                assert!(confidence.is_finite());
                assert!(rect.is_proper());
                assert!(rect.x1 >= 0.0, "{rect:?}");
                assert!(rect.y1 >= 0.0, "{rect:?}");
                assert!(rect.x2 <= 128.0, "{rect:?}");
                assert!(rect.y2 <= 64.0, "{rect:?}");
                seen += 1;
            }
        }
        assert!(seen > 200);
    }

    #[test]
    fn any_shapes_are_refused_or_decoded() {
        let mut rng = fastrand::Rng::with_seed(15);
        let mut decoded = 0;
        for round in 0..3000 {
            let mut tensor = |name: &str, usual: &[usize]| {
                let mut shape: Vec<usize> =
                    usual.iter().map(|&axis| if rng.u8(..4) == 0 { rng.usize(..12) } else { axis }).collect();
                shape.truncate(rng.usize(2..12));
                let is_wild = rng.u8(..4) == 0;
                let value = |_| if is_wild && rng.u8(..20) == 0 { f32::from_bits(rng.u32(..)) } else { rng.f32() };
                Tensor::from_vec(name, shape.clone(), (0..shape.iter().product()).map(value).collect()).unwrap()
            };
            let (layout, rows) =
                [(Layout::YoloV5, [1, ROWS, 9]), (Layout::YoloV8, [1, 8, 84]), (Layout::EndToEnd, [1, 30, 8])]
                    [round % 3];
            let reply = [tensor("rows", &rows), tensor("prototypes", &[1, 2, 16, 16])];
            let hints = Hints { layout: (round % 2 == 0).then_some(layout), ..Hints::default() };
            let Ok(head) = recognise(INPUT, &reply.each_ref().map(Tensor::spec), hints, None) else { continue };
            let size = Size::new(rng.u32(1..99), rng.u32(1..99));
            let placement = Placement::new(Window::whole(size), INPUT, Resize::Letterbox);
            let filter = Filter {
                mask_threshold: Some(rng.f32()),
                refine: rng.bool(),
                multi_label: rng.bool(),
                ..filter([0.0; 2])
            };
            match head.decode(&reply, placement, &filter) {
                Ok(decoding) => {
                    assert!(decoding.instances.filter_map(|found| found.mask).all(|mask| mask.area() <= size.pixels()));
                    decoded += 1;
                }
                Err(error) => assert_eq!(error.code, Code::UnsupportedModel),
            }
        }
        assert!(decoded > 300);
    }

    #[test]
    fn a_missing_or_misshapen_output_is_the_backends_fault() {
        for reply in [vec![], vec![Tensor::from_vec("rows", vec![1, 2, 8], vec![0f32; 16]).unwrap()]] {
            assert_eq!(decode(&reply, PICTURE, [0.25; 2]).unwrap_err().code, Code::BadBackendReply);
        }
    }
}
