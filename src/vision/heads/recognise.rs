//! From a model's output shapes to its head. It goes by rank and shape, not by name or position: exporters and
//! servers change both.

use strum::VariantArray;

use super::head::{Head, Layout};
use super::reader::{Evidence, Reader};
use super::yolo::YoloHead;
use super::{efficient_nms, end_to_end, yolov5, yolov8};
use crate::tensor::TensorSpec;
use crate::vision::geometry::Size;

/// What is known about a model apart from its shapes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    /// The operator's word, which is final.
    pub layout: Option<Layout>,
    /// Whether the exporter says that the model needs no NMS.
    pub end_to_end: Option<bool>,
    /// How many class names there are.
    pub class_count: Option<usize>,
}

/// How a layout is recognised, and the same in words for a refusal.
struct Rule {
    recognise: fn(&Evidence) -> Option<Box<dyn Reader>>,
    shapes: &'static str,
}

fn rule(layout: Layout) -> Rule {
    match layout {
        Layout::YoloV5 => Rule { recognise: yolov5::recognise, shapes: "[1, anchors, 5 + classes + M]" },
        Layout::YoloV8 => Rule { recognise: yolov8::recognise, shapes: "[1, 4 + classes + M, cells]" },
        Layout::EndToEnd => Rule { recognise: end_to_end::recognise, shapes: "[1, K, 6 + M]" },
        Layout::Compact => {
            Rule { recognise: end_to_end::recognise_compact, shapes: "compact_candidates [1, K, 6 + M]" }
        }
        Layout::EfficientNms => Rule {
            recognise: efficient_nms::recognise,
            shapes: "count [1, 1], boxes [1, K, 4], scores and classes [1, K]",
        },
    }
}

/// The shapes are those of one picture's outputs, with no free axis. The error says what was expected.
pub fn recognise(input: Size, outputs: &[TensorSpec], hints: Hints) -> Result<Box<dyn Head>, String> {
    let (prototypes, coefficients) = find_prototypes(input, outputs).unzip();
    // Its rows look like those of other layouts, and no exporter gives this name.
    let is_compact = outputs.iter().any(|output| output.name == end_to_end::COMPACT_CANDIDATES);
    let named = if is_compact { Some(Layout::Compact) } else { hints.layout };
    let layouts = named.as_ref().map_or(Layout::VARIANTS, std::slice::from_ref);
    let head = |&layout: &Layout| {
        let forced = named.is_some() || (layout == Layout::EndToEnd && hints.end_to_end == Some(true));
        let evidence = Evidence { input, outputs, coefficients: coefficients.unwrap_or(0), forced };
        let reader = (rule(layout).recognise)(&evidence)?;
        Some(YoloHead { layout, reader, prototypes: prototypes.cloned() })
    };
    let mut heads: Vec<YoloHead> = layouts.iter().filter_map(head).collect();
    break_ties(&mut heads, hints);
    match (heads.pop(), heads.pop()) {
        (Some(only), None) => Ok(Box::new(only)),
        (Some(one), Some(other)) => {
            Err(format!("outputs of one layout, not of both {} and {} (--layout chooses)", other.layout, one.layout))
        }
        _ => {
            let rules: Vec<_> = layouts.iter().map(|&layout| format!("{} ({layout})", rule(layout).shapes)).collect();
            let advice = if named.is_none() { "; --layout allows an unusual number of rows" } else { "" };
            Err(format!("{}, and for masks [1, M, height, width]{advice}", rules.join(", or ")))
        }
    }
}

/// A one-class YOLOv5 is as wide as an NMS-free model, and on a small input it can be as long.
fn break_ties(heads: &mut Vec<YoloHead>, hints: Hints) {
    let is_end_to_end = |head: &YoloHead| head.layout == Layout::EndToEnd;
    let tie_breakers: [&dyn Fn(&YoloHead) -> bool; 4] = [
        &|head| hints.end_to_end.is_none_or(|is| is == is_end_to_end(head)),
        &|head| hints.class_count.zip(head.class_count()).is_none_or(|(named, found)| named == found),
        &|head| head.class_count().is_some() && head.class_count() == hints.class_count,
        // Exporters cap at round numbers, where a grid gives others.
        &|head| !is_end_to_end(head) || head.box_outputs()[0].shape[1].is_some_and(|rows| rows % 50 == 0),
    ];
    for agrees in tie_breakers {
        if heads.iter().any(agrees) {
            heads.retain(agrees);
        }
    }
}

/// The output that holds the prototypes, and how many they are. Some exports also give raw feature maps, which are
/// coarser than a quarter of the input.
fn find_prototypes(input: Size, outputs: &[TensorSpec]) -> Option<(&TensorSpec, usize)> {
    let grids = outputs.iter().filter(|output| output.is_float()).filter_map(|output| match output.shape[..] {
        [Some(1), Some(planes @ 1..), Some(1..), Some(width @ 1..)] => Some((output, planes, width)),
        _ => None,
    });
    let grids: Vec<_> = grids.collect();
    let found = grids.iter().find(|(.., width)| grids.len() == 1 || *width >= input.width as usize / 4);
    found.map(|&(output, planes, _)| (output, planes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::DataType;

    const PROTOTYPES: &[i64] = &[1, 32, 160, 160];

    /// The layout's name and its class count, or the refusal.
    fn read(input: (u32, u32), shapes: &[&[i64]], hints: Hints) -> String {
        let outputs: Vec<_> = shapes.iter().map(|shape| TensorSpec::new("any", DataType::Fp32, shape)).collect();
        let head = recognise(Size::new(input.0, input.1), &outputs, hints);
        head.map_or_else(|why| why, |head| format!("{} {}", head.name(), head.class_count().unwrap_or(0)))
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
        assert!(transposed(None).contains("--layout"));
        assert_eq!([transposed(Some(Layout::YoloV5)), transposed(Some(Layout::YoloV8))], ["yolov5 80", "yolov8 81"]);
        assert!(read((640, 640), &[&[1, 25200, 37], PROTOTYPES], Hints::default()).contains("(yolov5), or"));
    }
}
