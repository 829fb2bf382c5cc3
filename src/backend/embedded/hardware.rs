//! What ONNX Runtime runs a model on, and how the cores are shared between pictures.

use std::num::NonZeroUsize;
use std::str::FromStr;

/// Each picture that runs at the same time has its own copy of the model's weights and buffers.
const MAX_SESSIONS: usize = 8;
/// So that a large model does not fill the memory, those copies come to no more than this, by the size of its file.
const MAX_COPIED_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Device {
    #[default]
    Cpu,
    /// An NVIDIA GPU, by its number.
    Cuda(u8),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Hardware {
    pub device: Device,
    /// The threads for one picture. With `None` it has all cores, and so gets its answer soonest.
    pub threads: Option<NonZeroUsize>,
}

impl Hardware {
    /// How many pictures run at once, and the threads of each.
    pub fn sessions_and_threads(self, cores: usize, model_bytes: u64) -> (usize, usize) {
        match (self.device, self.threads) {
            (Device::Cpu, Some(threads)) => {
                let most_sessions = (MAX_COPIED_BYTES / model_bytes.max(1)).clamp(1, MAX_SESSIONS as u64) as usize;
                let threads = threads.get().clamp(cores.div_ceil(most_sessions), cores);
                (cores / threads, threads)
            }
            _ => (1, cores),
        }
    }
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            other => other.trim_start_matches("cuda:").parse().ok().map(Self::Cuda),
        }
        .ok_or("a device is cpu, cuda, or cuda:1 for the second GPU")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cores_are_never_oversubscribed_and_the_copies_stay_few() {
        for (cores, threads) in (1..200).flat_map(|cores| (0..40).map(move |threads| (cores, threads))) {
            let hardware = Hardware { device: Device::Cpu, threads: NonZeroUsize::new(threads) };
            let (sessions, threads) = hardware.sessions_and_threads(cores, 12 << 20);
            assert_eq!(hardware.sessions_and_threads(cores, 200 << 20), (1, cores));
            assert!((1..=MAX_SESSIONS).contains(&sessions) && (cores / 2..=cores).contains(&(sessions * threads)));
        }
    }
}
