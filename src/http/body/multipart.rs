//! Multipart bodies, with the names of their parts as clients really send them.

use std::pin::pin;

use actix_multipart::{Field, Multipart};
use actix_web::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, ContentDisposition, HeaderMap, HeaderValue};
use actix_web::{HttpMessage, HttpRequest};
use bytes::Bytes;
use encoding_rs::Encoding;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use seggate_vision::error::Result;
use tokio::sync::mpsc;

pub fn is_multipart(request: &HttpRequest) -> bool {
    request.content_type().eq_ignore_ascii_case("multipart/form-data")
}

/// Gives what `read` makes of the parts, unless the body fails first.
pub async fn parse<T>(
    request: &HttpRequest,
    body: impl Stream<Item = Result<Bytes>>,
    read: impl AsyncFnOnce(Multipart) -> Result<T>,
) -> Result<T> {
    // The parser wants to own its input, so the body stays here, with its limits, and feeds it through a channel.
    let (sender, mut receiver) = mpsc::channel(1);
    let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
    tokio::select! {
        biased;
        Err(refusal) = feed(body, sender) => Err(refusal),
        parsed = read(Multipart::new(&as_mixed(request), chunks.map(Ok))) => parsed,
    }
}

async fn feed(body: impl Stream<Item = Result<Bytes>>, parser: mpsc::Sender<Bytes>) -> Result<()> {
    let mut body = pin!(body);
    while let Some(chunk) = body.try_next().await? {
        _ = parser.send(chunk).await;
    }
    Ok(())
}

/// As `form-data`, the parser would refuse a picture for its file name alone; as `mixed`, it leaves names to us.
fn as_mixed(request: &HttpRequest) -> HeaderMap {
    let given = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split_once(';'));
    let mixed = given.and_then(|(_, boundary)| HeaderValue::from_str(&format!("multipart/mixed;{boundary}")).ok());
    mixed.map(|value| (CONTENT_TYPE, value)).into_iter().collect()
}

/// The field's name and its file's. Windows programs send the second in their own code page.
pub fn names(field: &Field) -> (String, Option<String>) {
    let header = field.headers().get(CONTENT_DISPOSITION).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let parse = |text: &str| ContentDisposition::from_raw(&HeaderValue::from_str(text).ok()?).ok();
    // A file name that cannot be parsed is dropped, with all that follows it.
    let parse_before = |text: &str, parameter: &str| parse(text.split_once(parameter)?.0);
    let parsed = header.and_then(|text| {
        parse(&text).or_else(|| parse_before(&text, "; filename*")).or_else(|| parse_before(&text, "; filename"))
    });
    let Some(parsed) = parsed else { return Default::default() };
    (parsed.get_name().unwrap_or_default().to_owned(), file_name(&parsed))
}

/// .NET puts a name that is not ASCII in `filename*`, and only a MIME-encoded form of it in `filename`.
fn file_name(disposition: &ContentDisposition) -> Option<String> {
    let extended = disposition.get_filename_ext().filter(|name| !name.value.is_empty()).and_then(|name| {
        let encoding = Encoding::for_label(name.charset.to_string().as_bytes())?;
        encoding.decode_without_bom_handling_and_without_replacement(&name.value)
    });
    extended.as_deref().or(disposition.get_filename()).map(str::to_owned)
}
