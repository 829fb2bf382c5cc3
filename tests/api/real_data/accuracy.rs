//! Real models against the official implementation's answers, and against COCO's ground truth.

use std::fs;

use serde_json::{Map, Value};

use super::answers::{EXACT, compare, expected, mask_ap, model, photo};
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

/// There are no official answers for these two, so COCO's labels judge the first, and the first judges the second.
#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn yolov8_and_its_form_with_nms_inside() {
    let [plain, with_nms] = ["yolov8n-seg", "yolov8n-seg-nms"];
    let triton = Triton::start(&[&format!("{plain}={}", model(plain)), &format!("{with_nms}={}", model(with_nms))]);
    let gateway = triton.gateway(&["--model", plain, "--model", with_nms, "--masks=rle", "--overlay=none"]);
    let score = &|query: String| {
        let file_names = expected("yolov5n-seg").into_iter().map(|(name, _)| name).filter(|name| !name.contains('x'));
        let replies: Map<String, Value> =
            file_names.map(|name| (name.clone(), gateway.post(&query, photo(&name)).json())).collect();
        (replies.values().map(|reply| detections(reply).len()).sum::<usize>(), mask_ap(replies))
    };
    // The NMS inside such an export has an IoU of 0.7.
    let [(plain_count, plain_ap), (nms_count, nms_ap)] = std::thread::scope(|scope| {
        [plain, with_nms]
            .map(|name| scope.spawn(move || score(format!("model={name}&iou=0.7"))))
            .map(|run| run.join().unwrap())
    });
    println!("{plain}: {plain_count} detections, mask AP {plain_ap}; {with_nms}: {nms_count}, {nms_ap}");
    assert!(plain_ap > 27.5 && (nms_ap - plain_ap).abs() < 0.3 && plain_count.abs_diff(nms_count) * 100 < plain_count);
}
