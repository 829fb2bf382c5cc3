//! `seggate eval`, on drawn shapes whose labels are exact.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::predict::{folder, predict};
use crate::support::export::Export;
use crate::support::{in_repo, png, seggate, shapes};

pub struct Run {
    succeeded: bool,
    pub printed: String,
    pub log: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.succeeded, "{}", self.log);
        serde_json::from_str(&self.printed).unwrap()
    }

    #[track_caller]
    pub fn failed_with(&self, words: &str) {
        assert!(!self.succeeded && self.log.contains(words), "{}", self.log);
    }
}

pub fn eval(folder: &Path, arguments: &[&str]) -> Run {
    let output = seggate(folder).arg("eval").args(arguments).output().unwrap();
    let [printed, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { succeeded: output.status.success(), printed, log }
}

/// Eight pictures under `images`, and their labels. The categories have another order and case than the demo's.
pub fn labelled() -> (TempDir, Value) {
    let folder = folder(&[]);
    fs::create_dir(folder.path().join("images")).unwrap();
    let names = ["ring", "star", "circle", "triangle"];
    let mut rng = fastrand::Rng::with_seed(74);
    let (mut images, mut annotations) = (Vec::new(), Vec::new());
    for id in 0..8 {
        let (picture, shapes) = shapes::scene(&mut rng, 400, 300);
        fs::write(folder.path().join(format!("images/{id}.png")), png(picture)).unwrap();
        images.push(json!({"id": id, "file_name": format!("{id}.png"), "width": 400, "height": 300}));
        for shape in shapes {
            let mask = shape.mask(400, 300);
            let counts: Vec<usize> = mask.chunk_by(bool::eq).map(<[_]>::len).collect();
            let inside = || (0..mask.len()).filter(|&at| mask[at]);
            let (left, top) = (inside().min().unwrap() / 300, inside().map(|at| at % 300).min().unwrap());
            let (right, bottom) = (inside().max().unwrap() / 300, inside().map(|at| at % 300).max().unwrap());
            annotations.push(json!({
                "image_id": id, "category_id": 10 + names.iter().position(|name| *name == shape.name).unwrap(),
                "bbox": [left, top, right + 1 - left, bottom + 1 - top], "segmentation": {"counts": counts},
            }));
        }
    }
    let categories: Vec<Value> =
        names.iter().zip(10..).map(|(name, id)| json!({"id": id, "name": name.to_uppercase()})).collect();
    let truth = json!({"images": images, "annotations": annotations, "categories": categories});
    save(&folder, &truth);
    (folder, truth)
}

pub fn save(folder: &TempDir, truth: &Value) {
    fs::write(folder.path().join("truth.json"), format!("\u{feff}{truth}")).unwrap();
}

#[test]
fn classes_are_matched_by_name_and_the_printed_threshold_gives_the_printed_figures() {
    let (folder, truth) = labelled();
    let scores = eval(folder.path(), &["truth.json", "--json", "--report=new/report.html"]).json();
    assert!(scores["box_ap"].as_f64() > Some(0.7) && scores["mask_ap"].as_f64() > Some(0.7), "{scores}");
    assert!(scores["pictures"] == 8 && scores["classes"][0]["name"] == "RING" && scores["recall"].as_f64() > Some(0.9));
    let report = fs::read_to_string(folder.path().join("new/report.html")).unwrap();
    assert!(report.contains("<polyline"));
    assert!(report.contains(&format!("ms for a picture<td>{:.1}", scores["ms_per_picture"].as_f64().unwrap())));

    let table = eval(folder.path(), &["truth.json"]).printed;
    let pasted = table.lines().last().unwrap().split(" --class-conf").next().unwrap().split_whitespace();
    let (_, lines) = predict(&folder, &pasted.chain(["images", "--overlay=none"]).collect::<Vec<_>>());
    let found: usize = lines.iter().map(|line| line["detections"].as_array().unwrap().len()).sum();
    let hits = scores["recall"].as_f64().unwrap() * truth["annotations"].as_array().unwrap().len() as f64;
    assert!((scores["precision"].as_f64().unwrap() - hits / found as f64).abs() < 1e-9, "{table}");
}

#[test]
fn two_models_stand_side_by_side_and_the_worse_fails_the_release() {
    let (folder, _) = labelled();
    let swapped = Export::demo().with_metadata("names", "{0: 'star', 1: 'triangle', 2: 'circle', 3: '<b>hoop'}");
    for (run, model) in [("a", in_repo("models/demo.onnx")), ("b", swapped.save(folder.path()))] {
        fs::create_dir(folder.path().join(run)).unwrap();
        fs::copy(model, folder.path().join(run).join("best.onnx")).unwrap();
    }
    let both = ["truth.json", "--images=images", "--model=a/best.onnx,b/best.onnx"];
    let run = eval(folder.path(), &[&both[..], &["--json", "--report=report.html"]].concat());
    assert!(run.json()["models"][1]["mask_ap"].as_f64() < Some(0.4));
    assert!(run.log.contains("score 0: \"RING\"") && run.log.contains("ignored: \"<b>hoop\""), "{}", run.log);
    let report = fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(report.contains("data:image/jpeg") && !report.contains("<b>hoop"));

    eval(folder.path(), &[&both[..], &["--min-mask-ap=60"]].concat())
        .failed_with("b/best.onnx, version 1 has a mask AP");
    assert!(eval(folder.path(), &["truth.json", "--min-mask-ap=0.6"]).succeeded);
}

#[test]
fn each_mismatch_of_pictures_is_said() {
    let (folder, mut truth) = labelled();
    fs::rename(folder.path().join("images/3.png"), folder.path().join("images/other.png")).unwrap();
    let run = eval(folder.path(), &["truth.json", "--json"]);
    assert!(run.json()["missing_pictures"] == 1 && run.log.contains("\"3.png\"") && run.log.contains("other.png"));
    eval(folder.path(), &["truth.json", "--min-mask-ap=0.1"]).failed_with("1 are missing");
    eval(folder.path(), &["truth.json", "--images=nowhere"]).failed_with("no folder");

    truth["images"][0]["width"] = json!(800);
    save(&folder, &truth);
    eval(folder.path(), &["truth.json"]).failed_with("its labels are for 800x300 pixels");
    truth["annotations"][0]["category_id"] = json!(99);
    save(&folder, &truth);
    eval(folder.path(), &["truth.json"]).failed_with("no category has the id");
}

#[test]
fn a_model_scores_fully_on_its_own_labels_in_every_form() {
    let (folder, _) = labelled();
    assert!(predict(&folder, &["images", "--dataset=set", "--coco=rle.json"]).0);
    assert!(predict(&folder, &["images", "--coco=polygons.json", "--coco-masks=polygon"]).0);
    let as_labelled = ["--json", "--conf=0.25", "--iou=0.45", "--multi-label=false"];
    for truth in [
        ["set/data.yaml", "--split=val"],
        ["set/data.yaml", "--split=train"],
        ["rle.json", "--images=images"],
        ["polygons.json", "--images=images"],
    ] {
        let scores = eval(folder.path(), &[&truth[..], &as_labelled].concat()).json();
        assert!(scores["mask_ap"] == 1.0 && scores["f1"] == 1.0, "{truth:?}: {scores}");
    }
}
