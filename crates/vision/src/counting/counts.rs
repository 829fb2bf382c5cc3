//! The totals for each line and zone.

use std::collections::BTreeMap;

use super::figures::Zone;
use super::ground_point::{GroundPoint, Moment};
use crate::camera::Similarity;
use crate::geometry::Size;
use crate::instance::Instance;

/// The totals, in the order in which the lines and the zones were given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// For each line, by class id: the crossings to the right, and those to the left.
    pub lines: Vec<BTreeMap<usize, [u64; 2]>>,
    pub zones: Vec<ZoneCounts>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ZoneCounts {
    /// The number of entries, by class id. An object that comes back counts again.
    pub entries: BTreeMap<usize, u64>,
    /// The sum of all stays so far.
    pub seconds: f64,
    /// How many objects are seen in the zone in the latest frame, and the most in any frame.
    pub inside: u64,
    pub most_at_once: u64,
}

impl Counts {
    /// What each zone of a still picture holds.
    pub fn in_picture(zones: &[Zone], instances: &[Instance], picture: Size) -> Self {
        let ground_point = |one: &Instance| GroundPoint::of(one.rect, picture, Similarity::STILL, Moment::default());
        let count = |zone: &Zone| {
            let mut counts = ZoneCounts::default();
            for instance in instances.iter().filter(|instance| ground_point(instance).is_in(zone)) {
                *counts.entries.entry(instance.class_id).or_default() += 1;
                counts.inside += 1;
            }
            ZoneCounts { most_at_once: counts.inside, ..counts }
        };
        Self { lines: Vec::new(), zones: zones.iter().map(count).collect() }
    }

    /// One line's crossings to the right and to the left, over all classes.
    pub fn crossings(&self, line: usize) -> [u64; 2] {
        [0, 1].map(|direction| self.lines[line].values().map(|both| both[direction]).sum())
    }
}

impl ZoneCounts {
    pub fn entered(&self) -> u64 {
        self.entries.values().sum()
    }
}
