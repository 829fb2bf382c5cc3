//! A reply on its way out. It stays counted until the client has taken it, or has taken too long.

use std::cell::RefCell;
use std::rc::Rc;

use actix_web::body::{BoxBody, SizedStream};
use actix_web::{HttpResponse, HttpResponseBuilder};
use bytes::Bytes;
use seggate_vision::error::Code;
use seggate_vision::warning::Warning;
use tokio::time::sleep_until;
use tokio_util::task::AbortOnDropHandle;

use super::transfer::Transfers;
use crate::formats::JSON;

const PIECE_BYTES: usize = 64 << 10;

pub const WARNING: &str = "x-seggate-warning";

/// The head of a result. Only `warnings` that the body has no place for are given, and each becomes a header.
pub fn result_head(media_type: &'static str, warnings: &[Warning]) -> HttpResponseBuilder {
    let mut head = HttpResponse::Ok();
    head.content_type(media_type).insert_header(("Cache-Control", "no-store"));
    for warning in warnings {
        head.append_header((WARNING, warning.code));
    }
    head
}

pub fn json_reply(json: Bytes, warnings: &[Warning], transfers: &Transfers) -> HttpResponse {
    result_head(JSON, warnings).body(reply_body(json, transfers))
}

pub fn reply_body(bytes: Bytes, transfers: &Transfers) -> BoxBody {
    let length = bytes.len();
    if length <= PIECE_BYTES {
        return BoxBody::new(bytes.to_vec());
    }
    // The stream is not polled while its client is not reading, so a timer has to take the bytes away.
    let shared = Rc::new(RefCell::new(Some(bytes)));
    let watched = Rc::clone(&shared);
    let mut transfer = transfers.start();
    let timer = AbortOnDropHandle::new(actix_web::rt::spawn(async move {
        sleep_until(transfer.slow_from.min(transfer.end)).await;
        if transfer.hold(length as u64).is_ok() {
            sleep_until(transfer.end).await;
        }
        watched.take();
    }));
    // Each piece is a copy, because a slice that waits for the socket would keep the whole reply in memory.
    let piece = move |start: usize| {
        let _until_sent = &timer;
        let piece =
            shared.borrow().as_ref().map(|all| Bytes::copy_from_slice(&all[start..length.min(start + PIECE_BYTES)]));
        piece.ok_or_else(|| Code::ClientTooSlow.because("a client took its reply too slowly (--client-timeout)"))
    };
    BoxBody::new(SizedStream::new(
        length as u64,
        futures_util::stream::iter((0..length).step_by(PIECE_BYTES).map(piece)),
    ))
}
