//! All that the tracker reads of a frame's pixels. It depends on no other frame, so many can be read at once.

use super::appearance::Appearance;
use crate::camera::Thumbnail;
use crate::error::Result;
use crate::frame_pixels::FramePixels;
use crate::instance::Instance;

pub struct Looks {
    pub(super) scene: Appearance,
    pub(super) thumbnail: Thumbnail,
    /// There is one for each instance.
    pub(super) appearances: Vec<Appearance>,
}

impl Looks {
    /// `count` is told the bytes of each instance's appearance, and ends the work by failing.
    pub fn of(frame: &FramePixels, instances: &[Instance], count: &dyn Fn(u64) -> Result<()>) -> Result<Self> {
        let appearance = |instance| count(Appearance::BYTES as u64).map(|()| Appearance::of(instance, frame));
        let appearances = instances.iter().map(appearance).collect::<Result<_>>()?;
        Ok(Self { scene: Appearance::of_scene(frame), thumbnail: Thumbnail::of(frame), appearances })
    }
}
