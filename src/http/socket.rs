//! A WebSocket that takes files and gives JSON lines, within the limits on size, memory and pace.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_web::error::PayloadError;
use actix_web::{FromRequest, HttpRequest, HttpResponse, dev, web};
use actix_ws::{CloseCode, Item, Message, MessageStream, ProtocolError, Session};
use bytes::Bytes;
use futures_util::StreamExt;
use seggate_engine::pipeline::{Intake, Reservation, Segmenter, busy};
use seggate_vision::error::{Code, Error, Result};
use tokio::time::timeout;

use super::service::Service;
use crate::formats::{ErrorBody, json_line};

/// The subprotocol that the server chooses. A browser that offers a key as another must be answered with one.
const PROTOCOL: &str = "seggate";

pub enum Received {
    File(Bytes),
    Text(Bytes),
    /// The client has left.
    Closed,
}

pub struct Socket {
    segmenter: Arc<Segmenter>,
    client_timeout: Duration,
    session: Session,
    messages: MessageStream,
    /// The bytes that have arrived and are no whole WebSocket frame yet, with their memory.
    unparsed: Rc<RefCell<(u64, Reservation)>>,
    /// The message whose fragments are arriving.
    partial: Option<Partial>,
}

struct Partial {
    bytes: Vec<u8>,
    intake: Intake,
    is_text: bool,
}

impl Socket {
    /// Gives the reply that opens the connection. Fails if the request is no WebSocket's handshake.
    pub fn accept(request: &HttpRequest, payload: web::Payload, service: &Service) -> Result<(HttpResponse, Self)> {
        let segmenter = Arc::clone(&service.segmenter);
        let unparsed = Rc::new(RefCell::new((0, segmenter.reserve_scratch(0)?)));
        let shared = Rc::clone(&unparsed);
        let counted = payload.map(move |chunk| {
            let (chunk, (bytes, memory)) = (chunk?, &mut *shared.borrow_mut());
            *bytes += chunk.len() as u64;
            memory.grow_to(*bytes).map(|()| chunk).map_err(|_| PayloadError::Overflow)
        });
        let accepted = web::Payload::from_request(request, &mut dev::Payload::from(counted.boxed_local()))
            .into_inner()
            .and_then(|payload| actix_ws::handle_with_protocols(request, payload, &[PROTOCOL]));
        let (response, session, messages) = accepted.map_err(|cause| {
            let advice = "a proxy must pass the headers Upgrade and Connection on";
            Code::BadRequest.because(format!("this route is a WebSocket, and {advice}: {cause}"))
        })?;
        let messages = messages.max_frame_size(segmenter.limits.body_bytes as usize);
        let client_timeout = service.outgoing.client_timeout;
        Ok((response, Self { segmenter, client_timeout, session, messages, unparsed, partial: None }))
    }

    /// The next whole message. Nothing of it is lost if the future is dropped.
    pub async fn receive(&mut self) -> Result<Received> {
        loop {
            let message = match self.messages.next().await {
                Some(Ok(message)) => message,
                Some(Err(fault)) => return self.explain(fault),
                None => return Ok(Received::Closed),
            };
            self.unparsed.replace((0, self.segmenter.reserve_scratch(0)?));
            let (fragment, is_text, is_last) = match message {
                Message::Binary(bytes) => (bytes, false, true),
                Message::Text(text) => (text.into_bytes(), true, true),
                Message::Continuation(Item::FirstText(bytes)) => (bytes, true, false),
                Message::Continuation(Item::FirstBinary(bytes) | Item::Continue(bytes)) => (bytes, false, false),
                Message::Continuation(Item::Last(bytes)) => (bytes, false, true),
                Message::Close(_) => return Ok(Received::Closed),
                Message::Ping(bytes) => {
                    _ = self.session.pong(&bytes).await;
                    continue;
                }
                Message::Pong(_) | Message::Nop => continue,
            };
            let begin = || Partial { bytes: Vec::new(), intake: self.segmenter.intake(), is_text };
            let Partial { bytes, intake, .. } = self.partial.get_or_insert_with(begin);
            intake.grow_to((bytes.len() + fragment.len()) as u64)?;
            bytes.extend_from_slice(&fragment);
            if let Some(Partial { bytes, intake, is_text }) = self.partial.take_if(|_| is_last) {
                return Ok(if is_text { Received::Text } else { Received::File }(intake.finish(bytes)));
            }
        }
    }

    fn explain(&self, fault: ProtocolError) -> Result<Received> {
        match fault {
            ProtocolError::Overflow => self.segmenter.limits.check_body(u64::MAX).map(|()| Received::Closed),
            ProtocolError::Io(cause) => match cause.downcast::<PayloadError>() {
                Ok(PayloadError::Overflow) => Err(busy("its memory is taken (--max-memory-mib)")),
                Ok(_) => Ok(Received::Closed),
                Err(cause) => Err(unreadable(cause)),
            },
            other => Err(unreadable(other)),
        }
    }

    /// Sends a JSON line as one text message. Its memory stays counted while it waits for a slow client.
    pub async fn send(&mut self, line: Vec<u8>) -> Result<()> {
        let counted = self.segmenter.reserve_scratch(line.len() as u64)?.attach(line);
        let Ok(Message::Text(text)) = counted.try_into().map(Message::Text) else {
            return Err(Code::Internal.because("a line is no UTF-8; please report this"));
        };
        // That the client has left shows at the next `receive`.
        let patience = self.client_timeout;
        let sent = timeout(patience, self.session.text(text)).await.map(drop);
        sent.map_err(|_| Code::ClientTooSlow.because(format!("no line was taken for {patience:?} (--client-timeout)")))
    }

    /// Closes the connection, after the error's body if there is an error.
    pub async fn close(self, error: Option<&Error>) {
        let Self { mut session, client_timeout, .. } = self;
        let code = match error.map(|error| error.code) {
            None => CloseCode::Normal,
            Some(Code::ShuttingDown) => CloseCode::Away,
            Some(_) => CloseCode::Error,
        };
        let goodbye = async {
            if let Some(Ok(body)) = error.map(|error| json_line(ErrorBody::from(error), ())) {
                _ = session.text(String::from_utf8_lossy(&body).into_owned()).await;
            }
            session.close(Some(code.into())).await
        };
        _ = timeout(client_timeout, goodbye).await;
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Code::BadRequest.because(format!("a message cannot be read: {cause}"))
}
