//! The browser page at `/`, compiled into the binary.

use actix_web::{HttpRequest, HttpResponse};

/// The page loads nothing from elsewhere and runs no inline script, so a name that slipped into markup is inert.
const POLICY: &str = "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'";

macro_rules! assets {
    ($($folder:literal / $file:literal),* $(,)?) => {
        &[$(($file, include_bytes!(concat!("../../../", $folder, "/", $file)))),*]
    };
}

const ASSETS: &[(&str, &[u8])] = assets![
    "static" / "index.html",
    "static" / "style.css",
    "static" / "icon.svg",
    "static" / "advice.js",
    "static" / "api.js",
    "static" / "app.js",
    "static" / "camera.js",
    "static" / "cameras.js",
    "static" / "classes.js",
    "static" / "controls.js",
    "static" / "counts.js",
    "static" / "dom.js",
    "static" / "downloads.js",
    "static" / "drawing.js",
    "static" / "figures.js",
    "static" / "findings.js",
    "static" / "first-frame.js",
    "static" / "history.js",
    "static" / "intake.js",
    "static" / "job.js",
    "static" / "live.js",
    "static" / "models.js",
    "static" / "options.js",
    "static" / "picture-offers.js",
    "static" / "picture.js",
    "static" / "scene.js",
    "static" / "settings.js",
    "static" / "sketch.js",
    "static" / "snapshot.js",
    "static" / "source.js",
    "static" / "state.js",
    "static" / "status.js",
    "static" / "tracks.js",
    "static" / "transcript.js",
    "static" / "video.js",
    "static" / "zoom.js",
    "inputs" / "test.png",
    "inputs" / "astronaut.jpg",
];

pub async fn asset(request: HttpRequest) -> HttpResponse {
    let wanted = request.match_info().get("file").unwrap_or("index.html");
    let Some(&(name, bytes)) = ASSETS.iter().find(|(name, _)| *name == wanted) else {
        return HttpResponse::NotFound().finish();
    };
    HttpResponse::Ok()
        .content_type(actix_files::file_extension_to_mime(name.rsplit('.').next().unwrap_or_default()))
        .insert_header(("Content-Security-Policy", POLICY))
        .insert_header(("Cache-Control", "no-cache"))
        .body(bytes)
}
