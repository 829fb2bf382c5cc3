//! `/cameras/NAME/counts`: a camera's totals by wall-clock time.

use std::ops::Range;
use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse, web};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use seggate_engine::tasks::blocking;
use seggate_vision::error::{Code, Result};
use serde::Serialize;
use utoipa::ToSchema;

use crate::events::{Periods, Step, Totals};
use crate::formats::{JSON, as_text, csv, to_json};
use crate::http::error::ApiError;
use crate::http::query::{query, refuse_others, take};
use crate::http::service::Service;

#[derive(Serialize, ToSchema)]
struct CameraCounts {
    camera: String,
    #[serde(flatten)]
    all: Period,
    periods: Vec<Period>,
}

#[derive(Serialize, ToSchema)]
struct Period {
    /// RFC 3339, with the offset of the server's time zone.
    from: String,
    /// An event at exactly this time is in the next period.
    to: String,
    #[serde(flatten)]
    totals: Totals,
}

/// A camera's totals by wall-clock time
///
/// They are the sums of its stored events. Dates, days and hours are those of the server's time zone.
#[utoipa::path(
    get,
    path = "/cameras/{name}/counts",
    tag = "cameras",
    operation_id = "get_camera_counts",
    params(
        ("name" = String, Path),
        ("from" = Option<String>, Query, nullable = false, description = "A date or an RFC 3339 time; by default the last midnight before `to`"),
        ("to" = Option<String>, Query, nullable = false, description = "A date, whose whole day counts, or an RFC 3339 time; by default now"),
        ("by" = Option<String>, Query, nullable = false, description = "`minute`, `hour` (the default) or `day`, for up to 10,080 periods"),
        ("format" = Option<String>, Query, nullable = false, description = "`json` (the default) or `csv`"),
    ),
    responses((status = OK, description = "The totals", content((CameraCounts = "application/json"), (String = "text/csv")))),
)]
pub async fn counts(
    request: HttpRequest,
    name: web::Path<String>,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let (camera, zone, mut pairs) = (name.into_inner(), service.events.zone.clone(), query(&request));
    service.cameras.find(&camera)?;
    // A form sends a field that was left blank as an empty value.
    pairs.retain(|(_, value)| !value.is_empty());
    let (from, to) = (take(&mut pairs, "from")?, take(&mut pairs, "to")?);
    let step = take(&mut pairs, "by")?.map_or(Ok(Step::Hour), |step| step.parse());
    let step = step.map_err(|_| Code::BadOption.because("by must be minute, hour or day"))?;
    let is_csv = match take(&mut pairs, "format")?.as_deref() {
        None | Some("json") => false,
        Some("csv") => true,
        Some(_) => return Err(Code::BadOption.because("format must be json or csv").into()),
    };
    refuse_others(&pairs, "from, to, by and format")?;

    let periods = Arc::new(Periods::new(from.as_deref(), to.as_deref(), step, &zone, Timestamp::now())?);
    let (all, each) = service.events.totals(camera.clone(), Arc::clone(&periods)).await?;
    let body = blocking(move || {
        let each = periods.iter().zip(each).map(|(span, totals)| Period::new(span, totals, &zone)).collect();
        let counts = CameraCounts { camera, all: Period::new(periods.span(), all, &zone), periods: each };
        if is_csv { counts.to_csv() } else { to_json(&counts) }
    });
    let (body, media_type) = (body.await??, if is_csv { "text/csv; charset=utf-8" } else { JSON });
    Ok(HttpResponse::Ok().content_type(media_type).insert_header(("Cache-Control", "no-store")).body(body))
}

impl Period {
    fn new(span: Range<Timestamp>, totals: Totals, zone: &TimeZone) -> Self {
        let [from, to] = [span.start, span.end].map(|at| at.display_with_offset(zone.to_offset(at)).to_string());
        Self { from, to, totals }
    }
}

impl CameraCounts {
    /// Each period has a row for each line and zone that has an event in any period, so a chart has no gaps.
    fn to_csv(&self) -> Result<Vec<u8>> {
        let header = ["from", "to", "name", "to_right", "to_left", "entered", "exited", "dwelt", "mean_seconds"];
        let rows = self.periods.iter().flat_map(|Period { from, to, totals }| {
            let lines = self.all.totals.lines.keys().map(|name| {
                let line = totals.lines.get(name).cloned().unwrap_or_default();
                (name, [Some(line.to_right as f64), Some(line.to_left as f64), None, None, None, None])
            });
            let zones = self.all.totals.zones.keys().map(|name| {
                let zone = totals.zones.get(name).cloned().unwrap_or_default();
                let [entered, exited, dwelt] = [zone.entered, zone.exited, zone.dwelt].map(|count| Some(count as f64));
                (name, [None, None, entered, exited, dwelt, (zone.exited > 0).then_some(zone.mean_seconds)])
            });
            lines.chain(zones).map(|(name, figures)| {
                let figures = figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default());
                [from.clone(), to.clone(), as_text(name.clone())].into_iter().chain(figures).collect::<Vec<_>>()
            })
        });
        csv(std::iter::once(header.map(String::from).to_vec()).chain(rows))
    }
}
