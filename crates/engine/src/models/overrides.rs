//! What the operator says about a model, in place of what would be worked out.

use std::path::Path;

use anyhow::Context;
use seggate_vision::text::read_text;
use seggate_vision::{Layout, MAX_INPUT_SIDE, Size};
use strum::VariantArray;

use super::names::Labels;

#[derive(Clone, Default)]
pub struct Overrides {
    pub labels: Option<Labels>,
    pub layout: Option<Layout>,
    pub input_size: Option<Size>,
    /// The memory that one call may take. An `input_size` that needs more is refused.
    pub max_call_bytes: Option<u64>,
}

impl Labels {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let labels = read_text(path).and_then(|text| Self::parse(&text));
        labels.with_context(|| format!("cannot read the labels in {}", path.display()))
    }
}

/// The class names of a dataset.
pub fn read_labels(path: &Path) -> anyhow::Result<Vec<String>> {
    Labels::read(path).map(|labels| labels.names)
}

/// Reads a layout as `/models` names it, or by a model that has it. Whether there are masks shows in the outputs.
pub fn parse_layout(text: &str) -> Result<Layout, String> {
    text.trim().trim_end_matches("-seg").parse().map_err(|_| {
        format!("a layout is one of {}", Layout::VARIANTS.iter().map(Layout::to_string).collect::<Vec<_>>().join(", "))
    })
}

/// Reads `640`, `1280x608` with the width first, or `608,1280` with the height first as YOLO's tools have it.
pub fn parse_input_size(text: &str) -> Result<Size, String> {
    let height_first = text.split_once(',').map(|(height, width)| (width, height));
    let (width, height) = height_first.or_else(|| text.split_once(['x', 'X', '×'])).unwrap_or((text, text));
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=MAX_INPUT_SIDE).contains(side));
    let size = side(width).zip(side(height)).map(|(width, height)| Size::new(width, height));
    size.ok_or_else(|| format!("a size is like 640, or WIDTHxHEIGHT, with sides up to {MAX_INPUT_SIDE}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_in_either_order() {
        let mut rng = fastrand::Rng::with_seed(25);
        for _ in 0..200 {
            let (width, height) = (rng.u32(1..=8192), rng.u32(1..=8192));
            for text in [format!("{width}x{height}"), format!(" {width} × {height}"), format!("{height}, {width}")] {
                assert_eq!(parse_input_size(&text), Ok(Size::new(width, height)));
            }
        }
        assert_eq!(parse_input_size("320"), Ok(Size::new(320, 320)));
        assert!(["", "0", "640x", "1,2,3", "9000", "-1"].iter().all(|text| parse_input_size(text).is_err()));
    }
}
