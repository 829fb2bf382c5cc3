//! When a model's files are due to be read again.

use std::time::{Duration, Instant};

use super::stamps::Stamps;

/// How often the files are looked at. A change counts once two looks in a row agree, so that a copy can finish.
pub const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// How long to wait if only the graph, or only its weights, have changed. Nothing in ONNX ties the two together, so
/// new weights would pass every trial under the old graph's class names. Weights that are written in place get the same
/// wait, since a copy may set their length first, and zeros pass every trial too.
const WAIT_FOR_OTHER_FILES: Duration = Duration::from_secs(5);
/// The first and the longest pause before files that have failed are tried unchanged. It doubles after each failure.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Clone, Default)]
pub struct FileWatch {
    /// The files of the model that is loaded.
    loaded: Stamps,
    /// The files that were read last, whether or not they were loaded.
    tried: Stamps,
    /// The files at the last look and since when they have been so, if they differ from `tried`.
    change: Option<(Stamps, Instant)>,
    /// When the last try failed, and the pause before the next.
    failure: Option<(Instant, Duration)>,
}

impl FileWatch {
    /// Looks at the files. This blocks.
    pub fn is_due(&mut self) -> bool {
        let now = self.tried.now();
        if now == self.tried {
            self.change = None;
            return self.is_retry_due();
        }
        match &self.change {
            Some((seen, since)) if *seen == now => {
                since.elapsed() >= WAIT_FOR_OTHER_FILES || !self.loaded.may_be_partly_changed()
            }
            _ => {
                self.change = Some((now, Instant::now()));
                false
            }
        }
    }

    /// A download may work the next time, and a load may only have been short of memory.
    pub fn is_retry_due(&self) -> bool {
        self.failure.is_some_and(|(failed, pause)| failed.elapsed() >= pause)
    }

    pub fn note_success(&mut self, stamps: Stamps) {
        *self = Self { loaded: stamps.clone(), tried: stamps, change: None, failure: None };
    }

    pub fn note_failure(&mut self, stamps: Stamps) {
        let repeated = self.failure.filter(|_| stamps == self.tried);
        let pause = repeated.map_or(FIRST_PAUSE, |(_, pause)| LONGEST_PAUSE.min(2 * pause));
        (self.tried, self.change, self.failure) = (stamps, None, Some((Instant::now(), pause)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_waits_for_its_weights_and_both_wait_for_a_second_look() {
        let folder = tempfile::tempdir().unwrap();
        let [graph, weights] = ["best.onnx", "best.onnx.data"].map(|name| folder.path().join(name));
        let (mut watch, mut stamps) = (FileWatch::default(), Stamps::default());
        for path in [&graph, &weights] {
            std::fs::write(path, "old").unwrap();
            stamps.add(path.clone());
        }
        watch.note_success(stamps);
        let mut two_looks = || [watch.is_due(), watch.is_due()];
        assert_eq!(two_looks(), [false, false]);
        std::fs::write(&graph, "newer").unwrap();
        assert_eq!(two_looks(), [false, false]);
        std::fs::write(&weights, "half").unwrap();
        assert_eq!(two_looks(), [false, false]);
        std::fs::write(folder.path().join("whole"), "newer").unwrap();
        std::fs::rename(folder.path().join("whole"), &weights).unwrap();
        assert_eq!(two_looks(), [false, true]);
    }
}
