//! Swagger UI at `/docs`.

use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse};
use utoipa_swagger_ui::Config;

use crate::http::prefix;
use crate::http::trace::Trace;

/// Without this tag, a phone lays the page out for a desktop and shrinks it.
const VIEWPORT: &str = r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#;
/// Without this, the choice of a body's type makes the page wider than a phone.
const WRAPPING: &str = "<style>.swagger-ui .opblock-section-header { flex-wrap: wrap; }</style>";

pub async fn asset(request: HttpRequest, Trace { prefix, .. }: Trace) -> HttpResponse {
    // The validator is an outside service. Highlighting a reply with many polygons would hang the browser.
    let config = Config::from(format!("{prefix}/openapi.json")).validator_url("none").with_syntax_highlight(false);
    let name = request.match_info().get("file");
    let Ok(Some(file)) = utoipa_swagger_ui::serve(name.unwrap_or_default(), Arc::new(config.use_base_layout())) else {
        return HttpResponse::NotFound().finish();
    };
    let body = match name {
        // At `/docs`, with no slash after it, the page's relative links need a base.
        None => {
            let head = format!("<head><base href=\"{prefix}/docs/\">{VIEWPORT}{WRAPPING}");
            String::from_utf8_lossy(&file.bytes).replace("<head>", &head).into_bytes()
        }
        Some(_) => file.bytes.into_owned(),
    };
    HttpResponse::Ok().content_type(file.content_type).insert_header(prefix::VARY).body(body)
}
