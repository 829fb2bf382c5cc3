//! The routes, options, error codes, replies and metrics.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};
use serde_json::{Map, Value, json};
use tonic::Status;

use super::record::{assert_keeps, fixture, set};
use crate::support::{Gateway, Reply, TEST_PNG, TIGHT_MASKS, fake, masks};

/// These are pinned as being there, with any value of the same type.
const VARYING_NUMBERS: [&str; 6] = ["process_time", "decode", "preprocess", "inference", "postprocess", "render"];
const VARYING_TEXTS: [&str; 3] = ["error", "note", "overlay_base64"];
const HEADERS: [&str; 5] = ["x-request-id", "server-timing", "retry-after", "www-authenticate", "cache-control"];

#[test]
fn the_spec_keeps_its_routes_options_and_error_codes() {
    let spec = Gateway::start(&[]).get("/openapi.json").json();
    let mut pinned = Map::new();
    for (path, methods) in spec["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                pinned.insert(format!("{method} {path} {}", parameter["name"].as_str().unwrap()), accepted(parameter));
            }
            for (status, response) in operation["responses"].as_object().unwrap() {
                let names = match status.as_str() {
                    "200" => set(response["content"].as_object().unwrap().keys().map(String::as_str)),
                    _ => set(response["description"].as_str().unwrap().split(", ")),
                };
                pinned.insert(format!("{method} {path} {status}"), names);
            }
        }
    }
    assert_keeps("spec.json", &pinned.into());
}

/// The values that a parameter takes. Defaults are pinned by `/models` and by the flags.
fn accepted(parameter: &Value) -> Value {
    let mut schema = parameter["schema"].as_object().unwrap().clone();
    schema.remove("default");
    if let Some(choices) = schema.get_mut("enum") {
        *choices = set(choices.as_array().unwrap().iter().map(|choice| choice.as_str().unwrap()));
    }
    schema.into()
}

#[test]
fn the_demo_answers_as_it_did() {
    let gateway = Gateway::start(&[]);
    gateway.write("inputs/empty.png", b"");
    gateway.write("inputs/text.png", b"these are words");
    let mut replies = get_each(
        &gateway,
        &[
            "/inference",
            "/inference?masks=rle&overlay=inline&classes=star,3&class_conf=ring:0.5",
            "/inference?resize=stretch&max_det=2&overlay=none",
            "/inference?format=coco&max_det=1&image_id=7",
            "/outputs/test-seg.txt",
            "/models",
            "/healthz",
            "/readyz",
            "/",
            "/docs",
            "/v2/health/live",
            "/v2/health/ready",
            "/v2/models/demo",
            "/v2/models/demo/config",
            "/v2/models/demo/versions/1/ready",
            "/v2/models/demo/stats",
            "/nowhere",
            "/inference?conf=2",
            "/inference?model=other",
            "/inference?file_id=gone.png",
            "/inference?file_id=empty.png",
            "/inference?file_id=text.png",
        ],
    );
    let server = gateway.get("/v2").json();
    let extensions = set(server["extensions"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()));
    replies.insert("/v2".into(), json!({"name": server["name"], "extensions": extensions}));
    replies.insert("DELETE /inference".into(), summary(&gateway.request(Method::DELETE, "/inference").into()));
    replies.insert("POST /inference".into(), summary(&gateway.post("max_det=1&overlay=none", TEST_PNG)));
    for field in ["file", "image"] {
        let form = Form::new().text("classes", "ring").part(field, Part::bytes(TEST_PNG).file_name("a.png"));
        let request = gateway.request(Method::POST, "/inference?overlay=none").multipart(form);
        replies.insert(format!("POST /inference, field {field}"), summary(&request.into()));
    }
    assert_keeps("demo.json", &replies.into());
}

/// Its outputs are so plain that every processor gives the same masks, to the pixel.
#[test]
fn the_small_model_gives_the_same_masks_and_pictures() {
    let gateway = Gateway::start(&["--model", &fixture("repository/plain/1/model.onnx"), "--inputs", &fixture("")]);
    let queries = [
        "masks=polygon&overlay=none",
        "masks=polygon&simplify=2&mask_threshold=0.9&overlay=none",
        "iou=1&conf=0.1&overlay=none",
        "agnostic=true&iou=0&overlay=none",
        "format=yolo",
        "format=png&boxes=false&labels=false&opacity=1",
        "format=png&render=cutout",
        "format=png&render=mask",
    ];
    let paths = queries.map(|query| format!("/inference?file_id=pictures/a.png&{query}"));
    let mut replies = get_each(&gateway, &paths.each_ref().map(String::as_str));

    for render in ["blur", "pixelate"] {
        let path = format!("/inference?file_id=pictures/a.png&format=png&render={render}");
        let reply = gateway.get(&format!("{path}&{TIGHT_MASKS}"));
        replies.insert(path, summary(&reply));
    }

    let picture = std::fs::read(fixture("pictures/a.png")).unwrap();
    let jpeg = image::load_from_memory(gateway.post("format=jpeg", picture.clone()).ok("image/jpeg")).unwrap();
    replies.insert("format=jpeg".into(), json!([jpeg.width(), jpeg.height()]));
    let inputs =
        json!([{"name": "image", "datatype": "BYTES", "shape": [1], "data": [BASE64_STANDARD.encode(picture)]}]);
    let parameters = json!({
        "conf": 0.1, "class_conf": "1:0.2", "iou": 0.5, "mask_threshold": 0.4, "max_det": 2, "classes": [0, 1],
        "agnostic": false, "resize": "stretch", "priority": 1,
    });
    let reply = gateway.infer("model", json!({"id": "7", "inputs": inputs, "parameters": parameters}));
    replies.insert("POST /v2/models/model/infer".into(), summary(&reply));
    assert_keeps("small-model.json", &replies.into());
}

#[test]
fn keys_and_passed_through_models_keep_their_errors() {
    let gateway = fake::gateway_for(&["--passthrough", "other"], |request| match request.id.as_str() {
        "refused" => Err(Status::invalid_argument("no")),
        "failed" => Err(Status::internal("no")),
        _ => Err(Status::unavailable("no")),
    });
    let mut replies = get_each(&Gateway::start(&["--api-keys", "key"]), &["/inference"]);
    for id in ["refused", "failed", "unavailable"] {
        replies.insert(id.into(), summary(&gateway.infer("other", json!({"id": id, "inputs": []}))));
    }
    assert_keeps("errors.json", &replies.into());
}

#[test]
fn the_metrics_keep_their_names_types_and_labels() {
    let gateway = Gateway::start(&[]);
    gateway.get("/inference").json();
    let mut metrics = Map::new();
    for line in gateway.get("/metrics").text("application/openmetrics-text").lines() {
        let words: Vec<&str> = line.split(' ').collect();
        match words[..] {
            ["#", "TYPE", name, kind] => _ = metrics.insert(name.into(), kind.into()),
            [series, _] if series != "#" && !series.contains("_bucket") => {
                metrics.entry(series).or_insert(true.into());
            }
            _ => {}
        }
    }
    assert_keeps("metrics.json", &metrics.into());
}

fn get_each(gateway: &Gateway, paths: &[&str]) -> Map<String, Value> {
    paths.iter().map(|&path| (path.to_owned(), summary(&gateway.get(path)))).collect()
}

fn summary(reply: &Reply) -> Value {
    let media_type = reply.headers["content-type"].to_str().unwrap().split(';').next().unwrap();
    let body = match media_type {
        "application/json" => comparable(serde_json::from_slice(&reply.body).unwrap()),
        "text/plain" => numbers(std::str::from_utf8(&reply.body).unwrap()),
        "image/png" => channel_means(&reply.body),
        _ => Value::Null,
    };
    let headers = set(HEADERS.into_iter().filter(|&name| reply.headers.contains_key(name)));
    json!({"status": reply.status, "type": media_type, "headers": headers, "body": body})
}

/// The same JSON, without what differs from run to run or from one processor to another.
pub fn comparable(value: Value) -> Value {
    match value {
        Value::Object(fields) if fields.contains_key("counts") => {
            let rle = Value::from(fields);
            let inside: Vec<usize> = (0..).zip(masks::from_rle(&rle)).filter(|&(_, on)| on).map(|(at, _)| at).collect();
            let mean_position = inside.iter().sum::<usize>() / inside.len().max(1);
            json!({"size": rle["size"], "pixels": inside.len(), "mean_position": mean_position})
        }
        Value::Object(fields) => {
            let field = |(name, value): (String, Value)| match value {
                Value::Number(_) if VARYING_NUMBERS.contains(&name.as_str()) => (name, json!("a number")),
                Value::String(_) if VARYING_TEXTS.contains(&name.as_str()) => (name, json!("text")),
                _ => (name, comparable(value)),
            };
            fields.into_iter().map(field).collect()
        }
        Value::Array(items) => items.into_iter().map(comparable).collect(),
        other => other,
    }
}

/// The numbers on each line.
pub fn numbers(text: &str) -> Value {
    text.lines().map(|line| line.split(' ').map(|word| word.parse::<f64>().unwrap()).collect::<Value>()).collect()
}

fn channel_means(file: &[u8]) -> Value {
    let picture = image::load_from_memory(file).unwrap();
    let channels = usize::from(picture.color().channel_count());
    let pixels = f64::from(picture.width() * picture.height());
    let mean = |channel: usize| {
        picture.as_bytes()[channel..].iter().step_by(channels).map(|&level| f64::from(level)).sum::<f64>() / pixels
    };
    json!({"width": picture.width(), "height": picture.height(), "means": (0..channels).map(mean).collect::<Value>()})
}
