//! `seggate eval` against pycocotools, and what it says of `refine`.

use serde_json::Value;

use super::answers::model;
use crate::support::{data, in_repo, onnxruntime, output_of, python, seggate};

#[test]
#[ignore = "needs ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn its_scores_are_those_of_pycocotools_from_either_form_of_labels() {
    let mut script = python();
    script.arg(in_repo("tests/clients/compare_eval.py")).arg(env!("CARGO_BIN_EXE_seggate")).arg(data("coco"));
    println!("{}", output_of(script.args(["--model", &model("yolov8n-seg"), "--onnxruntime", &onnxruntime()])));
}

#[test]
#[ignore = "needs ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn refine_gains_mask_ap() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = seggate(folder.path());
    let models = ["yolov5n-seg", "yolov8n-seg"];
    let entry = |name: &str, refine: bool| {
        format!("[[models]]\nname = '{name} {refine}'\nfile = '{}'\ndefaults = {{ refine = {refine} }}\n", model(name))
    };
    let config = models.map(|name| entry(name, false) + &entry(name, true)).concat();
    std::fs::write(folder.path().join("models.toml"), config).unwrap();
    command.arg("eval").arg(data("coco/instances.json")).arg("--images").arg(data("coco/images"));
    command.args(["--config=models.toml", "--json", "--conf=0.25", "--iou=0.45", "--multi-label=false"]);
    let scores: Value = serde_json::from_str(&output_of(command.args(["--onnxruntime", &onnxruntime()]))).unwrap();
    let aps: Vec<f64> =
        scores["models"].as_array().unwrap().iter().map(|one| one["mask_ap"].as_f64().unwrap()).collect();
    println!("{models:?}, each without and with refine: {aps:?}");
    assert!(aps[1] - aps[0] > 0.004 && aps[3] - aps[2] > 0.004);
}

#[test]
#[ignore = "needs ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn a_coco_models_results_and_datasets_have_cocos_own_category_ids() {
    let read =
        |path: std::path::PathBuf| serde_json::from_slice::<serde_json::Value>(&std::fs::read(path).unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let photo = data("coco/images/000000020992.jpg").display().to_string();
    let flags = ["--model", &model("yolov5n-seg"), "--onnxruntime", &crate::support::onnxruntime(), "--conf=0.05"];
    let (_, lines) =
        crate::predict::predict(&folder, &[&[photo.as_str(), "--format=coco", "--coco=all.json"], &flags[..]].concat());

    let ids_by_name = |dataset: &serde_json::Value| -> serde_json::Map<_, _> {
        let categories = dataset["categories"].as_array().unwrap().iter();
        categories.map(|category| (category["name"].as_str().unwrap().to_owned(), category["id"].clone())).collect()
    };
    let (official, dataset) = (ids_by_name(&read(data("coco/instances.json"))), read(folder.path().join("all.json")));
    assert_eq!(ids_by_name(&dataset), official);
    let found = crate::support::detections(&lines[0]).iter();
    let expected: Vec<_> = found.map(|one| &official[one["class_name"].as_str().unwrap()]).collect();
    assert!(expected.iter().any(|id| id.as_u64() > Some(11)));
    for list in [&dataset["annotations"], &read(folder.path().join("outputs/000000020992-seg.json"))] {
        assert_eq!(list.as_array().unwrap().iter().map(|one| &one["category_id"]).collect::<Vec<_>>(), expected);
    }
}
