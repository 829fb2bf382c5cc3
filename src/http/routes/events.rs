//! `/events`: the events of cameras and jobs, as server-sent events.

use std::sync::Arc;
use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use seggate_engine::pipeline::busy;
use seggate_vision::error::{Code, Result};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::jobs;
use crate::events::{Event, Follower};
use crate::http::access::Access;
use crate::http::error::ApiError;
use crate::http::query::{query, refuse_others, take};
use crate::http::service::Service;

const MAX_STREAMS: usize = 256;
/// A proxy closes a reply that stays silent; nginx does so after 60 seconds.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);
/// A comment, which clients skip.
const KEEP_ALIVE: Bytes = Bytes::from_static(b":\n\n");

static STREAMS: Semaphore = Semaphore::const_new(MAX_STREAMS);

/// Follow the events of cameras and jobs
///
/// Each is a server-sent event whose data is a JSON object. An API key gets the cameras' events, and those of its own
/// jobs. Without keys, a job's events come only with `job`.
#[utoipa::path(
    get,
    path = "/events",
    tag = "events",
    operation_id = "follow_events",
    params(
        ("job" = Option<String>, Query, nullable = false, description = "Only this job's events, also if it has just ended"),
        ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "The id of the event to go on after"),
    ),
    responses((status = OK, description = "The events, until the server stops", content((String = "text/event-stream")))),
)]
pub async fn follow(
    request: HttpRequest,
    service: web::Data<Service>,
    access: web::Data<Access>,
) -> Result<HttpResponse, ApiError> {
    let mut pairs = query(&request);
    let job = take(&mut pairs, "job")?.as_deref().map(jobs::parse_id).transpose()?;
    refuse_others(&pairs, "job")?;
    let after = last_event_number(&request)?.or(job.map(|_| service.events.number_before_recent()));
    let client = Client {
        follower: service.events.follow(after),
        owner: jobs::owner(&request, &access).map(String::from),
        job: job.map(|id| id.simple().to_string()),
        _turn: STREAMS.try_acquire().map_err(|_| busy(&format!("{MAX_STREAMS} clients already follow /events")))?,
    };
    let pieces = stream::unfold(client, async |mut client| {
        let piece = timeout(KEEP_ALIVE_INTERVAL, client.next_piece()).await.unwrap_or(Ok(KEEP_ALIVE));
        Some((piece, client))
    });
    // The first comment sends the head through proxies that wait for a body.
    let pieces = stream::iter([Ok(KEEP_ALIVE)]).chain(pieces).take_until(service.stopping.clone().cancelled_owned());
    let mut reply = HttpResponse::Ok();
    reply.content_type("text/event-stream").insert_header(("Cache-Control", "no-store"));
    Ok(reply.insert_header(("X-Accel-Buffering", "no")).force_close().streaming(pieces))
}

fn last_event_number(request: &HttpRequest) -> Result<Option<u64>> {
    let Some(id) = request.headers().get("last-event-id").filter(|id| !id.is_empty()) else { return Ok(None) };
    let number = id.to_str().ok().and_then(Event::number_in);
    number.map(Some).ok_or_else(|| Code::BadRequest.because("Last-Event-ID must be the id of an event"))
}

struct Client {
    follower: Follower,
    /// The digest of the caller's API key, if the server has keys.
    owner: Option<String>,
    job: Option<String>,
    _turn: SemaphorePermit<'static>,
}

impl Client {
    async fn next_piece(&mut self) -> std::io::Result<Bytes> {
        loop {
            let batch = self.follower.next().await?;
            let message = |event: &Arc<Event>| format!("id: {}\ndata: {}\n\n", event.id, event.json);
            let piece: String = batch.iter().filter(|event| self.gets(event)).map(message).collect();
            if !piece.is_empty() {
                return Ok(piece.into());
            }
        }
    }

    fn gets(&self, event: &Event) -> bool {
        let is_asked_for = self.job.is_none() || self.job == event.job;
        // Without keys, a job's id is all that guards its results, so only a client that knows the id is told of the job.
        let is_own_job = if self.owner.is_some() { self.owner == event.owner } else { self.job.is_some() };
        is_asked_for && (event.job.is_none() || is_own_job)
    }
}
