//! `/openapi.json`, and Swagger UI at `/docs`.

use std::collections::BTreeMap;
use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use utoipa::OpenApi;
use utoipa_swagger_ui::Config;

use super::{batch, error, inference, outputs, status, video};
use crate::error::Code;
use crate::formats::ErrorBody;
use crate::options::{Options, SETTINGS};

#[derive(OpenApi)]
#[openapi(
    paths(
        inference::by_file_id,
        inference::by_upload,
        batch::batch,
        video::by_file_id,
        video::by_upload,
        outputs::stored,
        status::models,
        status::alive,
        status::ready,
        status::metrics
    ),
    components(schemas(ErrorBody))
)]
struct Routes;

pub struct Spec(Value);

/// The routes' own descriptions, with the options and the errors added from their tables.
/// The defaults shown are this server's, because Swagger UI sends what it shows.
pub fn spec(defaults: &Options, needs_key: bool) -> Spec {
    let mut spec = json!(Routes::openapi());
    let routes = [
        ("/inference", "get"),
        ("/inference", "post"),
        ("/inference/batch", "post"),
        ("/video", "get"),
        ("/video", "post"),
    ];
    for (path, method) in routes {
        let operation = &mut spec["paths"][path][method];
        let own = operation["parameters"].as_array().cloned().unwrap_or_default();
        let options = SETTINGS.iter().map(|setting| {
            json!({"name": setting.name, "in": "query", "description": setting.help, "schema": (setting.schema)(defaults)})
        });
        operation["parameters"] = own.into_iter().chain(options).collect();
        add_errors(operation, Code::iter().filter(|&code| can_occur(code, path)));
    }
    add_errors(&mut spec["paths"]["/outputs/{name}"]["get"], [Code::FileNotFound, Code::TooManyOpenFiles]);
    add_errors(&mut spec["paths"]["/readyz"]["get"], [Code::BackendUnavailable]);
    if needs_key {
        spec["components"]["securitySchemes"] = json!({
            "bearer": {"type": "http", "scheme": "bearer"},
            "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        });
        spec["security"] = json!([{"bearer": []}, {"header": []}]);
        for probe in ["/healthz", "/readyz"] {
            spec["paths"][probe]["get"]["security"] = json!([]);
        }
        for guarded in ["/outputs/{name}", "/models", "/metrics"] {
            add_errors(&mut spec["paths"][guarded]["get"], [Code::Unauthorized]);
        }
    }
    Spec(spec)
}

fn can_occur(code: Code, path: &str) -> bool {
    match code {
        Code::RouteNotFound | Code::MethodNotAllowed | Code::ModelRefused | Code::ModelFailed | Code::StreamFailed => {
            false
        }
        Code::UnsupportedVideo | Code::DamagedVideo | Code::VideoTooLong | Code::FfmpegMissing => path == "/video",
        Code::UnsupportedPicture | Code::DamagedPicture | Code::UrlNotAllowed | Code::UrlFailed => path != "/video",
        _ => true,
    }
}

fn add_errors(operation: &mut Value, codes: impl IntoIterator<Item = Code>) {
    let mut by_status: BTreeMap<u16, Vec<&str>> = BTreeMap::new();
    for code in codes {
        by_status.entry(error::status(code).as_u16()).or_default().push(code.into());
    }
    for (status, names) in by_status {
        operation["responses"][status.to_string()] = json!({
            "description": names.join(", "),
            "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}},
        });
    }
}

pub async fn openapi(spec: web::Data<Spec>) -> HttpResponse {
    HttpResponse::Ok().json(&spec.0)
}

pub async fn swagger_ui(request: HttpRequest) -> HttpResponse {
    // The validator is an outside service.
    let config = Config::from("/openapi.json").validator_url("none").use_base_layout();
    let name = request.match_info().get("file");
    let Ok(Some(file)) = utoipa_swagger_ui::serve(name.unwrap_or_default(), Arc::new(config)) else {
        return HttpResponse::NotFound().finish();
    };
    let body = match name {
        // At `/docs`, with no slash after it, the page's relative links need a base.
        None => String::from_utf8_lossy(&file.bytes).replace("<head>", "<head><base href=\"/docs/\">").into_bytes(),
        Some(_) => file.bytes.into_owned(),
    };
    HttpResponse::Ok().content_type(file.content_type).body(body)
}
