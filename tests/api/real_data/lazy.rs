//! Real models, cut up and whole.

use std::fs;

use serde_json::Value;

use super::answers::{model, photo};
use crate::lazy::assert_same_detections;
use crate::support::{Gateway, data, detections, onnxruntime, package, run, seggate};

/// The reports for these photos, from the lazy graph and from the whole.
pub fn both_ways(model: &str, photos: &[String], flags: &[&str]) -> [Vec<Value>; 2] {
    [true, false].map(|is_lazy| {
        let folder = tempfile::tempdir().unwrap();
        let mut predict = seggate(folder.path());
        predict.arg("predict").args(photos).args(["--model", model, "--onnxruntime", &onnxruntime()]);
        predict.args(["--overlay=none", "--masks=rle"]).args(flags).args((!is_lazy).then_some("--whole-graph"));
        let (succeeded, reports, log) = run(&mut predict);
        assert!(succeeded && log.contains("runs lazily") == is_lazy, "{log}");
        reports
    })
}

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn the_lazy_and_the_whole_graph_agree_on_real_photos() {
    let folders = ["coco/images", "coco/resized"].map(|folder| fs::read_dir(data(folder)).unwrap());
    let mut all: Vec<String> =
        folders.into_iter().flatten().map(|entry| entry.unwrap().path().display().to_string()).collect();
    all.sort();
    let some: Vec<String> = all.iter().step_by(12).cloned().collect();
    for name in ["yolov8n-seg", "yolov5n-seg", "yolov5n-seg-1class", "yolov5n-seg-dynamic"] {
        let cases: [(&[String], &[&str]); 3] =
            [(&all, &[]), (&some, &["--conf=0.001", "--multi-label"]), (&some[..3], &["--refine", "--tile=320"])];
        for (photos, flags) in cases {
            let [lazy, whole] = both_ways(&model(name), photos, flags);
            assert_eq!((lazy.len(), whole.len()), (photos.len(), photos.len()));
            let case = format!("{name} {flags:?}");
            let pixels = lazy.iter().zip(&whole).map(|(lazy, whole)| assert_same_detections(lazy, whole, &case));
            let [shared, union] = pixels.fold([0, 0], |sum, more| [sum[0] + more[0], sum[1] + more[1]]);
            let most = whole.iter().map(|report| detections(report).len()).max().unwrap();
            println!("{case}: at most {most} objects, mask IoU {:.7}", shared as f64 / union as f64);
            assert!(most > 0 && shared * 1000 > union * 999);
        }
    }
}

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn rect_on_a_fixed_export_gives_what_it_gives_on_a_dynamic_one() {
    let library = format!("--onnxruntime={}", onnxruntime());
    let answer = |model: &str, flags: &[&str]| {
        let gateway = Gateway::start(&[&["--model", model, &library, "--resize=rect", "--masks=rle"], flags].concat());
        gateway.post("", photo("17627-1920x1080.jpg")).json()
    };
    let dynamic = answer(&model("yolov5n-seg-dynamic"), &["--whole-graph"]);
    assert!(detections(&dynamic).len() > 5);
    assert_same_detections(&answer(&model("yolov5n-seg"), &[]), &dynamic, "fixed");

    let folder = tempfile::tempdir().unwrap();
    for name in ["yolov5n-seg", "yolov8n-seg"] {
        let version =
            package(folder.path(), &model(name), name, &["--compact", "--resize=rect", "--fp32-masks", &library]);
        let packaged = answer(&format!("{}/model.onnx", version.trim()), &[]);
        assert_same_detections(&packaged, &answer(&model(name), &[]), name);
    }
}
