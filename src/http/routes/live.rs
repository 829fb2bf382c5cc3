//! `/live`: a WebSocket that takes a live video's frames as pictures, and gives each one's line.

use std::time::Duration;

use actix_web::http::header::SEC_WEBSOCKET_PROTOCOL;
use actix_web::{HttpRequest, HttpResponse, web};
use seggate_engine::pipeline::LongRunSlot;
use seggate_engine::tasks::stopped;
use seggate_vision::error::{Code, Error, Result};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use crate::http::access::Access;
use crate::http::error::ApiError;
use crate::http::query::query;
use crate::http::service::Service;
use crate::http::socket::{Received, Socket};
use crate::http::trace::Trace;
use crate::runs::{SentFrames, SentPicture};

/// The start of the subprotocol that carries an API key. The key follows in hexadecimal, since a subprotocol may not
/// have every letter that a key may.
const KEY_PROTOCOL: &str = "seggate.key.";
/// While so many frames wait for their lines, no more are read.
const MAX_UNANSWERED: usize = 4;

/// Segment and track frames as they are sent, over a WebSocket
///
/// Send each frame as a picture in a binary message. Its line comes back as a text message: that of `/video`, with
/// the `counts` so far if there is a `line` or a `zone`. The text message `end` gives the last line. An error is the
/// last message too. Nothing is stored. A browser offers the subprotocols `seggate` and `seggate.key.HEX` in place of
/// a key's header, where `HEX` is the key in hexadecimal.
#[utoipa::path(
    get,
    path = "/live",
    tag = "video",
    operation_id = "live",
    responses((status = SWITCHING_PROTOCOLS, description = "The WebSocket is open")),
)]
pub async fn open(
    request: HttpRequest,
    payload: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
    access: web::Data<Access>,
) -> Result<HttpResponse, ApiError> {
    access.check_origin(&request)?;
    access.check(request.headers(), key_in_protocols(&request).as_deref())?;
    let options = service.segmenter.catalog.options(query(&request))?;
    let model = service.segmenter.catalog.find(options.model.as_deref())?;
    trace.set_model(&model.name);
    let version = options.version.clone();
    let frames = SentFrames::new(service.tools.clone(), options, trace.id.clone())?;
    // As a video does, the frames wait for a backend that goes away, but do not begin without one.
    model.profile(version.as_deref()).await?;
    let slot = service.segmenter.long_run_slot()?;
    // The handshake is checked last, so that a page can learn of any other refusal from a plain request.
    let (response, mut socket) = Socket::accept(&request, payload, &service)?;

    actix_web::rt::spawn(async move {
        let ending = tokio::select! {
            ending = converse(&mut socket, frames, slot, &service) => ending,
            () = service.stopping.cancelled() => Err(Code::ShuttingDown.because("the gateway is stopping; connect again")),
        };
        let error = ending.err();
        let code = error.as_ref().map(|error| <&str>::from(error.code));
        tracing::info!(request_id = trace.id, code, "live frames ended");
        socket.close(error.as_ref()).await;
    });
    Ok(response)
}

fn key_in_protocols(request: &HttpRequest) -> Option<String> {
    let headers = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).filter_map(|header| header.to_str().ok());
    let key = headers.flat_map(|header| header.split(',')).find_map(|name| name.trim().strip_prefix(KEY_PROTOCOL))?;
    String::from_utf8(hex::decode(key).ok()?).ok()
}

/// Passes pictures in and lines out, until the last line is sent or the client has left. The work and its slot end
/// with this future.
async fn converse(socket: &mut Socket, frames: SentFrames, slot: LongRunSlot, service: &Service) -> Result<()> {
    let (pictures, received_pictures) = mpsc::channel(MAX_UNANSWERED);
    let (line_sender, mut lines) = mpsc::channel(1);
    let run = AbortOnDropHandle::new(service.segmenter.spawn(frames.run(slot, received_pictures, line_sender)));
    // This is `None` once the client has sent `end`.
    let mut pictures = Some(pictures);
    let patience = service.incoming.client_timeout;
    let (mut unanswered, mut first_arrival, mut next_frame_due) = (0, None, Instant::now() + patience);
    loop {
        tokio::select! {
            line = lines.recv() => {
                let Some(line) = line else { break };
                socket.send(line).await?;
                unanswered -= 1;
                next_frame_due = Instant::now() + patience;
            }
            received = socket.receive(), if unanswered < MAX_UNANSWERED => match (received?, &pictures) {
                (Received::Closed, _) => return Ok(()),
                (Received::File(file), Some(pictures)) => {
                    let time = first_arrival.get_or_insert_with(Instant::now).elapsed();
                    // The channel has room. A run that has failed takes nothing, and gives its error below.
                    _ = pictures.try_send(SentPicture { file, time });
                    unanswered += 1;
                }
                (Received::Text(text), _) if text.trim_ascii() == b"end" => pictures = None,
                _ => return Err(Code::BadRequest.because("send each frame as a binary message, and last the text `end`")),
            },
            () = sleep_until(next_frame_due), if unanswered == 0 && pictures.is_some() => return Err(idle(patience)),
        }
    }
    socket.send(run.await.map_err(stopped)??).await
}

fn idle(patience: Duration) -> Error {
    Code::ClientTooSlow.because(format!("no whole frame came for {patience:?} (--client-timeout)"))
}
