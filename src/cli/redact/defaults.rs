//! The options of a redaction. Where serving would rather be right, these would rather hide too much.

use anyhow::ensure;
use clap::Arg;

use crate::cli::media::Media;
use crate::cli::option_flags::{OptionFlags, with_default};
use crate::codec::Levels;
use crate::options::{Format, Options};
use crate::vision::{Render, Tile};

const CONF: f32 = 0.1;
const MARGIN: f32 = 0.08;
const MAX_DETECTIONS: usize = 10_000;
/// These shape reports and overlays, of which there are none.
const UNUSED_FLAGS: [&str; 10] =
    ["masks", "simplify", "boxes", "draw-labels", "color-by", "opacity", "overlay", "format", "image-id", "font"];

/// The model's own defaults count only where they hide more. Flags count as they are.
pub fn options(media: Media, model: &Options, flags: &OptionFlags) -> anyhow::Result<Options> {
    let careful = Options {
        margin: model.margin.max(MARGIN),
        render: if model.render.hides_objects() { model.render } else { Render::Blur },
        max_det: MAX_DETECTIONS,
        levels: Levels::Auto,
        // Tiles make a video many times as slow, so there they must be asked for.
        tile: if (media, model.tile) == (Media::Picture, Tile::Off) { Tile::Auto } else { model.tile },
        format: Format::Json,
        ..model.with_thresholds_down_to(CONF)
    };
    let options = flags.over(&careful).map_err(anyhow::Error::msg)?;
    ensure!(options.render.hides_objects(), "--render {} hides nothing; use blur, pixelate or fill", options.render);
    ensure!(options.format == Format::Json, "--format does not apply: each result has its original's format");
    Ok(options)
}

/// Makes a flag's help say what holds for this command.
pub fn describe(flag: Arg) -> Arg {
    let default = match flag.get_id().as_str() {
        "conf" => CONF.to_string(),
        "margin" => MARGIN.to_string(),
        "max-det" => MAX_DETECTIONS.to_string(),
        "render" => return flag.value_name("blur|pixelate|fill").help("How objects are hidden [default: blur]"),
        "levels" => "auto".into(),
        "tile" => "auto for pictures, off for videos".into(),
        id if UNUSED_FLAGS.contains(&id) => return flag.hide(true),
        _ => return flag,
    };
    with_default(flag, default)
}
