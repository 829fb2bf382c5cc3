//! Finds the outages that break no connection: a camera that stalls, or a model that is away while frames are dropped.

use std::collections::VecDeque;

/// A pause of up to so many seconds is no outage. The tracker looks for a lost object for as long.
const MAX_PAUSE: f64 = 2.5;
/// Nor is a pause of up to so many usual steps, so that a slow camera or model keeps its tracks.
const MAX_PAUSE_IN_STEPS: f64 = 2.0;
/// A step is usual if [`USUAL_COUNT`] of the latest [`RECENT_STEPS`] were as long. A median would not do, because a model
/// that takes frames in batches makes one long step for each batch.
const USUAL_COUNT: usize = 3;
const RECENT_STEPS: usize = 64;

#[derive(Default)]
pub struct Pauses {
    /// The time of the latest frame that was taken, and how often the connection had broken by then.
    latest: Option<(f64, u64)>,
    /// The seconds between the recent frames that were taken.
    steps: VecDeque<f64>,
    outages: u64,
}

impl Pauses {
    /// Takes the next frame that is not dropped, and gives the number of outages of any kind before it.
    pub fn outages_before(&mut self, time: f64, broken_connections: u64) -> u64 {
        let Some((earlier_time, broken_earlier)) = self.latest.replace((time, broken_connections)) else { return 0 };
        let step = time - earlier_time;
        let is_long = step > MAX_PAUSE && self.usual_step().is_some_and(|usual| step > MAX_PAUSE_IN_STEPS * usual);
        self.outages += u64::from(is_long || broken_connections != broken_earlier);
        self.steps.truncate(RECENT_STEPS - 1);
        self.steps.push_front(step);
        self.outages
    }

    fn usual_step(&self) -> Option<f64> {
        let mut longest_first = Vec::from(self.steps.clone());
        longest_first.sort_by(|one, other| other.total_cmp(one));
        longest_first.into_iter().take(USUAL_COUNT).next_back()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outages<const N: usize>(times: [f64; N]) -> [u64; N] {
        let mut pauses = Pauses::default();
        times.map(|time| pauses.outages_before(time, 0))
    }

    #[test]
    fn each_long_pause_is_an_outage_and_a_short_one_is_none() {
        assert_eq!(outages([0.0, 0.1, 4.0, 4.1, 8.0, 8.1, 10.0]), [0, 0, 1, 1, 2, 2, 2]);
    }

    #[test]
    fn a_low_frame_rate_is_no_outage() {
        assert_eq!(outages([0.0, 4.0, 8.0, 13.0]), [0; 4]);
    }

    #[test]
    fn pauses_that_keep_coming_are_the_new_rate() {
        assert_eq!(outages([0.0, 0.1, 4.0, 4.1, 8.0, 8.1, 12.0, 12.1, 16.0, 20.0]), [0, 0, 1, 1, 2, 2, 3, 3, 3, 3]);
    }

    #[test]
    fn a_broken_connection_is_an_outage_however_short() {
        let mut pauses = Pauses::default();
        let frames = [(0.0, 1), (0.1, 1), (1.2, 2), (1.3, 2)];
        assert_eq!(frames.map(|(time, broken)| pauses.outages_before(time, broken)), [0, 0, 1, 1]);
    }
}
