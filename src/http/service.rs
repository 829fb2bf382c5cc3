//! What the handlers share.

use std::sync::Arc;

use super::metrics::Metrics;
use super::transfer::Transfers;
use crate::pipeline::Pipeline;
use crate::storage::{Downloads, Folders};
use crate::video::Ffmpeg;
use crate::vision::Fonts;

pub struct Service {
    pub pipeline: Arc<Pipeline>,
    pub fonts: Arc<Fonts>,
    pub folders: Arc<Folders>,
    pub downloads: Downloads,
    pub metrics: Metrics,
    pub incoming: Transfers,
    pub outgoing: Transfers,
    pub ffmpeg: Ffmpeg,
    /// The limit for an uploaded video.
    pub max_video_bytes: u64,
}
