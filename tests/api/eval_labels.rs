//! Labels as other tools write them. Each form must score as the plain one does, or say why it cannot.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::eval::{Run, eval, labelled, save};
use crate::support::in_repo;

const NAMES: [&str; 4] = ["circle", "triangle", "star", "ring"];

/// Three pictures, with each label's outline as a polygon of eight corners around its box.
fn few_pictures() -> (TempDir, Value) {
    let (folder, mut truth) = labelled();
    (3..8).for_each(|id| fs::remove_file(folder.path().join(format!("images/{id}.png"))).unwrap());
    truth["images"].as_array_mut().unwrap().truncate(3);
    truth["annotations"].as_array_mut().unwrap().retain(|label| label["image_id"].as_u64() < Some(3));
    for label in each(&mut truth, "annotations") {
        let [x, y, width, height]: [f64; 4] = serde_json::from_value(label["bbox"].clone()).unwrap();
        let corners = [(3, 0), (7, 0), (10, 3), (10, 7), (7, 10), (3, 10), (0, 7), (0, 3)];
        let points =
            corners.map(|(across, down)| [x + width * f64::from(across) / 10.0, y + height * f64::from(down) / 10.0]);
        label["segmentation"] = json!([points.as_flattened()]);
    }
    (folder, truth)
}

fn each<'a>(truth: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    truth[list].as_array_mut().unwrap().iter_mut()
}

/// The demo model's id for a category of [`labelled`].
fn class_id(category_id: &Value) -> usize {
    [3, 2, 0, 1][category_id.as_u64().unwrap() as usize - 10]
}

#[track_caller]
fn scores(run: &Run) -> [Value; 3] {
    let scores = run.json();
    assert!(scores["box_ap"].as_f64() > Some(0.6), "{scores}");
    ["box_ap", "mask_ap", "recall"].map(|name| scores[name].clone())
}

#[test]
fn coco_labels_score_alike_however_their_ids_and_polygons_are_written() {
    let (folder, truth) = few_pictures();
    let run_with = |change: &dyn Fn(&mut Value)| {
        let mut truth = truth.clone();
        each(&mut truth, "annotations").for_each(change);
        save(&folder, &truth);
        eval(folder.path(), &["truth.json", "--json"])
    };
    let good = scores(&run_with(&|_| {}));
    let floats = |label: &mut Value| {
        label["category_id"] = json!(label["category_id"].as_f64());
        label["iscrowd"] = json!(0.0);
        label["segmentation"] = label["segmentation"][0].take();
    };
    let texts = |label: &mut Value| {
        label["category_id"] = json!(label["category_id"].to_string());
        label["image_id"] = json!(label["image_id"].to_string());
        label["iscrowd"] = json!("0");
    };
    assert_eq!([scores(&run_with(&floats)), scores(&run_with(&texts))], [good.clone(), good]);
    run_with(&|label| label["category_id"] = json!(10.5)).failed_with("an id is a whole number");
}

#[test]
fn drawn_masks_are_scored_as_objects_and_real_crowds_are_not() {
    let (folder, truth) = few_pictures();
    let count = truth["annotations"].as_array().unwrap().len();
    let with_crowds = |crowds: usize, more: Value, flags: &[&str]| {
        let mut truth = truth.clone();
        for label in each(&mut truth, "annotations").take(crowds) {
            label["iscrowd"] = json!(1);
            label.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        }
        save(&folder, &truth);
        eval(folder.path(), &[&["truth.json", "--json"], flags].concat())
    };
    let (good, some) = (scores(&with_crowds(0, json!({}), &[])), count / 3);
    for (crowds, more) in [(count, json!({})), (count - 1, json!({})), (1, json!({"attributes": {"occluded": false}}))]
    {
        let run = with_crowds(crowds, more, &[]);
        assert!(scores(&run) == good && run.log.contains("scored as objects"), "{}", run.log);
    }
    with_crowds(some, json!({}), &[]).failed_with("--crowds objects");
    assert_eq!(scores(&with_crowds(some, json!({}), &["--crowds=objects"])), good);
    assert_eq!(with_crowds(some, json!({}), &["--crowds=ignore"]).json()["labels"], count - some);
    assert_eq!(with_crowds(some, json!({"id": 900_100_000_001u64}), &[]).json()["labels"], count - some);
}

#[test]
fn classes_named_with_digits_are_matched_by_name_and_a_parent_category_is_no_class() {
    let (folder, truth) = few_pictures();
    save(&folder, &truth);
    let good = scores(&eval(folder.path(), &["truth.json", "--json"]));
    fs::write(folder.path().join("digits.txt"), "0\n1\n2\n3\n").unwrap();
    let run = |truth: &Value| {
        save(&folder, truth);
        let model = in_repo("models/demo.onnx");
        scores(&eval(folder.path(), &["truth.json", "--json", "--model", &model, "--labels=digits.txt"]))
    };
    let assert_good = |found: [Value; 3]| {
        let is_near = |(a, b): (&Value, &Value)| (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-9;
        assert!(found.iter().zip(&good).all(is_near), "{found:?} for {good:?}");
    };
    let parent = json!({"id": 0, "name": "shapes"});

    let mut digits = truth.clone();
    each(&mut digits, "categories")
        .for_each(|category| category["name"] = json!(class_id(&category["id"]).to_string()));
    assert_good(run(&digits));
    digits["categories"].as_array_mut().unwrap().push(parent.clone());
    assert_good(run(&digits));

    let mut in_order = truth;
    each(&mut in_order, "categories").for_each(|category| category["id"] = json!(class_id(&category["id"]) + 1));
    each(&mut in_order, "annotations")
        .for_each(|label| label["category_id"] = json!(class_id(&label["category_id"]) + 1));
    in_order["categories"].as_array_mut().unwrap().push(parent);
    assert_good(run(&in_order));
}

#[test]
fn a_picture_from_another_folder_than_its_labels_name_is_called_a_namesake() {
    let (folder, mut truth) = few_pictures();
    for (named_folder, is_warned) in [("val", true), ("/old/place/images", false)] {
        for image in each(&mut truth, "images") {
            image["file_name"] = json!(format!("{named_folder}/{}.png", image["id"]));
        }
        save(&folder, &truth);
        let log = eval(folder.path(), &["truth.json"]).log;
        assert_eq!(log.contains("3 pictures were taken from another folder"), is_warned, "{log}");
    }
}

#[test]
fn yolo_labels_score_alike_with_repeats_keypoints_tracks_and_cvats_list() {
    let (folder, truth) = few_pictures();
    let in_folder = |name: &str| folder.path().join(name);
    fs::create_dir(in_folder("labels")).unwrap();
    fs::write(in_folder("labels/classes.txt"), NAMES.join("\n")).unwrap();
    // `row` gets a class, its box and its polygon, as text.
    let run_with = |head: &str, row: fn(usize, String, String) -> String| {
        let shares = |values: &[f64]| -> String {
            values.iter().zip([400.0, 300.0].iter().cycle()).map(|(value, side)| format!(" {}", value / side)).collect()
        };
        let row = |label: &Value| {
            let [x, y, width, height]: [f64; 4] = serde_json::from_value(label["bbox"].clone()).unwrap();
            let polygon: Vec<f64> = serde_json::from_value(label["segmentation"][0].clone()).unwrap();
            row(
                class_id(&label["category_id"]),
                shares(&[x + width / 2.0, y + height / 2.0, width, height]),
                shares(&polygon),
            )
        };
        for id in 0..3 {
            let own = truth["annotations"].as_array().unwrap().iter().filter(|label| label["image_id"] == id);
            fs::write(in_folder(&format!("labels/{id}.txt")), own.map(row).collect::<String>()).unwrap();
        }
        fs::write(in_folder("data.yaml"), format!("{head}\nnames: {NAMES:?}")).unwrap();
        eval(folder.path(), &["data.yaml", "--json"])
    };
    let plain = |class, _, polygon| format!("{class}{polygon}\n");
    let good = scores(&run_with("val: images", plain));
    let twice = run_with("val: images", |class, _, polygon| format!("{class}{polygon}\n").repeat(2));
    assert!(scores(&twice) == good && twice.log.contains("rows repeat an earlier row"), "{}", twice.log);

    let boxes = scores(&run_with("val: images", |class, bbox, _| format!("{class}{bbox}\n")));
    assert_eq!(scores(&run_with("val: images", |class, bbox, _| format!("{class}{bbox} 7\n"))), boxes);
    let pose = run_with("val: images\nkpt_shape: [8, 2]", |class, bbox, points| format!("{class}{bbox}{points}\n"));
    assert_eq!(scores(&pose), boxes);

    fs::write(in_folder("val.txt"), "data/images/0.png\ndata/images/1.png\ndata/images/2.png\n").unwrap();
    assert_eq!(scores(&run_with("path: .\nval: val.txt", plain)), good);

    fs::remove_file(in_folder("images/1.png")).unwrap();
    let lost = run_with("val: images", plain);
    assert!(lost.json()["missing_pictures"] == 1 && lost.log.contains("1 label files have no picture"), "{}", lost.log);
    eval(folder.path(), &["data.yaml", "--min-mask-ap=0.01"]).failed_with("1 are missing");
}
