//! Computing only what an answer needs changes no answer.

use std::fs;

use image::{ImageEncoder, RgbImage, imageops};
use serde_json::Value;

use crate::support::onnx::ConstantModel;
use crate::support::{Gateway, TEST_SHAPES, class_names, corners, detections, in_repo, masks, package, png};

/// Boxes agree within 0.05 px and confidences within 0.0001. Gives the pixels that the two reports' masks share, and
/// those that either has.
pub fn assert_same_detections(found: &Value, expected: &Value, case: &str) -> [usize; 2] {
    let [found, expected] = [found, expected].map(detections);
    assert_eq!(found.len(), expected.len(), "{case}");
    let (mut shared, mut union) = (0, 0);
    for wanted in expected {
        // Nearly equal confidences may come in either order.
        let is_match = |one: &&Value| {
            one["class_id"] == wanted["class_id"]
                && corners(one).iter().zip(corners(wanted)).all(|(one, wanted)| (one - wanted).abs() <= 0.05)
                && (one["confidence"].as_f64().unwrap() - wanted["confidence"].as_f64().unwrap()).abs() <= 1e-4
        };
        let one = found.iter().find(is_match).unwrap_or_else(|| panic!("{case}: nothing matches {wanted}"));
        let area = wanted["mask"]["area"].as_u64().unwrap_or(0) as usize;
        if one["mask"] == wanted["mask"] {
            (shared, union) = (shared + area, union + area);
            continue;
        }
        let [one, wanted] = [one, wanted].map(|detection| masks::from_rle(&detection["mask"]["rle"]));
        let differing = one.iter().zip(&wanted).filter(|(one, wanted)| one != wanted).count();
        // A logit that lies on the threshold may fall either way, which is more than a thousandth of a small mask.
        assert!(differing <= 2.max(area / 1000), "{case}: {differing} of {area} pixels differ");
        (shared, union) = (shared + area.saturating_sub(differing), union + area + differing);
    }
    [shared, union]
}

fn test_picture() -> RgbImage {
    image::open(in_repo("inputs/test.png")).unwrap().into_rgb8()
}

#[test]
fn the_lazy_and_the_whole_graph_give_the_same_detections() {
    let [lazy, whole] = [&["--masks=rle"][..], &["--masks=rle", "--whole-graph"]].map(Gateway::start);
    assert!(lazy.log().contains("runs lazily") && !whole.log().contains("runs lazily"));
    let at_the_edges = imageops::crop_imm(&test_picture(), 300, 150, 400, 400).to_image();
    let tiny = imageops::thumbnail(&test_picture(), 36, 24);
    for (name, picture) in [("whole", test_picture()), ("edges", at_the_edges), ("tiny", tiny)] {
        let picture = png(picture);
        let queries = [
            "",
            "masks=none",
            "refine=1",
            "conf=0.0001&iou=0.9",
            "classes=star",
            "multi_label=1&conf=0.01",
            "tile=320",
        ];
        for query in queries {
            let [found, expected] = [&lazy, &whole].map(|gateway| gateway.post(query, picture.clone()).json());
            assert_same_detections(&found, &expected, &format!("{name} with {query}"));
        }
    }
}

#[test]
fn a_graph_that_is_not_recognised_runs_whole_and_the_log_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("constant.onnx");
    fs::write(&model, ConstantModel::taking(&[1, 3, 32, 32]).output("output0", &[1, 63, 7], |_| {}).file()).unwrap();
    let gateway = Gateway::start(&["--model", model.to_str().unwrap()]);
    assert!(gateway.log().contains("runs whole, because its graph does not end as"), "{}", gateway.log());
}

#[test]
fn a_graph_whose_cut_gives_other_answers_runs_whole() {
    // The last sigmoid is that of the scores. An operator with as long a name leaves the file sound.
    let mut file = fs::read(in_repo("models/demo.onnx")).unwrap();
    let operator = file.windows(9).rposition(|bytes| bytes == b"\x22\x07Sigmoid").unwrap();
    file[operator + 2..operator + 9].copy_from_slice(b"Softmax");
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("odd.onnx");
    fs::write(&model, file).unwrap();
    let gateway = Gateway::start(&["--model", model.to_str().unwrap()]);
    assert!(gateway.log().contains("runs whole, because its rows differ"), "{}", gateway.log());
}

#[test]
fn rect_works_on_a_fixed_export_both_here_and_packaged() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--compact", "--resize=rect", "--fp32-masks"];
    let version = package(folder.path(), &in_repo("models/demo.onnx"), "m", &flags);
    let packaged = Gateway::start(&["--model", &format!("{}/model.onnx", version.trim())]);
    let here = Gateway::start(&[]);
    let [found, expected] = [&here, &packaged].map(|gateway| gateway.get("/inference?resize=rect&masks=rle").json());
    assert_eq!(class_names(&found), TEST_SHAPES);
    assert_same_detections(&found, &expected, "rect");
    assert_ne!(found["detections"], here.get("/inference?masks=rle").json()["detections"]);
}

#[test]
fn compact_auto_leaves_a_model_that_cannot_be_rewritten_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let other = folder.path().join("classifier.onnx");
    fs::write(&other, ConstantModel::taking(&[1, 3, 32, 32]).output("scores", &[1, 10], |_| {}).file()).unwrap();
    for (model, name, is_compact) in
        [(in_repo("models/demo.onnx"), "a", true), (other.display().to_string(), "b", false)]
    {
        package(folder.path(), &model, name, &["--compact=auto"]);
        let config = fs::read_to_string(folder.path().join(name).join("config.pbtxt")).unwrap();
        assert_eq!(config.contains("compact_image"), is_compact);
    }
}

/// Without an overlay, only the pixels that the resize reads are kept.
#[test]
fn a_large_jpeg_gives_the_same_answer_with_an_overlay_and_without_in_every_orientation() {
    let gateway = Gateway::start(&["--masks=rle"]);
    let large = imageops::resize(&test_picture(), 1203, 1001, imageops::FilterType::Nearest);
    for orientation in 1..=8 {
        let mut file = Vec::new();
        let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut file);
        let exif = [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation][..], &[0; 7]].concat();
        encoder.set_exif_metadata(exif).unwrap();
        encoder.encode_image(&large).unwrap();
        let [sampled, whole] = ["overlay=none", ""].map(|query| gateway.post(query, file.clone()).json());
        assert_eq!(sampled["image"]["width"], if orientation < 5 { 1203 } else { 1001 });
        assert!(!detections(&whole).is_empty() && detections(&sampled) == detections(&whole), "{orientation}");
    }
}
