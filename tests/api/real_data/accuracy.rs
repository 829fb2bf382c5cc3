//! yolov5n-seg against the official implementation's answers, and against COCO's ground truth.

use std::fs;

use super::answers::{EXACT, compare, mask_ap, model};
use crate::support::{Gateway, Triton, data, detections, onnxruntime};

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn through_triton() {
    let triton = Triton::start(&[&format!("yolo={},names", model("yolov5n-seg"))]);
    let replies = compare(&triton.gateway(&["--model", "yolo"]), "yolov5n-seg", EXACT);
    assert!(mask_ap(replies) > 23.2, "the official decoder scores 23.2");
}

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn through_rten() {
    compare(&Gateway::start(&["--engine", "rten", "--model", &model("yolov5n-seg")]), "yolov5n-seg", EXACT);
}

#[test]
#[ignore = "needs ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn through_onnx_runtime() {
    compare(
        &Gateway::start(&["--onnxruntime", &onnxruntime(), "--model", &model("yolov5n-seg")]),
        "yolov5n-seg",
        EXACT,
    );
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn as_the_service_that_it_replaces() {
    let triton = Triton::start(&[&format!("BoonMoSa={},inferentia", model("yolov5n-seg-1class"))]);
    let gateway = triton.gateway(&["--model", "BoonMoSa"]);
    compare(&gateway, "yolov5n-seg-1class", EXACT);

    gateway.write("inputs/people.jpg", &fs::read(data("coco/images/000000005001.jpg")).unwrap());
    let report = gateway.by_file_id("people.jpg").json();
    assert!(report["request_info"]["file_id"] == "people.jpg" && detections(&report).len() > 5, "{report}");
    assert_eq!(gateway.outputs(), ["people-seg.png", "people-seg.txt"]);
}
