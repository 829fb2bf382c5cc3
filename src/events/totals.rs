//! The sums of a camera's events.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

/// Only the lines and the zones that have had an event are here.
#[derive(Clone, Default, Serialize, ToSchema)]
pub struct Totals {
    pub lines: BTreeMap<String, LineTotals>,
    pub zones: BTreeMap<String, ZoneTotals>,
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub struct LineTotals {
    pub to_right: u64,
    pub to_left: u64,
    pub classes: BTreeMap<String, Crossings>,
}

#[derive(Clone, Default, Serialize, ToSchema)]
#[schema(as = CrossingTotals)]
pub struct Crossings {
    pub to_right: u64,
    pub to_left: u64,
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub struct ZoneTotals {
    pub entered: u64,
    pub exited: u64,
    /// The number of `dwell` events.
    pub dwelt: u64,
    /// The mean length of the stays that have ended.
    pub mean_seconds: f64,
    /// The entries of each class.
    pub classes: BTreeMap<String, u64>,
}
