//! A camera's recording: its segments, and their deletion. A fault here never stops the counting.

use std::time::Duration;

use anyhow::Context;
use seggate_engine::pipeline::Frame;
use seggate_vision::Render;
use seggate_vision::error::Result;
use strum::VariantArray;
use tokio::time::Instant;

use super::config::CameraEntry;
use crate::formats::recording_suffix;
use crate::storage::{Listed, Location, Outputs};
use crate::video::{Encoder, Ffmpeg};

const DEFAULT_DAYS: f64 = 7.0;
const DEFAULT_GIB: f64 = 16.0;
/// After a fault, such as a full disk, recording is tried again this much later.
const RETRY_PAUSE: Duration = Duration::from_secs(60);
const NEEDS_FOLDER: &str = "a camera is recorded as its frames come, so --outputs must be a folder";

/// The folder of one camera's segments, and how much it may hold.
pub struct Archive {
    folder: Location,
    camera: String,
    max_age: Duration,
    max_bytes: u64,
}

impl Archive {
    pub fn new(entry: &CameraEntry, outputs: &Outputs) -> anyhow::Result<Self> {
        let positive = |value: f64| Some(value).filter(|value| *value > 0.0 && *value <= 1e6);
        let days = positive(entry.record_days.unwrap_or(DEFAULT_DAYS)).context("record_days must be above 0")?;
        let gibibytes = positive(entry.record_gib.unwrap_or(DEFAULT_GIB)).context("record_gib must be above 0")?;
        let folder = outputs.folder().join("cameras").join(&entry.name);
        if entry.record {
            folder.require_disk(NEEDS_FOLDER)?;
        }
        let (max_age, max_bytes) = (Duration::from_secs_f64(days * 86_400.0), (gibibytes * f64::from(1 << 30)) as u64);
        Ok(Self { folder, camera: entry.name.clone(), max_age, max_bytes })
    }

    /// Deletes the segments that are too old, and the oldest ones for which there is no room. No other file is touched.
    pub async fn prune(&self) {
        let files = self.folder.list().await.unwrap_or_default();
        let mut segments: Vec<(u64, Listed)> =
            files.into_iter().filter_map(|file| Some((self.start_of(&file.name)?, file))).collect();
        segments.sort_by_key(|&(start, _)| std::cmp::Reverse(start));
        let mut newer_bytes = 0;
        for (place, (_, file)) in segments.into_iter().enumerate() {
            newer_bytes += file.length;
            // The newest segment may still be growing.
            let has_no_room = place > 0 && newer_bytes > self.max_bytes;
            if (has_no_room || file.modified.elapsed().is_ok_and(|age| age > self.max_age))
                && let Err(cause) = self.folder.join(&file.name).remove().await
            {
                tracing::warn!("an old recording of camera {:?} cannot be deleted: {cause}", self.camera);
            }
        }
    }

    /// The Unix time in a segment's name, or `None` for any other name.
    fn start_of(&self, name: &str) -> Option<u64> {
        let rest = name.strip_prefix(&self.camera)?.strip_prefix('-')?;
        Render::VARIANTS.iter().find_map(|&render| rest.strip_suffix(recording_suffix(render)))?.parse().ok()
    }
}

pub struct Recorder<'a> {
    archive: &'a Archive,
    ffmpeg: &'a Ffmpeg,
    render: Render,
    encoder: Option<Encoder>,
    paused_until: Instant,
}

impl<'a> Recorder<'a> {
    pub fn new(archive: &'a Archive, ffmpeg: &'a Ffmpeg, render: Render) -> Self {
        Self { archive, ffmpeg, render, encoder: None, paused_until: Instant::now() }
    }

    pub fn is_paused(&self) -> bool {
        Instant::now() < self.paused_until
    }

    /// `frame` has been drawn on.
    pub async fn write(&mut self, frame: &Frame) -> anyhow::Result<()> {
        let written = self.try_write(frame).await;
        if written.is_err() {
            self.paused_until = Instant::now() + RETRY_PAUSE;
        }
        written
    }

    async fn try_write(&mut self, frame: &Frame) -> anyhow::Result<()> {
        let mut encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None => {
                let folder = self.archive.folder.require_disk(NEEDS_FOLDER)?;
                tokio::fs::create_dir_all(folder).await?;
                Encoder::live(self.ffmpeg, folder, &self.archive.camera, recording_suffix(self.render))
            }
        };
        encoder.write(frame).await?;
        self.encoder = Some(encoder);
        Ok(())
    }

    pub async fn finish(self) -> Result<()> {
        let Some(encoder) = self.encoder else { return Ok(()) };
        encoder.finish().await
    }
}
