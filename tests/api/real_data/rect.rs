//! `resize=rect`, on a real export with free sides.

use image::RgbImage;
use serde_json::Value;

use super::answers::{model, photo};
use crate::support::{Gateway, Triton, data, detections, onnxruntime, output_of, package, png, seggate};

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn a_compact_model_with_free_sides_keeps_its_mask_ap_and_takes_any_shape() {
    let folder = tempfile::tempdir().unwrap();
    let repository = folder.path().join("models");
    let flags = ["--compact", "--resize=rect", "--top-k=2000", "--onnxruntime", &onnxruntime()];
    package(&repository, &model("yolov5n-seg-dynamic"), "rect", &flags);
    let triton = Triton::start(&["--repository", repository.to_str().unwrap(), "rect"]);
    let gateway = triton.gateway(&["--model=rect", "--resize=rect", "--masks=rle"]);
    let shared = triton.gateway(&["--model=rect", "--resize=rect", "--masks=rle", "--shared-memory"]);
    let [over_grpc, through_memory] =
        [&gateway, &shared].map(|gateway| gateway.post("", photo("17627-1920x1080.jpg")).json());
    assert!(detections(&over_grpc).len() > 5 && detections(&over_grpc) == detections(&through_memory));
    assert!(!shared.log().contains("no shared memory"));
    // Its input is 640x32, which has fewer rows than --top-k.
    assert!(detections(&gateway.post("", png(RgbImage::new(900, 9))).json()).is_empty());

    let [square, rect] = ["--resize=letterbox", "--resize=rect"].map(|resize| {
        let mut eval = seggate(folder.path());
        eval.arg("eval").arg(data("coco/instances.json")).args(["--json", "--model=rect", "--backend", &triton.grpc()]);
        serde_json::from_str::<Value>(&output_of(eval.arg(resize))).unwrap()["mask_ap"].as_f64().unwrap()
    });
    println!("mask AP: {square} square, {rect} rect");
    assert!(square > 0.25 && rect > square - 0.005);
}

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn a_plain_export_finds_about_the_same_on_either_engine() {
    for engine in ["--engine=rten".into(), format!("--onnxruntime={}", onnxruntime())] {
        let gateway = Gateway::start(&[&engine, "--model", &model("yolov5n-seg-dynamic"), "--masks=rle"]);
        let [square, rect] = ["resize=letterbox", "resize=rect"]
            .map(|query| detections(&gateway.post(query, photo("17627-1920x1080.jpg")).json()).to_vec());
        let largest = |found: &[Value]| found.iter().filter_map(|one| one["mask"]["area"].as_f64()).fold(0.0, f64::max);
        assert!(square != rect && square.len().abs_diff(rect.len()) < 4);
        assert!((largest(&rect) / largest(&square) - 1.0).abs() < 0.1);
    }
}
