//! How much one request, and all of them together, may cost. Each limit has a setting, which its refusal names.

use std::time::Duration;

use seggate_vision::Size;
use seggate_vision::codec::MAX_SIDE;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::setting::Setting;

pub const MIB: u64 = 1 << 20;
/// How many frames a video holds besides those at the model: while they are decoded, wait, are drawn, and are encoded.
pub(super) const OTHER_FRAMES: u64 = 5;

/// What happens to a picture that cannot start at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// The work has one user, as in a command. Any number of pictures wait for as long as they must.
    Batch,
    /// The work has many clients. A picture that waits too long is refused, and no client gets the whole machine.
    Server {
        /// How many requests may wait beside those that are running. More are refused.
        max_queue: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The limit for a request's body, a file, and a download.
    pub body_bytes: u64,
    pub megapixels: u32,
    /// The most tiles for one picture.
    pub tiles: usize,
    pub deadline: Duration,
    /// Whether the user has set the deadline. Otherwise a tiled picture or a batch fails only once its work has stalled.
    pub is_deadline_firm: bool,
    pub memory_bytes: u64,
    /// How many pictures are worked on at once.
    pub running: usize,
    pub mode: Mode,
    /// How many videos are worked on at once.
    pub videos: usize,
    /// How many cameras a server runs beside those videos.
    pub cameras: usize,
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
        Err(Code::BodyTooLarge.because(format!(
            "the file is over the limit of {mebibytes} MiB, or {bytes} bytes ({})",
            Setting("max_body_mib")
        )))
    }

    /// How many requests may wait in a server's queue. A batch has no queue.
    pub fn max_queue(&self) -> usize {
        match self.mode {
            Mode::Batch => 0,
            Mode::Server { max_queue } => max_queue as usize,
        }
    }

    /// How many pictures, or tiles of one picture, a run has under way at once. A server leaves half to other clients.
    pub(super) fn pictures_in_flight(&self) -> usize {
        match self.mode {
            Mode::Batch => self.running,
            Mode::Server { .. } => self.running.div_ceil(2),
        }
    }

    /// How many frames all videos together have under way. Only a batch's lone video gets every turn: with live
    /// streams, more frames in flight would only make each frame's result later.
    pub(super) fn frames_in_flight(&self) -> usize {
        if self.long_runs() == 1 { self.pictures_in_flight() } else { self.running.div_ceil(2) }
    }

    /// The memory for pixels, tensors and replies. The other quarter is for files.
    pub fn work_bytes(&self) -> u64 {
        self.memory_bytes - self.memory_bytes / 4
    }

    /// The memory for the frames that one video holds. Half is left to work on those frames, and on pictures.
    pub(super) fn video_share(&self) -> u64 {
        self.work_bytes() / 2 / self.long_runs()
    }

    /// The memory for one video, raster or camera and for the work on it, whatever the others hold.
    pub(super) fn room_for_long_run(&self) -> u64 {
        self.work_bytes() - (self.long_runs() - 1) * self.video_share()
    }

    fn long_runs(&self) -> u64 {
        (self.videos + self.cameras) as u64
    }

    /// The most pixels in a frame for which a video's share of memory still holds the fewest frames that it needs.
    pub fn frame_pixels(&self) -> u64 {
        self.video_share() / (3 * (OTHER_FRAMES + 1))
    }

    pub(super) fn check_tiles(&self, tiles: usize) -> Result<()> {
        let limit = self.tiles;
        if tiles <= limit {
            return Ok(());
        }
        let advice = "give a larger tile, or a smaller tile_overlap";
        Err(Code::TooManyTiles
            .because(format!("{tiles} tiles are over the limit of {limit} ({}); {advice}", Setting("max_tiles"))))
    }

    pub(super) fn queue_slots(&self) -> usize {
        match self.mode {
            Mode::Batch => tokio::sync::Semaphore::MAX_PERMITS,
            Mode::Server { .. } => self.max_queue() + self.running,
        }
    }

    pub fn check_pixels(&self, size: Size) -> Result<()> {
        let Size { width, height } = size;
        let limit = self.megapixels;
        if size.pixels() <= u64::from(limit) * 1_000_000 {
            return check_side(size, MAX_SIDE);
        }
        Err(Code::PictureTooLarge.because(format!(
            "{width}x{height} is over the limit of {limit} megapixels ({})",
            Setting("max_megapixels")
        )))
    }

    pub(super) fn check_memory(&self, bytes: u64) -> Result<()> {
        if bytes <= self.work_bytes() {
            return Ok(());
        }
        let (needed, available) = (bytes.div_ceil(MIB), self.work_bytes() / MIB);
        Err(Code::MemoryExceeded
            .because(format!("this request needs {needed} MiB where {} leaves {available}", Setting("max_memory_mib"))))
    }

    /// A backend is told the deadline too, so its error for a missed deadline is replaced by one that names the setting.
    pub(super) fn explain_lateness(&self, error: Error) -> Error {
        if error.code == Code::DeadlineExceeded { self.too_late() } else { error }
    }

    pub(super) fn too_late(&self) -> Error {
        Code::DeadlineExceeded.because(format!(
            "there was no result within the deadline of {:?} ({})",
            self.deadline,
            Setting("deadline")
        ))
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
