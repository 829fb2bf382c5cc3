//! Exports other than the usual one.

use crate::support::{Gateway, Triton, class_names, data, in_repo, onnxruntime};

#[test]
#[ignore = "needs Triton, ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn a_dynamic_export_needs_no_configuration() {
    let file = data("models/yolov5n-seg-dynamic.onnx").display().to_string();
    let triton = Triton::start(&[&format!("yolo={file},names")]);
    let library = onnxruntime();
    let embedded = [["--engine", "rten"], ["--onnxruntime", &library]]
        .map(|engine| Gateway::start(&[&engine[..], &["--model", &file]].concat()));
    for gateway in embedded.iter().chain([&triton.gateway(&["--model", "yolo"])]) {
        assert_eq!(gateway.get("/models").json()["models"][0]["class_names"].as_array().unwrap().len(), 80);
        let report = gateway.post("", std::fs::read(in_repo("inputs/astronaut.jpg")).unwrap()).json();
        assert!(class_names(&report).contains(&"person".into()), "{report}");
    }
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn a_model_that_fits_no_layout_is_refused_with_its_tensors() {
    let triton = Triton::start(&[&format!("other={}", data("models/yolo26n-seg-int8.onnx").display())]);
    let gateway = triton.gateway(&["--model", "other"]);
    gateway.get("/inference").is_error(502, "unsupported_model", "output0 FP32 [1, 300, 38]");
    gateway.get("/readyz").is_error(503, "backend_unavailable", "expected YOLOv5-seg");
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn another_model_under_the_same_name_fails_no_request() {
    let models = [in_repo("models/demo.onnx"), data("models/yolov5n-seg.onnx").display().to_string()];
    let [demo, real] = models.map(|file| format!("yolo={file},names"));
    let triton = Triton::start(&[&demo]);
    let gateway = triton.gateway(&["--model", "yolo"]);
    gateway.write("inputs/astronaut.jpg", &std::fs::read(in_repo("inputs/astronaut.jpg")).unwrap());
    for (model, file_id, class) in [(&real, "astronaut.jpg", "person"), (&demo, "test.png", "ring")] {
        triton.reload(model);
        assert!(class_names(&gateway.by_file_id(file_id).json()).contains(&class.into()));
    }
}
