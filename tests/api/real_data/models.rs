//! Models that do not fit, or that change.

use crate::support::{Gateway, Triton, class_names, data, in_repo, onnxruntime, output_of, python};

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

#[test]
#[ignore = "needs Triton, ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn real_pose_and_rotated_box_models_are_refused_with_or_without_metadata() {
    let kinds = [("yolo11n-pose", "pose"), ("yolo26n-obb-raw", "rotated boxes")];
    let files = kinds.map(|(name, _)| data(&format!("models/{name}.onnx")).display().to_string());
    let triton = Triton::start(&[&format!("{}={}", kinds[0].0, files[0]), &format!("{}={}", kinds[1].0, files[1])]);
    for ((name, kind), file) in kinds.into_iter().zip(files) {
        let in_process = Gateway::start_with(|command, folder| {
            let strip =
                "import onnx, sys; m = onnx.load(sys.argv[1]); del m.metadata_props[:]; onnx.save(m, 'bare.onnx')";
            output_of(python().args(["-c", strip, &file]).current_dir(folder));
            command.args(["--onnxruntime", &onnxruntime(), "--model", &in_repo("models/demo.onnx"), "--model", &file]);
            command.arg("--model=bare.onnx");
        });
        let behind_triton = triton.gateway(&["--model", name]);
        behind_triton.get("/readyz").is_error(503, "backend_unavailable", kind);
        for (gateway, model) in [(&behind_triton, name), (&in_process, name), (&in_process, "bare")] {
            gateway.get(&format!("/inference?model={model}")).is_error(502, "unsupported_model", kind);
        }
    }
}
