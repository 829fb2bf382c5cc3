//! `/openapi.json`

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web};
use seggate_engine::options::{Format, Options, SETTINGS, Setting};
use seggate_vision::error::Code;
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use utoipa::OpenApi;

use super::integrations::v2;
use super::routes::{batch, cameras, events, inference, jobs, live, outputs, status, totals, video};
use super::trace::Trace;
use super::{error, prefix};
use crate::formats::ErrorBody;

const MULTIPART: &str = "multipart/form-data";

#[derive(OpenApi)]
#[openapi(
    paths(
        inference::by_file_id,
        inference::by_upload,
        batch::batch,
        video::by_file_id,
        video::by_upload,
        live::open,
        jobs::submit,
        jobs::list,
        jobs::status,
        jobs::delete,
        cameras::list,
        cameras::state,
        cameras::snapshot,
        outputs::stored,
        events::follow,
        totals::counts,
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
pub fn spec(needs_key: bool) -> Spec {
    let mut spec = json!(Routes::openapi());
    let routes = [
        ("/inference", "get"),
        ("/inference", "post"),
        ("/inference/batch", "post"),
        ("/video", "get"),
        ("/video", "post"),
        ("/live", "get"),
        ("/jobs", "post"),
    ];
    for (path, method) in routes {
        let operation = &mut spec["paths"][path][method];
        let own = operation["parameters"].as_array().cloned().unwrap_or_default();
        operation["parameters"] = own.into_iter().chain(SETTINGS.iter().map(parameter)).collect();
        add_errors(operation, Code::iter().filter(|&code| can_occur(code, path)));
        if let Some(result) = operation["responses"].get_mut("200") {
            let description = "The revision of the model that has answered, as `/models` names it";
            result["headers"] =
                json!({"X-Seggate-Revision": {"description": description, "schema": {"type": "string"}}});
        }
        if let Some(body) = operation.get_mut("requestBody") {
            offer_a_form(body);
        }
    }
    for format in inference::FORMATS_WITH_PATHS {
        spec["paths"][format!("/inference/{format}")] = with_fixed_format(&spec["paths"]["/inference"], format);
    }
    for (path, operations) in v2::spec::paths() {
        spec["paths"][path] = operations;
    }
    add_errors(
        &mut spec["paths"]["/outputs/{name}"]["get"],
        [Code::FileNotFound, Code::TooManyOpenFiles, Code::StorageFailed],
    );
    for method in ["get", "delete"] {
        let codes = [Code::JobNotFound, Code::StorageFailed].into_iter().chain(needs_key.then_some(Code::Unauthorized));
        add_errors(&mut spec["paths"]["/jobs/{id}"][method], codes);
    }
    let codes = [Code::BadOption, Code::Unauthorized, Code::JobNotFound, Code::RouteNotFound, Code::StorageFailed];
    add_errors(&mut spec["paths"]["/jobs"]["get"], codes);
    add_errors(&mut spec["paths"]["/cameras/{name}"]["get"], [Code::CameraNotFound]);
    let codes = [Code::CameraNotFound, Code::TooManyObjects, Code::CameraDown];
    add_errors(&mut spec["paths"]["/cameras/{name}/snapshot.jpg"]["get"], codes);
    add_errors(&mut spec["paths"]["/readyz"]["get"], [Code::BackendUnavailable]);
    let codes = [Code::BadOption, Code::BadRequest, Code::Unauthorized, Code::JobNotFound, Code::Overloaded];
    add_errors(&mut spec["paths"]["/events"]["get"], codes);
    let codes = [Code::BadOption, Code::Unauthorized, Code::CameraNotFound, Code::StorageFailed];
    add_errors(&mut spec["paths"]["/cameras/{name}/counts"]["get"], codes);
    if needs_key {
        spec["components"]["securitySchemes"] = json!({
            "bearer": {"type": "http", "scheme": "bearer"},
            "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        });
        spec["security"] = json!([{"bearer": []}, {"header": []}]);
        for probe in ["/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"] {
            spec["paths"][probe]["get"]["security"] = json!([]);
        }
        for guarded in
            ["/outputs/{name}", "/models", "/metrics", "/cameras", "/cameras/{name}", "/cameras/{name}/snapshot.jpg"]
        {
            add_errors(&mut spec["paths"][guarded]["get"], [Code::Unauthorized]);
        }
    }
    Spec(spec)
}

/// Makes an upload's body fit for Swagger UI, which offers the first kind of body and sends nothing while a required
/// one is missing. The form has a button for the file, and a `url` or a `file_id` may stand in for the upload.
/// An `Option` in the route's own description would not do: Swagger UI shows a text box for a body that may be null.
fn offer_a_form(body: &mut Value) {
    body["required"] = false.into();
    if let Some(kinds) = body["content"].as_object_mut()
        && let Some(form) = kinds.shift_remove(MULTIPART)
    {
        kinds.shift_insert(0, MULTIPART.into(), form);
    }
}

/// The schema has no default. Clients send the one that they find there, to a model that may have its own.
fn parameter(setting: &Setting) -> Value {
    let mut schema = (setting.schema)(&Options::default());
    let usual = schema.as_object_mut().and_then(|schema| schema.shift_remove("default"));
    let note = usual.map(|usual| format!(". Unless `/models` gives the model another default, it is {usual}"));
    json!({"name": setting.name, "in": "query", "description": format!("{}{}", setting.help, note.unwrap_or_default()), "schema": schema})
}

/// A generated client reads all replies of an operation as one type, so each other type has operations of its own.
fn with_fixed_format(inference: &Value, format: Format) -> Value {
    let file = json!({"schema": {"type": "string", "format": "binary"}});
    let content = match format {
        Format::Yolo => json!({"text/plain": {"schema": {"type": "string"}}}),
        // openapi-python-client knows only the second.
        _ => json!({format!("image/{format}"): file, "application/octet-stream": file}),
    };
    let mut operations = inference.clone();
    for method in ["get", "post"] {
        let operation = &mut operations[method];
        operation["operationId"] =
            format!("{}_as_{format}", operation["operationId"].as_str().unwrap_or_default()).into();
        operation["summary"] = format!("The same as {} /inference?format={format}", method.to_uppercase()).into();
        operation["description"] = "For generated clients, which expect JSON from `/inference`.".into();
        operation["responses"]["200"] = json!({"description": "The result", "content": content});
        if let Some(parameters) = operation["parameters"].as_array_mut() {
            parameters.retain(|parameter| parameter["name"] != "format");
        }
    }
    operations
}

fn can_occur(code: Code, path: &str) -> bool {
    match code {
        Code::JobNotFound
        | Code::CameraNotFound
        | Code::CameraDown
        | Code::RouteNotFound
        | Code::MethodNotAllowed
        | Code::ModelRefused
        | Code::ModelFailed
        | Code::StreamFailed => false,
        Code::UnsupportedVideo | Code::DamagedVideo | Code::VideoTooLong | Code::FfmpegMissing => path == "/video",
        Code::UnsupportedPicture | Code::DamagedPicture => path != "/video",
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

pub async fn openapi(spec: web::Data<Spec>, trace: Trace) -> HttpResponse {
    let mut spec = spec.0.clone();
    if !trace.prefix.is_empty() {
        spec["servers"] = json!([{"url": trace.prefix}]);
    }
    HttpResponse::Ok().insert_header(prefix::VARY).json(spec)
}
