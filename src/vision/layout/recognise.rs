//! From a model's output shapes to its layout. It goes by rank and shape, not by name or position:
//! exporters and servers change both.

use strum::VariantArray;

use super::{Family, Layout, Reader, efficient_nms, end_to_end, yolov5, yolov8};
use crate::tensor::TensorSpec;
use crate::vision::Size;

/// What is known about a model apart from its shapes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    /// The operator's word, which is final.
    pub family: Option<Family>,
    /// Whether the exporter says that the model needs no NMS.
    pub end_to_end: Option<bool>,
    /// How many class names there are.
    pub class_count: Option<usize>,
}

/// What a family looks at to see whether a model is one of its own.
pub(super) struct Evidence<'a> {
    input: Size,
    pub outputs: &'a [TensorSpec],
    /// Mask coefficients in each row; 0 if the model only detects.
    pub coefficients: usize,
    /// Whether the family was named, so that any number of rows will do.
    pub is_named: bool,
}

impl Evidence<'_> {
    /// Each float output `[1, a, b]`, with `a` and `b`.
    pub fn tables(&self) -> impl Iterator<Item = (&TensorSpec, usize, usize)> {
        self.outputs.iter().filter(|output| output.is_float()).filter_map(|output| match output.shape[..] {
            [Some(1), Some(a @ 1..), Some(b @ 1..)] => Some((output, a, b)),
            _ => None,
        })
    }

    /// How many cells each of the usual feature pyramids has over this input.
    pub fn cell_counts(&self) -> impl Iterator<Item = usize> {
        const PYRAMIDS: [&[u32]; 4] = [&[8, 16, 32], &[8, 16, 32, 64], &[4, 8, 16, 32], &[16, 32]];
        let cells = |&stride: &u32| (self.input.width.div_ceil(stride) * self.input.height.div_ceil(stride)) as usize;
        PYRAMIDS.iter().map(move |strides| strides.iter().map(cells).sum())
    }
}

type Recogniser = fn(&Evidence) -> Option<Box<dyn Reader>>;

impl Family {
    /// How to recognise it, and the same in words.
    fn rule(self) -> (Recogniser, &'static str) {
        match self {
            Self::YoloV5 => (yolov5::recognise, "[1, anchors, 5 + classes + M]"),
            Self::YoloV8 => (yolov8::recognise, "[1, 4 + classes + M, cells]"),
            Self::EndToEnd => (end_to_end::recognise, "[1, K, 6 + M]"),
            Self::Compact => (end_to_end::recognise_compact, "compact_candidates [1, K, 6 + M]"),
            Self::EfficientNms => {
                (efficient_nms::recognise, "count [1, 1], boxes [1, K, 4], scores and classes [1, K]")
            }
        }
    }
}

impl Layout {
    /// The shapes are those of one picture's outputs, with no free axis. The error says what was expected.
    pub fn recognise(input: Size, outputs: &[TensorSpec], hints: Hints) -> Result<Self, String> {
        let (prototypes, coefficients) = prototypes(input, outputs).unzip();
        // Its rows look like those of other families, and no exporter gives this name.
        let is_compact = outputs.iter().any(|output| output.name == end_to_end::COMPACT_CANDIDATES);
        let named = if is_compact { Some(Family::Compact) } else { hints.family };
        let families = named.as_ref().map_or(Family::VARIANTS, std::slice::from_ref);
        let fit = |&family: &Family| {
            let is_named = named.is_some() || (family == Family::EndToEnd && hints.end_to_end == Some(true));
            let evidence = Evidence { input, outputs, coefficients: coefficients.unwrap_or(0), is_named };
            family.rule().0(&evidence).map(|reader| Self { family, reader, prototypes: prototypes.cloned() })
        };
        let mut fits: Vec<Self> = families.iter().filter_map(fit).collect();
        // A one-class YOLOv5 is as wide as an NMS-free model, and on a small input it can be as long.
        let is_end_to_end = |fit: &Self| fit.family == Family::EndToEnd;
        let tie_breakers: [&dyn Fn(&Self) -> bool; 4] = [
            &|fit| hints.end_to_end.is_none_or(|is| is == is_end_to_end(fit)),
            &|fit| hints.class_count.zip(fit.class_count()).is_none_or(|(named, found)| named == found),
            &|fit| fit.class_count().is_some() && fit.class_count() == hints.class_count,
            // Exporters cap at round numbers, where a grid gives others.
            &|fit| !is_end_to_end(fit) || fit.box_outputs()[0].shape[1].is_some_and(|rows| rows % 50 == 0),
        ];
        for agrees in tie_breakers {
            if fits.iter().any(agrees) {
                fits.retain(agrees);
            }
        }
        match (fits.pop(), fits.pop()) {
            (Some(only), None) => Ok(only),
            (Some(one), Some(other)) => Err(format!(
                "outputs of one layout, not of both {} and {} (--layout chooses)",
                other.family, one.family
            )),
            _ => {
                let rules: Vec<_> = families.iter().map(|family| format!("{} ({family})", family.rule().1)).collect();
                let advice = if named.is_none() { "; --layout allows an unusual number of rows" } else { "" };
                Err(format!("{}, and for masks [1, M, height, width]{advice}", rules.join(", or ")))
            }
        }
    }
}

/// With their number. Some exports also give raw feature maps, which are coarser than a quarter of the input.
fn prototypes(input: Size, outputs: &[TensorSpec]) -> Option<(&TensorSpec, usize)> {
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
        let layout = Layout::recognise(Size::new(input.0, input.1), &outputs, hints);
        layout.map_or_else(|why| why, |layout| format!("{} {}", layout.name(), layout.class_count().unwrap_or(0)))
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
        assert_eq!(small(Hints { family: Some(Family::EndToEnd), ..Hints::default() }), "end2end 0");

        // Either a turned YOLOv8, or a YOLOv6 with its objectness.
        let turned = |family| read((640, 640), &[&[1, 8400, 85]], Hints { family, ..Hints::default() });
        assert!(turned(None).contains("--layout"));
        assert_eq!([turned(Some(Family::YoloV5)), turned(Some(Family::YoloV8))], ["yolov5 80", "yolov8 81"]);
        assert!(read((640, 640), &[&[1, 25200, 37], PROTOTYPES], Hints::default()).contains("(yolov5), or"));
    }
}
