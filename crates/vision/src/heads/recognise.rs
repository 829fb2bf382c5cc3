//! From a model's outputs to its head. It goes by rank, shape and values, and hardly by name or position: exporters
//! and servers change both.

use strum::VariantArray;

use super::checks::unsupported;
use super::filter::Filter;
use super::floats::Floats;
use super::head::{Head, Layout, find_output};
use super::prototypes::PrototypeOutput;
use super::reader::{Reader, Signature};
use super::rounding::{self, Rounding};
use super::yolo::YoloHead;
use super::{compact, diagnose, efficient_nms, end_to_end, rf_detr, rt_detr, yolov5, yolov7_end_to_end, yolov8};
use crate::error::{Code, Error, Result};
use crate::geometry::{Placement, Resize, Size, Window};
use crate::setting::Setting;
use crate::tensor::{Tensor, TensorSpec};

/// What is known about a model apart from its outputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    /// The layout that the operator or the exporter names, which is final.
    pub layout: Option<Layout>,
    /// Whether the exporter says that the model needs no NMS.
    pub end_to_end: Option<bool>,
    /// How many class names there are.
    pub class_count: Option<usize>,
    /// The step to which the graph rounds its whole table, or 0 if it does not. A model server shows no graph.
    pub table_step: Option<f32>,
}

/// The shapes are those of one picture's outputs. `trial` is the model's reply to any picture; without one, the
/// shapes alone decide.
pub fn recognise(input: Size, outputs: &[TensorSpec], hints: Hints, trial: Option<&[Tensor]>) -> Result<Box<dyn Head>> {
    // RF-DETR's keypoints have the shape of masks.
    if outputs.iter().any(|output| output.name == "keypoints") {
        return Err(unsupported("it gives keypoints, so this is a pose model"));
    }
    // Its rows look like those of other layouts, and no exporter gives this name.
    let is_compact = outputs.iter().any(|output| output.name == compact::COMPACT_CANDIDATES);
    let hints = Hints { layout: if is_compact { Some(Layout::Compact) } else { hints.layout }, ..hints };
    let model = Model { input, outputs, hints, trial };
    match model.head() {
        Ok(head) => Ok(head),
        Err(Some(reason)) => Err(model.refusal(&reason.message)),
        Err(None) => Err(model.explain_misfit()),
    }
}

/// The layouts to try, in groups. A later group is tried only if none of an earlier one fits.
fn layouts(named: Option<Layout>) -> Vec<Vec<Layout>> {
    use Layout::*;
    match named {
        None => vec![vec![RfDetr], vec![YoloV5, YoloV8, EndToEnd, EfficientNms], vec![YoloV7EndToEnd], vec![RtDetr]],
        Some(YoloV7) => vec![vec![YoloV7], vec![YoloV5], vec![YoloV7EndToEnd]],
        Some(EndToEnd) => vec![vec![EndToEnd], vec![YoloV7EndToEnd]],
        Some(only) => vec![vec![only]],
    }
}

/// A layout's outputs in words, where `M` is the number of mask coefficients.
fn shapes(layout: Layout) -> &'static str {
    match layout {
        Layout::YoloV5 | Layout::YoloV7 => "[1, anchors, 5 + classes + M]",
        Layout::YoloV8 => "[1, 4 + classes + M, cells]",
        Layout::EndToEnd => "[1, K, 6 + M]",
        Layout::EfficientNms => "count [1, 1], boxes [1, K, 4], scores and classes [1, K]",
        Layout::Compact => "compact_candidates [1, K, 6 + M]",
        Layout::YoloV7EndToEnd => "[N, 7]",
        Layout::RtDetr => "[1, K, 6] or [1, K, 4 + classes]",
        Layout::RfDetr => "dets [1, K, 4] and labels [1, K, classes]",
    }
}

#[derive(Clone, Copy)]
struct Model<'a> {
    input: Size,
    outputs: &'a [TensorSpec],
    hints: Hints,
    trial: Option<&'a [Tensor]>,
}

impl Model<'_> {
    /// The error is the first reason against a layout whose shapes fit, if there was one.
    fn head(&self) -> Result<Box<dyn Head>, Option<Error>> {
        let mut reason = None;
        for group in layouts(self.hints.layout) {
            let mut heads = Vec::new();
            for (rank, prototypes) in self.prototype_guesses().into_iter().enumerate() {
                for head in group.iter().filter_map(|&layout| self.fit(layout, prototypes.clone())) {
                    match self.check_rounding(&*head).and_then(|()| self.check_values(&*head)) {
                        Ok(()) => heads.push((rank, head)),
                        // Nearly any table has RT-DETR's shape, so its error is reported only if it was named.
                        Err(_) if head.layout() == Layout::RtDetr && self.hints.layout.is_none() => {}
                        Err(why) => _ = reason.get_or_insert(why),
                    }
                }
            }
            self.break_ties(&mut heads);
            match (heads.pop(), heads.pop()) {
                (None, _) => {}
                (Some((_, only)), None) => return Ok(only),
                (Some((_, one)), Some((_, other))) => {
                    let both = format!("both {} and {}", other.layout(), one.layout());
                    return Err(Some(
                        Code::UnsupportedModel.because(format!("they fit {both} ({} chooses)", Setting("layout"))),
                    ));
                }
            }
        }
        Err(reason)
    }

    /// The head of this layout, if the shapes allow it.
    fn fit(&self, layout: Layout, prototypes: Option<PrototypeOutput>) -> Option<Box<dyn Head>> {
        let Hints { layout: named, end_to_end, class_count, .. } = self.hints;
        let forced = named.is_some() || (layout == Layout::EndToEnd && end_to_end == Some(true));
        let coefficients = prototypes.as_ref().map_or(0, |output| output.count);
        let signature = Signature { input: self.input, outputs: self.outputs, coefficients, forced };
        let shows_yolov7 = || self.trial.is_some_and(|reply| yolov5::is_one_class_yolov7(&signature, reply));
        let layout = if layout == Layout::YoloV5 && !forced && shows_yolov7() { Layout::YoloV7 } else { layout };
        let reader: Box<dyn Reader> = match layout {
            Layout::YoloV5 => yolov5::recognise(&signature)?,
            Layout::YoloV7 => yolov5::recognise_one_class_yolov7(&signature)?,
            Layout::YoloV8 => yolov8::recognise(&signature)?,
            Layout::EndToEnd => end_to_end::recognise(&signature)?,
            Layout::Compact => compact::recognise(&signature)?,
            Layout::EfficientNms => efficient_nms::recognise(&signature)?,
            Layout::YoloV7EndToEnd => yolov7_end_to_end::recognise(&signature)?,
            Layout::RtDetr => rt_detr::recognise(&signature).filter(|_| forced || self.trial.is_some())?,
            Layout::RfDetr => return Some(Box::new(rf_detr::recognise(&signature, class_count)?)),
        };
        // An output that looks like prototypes is ignored only if the class count or a trial run confirms the head.
        let ignores_prototypes = prototypes.is_none() && self.grids().iter().any(|grid| self.is_fine(grid));
        let is_confirmed = self.trial.is_some() || (class_count.is_some() && reader.class_count() == class_count);
        (!ignores_prototypes || is_confirmed).then(|| Box::new(YoloHead { layout, reader, prototypes }) as _)
    }

    /// Refuses a model whose scores were lost in quantisation.
    fn check_rounding(&self, head: &dyn Head) -> Result<()> {
        // Scores in an output of their own have a scale of their own.
        let [output] = head.box_outputs() else { return Ok(()) };
        if let Some(step) = self.hints.table_step {
            return rounding::check_step(step);
        }
        let Some(reply) = self.trial.filter(|_| self.hints.layout.is_none()) else { return Ok(()) };
        let table = match head.layout() {
            Layout::YoloV5 => Floats::of(find_output(reply, output)?)?,
            Layout::YoloV8 => Floats::of(find_output(reply, output)?)?.reversed_axes(),
            _ => return Ok(()),
        };
        // A detector's reply can show no more than this, so the operator gets the last word.
        let Some(Rounding::OnlyBoxes { step }) = Rounding::of(&table) else { return Ok(()) };
        let named = Setting("layout").with(head.layout());
        rounding::check_step(step).map_err(|why| {
            why.code.because(format!("each score of a trial run is 0, so it seems that {why} ({named} overrules this)"))
        })
    }

    fn check_values(&self, head: &dyn Head) -> Result<()> {
        let Some(reply) = self.trial else { return Ok(()) };
        let placement = Placement::new(Window::whole(self.input), self.input, Resize::Stretch);
        head.decode(reply, placement, &Filter { max_detections: 1, mask_threshold: None, ..Filter::above(0.0) })
            .map(drop)
    }

    /// Which output holds the prototypes, if any does, with the likeliest guess first. Some exports also give raw
    /// feature maps, which are coarser than a quarter of the input.
    fn prototype_guesses(&self) -> Vec<Option<PrototypeOutput>> {
        let grids = self.grids();
        match (grids.iter().find(|grid| self.is_fine(grid)), &grids[..]) {
            (Some(fine), _) => vec![Some(fine.clone()), None],
            (None, [coarse]) => vec![None, Some(coarse.clone())],
            _ => vec![None],
        }
    }

    /// Each float output with four axes, as it would be if it held the prototypes.
    fn grids(&self) -> Vec<PrototypeOutput> {
        let quarter = [self.input.height as usize / 4, self.input.width as usize / 4];
        let grid = |spec: &TensorSpec| {
            let [Some(1), Some(a @ 1..), Some(b @ 1..), Some(c @ 1..)] = spec.shape[..] else { return None };
            let channels_last = [a, b] == quarter && [b, c] != quarter;
            Some(PrototypeOutput { spec: spec.clone(), count: if channels_last { c } else { a }, channels_last })
        };
        self.outputs.iter().filter(|output| output.is_float()).filter_map(grid).collect()
    }

    fn is_fine(&self, grid: &PrototypeOutput) -> bool {
        grid.channels_last || grid.spec.shape[3] >= Some(self.input.width as usize / 4)
    }

    /// Each head comes with the rank of its guess at the prototypes. A one-class YOLOv5 is as wide as an NMS-free
    /// model, and on a small input it can be as long.
    fn break_ties(&self, heads: &mut Vec<(usize, Box<dyn Head>)>) {
        let Hints { end_to_end, class_count, .. } = self.hints;
        let is_end_to_end = |head: &dyn Head| head.layout() == Layout::EndToEnd;
        let mut prefer = |agrees: &dyn Fn(usize, &dyn Head) -> bool| {
            if heads.iter().any(|(rank, head)| agrees(*rank, &**head)) {
                heads.retain(|(rank, head)| agrees(*rank, &**head));
            }
        };
        prefer(&|_, head| end_to_end.is_none_or(|is| is == is_end_to_end(head)));
        prefer(&|_, head| class_count.zip(head.class_count()).is_none_or(|(named, found)| named == found));
        prefer(&|_, head| head.class_count().is_some() && head.class_count() == class_count);
        prefer(&|rank, _| rank == 0);
        // Exporters cap at round numbers, where a grid gives others.
        prefer(&|_, head| !is_end_to_end(head) || head.box_outputs()[0].shape[1].is_some_and(|rows| rows % 50 == 0));
    }

    /// Says what the model is if that can be told, and advises `--layout` only where it would help.
    fn explain_misfit(&self) -> Error {
        if let Some(known_kind) = diagnose::by_shape(self.outputs) {
            return self.refusal(&known_kind.message);
        }
        let with_layout = |layout| Model { hints: Hints { layout: Some(layout), ..self.hints }, ..*self }.head();
        let mut advice = Vec::new();
        if self.hints.layout.is_none() {
            // YOLOX fits no layout unless one is forced on it, and only then do its values give it away.
            if let Err(Some(why)) = with_layout(Layout::YoloV5)
                && why.message.contains("YOLOX")
            {
                return self.refusal(&why.message);
            }
            let reads_it = |&layout: &Layout| with_layout(layout).is_ok_and(|head| head.layout() == layout);
            advice
                .extend(Layout::VARIANTS.iter().copied().filter(reads_it).map(|layout| Setting("layout").with(layout)));
        }
        let tried = layouts(self.hints.layout).concat();
        let expected: Vec<_> = tried.iter().map(|&layout| format!("{} ({layout})", shapes(layout))).collect();
        let mut why = format!("seggate expected {}, and for masks [1, M, height, width]", expected.join(", or "));
        if !advice.is_empty() {
            why += &format!("; if it is such a model, say so with {}", advice.join(" or "));
        }
        self.refusal(&why)
    }

    fn refusal(&self, why: &str) -> Error {
        let found = self.outputs.iter().map(TensorSpec::to_string).collect::<Vec<_>>().join(", ");
        Code::UnsupportedModel.because(format!("the model does not fit: its outputs are {found}, and {why}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::DataType;

    const PROTOTYPES: &[i64] = &[1, 32, 160, 160];

    /// The layout's name and its class count, or the refusal.
    fn read(input: (u32, u32), shapes: &[&[i64]], hints: Hints) -> String {
        let outputs: Vec<_> = shapes.iter().map(|shape| TensorSpec::new("any", DataType::Fp32, shape)).collect();
        let head = recognise(Size::new(input.0, input.1), &outputs, hints, None);
        head.map_or_else(|why| why.message, |head| format!("{} {}", head.name(), head.class_count().unwrap_or(0)))
    }

    #[test]
    fn each_family_is_found_by_shape_in_any_order() {
        let feature_maps: [&[i64]; 3] = [&[1, 144, 80, 80], &[1, 144, 40, 40], &[1, 84, 8400]];
        for (input, shapes, expected) in [
            ((640, 640), &[&[1, 25200, 117][..], PROTOTYPES][..], "yolov5-seg 80"),
            ((640, 640), &[PROTOTYPES, &[1, 25200, 38]], "yolov5-seg 1"),
            ((640, 640), &[&[1, 25500, 117], &[1, 3, 80, 80, 117], PROTOTYPES], "yolov5-seg 80"),
            ((96, 96), &[&[1, 567, 38], &[1, 32, 24, 24]], "yolov5-seg 1"),
            ((256, 256), &[&[1, 4032, 38], &[1, 32, 64, 64]], "yolov5-seg 1"),
            ((1280, 608), &[&[1, 47880, 40], &[1, 32, 152, 320]], "yolov5-seg 3"),
            ((640, 640), &[&[1, 25200, 6]], "yolov5 1"),
            ((640, 640), &[&[1, 116, 8400], PROTOTYPES], "yolov8-seg 80"),
            ((640, 384), &[&[1, 5, 5040]], "yolov8 1"),
            ((640, 640), &feature_maps, "yolov8 80"),
            ((640, 640), &[&[1, 300, 38], PROTOTYPES], "end2end-seg 0"),
            ((640, 640), &[&[1, 300, 6]], "end2end 0"),
        ] {
            assert_eq!(read(input, shapes, Hints::default()), expected, "{shapes:?}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_until_a_hint_settles_it() {
        // Three anchors in the 100 cells of a two-level pyramid are also 300 rows.
        let small = |hints| read((160, 128), &[&[1, 300, 6]], hints);
        assert!(small(Hints::default()).contains("both yolov5 and end2end"));
        assert_eq!(small(Hints { class_count: Some(80), ..Hints::default() }), "end2end 0");
        assert_eq!(small(Hints { class_count: Some(1), ..Hints::default() }), "yolov5 1");
        assert_eq!(small(Hints { end_to_end: Some(false), ..Hints::default() }), "yolov5 1");
        assert_eq!(small(Hints { layout: Some(Layout::EndToEnd), ..Hints::default() }), "end2end 0");

        // Either a transposed YOLOv8, or a YOLOv6 with its objectness.
        let transposed = |layout| read((640, 640), &[&[1, 8400, 85]], Hints { layout, ..Hints::default() });
        assert!(transposed(None).contains("layout=yolov5"));
        assert_eq!([transposed(Some(Layout::YoloV5)), transposed(Some(Layout::YoloV8))], ["yolov5 80", "yolov8 81"]);
        assert!(read((640, 640), &[&[1, 25200, 37], PROTOTYPES], Hints::default()).contains("(yolov5), or"));
    }
}
