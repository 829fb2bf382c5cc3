//! The CPU work on either side of the model. It blocks, so it runs on the workers.

use std::time::{Duration, Instant};

use super::outcome::{Instance, Outcome, Rendered, Shape, Timings};
use super::{Options, Profile};
use crate::backend::Reply;
use crate::error::Result;
use crate::tensor::Tensor;
use crate::vision::{self, Canvas, Filter, Fonts, Picture, Placement, Size, Style};

/// What is kept of a picture while the model runs.
pub struct Prepared {
    size: Size,
    placement: Placement,
    /// Only if something will be drawn.
    picture: Option<Picture>,
    pub timings: Timings,
}

pub fn prepare(file: &[u8], profile: &Profile, options: &Options) -> Result<(Prepared, Tensor)> {
    let mut timings = Timings::default();
    let picture = timed(&mut timings.decode, || vision::decode(file))?;
    let size = picture.size();
    let placement = Placement::new(size, profile.input.size, options.resize);
    let tensor = timed(&mut timings.preprocess, || profile.input.tensor(&picture, placement))?;
    Ok((Prepared { size, placement, picture: options.encoding().and(Some(picture)), timings }, tensor))
}

pub fn finish(
    Prepared { size, placement, picture, mut timings }: Prepared,
    reply: Reply,
    model: &str,
    profile: &Profile,
    filter: &Filter,
    options: &Options,
    fonts: &Fonts,
) -> Result<Outcome> {
    let started = Instant::now();
    let found = vision::detect(&*profile.layout, &reply.outputs, placement, filter)?;
    let instances = found.detections.iter().map(|detection| Instance {
        class_id: detection.class_id,
        class_name: profile.names[detection.class_id].clone(),
        confidence: detection.confidence,
        rect: detection.rect,
        mask: Shape::default(),
    });
    let mut instances: Vec<Instance> = instances.collect();

    let Options { boxes, labels, opacity, .. } = *options;
    let style = Style { boxes, labels, opacity, fonts, names: &profile.names };
    let mut canvas = picture.map(|picture| Canvas::new(picture, options.render, style, &found.detections));
    if options.needs_masks() {
        for (index, mask) in found.masks(options.mask_threshold)?.enumerate() {
            instances[index].mask = Shape {
                area: mask.area(),
                rle: if options.needs_rle() { vision::coco_rle(&mask, size) } else { String::new() },
                polygons: if options.needs_polygons() { vision::polygons(&mask, options.simplify) } else { Vec::new() },
            };
            if let Some(canvas) = &mut canvas {
                timed(&mut timings.render, || canvas.add(index, &mask));
            }
        }
    }
    timings.postprocess = started.elapsed() - timings.render;

    let picture = match canvas.zip(options.encoding()) {
        None => Rendered::Nothing,
        Some((canvas, encoding)) => {
            Rendered::Encoded(timed(&mut timings.render, || vision::encode(canvas.finish(), encoding))?)
        }
    };
    let truncated = found.truncated;
    Ok(Outcome { model: model.to_owned(), version: reply.version, size, instances, truncated, picture, timings })
}

/// Adds the time that `work` takes to `total`.
fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = work();
    *total += started.elapsed();
    result
}
