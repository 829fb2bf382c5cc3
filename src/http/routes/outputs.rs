//! `/outputs`: stored results.

use actix_files::NamedFile;
use actix_web::{HttpRequest, HttpResponse, Responder, web};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::error::{Code, Result};
use crate::http::body::upload::PictureFile;
use crate::http::service::Service;
use crate::storage::RelativePath;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// What seggate writes. Whatever else is in the folder is not its to hand out.
const SERVED_ENDINGS: [&str; 9] = [".png", ".txt", ".jpg", ".json", ".mp4", ".csv", ".geojson", ".pgw", ".png.aux.xml"];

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
) -> Result<HttpResponse> {
    let missing = || Code::FileNotFound.because(format!("there is no result {:?}", name.as_str()));
    let is_result =
        |name: &RelativePath| SERVED_ENDINGS.iter().any(|&served| name.path().to_string_lossy().ends_with(served));
    let name = RelativePath::new(name.as_str()).ok().filter(is_result).ok_or_else(missing)?;
    let file = web::block(move || {
        let file = NamedFile::from_file(service.folders.outputs.open(&name)?, name.path());
        file.map_err(|cause| Code::FileNotFound.because(format!("{name} cannot be read: {cause}")))
    });
    // A later request may replace the file, so caches must ask each time.
    let file = file.await??.disable_content_disposition().customize().insert_header(("Cache-Control", "no-cache"));
    Ok(file.respond_to(&request).map_into_boxed_body())
}
