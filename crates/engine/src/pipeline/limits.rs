//! How much one request, and all of them together, may cost. Each limit has a flag, which its refusal names.

use std::time::Duration;

use seggate_vision::Size;
use seggate_vision::codec::MAX_SIDE;
use seggate_vision::error::{Code, Error, Result};

pub const MIB: u64 = 1 << 20;
/// Beside those at the model, a video holds so many frames: as they are decoded, wait, are drawn, and are encoded.
pub(super) const OTHER_FRAMES: u64 = 5;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The limit for a request's body, a file, and a download.
    pub body_bytes: u64,
    pub megapixels: u32,
    /// The most tiles for one picture.
    pub tiles: usize,
    pub deadline: Duration,
    /// Whether the operator has set it. Otherwise a tiled picture or a command fails only once its work has stalled.
    pub is_deadline_firm: bool,
    pub memory_bytes: u64,
    /// How many pictures are worked on at once.
    pub running: usize,
    /// How many more may wait. `None` lets any number wait for any time, as a batch run needs.
    pub queue: Option<usize>,
    /// How many videos are worked on at once.
    pub videos: usize,
    /// How long a batch or a video waits for a backend that is away.
    pub backend_wait: Duration,
}

impl Limits {
    pub fn check_body(&self, length: u64) -> Result<()> {
        let bytes = self.body_bytes;
        if length <= bytes {
            return Ok(());
        }
        let mebibytes = bytes / MIB;
        Err(Code::BodyTooLarge
            .because(format!("the file is over the limit of {mebibytes} MiB, or {bytes} bytes (--max-body-mib)")))
    }

    /// How many tiles or pictures one request has under way at once. The other half is left for other clients.
    pub(super) fn share_of_running(&self) -> usize {
        self.running.div_ceil(2)
    }

    /// How many of a run's pictures are under way at once. A command has no other clients.
    pub(super) fn pictures_in_flight(&self) -> usize {
        if self.queue.is_some() { self.share_of_running() } else { self.running }
    }

    /// The memory for pixels, tensors and replies. The other quarter is for files.
    pub fn work_bytes(&self) -> u64 {
        self.memory_bytes - self.memory_bytes / 4
    }

    /// The memory for the frames that one video holds. Half is left to work on those frames, and on pictures.
    pub(super) fn video_share(&self) -> u64 {
        self.work_bytes() / 2 / self.videos as u64
    }

    /// The largest frame of which a video has room for as many as it needs.
    pub fn frame_pixels(&self) -> u64 {
        self.video_share() / (3 * (OTHER_FRAMES + 1))
    }

    pub(super) fn check_tiles(&self, tiles: usize) -> Result<()> {
        let limit = self.tiles;
        if tiles <= limit {
            return Ok(());
        }
        let advice = "give a larger tile, or a smaller tile_overlap";
        Err(Code::TooManyTiles.because(format!("{tiles} tiles are over the limit of {limit} (--max-tiles); {advice}")))
    }

    pub(super) fn queue_slots(&self) -> usize {
        self.queue.map_or(tokio::sync::Semaphore::MAX_PERMITS, |queue| queue + self.running)
    }

    pub(super) fn check_pixels(&self, size: Size) -> Result<()> {
        let Size { width, height } = size;
        let limit = self.megapixels;
        if size.pixels() <= u64::from(limit) * 1_000_000 {
            return check_side(size, MAX_SIDE);
        }
        Err(Code::PictureTooLarge
            .because(format!("{width}x{height} is over the limit of {limit} megapixels (--max-megapixels)")))
    }

    pub(super) fn check_memory(&self, bytes: u64) -> Result<()> {
        if bytes <= self.work_bytes() {
            return Ok(());
        }
        let (needed, available) = (bytes.div_ceil(MIB), self.work_bytes() / MIB);
        Err(Code::MemoryExceeded
            .because(format!("this request needs {needed} MiB where --max-memory-mib leaves {available}")))
    }

    /// A backend is told the deadline too, and its word for missing it does not name the flag.
    pub(super) fn explain_lateness(&self, error: Error) -> Error {
        if error.code == Code::DeadlineExceeded { self.too_late() } else { error }
    }

    pub(super) fn too_late(&self) -> Error {
        Code::DeadlineExceeded
            .because(format!("there was no result within the deadline of {:?} (--deadline)", self.deadline))
    }
}

/// The refusal for a request that may well be admitted a moment later.
pub fn busy(why: &str) -> Error {
    Code::Overloaded.because(format!("the gateway is busy: {why}; try again shortly"))
}

pub(super) fn check_side(size: Size, limit: u32) -> Result<()> {
    if size.width.max(size.height) <= limit {
        return Ok(());
    }
    Err(Code::PictureTooLarge.because(format!("a side of the picture is over {limit} pixels long")))
}

/// One refusal that names all the limits that are passed, with the code of the first.
pub(super) fn all_of(checks: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let joined = |first: Error, next: Error| first.code.because(format!("{first}; also, {next}"));
    checks.into_iter().filter_map(Result::err).reduce(joined).map_or(Ok(()), Err)
}
