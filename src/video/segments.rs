//! The files into which a live stream's recording is cut.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use seggate_engine::pipeline::Frame;
use tokio::sync::watch;

use crate::storage::Mark;

const SEGMENT_SECONDS: f64 = 600.0;

pub(super) struct Segments {
    folder: PathBuf,
    camera_stem: String,
    suffix: &'static str,
    /// The `time` and the `outages` of the present segment's first frame.
    first_frame: Option<(f64, u64)>,
    /// The number in the latest segment's name.
    unix_time: u64,
    /// The latest segment's path.
    pub path: watch::Sender<PathBuf>,
}

impl Segments {
    pub fn new(folder: &Path, camera_stem: &str, suffix: &'static str) -> Self {
        let (folder, camera_stem) = (folder.into(), camera_stem.into());
        Self { folder, camera_stem, suffix, first_frame: None, unix_time: 0, path: watch::Sender::default() }
    }

    /// Whether the present segment must end before this frame.
    pub fn ends_before(&self, frame: &Frame) -> bool {
        self.first_frame.is_some_and(|(time, outages)| frame.time - time >= SEGMENT_SECONDS || frame.outages != outages)
    }

    /// Makes the file of the segment that begins with this frame. It is named by the time, or by the next second for
    /// which the folder has no file yet.
    pub fn begin(&mut self, first: &Frame) -> io::Result<(File, PathBuf)> {
        fs::create_dir_all(&self.folder)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        loop {
            self.unix_time = now.max(self.unix_time + 1);
            let path = self.folder.join(format!("{}-{}{}", self.camera_stem, self.unix_time, self.suffix));
            match File::create_new(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(cause),
                Ok(file) => {
                    self.first_frame = Some((first.time, first.outages));
                    self.path.send_replace(path.clone());
                    return Ok((file, path));
                }
            }
        }
    }

    /// Marks the present segment as seggate's, once ffmpeg has closed it.
    pub fn end(&mut self) {
        if self.first_frame.take().is_some() {
            _ = Mark::put_on_recording(&self.path.borrow());
        }
    }
}

#[cfg(test)]
mod tests {
    use seggate_vision::{FramePixels, Picture, Size};

    use super::*;

    fn frame(time: f64, outages: u64) -> Frame {
        let pixels = FramePixels::Rgb(Picture::from_rgb(Size::new(1, 1), vec![0; 3]).unwrap());
        Frame { index: 0, time, outages, pixels: pixels.into() }
    }

    #[test]
    fn a_segment_ends_after_ten_minutes_or_at_an_outage() {
        let folder = tempfile::tempdir().unwrap();
        let mut segments = Segments::new(folder.path(), "door", "-seg.mp4");
        segments.begin(&frame(50.0, 1)).unwrap();
        let frames = [frame(649.0, 1), frame(650.0, 1), frame(51.0, 2)];
        assert_eq!(frames.map(|frame| segments.ends_before(&frame)), [false, true, true]);
    }

    #[test]
    fn a_segment_never_takes_another_files_name() {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..3 {
            Segments::new(folder.path(), "door", "-seg.mp4").begin(&frame(0.0, 0)).unwrap();
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }
}
