//! What `/metrics` gives. Every label's values come from seggate, its operator or a backend, never from a request.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use seggate_engine::pipeline::{Segmentation, Segmenter, Timings};
use seggate_vision::error::{Code, Result};

use super::event_metrics::EventMetrics;
use crate::events::Events;
use crate::runs::Meter;
use crate::runs::cameras::{CameraState, Cameras};
use crate::runs::jobs::{Jobs, State};

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    request_seconds: Histograms,
    stage_seconds: Histograms,
    pictures: Family<Labels, Counter>,
    detections: Family<Labels, Counter>,
    inference_seconds: Histograms,
    backend_errors: Family<Labels, Counter>,
    model_ready: Family<Labels, Gauge>,
    jobs: Family<Labels, Gauge>,
    job_outcomes: Family<Labels, Counter>,
    camera_up: Family<Labels, Gauge>,
    camera_too_slow: Family<Labels, Gauge>,
    camera_fps: Family<Labels, Gauge<f64, AtomicU64>>,
    queue_depth: Gauge,
    running: Gauge,
    reserved_bytes: Gauge,
}

const BACKEND_CODES: [Code; 5] = [
    Code::BackendUnavailable,
    Code::ModelFailed,
    Code::BadBackendReply,
    Code::UnsupportedModel,
    Code::DeadlineExceeded,
];

impl Metrics {
    pub fn new(segmenter: &Segmenter, events: &Arc<Events>) -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        // From half a millisecond to 33 seconds.
        let seconds = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.0005, 2.0, 17)));
        let mut registry = Registry::with_prefix("seggate");
        registry.register_collector(Box::new(EventMetrics(Arc::clone(events))));
        let to = &mut registry;
        let metrics = Self {
            requests: add(to, "requests", "Requests answered, or with status 499 abandoned", Family::default()),
            request_seconds: add(to, "request_duration_seconds", "Time to answer a request", seconds()),
            stage_seconds: add(to, "stage_duration_seconds", "Time that a picture spends in a stage", seconds()),
            pictures: add(to, "pictures", "Pictures and frames that a version has answered", Family::default()),
            detections: add(to, "detections", "Objects that a version has found", Family::default()),
            inference_seconds: add(
                to,
                "inference_duration_seconds",
                "Time that a version takes over a picture",
                seconds(),
            ),
            backend_errors: add(
                to,
                "backend_errors",
                "Pictures that failed at the backend or the deadline",
                Family::default(),
            ),
            model_ready: add(to, "model_ready", "Whether a model can serve", Family::default()),
            jobs: add(to, "open_jobs", "Jobs that wait or run on this gateway", Family::default()),
            job_outcomes: add(to, "jobs", "Jobs that have ended here, or were handed back", Family::default()),
            camera_up: add(to, "camera_up", "Whether a camera is live", Family::default()),
            camera_too_slow: add(
                to,
                "camera_too_slow",
                "Whether a camera's rate is too low to count",
                Family::default(),
            ),
            camera_fps: add(to, "camera_fps", "A camera's frames a second, seen or dropped", Family::default()),
            queue_depth: add(to, "queue_depth", "Pictures waiting for their turn", Gauge::default()),
            running: add(to, "running", "Pictures that have a turn", Gauge::default()),
            reserved_bytes: add(
                to,
                "reserved_memory_bytes",
                "Memory counted against --max-memory-mib",
                Gauge::default(),
            ),
            registry,
        };
        // From zero, or a rate would miss each counter's first error.
        for (name, code) in segmenter.catalog.readiness().flat_map(|(name, _)| BACKEND_CODES.map(|code| (name, code))) {
            metrics.backend_errors(name, code);
        }
        for outcome in ["done", "failed"] {
            _ = metrics.job_outcomes.get_or_create(&labels([("outcome", outcome)]));
        }
        metrics
    }

    pub fn observe_request(&self, route: &str, model: Option<&str>, status: u16, error: Option<Code>, time: Duration) {
        let route = ("route", route);
        let status = status.to_string();
        self.requests.get_or_create(&labels([route, ("model", model.unwrap_or_default()), ("status", &status)])).inc();
        self.request_seconds.get_or_create(&labels([route])).observe(time.as_secs_f64());
        if let Some((model, code)) = model.zip(error).filter(|(_, code)| BACKEND_CODES.contains(code)) {
            self.backend_errors(model, code).inc();
        }
    }

    pub fn observe_cameras(&self, cameras: &Cameras) {
        for report in cameras.all.iter().map(|camera| camera.report()) {
            let camera = ("camera", report.name.as_str());
            self.camera_up.get_or_create(&labels([camera])).set((report.state == CameraState::Live).into());
            self.camera_too_slow.get_or_create(&labels([camera])).set(report.is_too_slow.into());
            for (frames, rate) in [("seen", report.fps), ("dropped", report.dropped_fps)] {
                self.camera_fps.get_or_create(&labels([camera, ("frames", frames)])).set(rate);
            }
        }
    }

    /// All the metrics, in the OpenMetrics text format.
    pub fn text(&self, segmenter: &Segmenter, jobs: &Jobs) -> Result<String> {
        for (name, state) in [("queued", State::Queued), ("running", State::Running)] {
            self.jobs.get_or_create(&labels([("state", name)])).set(jobs.count(state) as i64);
        }
        let load = segmenter.load();
        self.queue_depth.set(load.waiting as i64);
        self.running.set(load.running as i64);
        self.reserved_bytes.set(load.reserved_bytes as i64);
        for (name, readiness) in segmenter.catalog.readiness() {
            self.model_ready.get_or_create(&labels([("model", name)])).set(readiness.is_ok().into());
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .map_err(|cause| Code::Internal.because(cause.to_string()))?;
        Ok(text)
    }

    fn backend_errors(&self, model: &str, code: Code) -> Counter {
        self.backend_errors.get_or_create_owned(&labels([("model", model), ("code", code.into())]))
    }
}

impl Meter for Metrics {
    fn observe_job(&self, outcome: &'static str) {
        self.job_outcomes.get_or_create(&labels([("outcome", outcome)])).inc();
    }

    fn observe_picture(&self, found: &Segmentation, timings: Timings) {
        let model = found.model.as_str();
        // The version is the backend's word, and a label's value is written as it is.
        let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "-_.".contains(*letter);
        let version: String = found.version.chars().filter(is_plain).take(64).collect();
        let by_version = labels([("model", model), ("version", &version)]);
        self.pictures.get_or_create(&by_version).inc();
        self.detections.get_or_create(&by_version).inc_by(found.instances.len() as u64);
        self.inference_seconds.get_or_create(&by_version).observe(timings.inference.as_secs_f64());
        for (stage, time) in timings.by_name() {
            self.stage_seconds.get_or_create(&labels([("model", model), ("stage", stage)])).observe(time.as_secs_f64());
        }
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}
