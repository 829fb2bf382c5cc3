//! A second look at a picture, in a mirror. A model misses other things there, so the two looks together hide more.

use image::imageops;

use crate::error::Result;
use crate::geometry::Rect;
use crate::heads::Filter;
use crate::instance::{Detections, Instance};
use crate::mask::{Mask, Span};
use crate::picture::Picture;

/// Boxes of one class from the two looks that overlap by more than this are one object.
const SAME_OBJECT_IOU: f32 = 0.5;

impl Picture {
    /// The picture with its left and right swapped.
    pub fn mirrored(&self) -> Self {
        Self(imageops::flip_horizontal(&self.0))
    }
}

impl Detections {
    /// Adds what was found in the mirror image of this picture, which is `width` pixels wide. An object that both looks
    /// have found stays one object, with the pixels of both.
    pub fn add_mirrored(
        &mut self,
        mirrored: Self,
        width: u32,
        filter: &Filter,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let known = self.instances.len();
        for seen in mirrored.instances.into_iter().filter(|one| filter.passes(one.class_id, one.confidence)) {
            check_cancelled()?;
            let seen = flipped(seen, width);
            let is_same =
                |one: &&mut Instance| one.class_id == seen.class_id && one.rect.iou(seen.rect) > SAME_OBJECT_IOU;
            match self.instances[..known].iter_mut().find(is_same) {
                Some(same) => unite(same, &seen),
                None => self.instances.push(seen),
            }
        }
        self.instances.sort_by(|one, other| other.confidence.total_cmp(&one.confidence));
        self.truncated |= mirrored.truncated || self.instances.len() > filter.max_merged;
        self.instances.truncate(filter.max_merged);
        Ok(())
    }
}

fn flipped(instance: Instance, width: u32) -> Instance {
    let rect = Rect { x1: width as f32 - instance.rect.x2, x2: width as f32 - instance.rect.x1, ..instance.rect };
    let flip = |&Span { y, x1, x2 }: &Span| Span { y, x1: width.saturating_sub(x2), x2: width.saturating_sub(x1) };
    Instance { rect, mask: instance.mask.map(|mask| Mask::covering(mask.spans().iter().map(flip))), ..instance }
}

fn unite(kept: &mut Instance, other: &Instance) {
    kept.confidence = kept.confidence.max(other.confidence);
    kept.rect = kept.rect.union(other.rect);
    if let (Some(mask), Some(more)) = (&mut kept.mask, &other.mask) {
        *mask = Mask::union([&*mask, more]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Size;

    const SIZE: Size = Size::new(40, 30);

    fn random_detections(random: &mut fastrand::Rng) -> Detections {
        let count = random.usize(..6);
        let instance = |_| {
            let [x, y] = [random.u32(..30), random.u32(..20)].map(|corner| corner as f32);
            let rect = Rect { x1: x, y1: y, x2: x + random.u32(1..=10) as f32, y2: y + random.u32(1..=10) as f32 };
            let mask = Mask::from_fn(SIZE, |_, _| random.bool()).intersection(&Mask::filling(rect));
            Instance { class_id: random.usize(..2), confidence: 0.5, rect, mask: Some(mask) }
        };
        Detections { instances: (0..count).map(instance).collect(), truncated: false }
    }

    fn pixels_of(found: &Detections) -> Mask {
        Mask::union(found.instances.iter().flat_map(|one| &one.mask))
    }

    #[test]
    fn the_result_has_just_the_pixels_of_both_looks() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let [mut plain, mirrored] = [(); 2].map(|()| random_detections(&mut random));
            let [first, second] = [&plain, &mirrored].map(pixels_of);
            plain.add_mirrored(mirrored, SIZE.width, &Filter::above(0.1), &|| Ok(())).unwrap();
            let expected = Mask::from_fn(SIZE, |x, y| first.contains(x, y) || second.contains(SIZE.width - 1 - x, y));
            assert_eq!(pixels_of(&plain), expected);
        }
    }

    #[test]
    fn an_object_that_both_looks_find_is_listed_once() {
        let rect = Rect { x1: 2.0, y1: 3.0, x2: 12.0, y2: 9.0 };
        let object = Instance { class_id: 0, confidence: 0.5, rect, mask: Some(Mask::filling(rect)) };
        let only = |instance| Detections { instances: vec![instance], truncated: false };
        let mut found = only(object.clone());
        found.add_mirrored(only(flipped(object.clone(), 40)), 40, &Filter::above(0.1), &|| Ok(())).unwrap();
        assert_eq!(found.instances, [object]);
    }
}
