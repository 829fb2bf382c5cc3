//! `/outputs`: stored results.

use actix_files::HttpRange;
use actix_web::body::SizedStream;
use actix_web::http::StatusCode;
use actix_web::http::header::{ACCEPT_RANGES, CONTENT_RANGE, ETAG, IF_NONE_MATCH, IF_RANGE, RANGE};
use actix_web::{HttpRequest, HttpResponse, web};
use mime_guess::{Mime, mime};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use seggate_vision::digest::sha256;
use seggate_vision::error::{Code, Result, unreadable};
use seggate_vision::read_at::StoredFile;
use tokio::time::Instant;

use crate::http::body::upload::PictureFile;
use crate::http::error::ApiError;
use crate::http::service::Service;
use crate::storage::{RelativePath, answered_by, pieces};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// What seggate writes. Whatever else is in the folder is not its to hand out.
const SERVED_ENDINGS: [&str; 10] =
    [".jsonl", ".png", ".txt", ".jpg", ".json", ".mp4", ".csv", ".geojson", ".pgw", ".png.aux.xml"];

/// A later request may replace the file.
const ASK_EACH_TIME: (&str, &str) = ("Cache-Control", "no-cache");

/// `prefix` is that of a proxy, or empty.
pub fn url(prefix: &str, name: &RelativePath) -> String {
    let parts = name.parts().map(|part| format!("/{}", percent_encode(part.as_encoded_bytes(), ESCAPED)));
    format!("{prefix}/outputs{}", parts.collect::<String>())
}

/// Fetch a stored result
#[utoipa::path(
    get,
    path = "/outputs/{name}",
    tag = "inference",
    params(("name" = String, Path, example = "test-seg.png", description = "A path under the outputs folder")),
    responses((status = OK, description = "The file", content((PictureFile = "image/png"), (String = "text/plain")))),
)]
pub async fn stored(
    request: HttpRequest,
    name: web::Path<String>,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let missing = || Code::FileNotFound.because(format!("there is no result {:?}", name.as_str()));
    let is_result =
        |name: &RelativePath| SERVED_ENDINGS.iter().any(|&served| name.path().to_string_lossy().ends_with(served));
    let name = RelativePath::new(name.as_str()).ok().filter(is_result).ok_or_else(missing)?;
    let path = name.path();
    let media_type = match path.extension() {
        Some(extension) if extension == "jsonl" => "application/x-ndjson".parse().map_err(|_| missing())?,
        Some(extension) if extension == "txt" => mime::TEXT_PLAIN_UTF_8,
        Some(extension) if extension == "csv" => mime::TEXT_CSV_UTF_8,
        _ => mime_guess::from_path(path).first_or_text_plain(),
    };
    let deadline = Instant::now() + service.segmenter.limits.deadline;
    let file = answered_by(deadline, service.folders.outputs.open(&name)).await?;
    reply_with(file, media_type, &request)
}

/// A player asks for ranges of a video.
fn reply_with(file: StoredFile, media_type: Mime, request: &HttpRequest) -> Result<HttpResponse, ApiError> {
    let (length, tag) = (file.length(), format!("\"{:.32}\"", sha256(file.revision().as_bytes()).map_err(unreadable)?));
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let mut reply = HttpResponse::Ok();
    reply
        .content_type(media_type)
        .insert_header(ASK_EACH_TIME)
        .insert_header((ACCEPT_RANGES, "bytes"))
        .insert_header((ETAG, &*tag));
    if header(IF_NONE_MATCH) == Some(&tag) {
        return Ok(reply.status(StatusCode::NOT_MODIFIED).finish());
    }
    let wanted = header(RANGE).filter(|_| header(IF_RANGE).is_none_or(|known| known == tag));
    let range = match wanted.map(|wanted| HttpRange::parse(wanted, length).ok()?.first().copied()) {
        None => 0..length,
        Some(Some(HttpRange { start, length: count })) if count > 0 => {
            reply
                .status(StatusCode::PARTIAL_CONTENT)
                .insert_header((CONTENT_RANGE, format!("bytes {start}-{}/{length}", start + count - 1)));
            start..start + count
        }
        Some(_) => {
            return Ok(reply
                .status(StatusCode::RANGE_NOT_SATISFIABLE)
                .insert_header((CONTENT_RANGE, format!("bytes */{length}")))
                .finish());
        }
    };
    Ok(reply.body(SizedStream::new(range.end - range.start, pieces(file, range))))
}
