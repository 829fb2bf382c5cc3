//! All that the tracker reads of a frame's pixels. It depends on no other frame, so many can be read at once.

use super::appearance::Swatch;
use crate::camera::Thumbnail;
use crate::error::Result;
use crate::frame_pixels::FramePixels;
use crate::geometry::Size;
use crate::instance::Instance;

pub struct Looks {
    pub(super) size: Size,
    pub(super) scene: Swatch,
    pub(super) thumbnail: Thumbnail,
    /// There is one for each instance.
    pub(super) swatches: Vec<Swatch>,
}

impl Looks {
    /// `count` is told the bytes of each instance's swatch, and ends the work by failing.
    pub fn of(frame: &FramePixels, instances: &[Instance], count: &dyn Fn(u64) -> Result<()>) -> Result<Self> {
        let swatches = instances.iter().map(|instance| Swatch::of(instance, frame));
        let swatches = swatches.map(|swatch| count(swatch.byte_size()).map(|()| swatch)).collect::<Result<_>>()?;
        Ok(Self { size: frame.size(), scene: Swatch::of_scene(frame), thumbnail: Thumbnail::of(frame), swatches })
    }
}
