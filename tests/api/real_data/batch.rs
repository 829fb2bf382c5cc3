//! `seggate predict` over the COCO photos.

use std::fs;

use crate::predict::predict;
use crate::support::{Gateway, data, detections, onnxruntime, output_of, python};

/// Loads the dataset, and results against it; then checks each stated area against pycocotools' own.
const LOAD: &str = "
import sys
from pycocotools.coco import COCO
dataset = COCO(sys.argv[1])
results = dataset.loadRes(sys.argv[2])
assert all(dataset.annToMask(one).sum() == one['area'] for one in dataset.anns.values())
print(len(dataset.imgs), len(dataset.cats), len(dataset.anns), len(results.anns))
";

#[test]
#[ignore = "needs ONNX Runtime, pycocotools and SEGGATE_TEST_DATA: run scripts/test"]
fn predict_agrees_with_the_server_and_pycocotools_loads_its_dataset() {
    let (library, model, photos) = (onnxruntime(), data("models/yolov5n-seg.onnx"), data("coco/images"));
    let flags = ["--onnxruntime", &library, "--model", model.to_str().unwrap(), "--masks", "rle", "--overlay", "none"];
    let gateway = Gateway::start(&flags);
    let (succeeded, lines) =
        predict(gateway.path(""), &[&flags[..], &[photos.to_str().unwrap(), "--coco", "all.json"]].concat());
    assert!(succeeded && lines.len() == 100);

    let photo = |line: &serde_json::Value| fs::read(line["request_info"]["file_id"].as_str().unwrap()).unwrap();
    for line in &lines {
        assert_eq!(line["detections"], gateway.post("", photo(line)).json()["detections"]);
    }
    gateway.write("results.json", gateway.post("format=coco&image_id=1", photo(&lines[0])).ok("application/json"));
    let printed = output_of(python().args(["-c", LOAD, "all.json", "results.json"]).current_dir(gateway.path("")));
    let total: usize = lines.iter().map(|line| detections(line).len()).sum();
    assert_eq!(printed.lines().last().unwrap(), format!("100 80 {total} {}", detections(&lines[0]).len()));
}
