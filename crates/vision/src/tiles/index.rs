//! A spatial index, which finds the boxes that overlap a given box without testing them all.

use std::collections::BTreeMap;

use static_aabb2d_index::{StaticAABB2DIndex, StaticAABB2DIndexBuilder};

use crate::error::{Code, Result};
use crate::geometry::Rect;
use crate::instance::Instance;

struct BoxIndex {
    tree: StaticAABB2DIndex<f32>,
    /// Each box with the id that it was given, in the order in which the tree numbers them.
    boxes: Vec<(usize, Rect)>,
}

impl BoxIndex {
    pub fn new(boxes: Vec<(usize, Rect)>) -> Result<Self> {
        let mut tree = StaticAABB2DIndexBuilder::new(boxes.len());
        for (_, rect) in &boxes {
            tree.add(rect.x1, rect.y1, rect.x2, rect.y2);
        }
        let tree = tree.build().map_err(|why| Code::Internal.because(format!("boxes cannot be indexed: {why}")))?;
        Ok(Self { tree, boxes })
    }

    /// The ids of the boxes that share some area with `rect`, in ascending order.
    pub fn overlapping(&self, rect: Rect) -> Vec<usize> {
        let touching = self.tree.query(rect.x1, rect.y1, rect.x2, rect.y2).into_iter().map(|place| self.boxes[place]);
        let mut ids: Vec<usize> =
            touching.filter(|(_, other)| other.shared_area(rect) > 0.0).map(|(id, _)| id).collect();
        ids.sort_unstable();
        ids
    }
}

/// An index for each class, or with `agnostic` one for all. An instance's id is its place in the list.
pub struct InstanceIndex {
    by_class: BTreeMap<Option<usize>, BoxIndex>,
    agnostic: bool,
}

impl InstanceIndex {
    pub fn new<'a>(instances: impl IntoIterator<Item = &'a Instance>, agnostic: bool) -> Result<Self> {
        let mut boxes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, instance) in instances.into_iter().enumerate() {
            boxes.entry((!agnostic).then_some(instance.class_id)).or_default().push((id, instance.rect));
        }
        let by_class = boxes.into_iter().map(|(class, boxes)| Ok((class, BoxIndex::new(boxes)?)));
        Ok(Self { by_class: by_class.collect::<Result<_>>()?, agnostic })
    }

    /// The ids of the instances whose boxes overlap that of `instance`, and which have its class unless `agnostic` is
    /// set.
    pub fn overlapping(&self, instance: &Instance) -> Vec<usize> {
        let index = self.by_class.get(&(!self.agnostic).then_some(instance.class_id));
        index.map_or_else(Vec::new, |index| index.overlapping(instance.rect))
    }
}
