//! `seggate predict --dataset`, and the forms of `--coco`.

use std::fs;

use serde_json::{Value, json};

use crate::predict::{file_ids, folder, predict};
use crate::support::onnx::ConstantModel;
use crate::support::{TEST_PNG, files_under, in_repo, pixels, run, seggate};

#[test]
fn a_dataset_has_both_splits_and_a_second_run_moves_and_loses_nothing() {
    let folder = folder(&["in/b.png", "in/c.tif", "in/images/d.png"]);
    let set = folder.path().join("in/set");
    assert!(predict(&folder, &["in", "--dataset=in/set"]).0);
    let data = fs::read_to_string(set.join("data.yaml")).unwrap();
    assert!(data.contains("train: images/train\nval: images/val\nnames:\n  0: \"circle\"\n"), "{data}");
    fs::write(set.join("labels/val/c.txt"), "0 0.1 0.1 0.2 0.1 0.2 0.2\n").unwrap();

    fs::copy(in_repo("inputs/astronaut.jpg"), folder.path().join("in/a.jpeg")).unwrap();
    let (succeeded, lines) = predict(&folder, &["in", "--dataset=in/set", "--skip-existing"]);
    assert!(succeeded && lines.len() == 4, "{:?}", file_ids(&lines));
    let pictures = ["train/a.jpg", "train/b.png", "train/images_/d.png", "val/c.png"];
    assert_eq!(files_under(&set.join("images")), pictures);
    assert_eq!(files_under(&set.join("labels")), pictures.map(|name| format!("{}txt", &name[..name.len() - 3])));
    assert_eq!(fs::read_to_string(set.join("labels/val/c.txt")).unwrap().lines().count(), 1);
    assert!(fs::read(set.join("images/train/a.jpg")).unwrap() == fs::read(in_repo("inputs/astronaut.jpg")).unwrap());

    fs::write(folder.path().join("other.txt"), "a\nb\nc\nd").unwrap();
    assert_eq!(predict(&folder, &["in", "--dataset=in/set", "--labels=other.txt"]), (false, vec![]));
}

#[test]
fn a_detector_gives_boxes_and_empty_segmentations() {
    let folder = folder(&["a.png"]);
    let model = ConstantModel::taking(&[1, 3, 640, 640]).cell("out", 6, &[320.0, 320.0, 320.0, 213.5, 0.0, 0.9]);
    fs::write(folder.path().join("m.onnx"), model.file()).unwrap();
    assert!(predict(&folder, &["a.png", "--model=m.onnx", "--dataset=set", "--coco=coco.json"]).0);
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(read("set/labels/train/a.txt").split(' ').count(), 5);
    assert!(read("set/data.yaml").contains("val: images/train"));
    assert_eq!(serde_json::from_str::<Value>(&read("coco.json")).unwrap()["annotations"][0]["segmentation"], json!([]));
}

#[test]
fn a_dataset_only_grows_and_keeps_what_its_user_has_changed() {
    let folder = folder(&["monday/IMG_0.png"]);
    let path = |name: &str| folder.path().join(name);
    let add = |day: &str, conf: &str| assert!(predict(&folder, &[day, "--dataset=set", "--overlay=none", conf]).0);
    add("monday", "--conf=0.3");
    let corrected = "0 0.1 0.1 0.2 0.1 0.2 0.2\n";
    fs::write(path("set/labels/train/IMG_0.txt"), corrected).unwrap();
    let edited = fs::read_to_string(path("set/data.yaml")).unwrap() + "  4: mine\ntest: images/test\n";
    fs::write(path("set/data.yaml"), &edited).unwrap();

    for (day, name, level) in [("tuesday", "IMG_0.png", 10), ("wednesday", "IMG_0.jpg", 20)] {
        fs::create_dir(path(day)).unwrap();
        image::RgbImage::from_pixel(64, 64, [level; 3].into()).save(path(day).join(name)).unwrap();
    }
    for day in ["tuesday", "wednesday", "monday", "tuesday"] {
        add(day, "--conf=0.4");
    }
    let [pictures, labels] = ["set/images", "set/labels"].map(|name| files_under(&path(name)));
    let stems = |names: &[String]| names.iter().map(|name| name[..name.len() - 4].to_owned()).collect::<Vec<_>>();
    assert!(pictures.len() == 3 && stems(&pictures) == stems(&labels), "{pictures:?} and {labels:?}");
    assert!(pixels(&fs::read(path("set/images/train/IMG_0.png")).unwrap()) == pixels(TEST_PNG));
    assert_eq!(fs::read_to_string(path("set/labels/train/IMG_0.txt")).unwrap(), corrected);
    assert_eq!(fs::read_to_string(path("set/data.yaml")).unwrap(), edited);
}

#[test]
fn a_class_name_with_a_control_character_is_read_back_and_truncation_is_logged() {
    let folder = folder(&["a.png"]);
    fs::write(folder.path().join("names.txt"), "a\u{7f}b\nno\n\"\n#").unwrap();
    for _ in 0..2 {
        let (succeeded, _, log) = run(seggate(folder.path()).args([
            "predict",
            "a.png",
            "--dataset=set",
            "--labels=names.txt",
            "--max-det=2",
        ]));
        assert!(succeeded && log.contains("a cap has dropped objects"));
    }
}
