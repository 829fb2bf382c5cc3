//! The CPU work on either side of the model. It blocks, so it runs on the workers.

use std::time::{Duration, Instant};

use super::options::{Delivery, Format, Masks};
use super::outcome::{Instance, Outcome, Rendered, Shape, Timings};
use super::{Options, Profile};
use crate::backend::Reply;
use crate::error::Result;
use crate::tensor::Tensor;
use crate::vision::{self, Encoding, Filter, Overlay, Picture, Placement, Size};

/// What is kept of a picture while the model runs.
pub struct Prepared {
    size: Size,
    placement: Placement,
    /// Only if something will be drawn.
    picture: Option<Picture>,
    pub timings: Timings,
}

impl Options {
    /// `None` if no picture is to be drawn.
    pub(super) fn encoding(&self) -> Option<Encoding> {
        match self.format {
            Format::Json if self.overlay == Delivery::None => None,
            Format::Json | Format::Png => Some(Encoding::Png),
            Format::Jpeg => Some(Encoding::Jpeg),
        }
    }

    pub(super) fn needs_masks(&self) -> bool {
        self.masks != Masks::None || self.encoding().is_some()
    }

    pub(super) fn stores(&self) -> bool {
        self.format == Format::Json && self.overlay == Delivery::File
    }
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
) -> Result<Outcome> {
    let started = Instant::now();
    let found = vision::detect(&*profile.layout, &reply.outputs, placement, filter)?;
    let instances = found.detections.iter().map(|detection| Instance {
        class_id: detection.class_id,
        class_name: profile.names[detection.class_id].clone(),
        confidence: detection.confidence,
        rect: detection.rect,
        mask: None,
    });
    let mut instances: Vec<Instance> = instances.collect();

    let mut overlay = picture.map(Overlay::new);
    if options.needs_masks() {
        let masks = found.masks(options.mask_threshold)?;
        for ((instance, detection), mask) in instances.iter_mut().zip(&found.detections).zip(masks) {
            instance.mask =
                (options.masks == Masks::Rle).then(|| Shape { area: mask.area(), rle: vision::coco_rle(&mask, size) });
            if let Some(overlay) = &mut overlay {
                timed(&mut timings.render, || overlay.add(detection, &mask));
            }
        }
    }
    timings.postprocess = started.elapsed() - timings.render;

    let picture = match overlay.zip(options.encoding()) {
        None => Rendered::Nothing,
        Some((overlay, encoding)) => Rendered::Encoded(timed(&mut timings.render, || {
            vision::encode(&overlay.finish(&found.detections, &profile.names), encoding)
        })?),
    };
    let truncated = found.truncated;
    Ok(Outcome { model: model.to_owned(), version: reply.version, size, instances, truncated, picture, timings })
}

/// Adds the time that `work` takes to `total`.
pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = work();
    *total += started.elapsed();
    result
}
