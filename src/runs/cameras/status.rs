//! What is known of a camera at this moment. Its watcher writes that, and the routes and the metrics read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use seggate_engine::options::Options;
use seggate_vision::error::{Code, Result};
use seggate_vision::warning::{self, Warning};
use serde::Serialize;
use serde_json::Map;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::latest::Latest;
use super::rates::{Rates, Sample};
use crate::events::{Events, LineTotals, Subject, Totals, ZoneTotals};
use crate::formats::WarningSchema;
use crate::video::MIN_COUNTING_FPS;

#[derive(Clone, Copy, Default, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum CameraState {
    #[default]
    Connecting,
    Live,
    Down,
}

pub struct CameraStatus {
    pub name: String,
    pub(super) options: Options,
    events: Arc<Events>,
    now: Mutex<Now>,
    /// Snapshots are drawn one at a time, so that any number of viewers leave the camera its turns.
    drawing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Now {
    state: CameraState,
    /// Why the camera is down.
    error: Option<String>,
    latest: Option<Arc<Latest>>,
    /// How many frames the model has seen.
    taken: u64,
    rates: Rates,
    /// The first warning of each kind since the camera was last down.
    warnings: Vec<Warning>,
    recording_fault: Option<Warning>,
    has_logged_slowness: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Camera)]
pub struct CameraReport {
    pub name: String,
    pub state: CameraState,
    /// The frames a second that the model has seen, over the last ten seconds.
    pub fps: f64,
    /// Those that it had no time for.
    pub dropped_fps: f64,
    counts: DayCounts,
    /// The camera's lines, as its `line` option has them.
    line: Vec<String>,
    zone: Vec<String>,
    /// Why it is down.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<WarningSchema>, required = false)]
    warnings: Vec<Warning>,
    #[serde(skip)]
    pub is_too_slow: bool,
}

/// The totals since local midnight.
#[derive(Serialize, ToSchema)]
struct DayCounts {
    lines: BTreeMap<String, LineTotals>,
    zones: BTreeMap<String, ZoneNow>,
}

#[derive(Serialize, ToSchema)]
struct ZoneNow {
    /// How many objects the latest frame shows in the zone. It is 0 while the camera is down.
    inside: u64,
    #[serde(flatten)]
    totals: ZoneTotals,
}

impl CameraStatus {
    pub(super) fn new(name: String, options: Options, events: Arc<Events>) -> Self {
        Self { name, options, events, now: Mutex::default(), drawing: Default::default() }
    }

    pub fn report(&self) -> CameraReport {
        let Totals { mut lines, mut zones } = self.today();
        let now = self.now.lock();
        let latest = now.latest.as_ref().filter(|_| now.state == CameraState::Live);
        let counts = latest.and_then(|latest| latest.found.counts.as_ref());
        let inside = |index: usize| counts.and_then(|counts| counts.zones.get(index)).map_or(0, |zone| zone.inside);
        let Options { line, zone, .. } = &self.options;
        let lines = line.iter().map(|line| (line.name.clone(), lines.remove(&line.name).unwrap_or_default()));
        let zones = zone.iter().enumerate().map(|(index, zone)| {
            (zone.name.clone(), ZoneNow { inside: inside(index), totals: zones.remove(&zone.name).unwrap_or_default() })
        });
        let ([fps, dropped_fps], slowness) = (now.rates.per_second(), self.slowness(&now));
        CameraReport {
            name: self.name.clone(),
            state: now.state,
            fps,
            dropped_fps,
            counts: DayCounts { lines: lines.collect(), zones: zones.collect() },
            line: line.iter().map(ToString::to_string).collect(),
            zone: zone.iter().map(ToString::to_string).collect(),
            error: now.error.clone(),
            is_too_slow: slowness.is_some(),
            warnings: now.warnings.iter().cloned().chain(slowness).chain(now.recording_fault.clone()).collect(),
        }
    }

    /// The latest frame as a JPEG, drawn with the camera's render, and the revision that has answered it.
    pub async fn snapshot(&self, with_figures: bool) -> Result<(Vec<u8>, String)> {
        let _turn = self.drawing.lock().await;
        let latest = self.now.lock().latest.clone();
        let none_yet = || Code::CameraDown.because(format!("camera {:?} has sent no frame yet", self.name));
        let latest = latest.ok_or_else(none_yet)?;
        let revision = latest.found.revision().into();
        Ok((latest.jpeg(with_figures.then(|| self.today())).await?, revision))
    }

    pub(super) fn today(&self) -> Totals {
        self.events.today(&self.name)
    }

    pub(super) fn publish(&self, at: Timestamp, fields: Map<String, serde_json::Value>) {
        self.events.publish(Subject::Camera(self.name.clone()), at, fields);
    }

    /// A frame may leave the model after its stream has broken, and then does not bring the camera up.
    pub(super) fn note_frame(&self, latest: Arc<Latest>, is_connected: bool) {
        let mut now = self.now.lock();
        warning::add_new(&mut now.warnings, latest.found.warnings.clone());
        now.taken += 1;
        now.latest = Some(latest);
        if is_connected && now.state != CameraState::Live {
            (now.state, now.error) = (CameraState::Live, None);
            tracing::info!("camera {:?} is live", self.name);
            self.publish(Timestamp::now(), Map::from_iter([("event".into(), "camera_up".into())]));
        }
    }

    /// Gives whether the reason is news. `why` must hold no secrets.
    pub(super) fn note_outage(&self, why: String) -> bool {
        let mut now = self.now.lock();
        if std::mem::replace(&mut now.state, CameraState::Down) != CameraState::Down {
            let fields = [("event".into(), "camera_down".into()), ("error".into(), why.clone().into())];
            self.publish(Timestamp::now(), Map::from_iter(fields));
        }
        (now.rates, now.warnings) = Default::default();
        now.error.replace(why) != now.error
    }

    /// Takes how many frames have arrived so far, about once a second.
    pub(super) fn measure(&self, arrived: u64) {
        let now = &mut *self.now.lock();
        if now.state == CameraState::Live {
            // The frames that `every` leaves out are not dropped for lack of time.
            let arrived = arrived / self.options.every as u64;
            now.rates.add(Sample { at: Instant::now(), arrived, taken: now.taken });
        }
        if let Some(Warning { code, message }) = self.slowness(now).filter(|_| !now.has_logged_slowness) {
            tracing::warn!(code, "camera {:?}: {message}", self.name);
            now.has_logged_slowness = true;
        }
        // A rate that hovers about the limit would otherwise fill the log.
        now.has_logged_slowness &= now.rates.per_second()[0] < 1.5 * MIN_COUNTING_FPS;
    }

    pub(super) fn note_recording(&self, fault: Option<String>) {
        self.now.lock().recording_fault = fault.map(|message| Warning { code: "not_recorded", message });
    }

    fn slowness(&self, now: &Now) -> Option<Warning> {
        let [fps, dropped_fps] = now.rates.per_second();
        // A camera that is set to exactly the least rate measures a little under it half of the time.
        let is_too_slow = self.options.counts() && now.rates.are_settled() && fps < 0.9 * MIN_COUNTING_FPS;
        let advice = match self.options.every {
            _ if dropped_fps >= 1.0 => "use a faster model, a GPU or fewer cameras",
            1 => "raise the camera's rate",
            _ => "lower `every`",
        };
        is_too_slow.then(|| Warning {
            code: "low_frame_rate",
            message: format!(
                "{fps} frames a second are seen and {dropped_fps} dropped, which is too few to count; {advice}"
            ),
        })
    }
}
