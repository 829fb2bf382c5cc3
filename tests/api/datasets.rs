//! `seggate predict --dataset`, and the forms of `--coco`.

use std::fs;

use serde_json::{Value, json};

use crate::predict::{file_ids, folder, predict};
use crate::support::onnx::ConstantModel;
use crate::support::{files_under, in_repo};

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
