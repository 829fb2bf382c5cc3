//! `seggate quantize`, on the demo model and drawn scenes.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use fastrand::Rng;
use image::RgbImage;
use seggate_engine::models::Overrides;
use seggate_engine::onnx::Onnx;
use seggate_engine::quantize::{Progress, Quantiser};
use serde_json::Value;

use crate::lazy::assert_same_detections;
use crate::support::onnx::ConstantModel;
use crate::support::{Gateway, class_names, in_repo, masks, onnxruntime, output_of, package, python, seggate, shapes};

fn draw_scenes(folder: &Path, count: usize) {
    fs::create_dir(folder).unwrap();
    let mut rng = Rng::with_seed(41);
    (0..count)
        .for_each(|number| shapes::scene(&mut rng, 320, 240).0.save(folder.join(format!("{number}.png"))).unwrap());
}

/// Whether it succeeds, and all that it prints.
fn quantize(folder: &Path, model: &str, flags: &[&str]) -> (bool, String) {
    let mut command = seggate(folder);
    let output = command.args(["quantize", model, "--onnxruntime", &onnxruntime()]).args(flags).output().unwrap();
    (output.status.success(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

/// The command writes nothing if the result is no faster, which on a busy machine is chance for so small a model.
fn quantised_at_any_speed(model: &str, pictures: &Path) -> Bytes {
    struct Unseen;
    impl Progress for Unseen {
        fn begin(&self, _: &'static str, _: usize) {}
        fn advance(&self) {}
    }
    let quantiser = Quantiser::new(Some(onnxruntime().as_ref()), Overrides::default(), &Unseen).unwrap();
    let model = Onnx::parse(fs::read(model).unwrap().into()).unwrap();
    let mut files: Vec<_> = fs::read_dir(pictures).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let quantised = tokio::runtime::Runtime::new().unwrap().block_on(quantiser.run(&model, files)).unwrap();
    assert!(quantised.agreement > 0.9 && quantised.float_layers > 0 && quantised.int8_layers > quantised.float_layers);
    quantised.model.to_file()
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn the_command_gives_its_figures_and_writes_the_model_only_if_it_is_faster() {
    let folder = tempfile::tempdir().unwrap();
    draw_scenes(&folder.path().join("scenes"), 32);
    fs::write(folder.path().join("scenes/broken.jpg"), "no picture").unwrap();
    let (succeeded, printed) = quantize(folder.path(), &in_repo("models/demo.onnx"), &["--images=scenes"]);
    let verdict = if succeeded { "Wrote demo-int8.onnx" } else { "nothing was written: the int8 model is no faster" };
    for words in ["broken.jpg\" is left out", "calibrating", "on 8 pictures", verdict] {
        assert!(printed.contains(words), "{printed}");
    }
    let speed_up: f64 = printed.split("Speed-up:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(if succeeded { speed_up >= 1.05 } else { speed_up <= 1.05 }, "{printed}");
    assert_eq!(folder.path().join("demo-int8.onnx").exists(), succeeded);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn an_old_export_gives_a_standard_model_that_finds_the_same_shapes_lazily_and_with_rect() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let script = in_repo("tests/clients/int8.py");
    output_of(python().args([&script, "opset-12", &in_repo("models/demo.onnx"), &path("old.onnx")]));
    draw_scenes(&folder.path().join("scenes"), 32);
    let int8 = path("old-int8.onnx");
    fs::write(&int8, quantised_at_any_speed(&path("old.onnx"), &folder.path().join("scenes"))).unwrap();
    output_of(python().args([&script, "check", &path("old.onnx"), &int8]));

    let library = format!("--onnxruntime={}", onnxruntime());
    let serve = |model: &str, flag: &str| Gateway::start(&["--model", model, "--masks=rle", &library, flag]);
    let answer =
        |gateway: &Gateway, query: &str| gateway.post(query, fs::read(in_repo("inputs/test.png")).unwrap()).json();
    let [lazy, whole] = ["--conf=0.25", "--whole-graph"].map(|flag| serve(&int8, flag));
    assert!(lazy.log().contains("runs lazily"));
    let [found, expected] = [&lazy, &serve(&path("old.onnx"), "--conf=0.25")].map(|gateway| answer(gateway, ""));
    assert_same_detections(&found, &answer(&whole, ""), "int8");
    assert_eq!(class_names(&answer(&lazy, "resize=rect")), class_names(&expected));
    let on_rten = Gateway::start(&["--model", &int8, "--engine=rten"]);
    assert_eq!(class_names(&answer(&on_rten, "")), class_names(&expected));
    let masks_of = |report: &Value| -> Vec<_> {
        report["detections"].as_array().unwrap().iter().map(|one| masks::from_rle(&one["mask"]["rle"])).collect()
    };
    for wanted in masks_of(&expected) {
        assert!(masks_of(&found).iter().any(|mask| masks::iou(mask, &wanted) > 0.95));
    }

    fs::remove_file(path("scenes/0.png")).unwrap();
    let (succeeded, printed) = quantize(folder.path(), "old.onnx", &["--images=scenes", "--output=again.onnx"]);
    assert!(!succeeded && printed.contains("there are 31"), "{printed}");
    let (succeeded, printed) = quantize(folder.path(), &int8, &["--images=scenes"]);
    assert!(!succeeded && printed.contains("quantised already"), "{printed}");
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn what_cannot_give_a_good_model_is_refused_with_its_cause_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    draw_scenes(&path("copies"), 1);
    fs::create_dir(path("blank")).unwrap();
    for number in 1..40 {
        fs::copy(path("copies/0.png"), path(&format!("copies/{number}.png"))).unwrap();
        RgbImage::from_pixel(32, 32, [100 + number; 3].into()).save(path(&format!("blank/{number}.png"))).unwrap();
    }
    fs::copy(in_repo("models/demo.onnx"), path("demo.onnx")).unwrap();
    let compact = package(&path("repository"), &in_repo("models/demo.onnx"), "demo", &["--compact"]);
    let compact = format!("{}/model.onnx", compact.trim());
    let detr = ConstantModel::taking(&[1, 3, 64, 64]).rows("out", [300, 6], &[&[0.5, 0.5, 0.2, 0.2, 0.9, 1.0]]);
    fs::write(path("detr.onnx"), detr.with("head", "RTDETRDecoder").file()).unwrap();
    let d_fine = ConstantModel::taking(&[1, 3, 64, 64]).also_taking("orig_target_sizes", &[1, 2]);
    fs::write(path("d-fine.onnx"), d_fine.rows("boxes", [300, 4], &[]).file()).unwrap();

    for (model, flags, cause) in [
        ("demo.onnx", &["--images=copies"][..], "at least 32 different pictures, and there are 1"),
        ("demo.onnx", &["--images=blank"], "too few to judge"),
        ("demo.onnx", &["--images=missing"], "--images takes a folder"),
        ("demo.onnx", &["--images=blank", "--output=demo.onnx"], "did not write it"),
        ("demo.onnx", &["--images=blank", "--output=missing/a.onnx"], "cannot write missing/a.onnx"),
        ("detr.onnx", &["--images=blank"], "its layout is rtdetr"),
        ("d-fine.onnx", &["--images=blank"], "D-FINE"),
        (&compact, &["--images=blank"], "compact model"),
    ] {
        let (succeeded, printed) = quantize(folder.path(), model, flags);
        assert!(!succeeded && printed.contains(cause), "{printed}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 6);
    assert_eq!(fs::read(path("demo.onnx")).unwrap(), fs::read(in_repo("models/demo.onnx")).unwrap());
}
