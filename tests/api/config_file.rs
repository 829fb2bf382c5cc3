//! `--config`: each model with its own backend, labels and defaults.

use serde_json::json;

use crate::support::{Gateway, TEST_SHAPES, Triton, class_names, in_repo, seggate};

/// The file is in a folder of its own, beside demo.onnx and names.txt.
fn configured(file: impl AsRef<[u8]>, flags: &[&str]) -> Gateway {
    Gateway::start_with(|command, folder| {
        let folder = folder.join("etc");
        std::fs::create_dir(&folder).unwrap();
        std::fs::copy(in_repo("models/demo.onnx"), folder.join("demo.onnx")).unwrap();
        std::fs::write(folder.join("names.txt"), "a\nb\nc\nd\n").unwrap();
        std::fs::write(folder.join("models.toml"), file).unwrap();
        command.args(["--config", "etc/models.toml"]).args(flags);
    })
}

const LOCAL: &str = r#"
[[models]]
name = "stars"
file = "demo.onnx"
labels = ["disc", "wedge", "étoile", "hoop"]
defaults = { classes = ["étoile", "hoop"], class_conf = { hoop = 1.0 }, resize = "stretch" }

[[models]]
name = "gone"
file = "gone.onnx"

[[models]]
name = "letters"
file = "demo.onnx"
labels = "names.txt"
layout = "yolov5"
imgsz = 320
"#;

#[test]
fn each_model_has_its_own_settings_and_a_missing_one_harms_no_other() {
    let windows = format!("\u{feff}{}", LOCAL.replace('\n', " \r\n"));
    for file in
        [LOCAL.into(), windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        let gateway = configured(file, &["--conf", "0.3"]);
        assert_eq!(class_names(&gateway.get("/inference").json()), ["étoile"; 2]);
        assert_eq!(class_names(&gateway.get("/inference?classes=wedge").json()), ["wedge"]);
        assert_eq!(class_names(&gateway.get("/inference?model=letters").json()), ["a", "a", "b", "c", "c", "d"]);
        gateway.get("/inference?model=gone").is_error(503, "backend_unavailable", "etc/gone.onnx");
        gateway.get("/readyz").json();

        let models = &gateway.get("/models").json()["models"];
        let defaults = |index: usize| json!([models[index]["defaults"]["resize"], models[index]["defaults"]["conf"]]);
        assert_eq!([defaults(0), defaults(2)], [json!(["stretch", 0.3]), json!(["letterbox", 0.3])]);
    }
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn models_and_versions_on_several_backends_are_served_at_once() {
    let model = format!("yolo={},names", in_repo("models/demo.onnx"));
    let triton = Triton::start(&[&model, &model, "--text"]);
    let (rest, grpc) = (triton.rest(), triton.grpc());
    let file = format!(
        "[[models]]\nname = 'yolo'\n\
         [[models]]\nname = 'old'\nbackend = ['{rest}']\nbackend_name = 'yolo'\ndefaults.version = 1\n\
         [[models]]\nname = 'loud'\nbackend_name = 'shout'\npassthrough = true\n\
         [[models]]\nname = 'here'\nfile = 'demo.onnx'\n"
    );
    let gateway = configured(file, &["--backend", &grpc]);
    for (query, name, version) in
        [("", "yolo", "2"), ("version=1", "yolo", "1"), ("model=old", "old", "1"), ("model=here", "here", "1")]
    {
        let report = gateway.get(&format!("/inference?{query}")).json();
        assert!(class_names(&report) == TEST_SHAPES);
        assert_eq!([&report["model"]["name"], &report["model"]["version"]], [name, version]);
    }
    let inputs = json!([{"name": "TEXT", "datatype": "BYTES", "shape": [1], "data": ["hi"]}]);
    let reply = gateway.infer("loud", json!({"inputs": inputs})).json();
    assert!(reply["model_name"] == "loud" && reply["outputs"][0]["data"][0] == "HI");
}

#[test]
fn a_mistake_in_the_file_stops_the_start_and_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (lines, words) in [
        ("file = 'a.onnx'\nlables = 'x'", "unknown field `lables`"),
        ("file = a.onnx", "line 3"),
        ("file = 'a.onnx'\ndefaults.conf = 25", "model \"m\": conf must be"),
        ("file = 'a.onnx'\ndefaults.confidence = 0.5", "unknown option \"confidence\""),
        ("file = 'a.onnx'\nlayout = 'ssd'", "one of yolov5, yolov8"),
        ("file = 'a.onnx'\nbackend = 'grpc://127.0.0.1:1'", "not both"),
        ("", "a `file` or a `backend`"),
        ("file = 'a.onnx'", "no such file"),
    ] {
        std::fs::write(folder.path().join("m.toml"), format!("[[models]]\nname = 'm'\n{lines}")).unwrap();
        let output = seggate(folder.path()).args(["--config", "m.toml", "--listen", "no address"]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.split_once("error: ").is_some_and(|(_, last)| last.contains(words)), "{lines}: {message}");
    }
}
