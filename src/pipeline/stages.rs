//! The CPU work on either side of the model. It blocks, so it runs on the workers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::job::Job;
use super::outcome::{Instance, Outcome, Rendered, Shape, Timings};
use super::{MIB, Profile};
use crate::backend::{Reply, Wanted};
use crate::error::Result;
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::{self, Canvas, Filter, Header, Mask, Picture, Placement, Render, Size, Style};

/// At worst: the picture, a cut-out, and a PNG that did not shrink, with its copy as base64.
const DRAWING_BYTES_PER_PIXEL: u64 = 12;
/// Masks beyond this many bytes are counted as they come.
const MASK_ALLOWANCE: u64 = 8 * MIB;

/// One picture with one version of a model.
pub struct Stages {
    job: Arc<Job>,
    header: Header,
    profile: Arc<Profile>,
    filter: Filter,
}

/// What is kept of a picture while the model runs.
pub struct Prepared {
    size: Size,
    placement: Placement,
    /// Only if something will be drawn.
    picture: Option<Picture>,
    pub timings: Timings,
}

impl Stages {
    pub fn new(job: &Arc<Job>, header: Header, profile: Arc<Profile>) -> Result<Self> {
        Ok(Self { job: Arc::clone(job), header, filter: profile.filter(&job.options)?, profile })
    }

    /// Without masks, the prototypes are a fifth of the reply that need not travel.
    fn outputs(&self) -> impl Iterator<Item = &TensorSpec> {
        let layout = &self.profile.layout;
        layout.box_outputs().iter().chain(layout.prototypes.iter().filter(|_| self.job.options.needs_masks()))
    }

    pub fn outputs_needed(&self) -> Vec<Wanted> {
        self.outputs().map(Into::into).collect()
    }

    /// In bytes, at the peak.
    pub fn memory_needed(&self) -> u64 {
        let (size, input) = (self.header.size, self.profile.input.size);
        let drawing = self.job.options.encoding().map_or(0, |_| size.pixels() * DRAWING_BYTES_PER_PIXEL);
        let resizing = 3 * u64::from(size.width.max(size.height)) * u64::from(input.width.max(input.height));
        // As FP32, and twice: each tensor also lies in a transport buffer.
        let elements = self.outputs().map(TensorSpec::elements).fold(3 * input.pixels(), u64::saturating_add);
        elements.saturating_mul(8).saturating_add(self.header.decoding_bytes.max(drawing) + resizing + MASK_ALLOWANCE)
    }

    pub fn prepare(&self, file: &[u8]) -> Result<(Prepared, Tensor)> {
        let (input, options, mut timings) = (&self.profile.input, &self.job.options, Timings::default());
        let picture = timed(&mut timings.decode, || self.header.decode(file))?;
        let size = picture.size();
        let placement = Placement::new(size, input.size, options.resize);
        let tensor = timed(&mut timings.preprocess, || input.tensor(&picture, placement))?;
        Ok((Prepared { size, placement, picture: options.encoding().and(Some(picture)), timings }, tensor))
    }

    pub fn finish(
        &self,
        Prepared { size, placement, picture, mut timings }: Prepared,
        reply: Reply,
    ) -> Result<Outcome> {
        let (Job { pipeline, options, .. }, names, started) = (&*self.job, &self.profile.names, Instant::now());
        let found = vision::detect(&self.profile.layout, &reply.outputs, placement, &self.filter)?;
        let instances = found.detections.iter().map(|detection| Instance {
            class_id: detection.class_id,
            class_name: detection.class_name(names),
            confidence: detection.confidence,
            rect: detection.rect,
            mask: None,
        });
        let mut instances: Vec<Instance> = instances.collect();

        let (boxes, labels, opacity) = (options.boxes, options.labels, options.opacity);
        let style = Style { boxes, labels, opacity, fonts: &pipeline.fonts, names };
        let mut canvas = picture.map(|picture| Canvas::new(picture, options.render, style, &found.detections));
        let (mut mask_memory, mut mask_bytes) = (pipeline.admission.growing_hold(), 0);
        // A model that only detects still hides or cuts out its boxes, but an overlay does not tint them.
        let has_masks = self.profile.has_masks();
        if options.needs_masks() && (has_masks || options.render != Render::Overlay) {
            for (index, mask) in found.masks(options.mask_threshold)?.enumerate() {
                if self.job.abandoned.is_cancelled() {
                    return Err(pipeline.limits.too_late());
                }
                instances[index].mask = has_masks.then(|| self.shape(&mask, size));
                mask_bytes += instances[index].mask.as_ref().map_or(0, Shape::memory);
                mask_memory.grow_to(mask_bytes.saturating_sub(MASK_ALLOWANCE))?;
                if let Some(canvas) = &mut canvas {
                    timed(&mut timings.render, || canvas.add(index, &mask));
                }
            }
        }
        timings.postprocess = started.elapsed() - timings.render;

        let encode =
            |(canvas, encoding): (Canvas, _)| timed(&mut timings.render, || vision::encode(canvas.finish(), encoding));
        let picture =
            canvas.zip(options.encoding()).map(encode).transpose()?.map_or(Rendered::Nothing, Rendered::Encoded);
        let (model, truncated) = (self.job.model.name.clone(), found.truncated);
        Ok(Outcome {
            model,
            version: reply.version,
            size,
            instances,
            truncated,
            picture,
            timings,
            _mask_memory: mask_memory,
        })
    }

    fn shape(&self, mask: &Mask, size: Size) -> Shape {
        let options = &self.job.options;
        Shape {
            area: mask.area(),
            rle: if options.needs_rle() { vision::coco_rle(mask, size) } else { String::new() },
            polygons: if options.needs_polygons() { vision::polygons(mask, options.simplify) } else { Vec::new() },
        }
    }
}

/// Adds the time that `work` takes to `total`.
fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = work();
    *total += started.elapsed();
    result
}
