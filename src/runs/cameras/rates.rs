//! How many of a camera's frames are looked at, and how many are dropped.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// The rates are the means over this span.
const WINDOW: Duration = Duration::from_secs(10);

/// The numbers of frames so far, at one time.
#[derive(Clone, Copy)]
pub struct Sample {
    pub at: Instant,
    pub arrived: u64,
    pub taken: u64,
}

#[derive(Default)]
pub struct Rates(VecDeque<Sample>);

impl Rates {
    pub fn add(&mut self, sample: Sample) {
        self.0.push_back(sample);
        while self.0.get(1).is_some_and(|second| sample.at - second.at >= WINDOW) {
            self.0.pop_front();
        }
    }

    /// The frames a second that are taken, and those that are dropped, to two decimals.
    pub fn per_second(&self) -> [f64; 2] {
        let Some((first, last)) = self.0.front().zip(self.0.back()).filter(|(first, last)| first.at < last.at) else {
            return [0.0; 2];
        };
        let taken = last.taken.saturating_sub(first.taken);
        let dropped = last.arrived.saturating_sub(first.arrived).saturating_sub(taken);
        [taken, dropped].map(|frames| (frames as f64 / (last.at - first.at).as_secs_f64() * 100.0).round() / 100.0)
    }

    /// Whether the samples span long enough that a slow start does not look like overload.
    pub fn are_settled(&self) -> bool {
        self.0.front().zip(self.0.back()).is_some_and(|(first, last)| last.at - first.at >= WINDOW / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rates_are_those_of_the_last_ten_seconds() {
        let (start, mut rates) = (Instant::now(), Rates::default());
        for second in 0..=40_u64 {
            let taken = 25 * second.min(30) + 2 * second.saturating_sub(30);
            rates.add(Sample { at: start + Duration::from_secs(second), arrived: 25 * second, taken });
            assert_eq!(rates.are_settled(), second >= 5);
            assert!(!(1..=30).contains(&second) || rates.per_second() == [25.0, 0.0]);
        }
        assert_eq!((rates.per_second(), rates.0.len()), ([2.0, 23.0], 11));
    }
}
