//! CVAT's calls, as its source makes them. CVAT itself is not run.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Gateway, Reply, TEST_PNG, detections, masks};

fn invoke(gateway: &Gateway, function: &str, body: Value) -> Reply {
    let request = gateway.request(Method::POST, "/api/function_invocations").header("x-nuclio-project-name", "cvat");
    request.header("x-nuclio-function-name", function).header("x-nuclio-path", "/").json(&body).into()
}

#[test]
fn it_is_off_unless_asked_for() {
    Gateway::start(&[]).get("/api/functions").is_error(404, "route_not_found", "/api/functions");
}

#[test]
fn a_model_is_a_function_whose_masks_are_those_of_inference() {
    let gateway = Gateway::start(&["--cvat"]);
    let function = gateway.get("/api/functions/demo").json();
    assert_eq!(gateway.get("/api/functions").json(), json!({"demo": function}));
    let labels: Value = serde_json::from_str(function["metadata"]["annotations"]["spec"].as_str().unwrap()).unwrap();
    assert_eq!([&labels[3]["name"], &labels[3]["type"], &function["status"]["state"]], ["ring", "mask", "ready"]);

    let image = BASE64_STANDARD.encode(TEST_PNG);
    let shapes = invoke(&gateway, "demo", json!({"image": image})).json();
    let report = gateway.get("/inference?masks=rle").json();
    assert_eq!(shapes.as_array().unwrap().len(), 6);
    for (shape, found) in shapes.as_array().unwrap().iter().zip(detections(&report)) {
        let values: Vec<usize> = serde_json::from_value(shape["mask"].clone()).unwrap();
        let (pixels, &[left, top, right, bottom]) = values.split_last_chunk().unwrap();
        let is_inside = |x: usize, y: usize| {
            (left..=right).contains(&x)
                && (top..=bottom).contains(&y)
                && pixels[(y - top) * (right + 1 - left) + x - left] == 1
        };
        assert!((0..960 * 640).map(|at| is_inside(at / 640, at % 640)).eq(masks::from_rle(&found["mask"]["rle"])));
        assert!(shape["label"] == found["class_name"] && shape["points"].as_array().unwrap().len() >= 6);
    }
    assert_eq!(invoke(&gateway, "demo", json!({"image": image, "threshold": 1})).json(), json!([]));
    invoke(&gateway, "other", json!({"image": image})).is_error(404, "model_not_found", "only demo");
    assert_eq!(gateway.metric(r#"pictures_total{model="demo",version="1"}"#), Some(3.0));
}
