//! What the handlers share.

use std::sync::Arc;

use seggate_engine::options::Options;
use seggate_engine::pipeline::{Pool, RetryPolicy, Runner, Segmenter};
use seggate_vision::error::Result;
use tokio_util::sync::CancellationToken;

use super::body::transfer::Transfers;
use super::metrics::Metrics;
use super::store_wait::StoreWaits;
use crate::events::Events;
use crate::fetch::{Downloads, LabelStudioFiles};
use crate::runs::Tools;
use crate::runs::cameras::Cameras;
use crate::runs::jobs::Jobs;
use crate::storage::Folders;

pub struct Service {
    pub segmenter: Arc<Segmenter>,
    pub tools: Tools,
    pub folders: Folders,
    pub jobs: Arc<Jobs>,
    pub cameras: Arc<Cameras>,
    pub events: Arc<Events>,
    pub downloads: Arc<Downloads>,
    pub label_studio: LabelStudioFiles,
    pub metrics: Arc<Metrics>,
    pub store_waits: StoreWaits,
    pub incoming: Transfers,
    pub outgoing: Transfers,
    /// The limit for an uploaded video.
    pub max_video_bytes: u64,
    /// The room in the temporary folder for all of those together.
    pub video_spool: Pool,
    /// This is cancelled when the server is told to stop.
    pub stopping: CancellationToken,
    /// The operator's word on the path under which a proxy offers the gateway.
    pub prefix: Option<String>,
}

impl Service {
    /// A runner for a request that is costly to repeat, or whose client never does.
    pub(super) async fn retrying_runner(&self, options: Options, request_id: &str) -> Result<Arc<Runner>> {
        let model = self.segmenter.catalog.find(options.model.as_deref())?;
        let retry = RetryPolicy::for_request(&self.segmenter.limits, model, options.version.as_deref()).await;
        Runner::open(&self.segmenter, options, retry, request_id)
    }
}
