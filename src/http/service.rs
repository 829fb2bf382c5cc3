//! What the handlers share.

use std::sync::Arc;
use std::time::Duration;

use super::metrics::Metrics;
use crate::pipeline::Pipeline;
use crate::storage::{Downloads, Folders};
use crate::vision::Fonts;

pub struct Service {
    pub pipeline: Arc<Pipeline>,
    pub fonts: Arc<Fonts>,
    pub folders: Arc<Folders>,
    pub downloads: Downloads,
    pub metrics: Metrics,
    pub client_timeout: Duration,
}
