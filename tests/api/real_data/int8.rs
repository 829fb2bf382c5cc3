//! Static int8 graphs of real models, as Ultralytics exports them.

use std::fs;

use super::answers::{model, photo};
use super::lazy::both_ways;
use crate::support::{Gateway, corners, data, detections, in_repo, onnxruntime, output_of, python};

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn a_graph_whose_convolutions_onnx_runtime_has_quantised_runs_lazily_and_with_rect() {
    let folder = tempfile::tempdir().unwrap();
    let mut photos: Vec<String> =
        fs::read_dir(data("coco/images")).unwrap().map(|entry| entry.unwrap().path().display().to_string()).collect();
    photos.sort();
    photos.truncate(6);
    for name in ["yolov8n-seg", "yolov5n-seg"] {
        let int8 = folder.path().join(format!("{name}.onnx")).display().to_string();
        output_of(
            python().args([&in_repo("tests/clients/int8.py"), "convolutions", &model(name), &int8]).args(&photos),
        );

        // The whole graph also rounds while it decodes boxes, so NMS may keep a neighbouring cell's row instead.
        let [lazy, whole] = both_ways(&int8, &photos, &[]);
        let (mut wanted, mut matched) = (0, 0);
        for (lazy, whole) in lazy.iter().zip(&whole) {
            for expected in detections(whole) {
                wanted += 1;
                matched += usize::from(detections(lazy).iter().any(|found| {
                    let is_near = corners(found).iter().zip(corners(expected)).all(|(a, b)| (a - b).abs() < 8.0);
                    let [confidence, other] = [found, expected].map(|one| one["confidence"].as_f64().unwrap());
                    is_near && found["class_id"] == expected["class_id"] && (confidence - other).abs() < 0.05
                }));
            }
        }
        assert!(wanted > 10 && 10 * matched >= 9 * wanted, "{name}: {matched} of {wanted}");

        let gateway = Gateway::start(&["--model", &int8, "--onnxruntime", &onnxruntime(), "--resize=rect"]);
        assert!(detections(&gateway.post("", photo("17627-1920x1080.jpg")).json()).len() > 3);
    }
}
