//! Notices when a live stream drops so many frames that its counts are unreliable.

use tokio::sync::watch;

use crate::video::{Link, LinkState, MIN_COUNTING_FPS};

/// The rate is measured over so many seconds, so that a model's slow start gives no warning.
const WINDOW_SECONDS: f64 = 10.0;
/// If more than this share of the frames is taken, a low rate is the camera's own, and not the machine's.
const MOST_FRAMES: f64 = 0.8;

pub struct Drops {
    link: watch::Receiver<Link>,
    /// The option `every`. The frames that it leaves out are not dropped.
    every: usize,
    window: Option<Window>,
}

/// The stream at the start of a measurement, and how many frames have been taken since.
struct Window {
    time: f64,
    arrived: u64,
    outages: u64,
    taken: u32,
}

impl Drops {
    pub fn new(link: watch::Receiver<Link>, every: usize) -> Self {
        Self { link, every, window: None }
    }

    /// Notes a frame that was not dropped, and gives a warning if too few are left. An outage is no overload, so a
    /// measurement begins anew after one.
    pub fn note_frame(&mut self, outages: u64) -> Option<String> {
        let Link { state: LinkState::Live, arrived, latest: Some((time, _)), .. } = *self.link.borrow() else {
            return None;
        };
        let next = Window { time, arrived, outages, taken: 0 };
        let Some(window) = self.window.as_mut().filter(|window| window.outages == outages) else {
            self.window = Some(next);
            return None;
        };
        window.taken += 1;
        let seconds = time - window.time;
        if seconds < WINDOW_SECONDS {
            return None;
        }
        let taken = f64::from(window.taken) / seconds;
        let offered = (arrived - window.arrived) as f64 / self.every as f64 / seconds;
        *window = next;
        (taken < MIN_COUNTING_FPS.min(MOST_FRAMES * offered)).then(|| {
            format!(
                "only {taken:.1} of {offered:.1} frames a second are processed, and counts are unreliable below \
                {MIN_COUNTING_FPS}; use a smaller model, a GPU, fewer cameras, or --overlay none"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    /// Whether a minute of a camera gives a warning, if one frame in `step` is taken.
    fn warns(fps: u64, step: usize, every: usize) -> bool {
        let (sender, link) = watch::channel(Link::default());
        let mut drops = Drops::new(link, every);
        (0..60 * fps).step_by(step).any(|arrived| {
            let latest = Some((arrived as f64 / fps as f64, SystemTime::UNIX_EPOCH));
            sender.send_replace(Link { state: LinkState::Live, why: None, arrived, latest });
            drops.note_frame(0).is_some()
        })
    }

    #[test]
    fn drops_give_a_warning_only_if_too_few_frames_are_left() {
        assert_eq!([warns(30, 10, 1), warns(30, 5, 1)], [true, false]);
    }

    #[test]
    fn a_slow_camera_and_every_are_no_drops() {
        assert_eq!([warns(2, 1, 1), warns(30, 10, 10), warns(30, 20, 10)], [false, false, true]);
    }
}
