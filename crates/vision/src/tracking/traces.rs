//! Where an object was before the model became sure of it.
//!
//! A weak detection starts no track, but it leaves a trace from frame to frame. A track that starts on a trace takes
//! its serial, so a count knows that the object has crossed a line on its way there.

use super::assignment::{Costs, assign};
use crate::camera::Similarity;
use crate::error::Result;
use crate::geometry::Rect;
use crate::instance::Instance;

/// A trace has no velocity and no colours, so its boxes must overlap well.
const MIN_IOU: f32 = 0.5;

#[derive(Default)]
pub struct Traces {
    /// The serial and the box of each trace, in the latest frame.
    ends: Vec<(u64, Rect)>,
    last_serial: u64,
}

impl Traces {
    pub fn follow_camera(&mut self, change: Similarity) {
        self.ends.iter_mut().for_each(|(_, rect)| *rect = change.rect(*rect));
    }

    pub fn clear(&mut self) {
        self.ends.clear();
    }

    /// Takes the indices of the `strong` and the `weak` instances that no track has, and pairs each with a serial.
    pub fn follow(
        &mut self,
        instances: &[Instance],
        strong: Vec<usize>,
        weak: Vec<usize>,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<[Vec<(usize, u64)>; 2]> {
        let ends = std::mem::take(&mut self.ends);
        let mut free = (0..ends.len()).collect();
        let cost = |end: usize, index: usize| {
            let overlap = ends[end].1.iou(instances[index].rect);
            (overlap >= MIN_IOU).then_some(1.0 - overlap)
        };
        let mut with_serials = |mut indices: Vec<usize>| -> Result<Vec<(usize, u64)>> {
            let costs = Costs { of_place: cost, in_full: cost };
            let pairs = assign(&mut free, &mut indices, costs, check_cancelled)?;
            let mut serials: Vec<_> = pairs.into_iter().map(|(end, index)| (index, ends[end].0)).collect();
            for index in indices {
                self.last_serial += 1;
                serials.push((index, self.last_serial));
            }
            serials.sort_unstable();
            Ok(serials)
        };
        let (strong, weak) = (with_serials(strong)?, with_serials(weak)?);
        self.ends = weak.iter().map(|&(index, serial)| (serial, instances[index].rect)).collect();
        Ok([strong, weak])
    }
}
