//! The times of a live stream's frames.
//!
//! A camera's timestamps give the frames' true spacing, which their arrivals do not, since a network delivers them in
//! bursts. But cameras reset their clocks, and send single frames that are hours off. So the step between two timestamps
//! is taken only if the arrivals make it credible.

/// The least step between two frames' times. All figures here are in seconds.
const MIN_STEP: f64 = 0.001;
/// How far a frame's time may be ahead of its arrival. The first frame, from which both count, may have come late.
const MAX_LEAD: f64 = 1.0;
/// How much longer than the wait for a frame its step may be, while a burst makes up for a stall.
const MAX_CATCH_UP: f64 = 5.0;

#[derive(Default)]
pub(super) struct Clock {
    /// The latest frame's time and arrival.
    latest: Option<(f64, f64)>,
    /// The latest frame's timestamp, if that frame came over the present connection.
    stamp: Option<f64>,
}

impl Clock {
    /// Each connection's timestamps have an origin of their own.
    pub fn reconnect(&mut self) {
        self.stamp = None;
    }

    /// The next frame's time. The time and `arrival` both count from the first frame's arrival.
    pub fn time(&mut self, stamp: Option<f64>, arrival: f64) -> f64 {
        let step = stamp.zip(std::mem::replace(&mut self.stamp, stamp)).map(|(stamp, earlier)| stamp - earlier);
        let time = self.latest.map_or(0.0, |(earlier_time, earlier_arrival)| {
            let wait = arrival - earlier_arrival;
            let longest_step = (arrival + MAX_LEAD - earlier_time).min(wait + MAX_CATCH_UP);
            let time = match step {
                Some(step) if (MIN_STEP..=longest_step).contains(&step) => earlier_time + step,
                Some(_) => earlier_time + wait,
                None => arrival,
            };
            time.max(earlier_time + MIN_STEP)
        });
        self.latest = Some((time, arrival));
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of 100 frames that were taken ten a second. Both functions take the second at which one was taken.
    fn times(mut stamp: impl FnMut(f64) -> f64, mut arrival: impl FnMut(f64) -> f64) -> Vec<f64> {
        let mut clock = Clock::default();
        (0..100).map(|index| f64::from(index) / 10.0).map(|at| clock.time(Some(stamp(at)), arrival(at))).collect()
    }

    fn greatest_error(times: &[f64]) -> f64 {
        times.iter().zip(0..).map(|(time, index)| (time - f64::from(index) / 10.0).abs()).fold(0.0, f64::max)
    }

    #[test]
    fn a_jump_ahead_or_back_for_one_frame_or_for_good_leaves_the_times_right() {
        let mut rng = fastrand::Rng::with_seed(39);
        for _ in 0..1000 {
            let jump = 10f64.powf(0.1 + 5.0 * rng.f64()) * rng.choice([-1.0, 1.0]).unwrap();
            let start = 0.05 + f64::from(rng.u8(..90)) / 10.0;
            let during = start..start + rng.choice([0.1, 1.0, 100.0]).unwrap();
            let stamp = |at| 7.0 + at + if during.contains(&at) { jump } else { 0.0 };
            let times = times(stamp, |at| at + 0.04 * rng.f64());
            assert!(greatest_error(&times) < 0.1, "{jump} during {during:?}");
        }
    }

    #[test]
    fn frames_that_arrive_in_a_burst_after_a_stall_keep_their_spacing() {
        assert!(greatest_error(&times(|at| at, |at| if (2.0..6.5).contains(&at) { 6.5 } else { at })) < 1e-9);
    }

    #[test]
    fn a_clock_that_stands_or_creeps_gives_way_to_the_arrivals() {
        for rate in [0.0, 1e-4] {
            assert!(greatest_error(&times(|at| rate * at, |at| at)) < 1e-9);
        }
    }

    #[test]
    fn the_time_between_two_connections_counts() {
        let mut clock = Clock::default();
        clock.time(Some(5.0), 0.0);
        clock.reconnect();
        assert_eq!([clock.time(Some(5.25), 60.0), clock.time(Some(5.5), 60.0)], [60.0, 60.25]);
    }

    #[test]
    fn any_timestamps_give_times_that_rise_and_never_run_ahead() {
        let mut rng = fastrand::Rng::with_seed(40);
        for _ in 0..1000 {
            let (scatter, rate) = (10f64.powf(6.0 * rng.f64() - 2.0), 3.0 * rng.f64());
            let times = times(|at| rate * at + scatter * rng.f64(), |at| at);
            assert!(times.is_sorted_by(|earlier, later| earlier < later));
            assert!(times.iter().zip(0..).all(|(&time, index)| time <= f64::from(index) / 10.0 + MAX_LEAD + 1e-6));
        }
    }
}
