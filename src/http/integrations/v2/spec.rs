//! `/v2` in OpenAPI. Its messages are the Open Inference Protocol's, so only their outline is given.

use serde_json::{Value, json};

use super::routes::MODEL_PATHS;

/// The name of each route under a model, what follows the model's path, and its summary.
const MODEL_ROUTES: [(&str, &str, &str); 5] = [
    ("model", "", "A model's tensors"),
    ("model_ready", "/ready", "Whether a model can serve"),
    ("config", "/config", "A model's configuration, as Triton gives it"),
    ("stats", "/stats", "A passed-through model's statistics, as Triton gives them"),
    ("infer", "/infer", "Run a model; a segmentation model takes a picture file as base64"),
];

pub fn paths() -> Vec<(String, Value)> {
    let mut paths = vec![
        ("/v2".into(), json!({"get": operation("server", "The server's name and extensions")})),
        ("/v2/health/live".into(), json!({"get": operation("live", "Whether the gateway is alive")})),
        ("/v2/health/ready".into(), json!({"get": operation("ready", "Whether any model can serve")})),
    ];
    for (model, (id_ending, parts)) in
        MODEL_PATHS.into_iter().zip([("", &["name"][..]), ("_of_version", &["name", "version"])])
    {
        for (id, ending, summary) in MODEL_ROUTES {
            let mut operation = operation(&format!("{id}{id_ending}"), summary);
            let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
            operation["parameters"] = parts.iter().map(parameter).collect();
            let method = if id == "infer" { "post" } else { "get" };
            if method == "post" {
                operation["requestBody"] = inference_request();
                operation["responses"]["200"]["content"]["application/octet-stream"] = json!({});
            }
            paths.push((format!("{model}{ending}"), json!({method: operation})));
        }
    }
    paths
}

fn operation(id: &str, summary: &str) -> Value {
    let as_json = |schema: Value| json!({"application/json": {"schema": schema}});
    json!({
        "tags": ["v2"],
        "operationId": format!("v2_{id}"),
        "summary": summary,
        "responses": {
            "200": {"description": "As the Open Inference Protocol defines it", "content": as_json(json!({"type": "object"}))},
            "default": {"description": "An error", "content": as_json(json!({"$ref": "#/components/schemas/ErrorBody"}))},
        },
    })
}

fn inference_request() -> Value {
    let objects = json!({"type": "array", "items": {"type": "object"}});
    let properties =
        json!({"id": {"type": "string"}, "inputs": objects, "outputs": objects, "parameters": {"type": "object"}});
    let input = json!({"name": "image", "datatype": "BYTES", "shape": [1], "data": ["BASE64"]});
    json!({"required": true, "content": {"application/json": {
        "schema": {"type": "object", "required": ["inputs"], "properties": properties},
        "example": {"inputs": [input], "parameters": {}},
    }}})
}
