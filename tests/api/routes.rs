//! The routes that describe the service.

use serde_json::json;

use crate::support::{Gateway, free_port, in_repo, seggate};

#[test]
fn models_lists_each_model_in_order() {
    let gateway = Gateway::start_with(|command, folder| {
        std::fs::copy(in_repo("models/demo.onnx"), folder.join("second.onnx")).unwrap();
        command.args(["--model", &in_repo("models/demo.onnx"), "--model", "second.onnx"]);
    });
    let model = |name| {
        json!({
            "name": name, "versions": ["1"], "ready": true, "layout": "yolov5-seg",
            "input_size": {"width": 320, "height": 320}, "class_names": ["circle", "triangle", "star", "ring"],
            "class_colors": ["#2f7bff", "#ff4d5e", "#ffc400", "#14c88c"], "runs_on": "rten", "demo": false, "note": null,
            "defaults": {
                "conf": 0.25, "iou": 0.45, "mask_threshold": 0.5, "max_det": 300, "agnostic": false,
                "resize": "letterbox", "levels": "full", "masks": "none", "simplify": 0, "render": "overlay",
                "boxes": true, "labels": true, "opacity": 0.45, "overlay": "file", "format": "json",
                "tile": "off", "tile_overlap": 0.2, "margin": 0, "quality": 90, "multi_label": false, "refine": false,
            },
        })
    };
    assert_eq!(gateway.get("/models").json(), json!({"models": [model("demo"), model("second")]}));
    assert_eq!(gateway.get("/inference?model=second").json()["model"]["name"], "second");
    assert_eq!(
        [gateway.get("/healthz").json(), gateway.get("/readyz").json()],
        [(); 2].map(|()| json!({"status": "ok"}))
    );
}

#[test]
fn the_spec_has_this_servers_defaults_and_a_file_field() {
    let spec = Gateway::start(&["--conf", "0.03"]).get("/openapi.json").json();
    let post = &spec["paths"]["/inference"]["post"];
    let conf = post["parameters"].as_array().unwrap().iter().find(|parameter| parameter["name"] == "conf").unwrap();
    assert_eq!(conf["schema"], json!({"type": "number", "minimum": 0, "maximum": 1, "default": 0.03}));
    assert_eq!(post["responses"]["415"]["description"], "unsupported_picture");
    assert_eq!(spec["components"]["schemas"]["Form"]["properties"]["file"]["format"], "binary");
}

#[test]
fn swagger_ui_needs_nothing_from_outside() {
    let gateway = Gateway::start(&[]);
    let page = gateway.get("/docs").text("text/html");
    assert!(page.contains("<base href=\"/docs/\">") && !page.contains("://"));
    assert!(gateway.get("/docs/swagger-ui-bundle.js").ok("text/javascript").len() > 100_000);
    assert!(gateway.get("/docs/swagger-initializer.js").text("text/javascript").contains("\"validatorUrl\": \"none\""));
}

#[test]
fn the_health_command_follows_readyz() {
    let is_healthy = |gateway: &Gateway| {
        let listen = gateway.url.replace("http://127.0.0.1", "0.0.0.0");
        seggate(&gateway.path("")).arg("health").env("SEGGATE_LISTEN", listen).output().unwrap().status.success()
    };
    assert!(is_healthy(&Gateway::start(&["--api-keys", "secret"])));
    assert!(!is_healthy(&Gateway::start(&["--backend", &format!("grpc://127.0.0.1:{}", free_port()), "--model", "m"])));
}
