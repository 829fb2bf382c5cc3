//! Models that do not fit, or that change.

use crate::support::{Triton, class_names, data, in_repo};

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn a_model_that_does_not_fit_is_refused_with_its_tensors() {
    let triton = Triton::start(&[&format!("other={}", data("models/yolo26n-seg-int8.onnx").display())]);
    let gateway = triton.gateway(&["--model", "other", "--layout", "efficientnms"]);
    gateway.get("/inference").is_error(502, "unsupported_model", "output0 FP32 [1, 300, 38]");
    gateway.get("/readyz").is_error(503, "backend_unavailable", "expected count [1, 1], boxes [1, K, 4]");
    let resized = triton.gateway(&["--model", "other", "--imgsz", "320"]);
    resized.get("/inference").is_error(
        502,
        "unsupported_model",
        "[1, 3, 640, 640], but expected an input that takes 320x320",
    );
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
