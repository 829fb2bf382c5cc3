//! The options of an evaluation, which are those of YOLO's validation.

use clap::Arg;

use crate::cli::option_flags::{OptionFlags, with_default};
use crate::options::Options;

const CONF: f32 = 0.001;
const IOU: f32 = 0.7;
/// These shape results, of which there are none.
const UNUSED_FLAGS: [&str; 16] = [
    "masks",
    "simplify",
    "render",
    "margin",
    "boxes",
    "draw-labels",
    "color-by",
    "opacity",
    "overlay",
    "format",
    "quality",
    "image-id",
    "outputs",
    "ffmpeg",
    "max_video_seconds",
    "passthrough",
];

/// A model's own thresholds are for serving, and would cut its curves short. Flags count as they are.
pub fn options(model: &Options, flags: &OptionFlags) -> anyhow::Result<Options> {
    let max_det = model.max_det.max(Options::default().max_det);
    let validation =
        Options { conf: CONF, class_conf: Vec::new(), iou: IOU, multi_label: true, max_det, ..model.clone() };
    flags.over(&validation).map_err(anyhow::Error::msg)
}

/// Makes a flag's help say what holds for this command.
pub fn describe(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "conf" => with_default(flag, CONF),
        "iou" => with_default(flag, IOU),
        "multi-label" => with_default(flag, true),
        id if UNUSED_FLAGS.contains(&id) => flag.hide(true),
        _ => flag,
    }
}

/// The flags besides the thresholds that a server needs, to give what was scored.
pub fn serving_flags(options: &Options) -> String {
    let switches =
        [("--multi-label", options.multi_label), ("--refine", options.refine), ("--agnostic", options.agnostic)];
    let on = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| format!(" {flag}"));
    format!("--iou {}{}", options.iou, on.collect::<String>())
}
