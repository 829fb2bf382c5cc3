//! Large pictures with a real model.

use super::answers::{model, photo};
use crate::support::{Gateway, Triton, corners, data, detections, onnxruntime, pixels, png, seggate};

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn triton_gathers_one_pictures_tiles_into_batches() {
    let triton = Triton::start(&[&format!("yolo={},names,batch", model("yolov5n-seg-dynamic"))]);
    let gateway = triton.gateway(&["--model=yolo", "--imgsz=320", "--overlay=none", "--deadline=100"]);
    let picture = std::fs::read(data("large/small-vehicles1.jpeg")).unwrap();
    let [whole, tiled] = ["off", "auto"].map(|tile| gateway.post(&format!("tile={tile}"), picture.clone()).json());
    assert!(detections(&tiled).len() > detections(&whole).len());

    let statistics = &triton.get("models/yolo/stats")["model_stats"][0];
    let batches = statistics["batch_stats"].as_array().unwrap().iter();
    let batches: Vec<_> =
        batches.map(|row| (row["batch_size"].as_u64(), row["compute_infer"]["count"].as_u64())).collect();
    println!("{} tiles; batches by size: {batches:?}", tiled["tiles"]);
    assert!(batches.iter().any(|&(size, _)| size > Some(1)), "{batches:?}");
}

#[test]
#[ignore = "needs ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn tiles_add_small_objects_and_take_nothing_from_a_close_up() {
    let gateway =
        Gateway::start(&["--onnxruntime", &onnxruntime(), "--model", &model("yolov8n-seg"), "--deadline=200"]);
    let both = |query: &str, picture: &[u8]| {
        ["off", "auto"].map(|tile| gateway.post(&format!("tile={tile}&overlay=none&{query}"), picture.to_vec()).json())
    };
    let [whole, tiled] = both("", &std::fs::read(data("large/small-vehicles1.jpeg")).unwrap());
    println!("vehicles: {} whole, {} tiled", detections(&whole).len(), detections(&tiled).len());
    assert!(tiled["tiles"] == 2 && detections(&tiled).len() > detections(&whole).len() + 3);

    let small = pixels(&photo("000000020992.jpg"));
    let height = small.height() * 1600 / small.width();
    let close_up = png(image::imageops::resize(&small, 1600, height, image::imageops::Lanczos3));
    let [whole, tiled] = both("classes=person", &close_up);
    let [x1, _, x2, _] = corners(&detections(&whole)[0]);
    println!("close-up: {whole} {tiled}");
    assert!(
        detections(&tiled).iter().map(corners).any(|found| found[0] < x1 + 30.0 && found[2] > x2 - 30.0),
        "{tiled}"
    );
}

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn an_input_size_that_no_request_could_afford_is_refused_at_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let flags =
        ["predict", ".", "--model", &model("yolov5n-seg-dynamic"), "--imgsz=5760x3840", "--max-memory-mib=2048"];
    let output = seggate(folder.path()).args(flags).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && log.contains("--imgsz 5760x3840 needs") && log.contains("--tile auto"),
        "{log}"
    );
}
