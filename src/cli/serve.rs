//! `seggate serve`

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, value_parser};
use futures_util::StreamExt;
use seggate_engine::Mode;
use seggate_engine::pipeline::{MIB, Pool};
use tokio_util::task::AbortOnDropHandle;

use super::access_flags::AccessFlags;
use super::event_flags::EventFlags;
use super::flags::ServingFlags;
use super::help::common;
use super::interruption;
use super::seconds::{lifetime, seconds};
use crate::events::Events;
use crate::http::{self, Metrics, Service, StoreWaits, Transfers};
use crate::runs::Tools;
use crate::runs::cameras::{Cameras, Shared, SiteFile};
use crate::runs::jobs::{JobLimits, Jobs, Workshop};
use crate::storage::{ExpiringResults, Folders, Inputs, Location, Outputs, UploadsBudget};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:8080";

#[derive(Args)]
#[command(mut_args(common(&["model", "backend", "config", "listen", "inputs", "outputs"])))]
pub struct Serve {
    /// The address to listen on; 0.0.0.0:8080 opens it to other machines
    #[arg(long, env = "SEGGATE_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_LISTEN)]
    listen: String,

    /// The path under which a proxy offers the server, such as /seg, if it sends no X-Forwarded-Prefix
    #[arg(long, env = "SEGGATE_PATH_PREFIX", value_name = "PATH", value_parser = http::parse_prefix)]
    path_prefix: Option<String>,

    /// The folder that file_id reads from, or s3://bucket/prefix
    #[arg(long, env = "SEGGATE_INPUTS", value_name = "DIR", default_value = "inputs")]
    inputs: PathBuf,

    #[command(flatten)]
    pub serving: ServingFlags,

    /// How many pictures, and how many jobs, may wait for their turn; more get 429
    #[arg(long, env = "SEGGATE_MAX_QUEUE", value_name = "COUNT", default_value_t = 64, help_heading = "Limits")]
    max_queue: u32,

    /// How long a client may take over its headers, and over each 64 KiB of its body; a whole transfer may take 30
    /// times as long
    #[arg(long, env = "SEGGATE_CLIENT_TIMEOUT", value_name = "SECONDS", default_value = "10", help_heading = "Limits",
        value_parser = seconds)]
    client_timeout: Duration,

    /// How many videos are worked on at once; more get 429
    #[arg(long, env = "SEGGATE_MAX_VIDEOS", value_name = "COUNT", default_value_t = 2, help_heading = "Limits",
        value_parser = value_parser!(u16).range(1..))]
    max_videos: u16,

    /// The largest video or raster that is uploaded or fetched, which is kept in the temporary folder while it is worked on
    #[arg(long, env = "SEGGATE_MAX_VIDEO_MIB", value_name = "MIB", default_value_t = 4096, help_heading = "Limits",
        value_parser = value_parser!(u32).range(1..))]
    max_video_mib: u32,

    /// How long the result of an upload is kept
    #[arg(long, env = "SEGGATE_UPLOAD_TTL", value_name = "SECONDS", default_value = "3600", help_heading = "Limits",
        value_parser = seconds)]
    upload_ttl: Duration,

    /// The room for the uploads' results that this gateway stores; the oldest go first, but none within 10 s of its reply.
    /// Unless this is given, the last 10 s may take up to 16 GiB [default: 1024]
    #[arg(long, env = "SEGGATE_MAX_UPLOADS_MIB", value_name = "MIB", help_heading = "Limits")]
    max_uploads_mib: Option<u32>,

    /// How long a job's results are kept
    #[arg(long, env = "SEGGATE_JOB_TTL", value_name = "SECONDS", default_value = "604800", help_heading = "Limits",
        value_parser = lifetime)]
    job_ttl: Duration,

    /// The room for all jobs' inputs and results; when it is full, new jobs are refused [default: 8 times --max-video-mib]
    #[arg(long, env = "SEGGATE_MAX_JOBS_MIB", value_name = "MIB", help_heading = "Limits",
        value_parser = value_parser!(u32).range(1..))]
    max_jobs_mib: Option<u32>,

    #[command(flatten)]
    access: AccessFlags,

    #[command(flatten)]
    events: EventFlags,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        // SIGHUP must not end the process even while the models are first loaded.
        let hangups = interruption::hangups()?;
        let access = self.access.access()?;
        let downloads = Arc::new(self.access.downloads()?);
        let label_studio = self.access.label_studio()?;
        let ServingFlags { outputs, segmenter: flags, passthrough, font, video, trust_cameras } = self.serving;
        let fonts = font.fonts()?;
        let (inputs, outputs) = (Location::parse(self.inputs)?, Location::parse(outputs)?);
        inputs.check_readable().await?;
        outputs.check_writable().await?;
        let site = flags.models.config.as_deref().map(SiteFile::read).transpose()?.unwrap_or_default();
        let mode = Mode::Server { max_queue: self.max_queue };
        let segmenter = flags.open_in(mode, self.max_videos.into(), site.cameras.len(), passthrough).await?;
        let to_reload = Arc::clone(&segmenter);
        let _reloading = AbortOnDropHandle::new(tokio::spawn(hangups.for_each(move |()| {
            tracing::info!("SIGHUP: looking at the models' files");
            let segmenter = Arc::clone(&to_reload);
            async move { segmenter.catalog.look_at_files().await }
        })));
        let to_sweep = outputs.clone();
        std::thread::spawn(move || to_sweep.sweep(usize::MAX));
        let outputs = Outputs::new(outputs);
        let mut settings = self.events.settings();
        settings.notify.extend(site.notify);
        settings.has_cameras = !site.cameras.is_empty();
        let events = Events::open(&outputs, settings).await?;
        let given_budget = self.max_uploads_mib.map(|mib| UploadsBudget::exactly(u64::from(mib) * MIB));
        let budget = given_budget.unwrap_or(UploadsBudget::DEFAULT);
        let expiring = Arc::new(ExpiringResults::new(outputs.clone(), self.upload_ttl, budget));
        expiring.keep_expiring();
        if inputs.is_missing_folder() {
            tracing::warn!("there is no folder {inputs:?} (--inputs), so file_id finds nothing; uploads still work");
        }
        let stopping = interruption::catch()?;
        let folders = Folders { inputs: Inputs::new(inputs), outputs, expiring };
        let metrics = Arc::new(Metrics::new(&segmenter, &events));

        let listener = TcpListener::bind(&self.listen);
        let listener = listener.with_context(|| format!("cannot listen on {} (--listen)", self.listen))?;
        let address = listener.local_addr()?;
        let [incoming, outgoing] = segmenter.pool_sizes().map(|bytes| Transfers::new(bytes, self.client_timeout));
        let max_video_bytes = u64::from(self.max_video_mib) * MIB;
        let tools = Tools { meter: Some(Arc::clone(&metrics) as _), ..video.tools(&segmenter, fonts) };
        let shared = Shared {
            tools: tools.clone(),
            outputs: folders.outputs.clone(),
            events: Arc::clone(&events),
            trusts_cameras: trust_cameras,
            stopping: stopping.clone(),
        };
        let cameras = Arc::new(Cameras::start(site.cameras, &shared)?);
        let inputs = folders.inputs.clone();
        let workshop = Workshop { tools: tools.clone(), inputs, downloads: Arc::clone(&downloads), max_video_bytes };
        let max_bytes = self.max_jobs_mib.map_or(8 * max_video_bytes, |mib| u64::from(mib) * MIB);
        let limits = JobLimits { max_age: self.job_ttl, max_bytes };
        let jobs = Jobs::start(workshop, folders.outputs.clone(), Arc::clone(&events), limits, stopping.clone());
        let service = Service {
            segmenter: Arc::clone(&segmenter),
            folders,
            downloads,
            label_studio,
            tools,
            metrics,
            store_waits: StoreWaits::new(&segmenter),
            incoming,
            outgoing,
            prefix: self.path_prefix,
            max_video_bytes,
            video_spool: Pool::new(max_video_bytes * u64::from(self.max_videos)),
            stopping,
            jobs: Arc::clone(&jobs),
            cameras: Arc::clone(&cameras),
            events: Arc::clone(&events),
        };
        let server = http::server(listener, service, access)?;
        tracing::info!("listening on http://{address}");
        server.await?;
        tokio::join!(jobs.finish(), cameras.finish());
        events.close().await;
        segmenter.close().await;
        tracing::info!("stopped");
        Ok(ExitCode::SUCCESS)
    }
}
