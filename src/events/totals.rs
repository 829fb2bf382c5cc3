//! The sums of a camera's events.

use std::collections::{BTreeMap, HashMap};

use jiff::civil::Date;
use serde::Serialize;
use utoipa::ToSchema;

use super::event::Event;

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
    /// The sum of the stays that have ended.
    #[serde(skip)]
    pub seconds: f64,
}

impl Totals {
    pub(super) fn add(&mut self, event: &Event) {
        let (Some(name), class) = (event.name.clone(), event.class.clone().unwrap_or_default()) else { return };
        match event.kind.as_str() {
            "to_right" => {
                let line = self.lines.entry(name).or_default();
                line.to_right += 1;
                line.classes.entry(class).or_default().to_right += 1;
            }
            "to_left" => {
                let line = self.lines.entry(name).or_default();
                line.to_left += 1;
                line.classes.entry(class).or_default().to_left += 1;
            }
            "entry" => {
                let zone = self.zones.entry(name).or_default();
                zone.entered += 1;
                *zone.classes.entry(class).or_default() += 1;
            }
            "exit" => {
                let zone = self.zones.entry(name).or_default();
                zone.exited += 1;
                zone.seconds += event.seconds_inside.unwrap_or_default();
                zone.mean_seconds = (zone.seconds / zone.exited as f64 * 1e3).round() / 1e3;
            }
            "dwell" => self.zones.entry(name).or_default().dwelt += 1,
            _ => {}
        }
    }
}

/// Each camera's totals for the latest local days.
#[derive(Default)]
pub struct RecentDays(BTreeMap<Date, HashMap<String, Totals>>);

impl RecentDays {
    /// A late event or a clock that steps back returns to an earlier day, so more than one is kept.
    const KEPT: usize = 3;

    pub fn add(&mut self, day: Date, event: &Event) {
        let Some(camera) = event.camera.clone() else { return };
        self.0.entry(day).or_default().entry(camera).or_default().add(event);
        if self.0.len() > Self::KEPT
            && let Some(&farthest) = self.0.keys().max_by_key(|other| other.duration_since(day).abs())
        {
            self.0.remove(&farthest);
        }
    }

    pub fn get(&self, day: Date, camera: &str) -> Totals {
        self.0.get(&day).and_then(|cameras| cameras.get(camera)).cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::events::event::Published;

    fn event(kind: &str, seconds_inside: Option<f64>) -> Event {
        Event { seconds_inside, ..Event::new(1, Published::at_door("2027-01-02T10:00:00Z", kind)).unwrap() }
    }

    #[test]
    fn each_kind_of_event_has_its_own_sum_and_the_mean_is_of_ended_stays() {
        let mut totals = Totals::default();
        for kind in ["to_right", "to_right", "to_left", "entry", "entry", "entry", "camera_up"] {
            totals.add(&event(kind, None));
        }
        for (kind, seconds) in [("dwell", 30.0), ("exit", 31.0), ("exit", 2.0)] {
            totals.add(&event(kind, Some(seconds)));
        }
        let expected = json!({
            "lines": {"a": {"to_right": 2, "to_left": 1, "classes": {"person": {"to_right": 2, "to_left": 1}}}},
            "zones": {"a": {"entered": 3, "exited": 2, "dwelt": 1, "mean_seconds": 16.5, "classes": {"person": 3}}},
        });
        assert_eq!(json!(totals), expected);
    }

    #[test]
    fn a_clock_that_was_years_ahead_does_not_push_today_out() {
        let mut days = RecentDays::default();
        for day in ["2040-01-01", "2040-01-02", "2040-01-03", "2027-01-02", "2027-01-01", "2027-01-02"] {
            days.add(day.parse().unwrap(), &event("entry", None));
        }
        assert_eq!(days.get("2027-01-02".parse().unwrap(), "door").zones["a"].entered, 2);
        assert_eq!(days.0.len(), RecentDays::KEPT);
    }
}
