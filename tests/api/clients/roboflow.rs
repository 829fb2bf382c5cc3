//! Roboflow's `inference-sdk`, and supervision.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Gateway, Reply, TEST_PNG, in_repo, output_of, python};

#[test]
#[ignore = "needs the clients: run scripts/check-servers"]
fn the_real_client_gets_the_masks_of_inference() {
    let gateway = Gateway::start(&["--api-keys=secret"]);
    let script = in_repo("tests/clients/roboflow_client.py");
    output_of(python().args(["--clients", &script, &gateway.url, "secret", &in_repo("inputs/test.png")]));
}

#[test]
fn every_route_asks_for_the_key_and_an_error_has_a_message() {
    let gateway = Gateway::start(&["--api-keys=secret"]);
    let image = json!({"type": "base64", "value": BASE64_STANDARD.encode(TEST_PNG)});
    let post =
        |path: &str, body: Value| Reply::from(gateway.request(Method::POST, &format!("/roboflow/{path}")).json(&body));
    gateway.get("/roboflow/model/registry?api_key=None").is_error(401, "unauthorized", "API key");
    for path in ["model/add", "infer/instance_segmentation", "infer/object_detection", "demo/1"] {
        post(path, json!({"model_id": "demo", "api_key": "wrong", "image": image})).is_error(
            401,
            "unauthorized",
            "key",
        );
    }
    let infer = |more: Value| {
        let mut body =
            json!({"model_id": "demo", "api_key": "secret", "image": image, "disable_active_learning": false});
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        post("infer/instance_segmentation", body)
    };
    assert_eq!(
        infer(json!({"class_filter": ["star"], "confidence": 40})).json()["predictions"].as_array().unwrap().len(),
        2
    );
    infer(json!({"image": {"type": "url", "value": gateway.url}})).is_error(403, "url_not_allowed", "--allow-url-host");
    let refusal: Value = serde_json::from_slice(&infer(json!({"model_id": "demo/2"})).body).unwrap();
    assert!(refusal["message"].as_str().unwrap().contains("no version"));
    assert!(!gateway.log().contains("secret"));
}
