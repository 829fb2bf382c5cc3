//! Compares a gateway with the official implementations' answers.

use std::fs;

use serde_json::{Map, Value};

use crate::support::{Gateway, corners, data, detections, in_repo, masks, output_of, python};

/// When a detection matches, and how many must.
#[derive(Clone, Copy)]
pub struct Standard {
    pub box_iou: f64,
    pub confidence_slack: f64,
    pub percent: usize,
    pub mask_iou: f64,
}

pub const EXACT: Standard = Standard { box_iou: 0.9, confidence_slack: 0.03, percent: 99, mask_iou: 0.95 };
pub const CLOSE: Standard = Standard { percent: 97, mask_iou: 0.9, ..EXACT };
pub const INT8: Standard = Standard { box_iou: 0.8, confidence_slack: 0.1, percent: 90, ..CLOSE };

impl Standard {
    pub fn matches(self, found: &Value, answer: &Value) -> bool {
        found["class_id"] == answer["class_id"]
            && box_iou(corners(found), serde_json::from_value(answer["box"].clone()).unwrap()) >= self.box_iou
            && (confidence(found) - confidence(answer)).abs() <= self.confidence_slack
    }
}

/// The official answers of the model `name`, by file name.
pub fn expected(name: &str) -> Map<String, Value> {
    serde_json::from_slice(&fs::read(data(&format!("coco/expected/{name}.json"))).unwrap()).unwrap()
}

pub fn photo(file_name: &str) -> Vec<u8> {
    let folder = if file_name.contains('x') { "resized" } else { "images" };
    fs::read(data(&format!("coco/{folder}/{file_name}"))).unwrap()
}

pub fn model(name: &str) -> String {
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

/// Checks the gateway against the expected answers for `name`, four pictures at a time.
/// Returns its replies by file name.
pub fn compare(gateway: &Gateway, name: &str, standard: Standard) -> Map<String, Value> {
    let expected = expected(name);
    let ask =
        |file_name: &&String| ((*file_name).clone(), gateway.post("masks=rle&overlay=none", photo(file_name)).json());
    let file_names: Vec<&String> = expected.keys().collect();
    let replies: Map<String, Value> = std::thread::scope(|scope| {
        let shares = file_names.chunks(file_names.len().div_ceil(4));
        let clients: Vec<_> = shares.map(|share| scope.spawn(|| share.iter().map(ask).collect::<Vec<_>>())).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });

    // So near the threshold, a detection may be missing or extra.
    let counts = |detection: &Value| confidence(detection) > 0.25 + standard.confidence_slack;
    let (mut overlaps, mut matched, mut missed, mut extra) = (Vec::new(), 0, 0, 0);
    for (file_name, answers) in &expected {
        let mut unmatched: Vec<&Value> = detections(&replies[file_name]).iter().collect();
        for answer in answers.as_array().unwrap() {
            let matches = |found: &&Value| standard.matches(found, answer);
            let Some(found) = unmatched.iter().position(matches).map(|index| unmatched.remove(index)) else {
                missed += usize::from(counts(answer));
                continue;
            };
            matched += 1;
            match answer.get("rle") {
                Some(rle) => overlaps.push(masks::iou(&masks::from_rle(&found["mask"]["rle"]), &masks::from_rle(rle))),
                None => assert_eq!(found.get("mask"), None),
            }
        }
        extra += unmatched.into_iter().filter(|found| counts(found)).count();
    }
    let (total, mean) = (matched + missed, overlaps.iter().sum::<f64>() / overlaps.len() as f64);
    let served = &replies.values().next().unwrap()["model"]["name"];
    println!("{served} against {name}: {matched} of {total} matched, {extra} extra, mean mask IoU {mean:.4}");
    assert!(total >= expected.len() && !expected.is_empty(), "there are only {total} expected detections");
    assert!(matched * 100 >= total * standard.percent && extra * 100 <= total * (100 - standard.percent));
    if name.contains("-seg") {
        assert!(overlaps.len() == matched && mean >= standard.mask_iou);
    }
    replies
}

/// Of the replies for the photos that COCO has labelled, by pycocotools.
pub fn mask_ap(mut replies: Map<String, Value>) -> f64 {
    replies.retain(|file_name, _| !file_name.contains('x'));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, Value::from(replies).to_string()).unwrap();
    let score =
        output_of(python().arg(in_repo("scripts/mask_ap.py")).arg(data("coco/instances.json")).arg(file.path()));
    println!("mask AP {score}");
    score.trim().parse().unwrap()
}
