//! Real models after `seggate package --compact`, on a real Triton.

use super::answers::{CLOSE, EXACT, INT8, Standard, compare, mask_ap, model};
use crate::support::{Gateway, Triton, package};

fn compacted(file: &str, answers: &str, standard: Standard) -> (Triton, serde_json::Map<String, serde_json::Value>) {
    let (repository, name) = (tempfile::tempdir().unwrap(), format!("{file}-compact"));
    package(repository.path(), &model(file), &name, &["--compact"]);
    let triton = Triton::start(&["--repository", repository.path().to_str().unwrap(), &name]);
    let replies = compare(&triton.gateway(&["--model", &name]), answers, standard);
    (triton, replies)
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn yolov5_keeps_its_mask_ap() {
    let plain = Gateway::start(&["--onnxruntime", &crate::support::onnxruntime(), "--model", &model("yolov5n-seg")]);
    let before = mask_ap(compare(&plain, "yolov5n-seg", EXACT));
    assert!((mask_ap(compacted("yolov5n-seg", "yolov5n-seg", EXACT).1) - before).abs() < 0.1);
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn fixed_and_dynamic_exports_are_batched() {
    for file in ["yolov5n-seg", "yolov5n-seg-dynamic"] {
        let (triton, _) = compacted(file, "yolov5n-seg", EXACT);
        let statistics = &triton.get(&format!("models/{file}-compact/stats"))["model_stats"][0];
        assert!(statistics["inference_count"].as_u64() > statistics["execution_count"].as_u64(), "{file}");
    }
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn yolov8_and_a_detector_in_fp16() {
    compacted("yolov8n-seg-320-int8", "yolov8n-seg-320-int8", INT8);
    compacted("yolov5n-detect-fp16", "yolov5n-detect-fp16", CLOSE);
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn a_model_that_needs_no_nms() {
    let (triton, _) = compacted("yolo26n-seg-int8", "yolo26n-seg-int8", INT8);
    let metadata = triton.get("models/yolo26n-seg-int8-compact");
    assert!(metadata["inputs"][0]["datatype"] == "UINT8" && metadata["outputs"].to_string().contains("FP16"));
}
