//! yolov5n-seg against the official implementation's answers, and against COCO's ground truth.

use std::fs;

use serde_json::{Map, Value};

use crate::support::{Gateway, Triton, corners, data, detections, in_repo, masks, onnxruntime, output_of, python};

const CONFIDENCE_SLACK: f64 = 0.03;

fn model(name: &str) -> String {
    data(&format!("models/{name}.onnx")).display().to_string()
}

fn box_iou(a: [f64; 4], b: [f64; 4]) -> f64 {
    let area = |[x1, y1, x2, y2]: [f64; 4]| (x2 - x1).max(0.0) * (y2 - y1).max(0.0);
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    shared / (area(a) + area(b) - shared)
}

fn confidence(detection: &Value) -> f64 {
    detection["confidence"].as_f64().unwrap()
}

/// Checks the gateway against the expected answers for `name`, and returns its replies by file name.
fn compare(gateway: &Gateway, name: &str) -> Map<String, Value> {
    let expected: Map<String, Value> =
        serde_json::from_slice(&fs::read(data(&format!("coco/expected/{name}.json"))).unwrap()).unwrap();
    // So near the threshold, a detection may be missing or extra.
    let counts = |detection: &Value| confidence(detection) > 0.25 + CONFIDENCE_SLACK;
    let (mut overlaps, mut missed, mut extra, mut replies) = (Vec::new(), 0, 0, Map::new());
    for (file_name, answers) in expected {
        let folder = if file_name.contains('x') { "resized" } else { "images" };
        let report = gateway
            .post("masks=rle&overlay=none", fs::read(data(&format!("coco/{folder}/{file_name}"))).unwrap())
            .json();
        let mut unmatched: Vec<&Value> = detections(&report).iter().collect();
        for answer in answers.as_array().unwrap() {
            let matches = |found: &&Value| {
                found["class_id"] == answer["class_id"]
                    && box_iou(corners(found), serde_json::from_value(answer["box"].clone()).unwrap()) >= 0.9
                    && (confidence(found) - confidence(answer)).abs() <= CONFIDENCE_SLACK
            };
            match unmatched.iter().position(matches).map(|index| unmatched.remove(index)) {
                Some(found) => {
                    overlaps.push(masks::iou(&masks::from_rle(&found["mask"]["rle"]), &masks::from_rle(&answer["rle"])))
                }
                None => missed += usize::from(counts(answer)),
            }
        }
        extra += unmatched.into_iter().filter(|found| counts(found)).count();
        replies.insert(file_name, report);
    }
    let (matched, total) = (overlaps.len(), overlaps.len() + missed);
    let mean = overlaps.iter().sum::<f64>() / matched as f64;
    println!("{name}: {matched} of {total} matched, {extra} extra, mean mask IoU {mean:.4}");
    assert!(matched * 100 >= total * 99 && extra * 100 <= total && mean >= 0.95);
    replies
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn through_triton() {
    let triton = Triton::start(&[&format!("yolo={},names", model("yolov5n-seg"))]);
    let mut replies = compare(&triton.gateway(&["--model", "yolo"]), "yolov5n-seg");

    replies.retain(|file_name, _| !file_name.contains('x'));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, Value::from(replies).to_string()).unwrap();
    let score =
        output_of(python().arg(in_repo("scripts/mask_ap.py")).arg(data("coco/instances.json")).arg(file.path()));
    println!("mask AP {score}");
    assert!(score.trim().parse::<f64>().unwrap() > 23.2, "the official decoder scores 23.2");
}

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn through_rten() {
    compare(&Gateway::start(&["--engine", "rten", "--model", &model("yolov5n-seg")]), "yolov5n-seg");
}

#[test]
#[ignore = "needs ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn through_onnx_runtime() {
    compare(&Gateway::start(&["--onnxruntime", &onnxruntime(), "--model", &model("yolov5n-seg")]), "yolov5n-seg");
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn as_the_service_that_it_replaces() {
    let triton = Triton::start(&[&format!("BoonMoSa={},inferentia", model("yolov5n-seg-1class"))]);
    let gateway = triton.gateway(&["--model", "BoonMoSa"]);
    compare(&gateway, "yolov5n-seg-1class");

    gateway.write("inputs/people.jpg", &fs::read(data("coco/images/000000005001.jpg")).unwrap());
    let report = gateway.by_file_id("people.jpg").json();
    assert!(report["request_info"]["file_id"] == "people.jpg" && detections(&report).len() > 5, "{report}");
    assert_eq!(gateway.outputs(), ["people-seg.png", "people-seg.txt"]);
}
