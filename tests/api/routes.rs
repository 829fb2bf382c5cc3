//! The routes that describe the service.

use reqwest::Method;
use serde_json::json;

use crate::support::{Gateway, Reply, free_port, in_repo, seggate};

#[test]
fn models_lists_each_model_in_order() {
    let gateway = Gateway::start_with(|command, folder| {
        std::fs::copy(in_repo("models/demo.onnx"), folder.join("second.onnx")).unwrap();
        command.args(["--model", &in_repo("models/demo.onnx"), "--model", "second.onnx"]);
    });
    let model = |name| {
        let mut model = json!({
            "name": name, "versions": ["1"], "ready": true, "layout": "yolov5-seg",
            "input_size": {"width": 320, "height": 320}, "class_names": ["circle", "triangle", "star", "ring"],
            "class_colors": ["#2f7bff", "#ff4d5e", "#ffc400", "#14c88c"], "runs_on": "rten", "demo": false, "note": null,
            "defaults": {
                "conf": 0.25, "iou": 0.45, "mask_threshold": 0.5, "max_det": 300, "agnostic": false,
                "resize": "letterbox", "levels": "adaptive", "masks": "none", "simplify": 0, "render": "overlay",
                "boxes": true, "labels": true, "opacity": 0.45, "overlay": "file", "format": "json",
                "tile": "off", "tile_overlap": 0.2, "margin": 0, "quality": 90, "multi_label": false, "refine": false,
                "every": 1, "hide_zones": true, "mute": false, "camera_motion": "shake", "measure": false,
            },
        });
        model["hiding_defaults"] = model["defaults"].clone();
        let safer = json!({"conf": 0.05, "mask_threshold": 0.3, "max_det": 10_000, "tile": "auto", "margin": 0.06, "multi_label": true});
        model["hiding_defaults"].as_object_mut().unwrap().extend(safer.as_object().unwrap().clone());
        model
    };
    let mut listed = gateway.get("/models").json();
    let revisions = [0, 1].map(|index| listed["models"][index].as_object_mut().unwrap().remove("revision").unwrap());
    assert!(revisions[0].is_string() && revisions[0] == revisions[1]);
    let limits = json!({"picture": 64 << 20, "video": 4096u64 << 20});
    assert_eq!(listed, json!({"models": [model("demo"), model("second")], "limits": limits}));
    assert_eq!(gateway.get("/inference?model=second").json()["model"]["name"], "second");
    assert_eq!(
        [gateway.get("/healthz").json(), gateway.get("/readyz").json()],
        [(); 2].map(|()| json!({"status": "ok"}))
    );
}

#[test]
fn the_spec_has_no_default_that_a_model_could_override_and_a_file_field_first() {
    let spec = Gateway::start(&["--conf", "0.03"]).get("/openapi.json").json();
    let post = &spec["paths"]["/inference"]["post"];
    let conf = post["parameters"].as_array().unwrap().iter().find(|parameter| parameter["name"] == "conf").unwrap();
    assert_eq!(conf["schema"], json!({"type": "number", "minimum": 0, "maximum": 1}));
    assert!(spec["paths"]["/v2/models/{name}/infer"]["post"].is_object());
    assert!(
        post["parameters"].as_array().unwrap().iter().all(|parameter| parameter["schema"].get("default").is_none())
    );
    assert_eq!(post["requestBody"]["content"].as_object().unwrap().keys().next().unwrap(), "multipart/form-data");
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
fn links_start_with_the_prefix_of_a_proxy_if_it_is_a_plain_path() {
    let (plain, with_flag) = (Gateway::start(&[]), Gateway::start(&["--path-prefix=/own/"]));
    for (gateway, sent, prefix) in [
        (&plain, "/seg/", "/seg"),
        (&plain, "//other.example", ""),
        (&plain, "/\"><b>", ""),
        (&with_flag, "/seg", "/own"),
    ] {
        let get = |path| Reply::from(gateway.request(Method::GET, path).header("X-Forwarded-Prefix", sent));
        assert_eq!(get("/inference").json()["overlay_url"], format!("{prefix}/outputs/test-seg.png"));
        assert_eq!(get("/openapi.json").json()["servers"][0]["url"].as_str().unwrap_or_default(), prefix);
        assert!(get("/docs").text("text/html").contains(&format!("<base href=\"{prefix}/docs/\">")));
    }
}

#[test]
fn the_command_line_starts_with_examples_and_names_common_mistakes() {
    let gateway = Gateway::start(&["--inputs=photos"]);
    assert!(gateway.log().contains("there is no folder \"photos\" (--inputs)"));
    gateway.get("/inference").is_error(404, "file_not_found", "there is no inputs folder");
    for (arguments, words) in [
        (&["--help"][..], "seggate --model best.onnx"),
        (&["--port", "9000"], "--listen 127.0.0.1:9000"),
        (&["serve", "--port=9000"], "--listen 127.0.0.1:9000"),
        (&["predict", "photos/"], "there is no such file or folder"),
    ] {
        let output = seggate(&gateway.path("")).args(arguments).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.lines().take(6).any(|line| line.contains(words)), "{printed}");
    }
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

#[test]
fn each_short_help_fits_on_a_screen_and_each_command_refuses_the_options_that_it_has_no_use_for() {
    let folder = tempfile::tempdir().unwrap();
    for command in ["", "serve", "predict", "redact", "eval", "package", "health"] {
        let help = crate::support::output_of(seggate(folder.path()).args(command.split_whitespace()).arg("-h"));
        assert!(help.lines().count() <= 45, "{help}");
    }
    for arguments in
        [["eval", "a.json", "--render=blur"], ["eval", "a.json", "--outputs=a"], ["redact", "a", "--masks=rle"]]
    {
        let refusal = seggate(folder.path()).args(arguments).output().unwrap().stderr;
        assert!(String::from_utf8(refusal).unwrap().contains("unexpected argument"), "{arguments:?}");
    }
}
