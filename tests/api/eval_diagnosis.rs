//! What `eval` says of why a model fails, of two models, and of how to serve them.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tonic::Status;

use crate::eval::{eval, labelled, save};
use crate::predict::folder;
use crate::support::{Gateway, detections, fake, in_repo, png};

#[test]
fn each_planted_error_is_told_apart_and_has_its_cost() {
    let folder = folder(&[]);
    fs::write(folder.path().join("a.png"), png(image::RgbImage::new(640, 640))).unwrap();
    // Each box is 40 pixels high and starts in its own row. All are of the model's one class, `cat`.
    let row =
        |index: u8, left: f32, conf: f32| [left + 20.0, f32::from(index) * 60.0 + 20.0, 40.0, 40.0, 1.0, conf, 1.0];
    let rows = [
        row(0, 0.0, 0.95),
        row(0, 8.0, 0.9),
        row(1, 0.0, 0.85),
        row(2, 24.0, 0.8),
        row(3, 0.0, 0.75),
        row(5, 0.0, 0.7),
    ];
    let backend = fake::Backend::answering(move |_| Ok(fake::reply(&rows))).start();
    let label = |(index, category): (u32, u32)| json!({"image_id": 1, "category_id": category, "bbox": [0, index * 60, 40, 40]});
    let labels = [(0, 1), (1, 2), (2, 1), (4, 1), (5, 1)].map(label);
    let categories = json!([{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]);
    save(
        &folder,
        &json!({"images": [{"id": 1, "file_name": "a.png"}], "annotations": labels, "categories": categories}),
    );
    fs::write(folder.path().join("labels.txt"), "cat").unwrap();
    let flags = ["truth.json", "--backend", &backend, "--model=fake", "--labels=labels.txt", "--recall=0.4"];
    let scores = eval(folder.path(), &[&flags[..], &["--json"]].concat()).json();

    // Of four cats, the first and the sixth instance find one each. The dog scores 0. Recall is read at 101 steps.
    let ap = |cat: f64, dog: f64| (cat / 101.0 + dog) / 2.0;
    let before = ap(26.0 + 25.0 * 2.0 / 6.0, 0.0);
    let mended = [
        ("missed", ap(34.0 + 33.0 * 2.0 / 6.0, 0.0)),
        ("wrong_class", ap(26.0 + 25.0 * 2.0 / 5.0, 1.0)),
        ("bad_outline", ap(26.0 + 50.0 * 3.0 / 6.0, 0.0)),
        ("duplicate", ap(26.0 + 25.0 * 2.0 / 5.0, 0.0)),
        ("background", ap(26.0 + 25.0 * 2.0 / 5.0, 0.0)),
    ];
    for (kind, after) in mended {
        let error = &scores["errors"][kind];
        assert!(
            error["count"] == 1 && (error["ap50_lost"].as_f64().unwrap() - (after - before)).abs() < 1e-9,
            "{kind}: {scores}"
        );
    }
    assert_eq!(scores["confusions"], json!([{"labelled": "dog", "found": "cat", "count": 1}]));
    assert!(
        scores["best_conf"] == 0.69 && scores["recall"] == 0.4 && scores["classes"][1]["precision"] == 0.0,
        "{scores}"
    );
    assert!(eval(folder.path(), &[&flags[..5], &["--recall=95"]].concat()).log.contains("a recall of only 0.400"));
}

#[test]
fn two_models_are_compared_on_the_same_pictures_and_their_written_config_serves_what_was_scored() {
    let (folder, truth) = labelled();
    let demo = in_repo("models/demo.onnx");
    let entry = |name: &str, defaults: &str| {
        format!("[[models]]\nname = '{name}'\nfile = '{demo}'\ndefaults = {{ {defaults} }}\n")
    };
    let config = [
        entry("plain", ""),
        entry("same", ""),
        entry("a very long name for the one with tiles", "tile = 128, mask_threshold = 0.97"),
    ];
    fs::write(folder.path().join("models.toml"), config.concat()).unwrap();
    let flags = ["truth.json", "--config=models.toml"];
    let scores = eval(
        folder.path(),
        &[&flags[..], &["--json", "--write-config=served/best.toml", "--report=report.html"]].concat(),
    )
    .json();
    let [same, worse] = [0, 1].map(|index| &scores["comparisons"][index]);
    assert!(
        same["interval"] == json!([0.0, 0.0]) && same["is_significant"] == false && same["worse_pictures"] == json!([])
    );
    assert!(worse["difference"].as_f64() < Some(0.0) && worse["is_significant"] == true, "{worse}");

    let gateway = Gateway::start(&["--config", folder.path().join("served/best.toml").to_str().unwrap()]);
    let labels = truth["annotations"].as_array().unwrap().len() as f64;
    for model in scores["models"].as_array().unwrap() {
        let query = format!("overlay=none&model={}", model["model"].as_str().unwrap());
        let count = |id| {
            detections(&gateway.post(&query, fs::read(folder.path().join(format!("images/{id}.png"))).unwrap()).json())
                .len()
        };
        let found: usize = (0..8).map(count).sum();
        assert!(
            (model["recall"].as_f64().unwrap() * labels / found as f64 - model["precision"].as_f64().unwrap()).abs()
                < 1e-9,
            "{model}"
        );
    }
    let flags_of = |index: usize| {
        scores["models"][index]["flags"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert!(
        flags_of(2).contains("--mask-threshold 0.97")
            && flags_of(2).contains("--tile 128")
            && !flags_of(0).contains("--tile")
    );

    // One picture has too many tiles for the last model alone.
    let mut truth = truth;
    truth["images"].as_array_mut().unwrap().push(json!({"id": 9, "file_name": "9.png"}));
    fs::write(folder.path().join("images/9.png"), png(image::RgbImage::new(900, 900))).unwrap();
    save(&folder, &truth);
    let run = eval(folder.path(), &[&flags[..], &["--max-tiles=20"]].concat());
    run.failed_with("1 pictures failed");
    assert!(run.printed.starts_with("on 8 pictures"), "{}", run.printed);
    assert!(run.printed.lines().all(|line| line.chars().count() <= 100), "{}", run.printed);
}

#[test]
fn four_models_fit_on_one_screen_with_a_row_each_at_the_top() {
    let (folder, _) = labelled();
    let names = ["a", "b", "c", "d"];
    let entry = |name| format!("[[models]]\nname = '{name}'\nfile = '{}'\n", in_repo("models/demo.onnx"));
    fs::write(folder.path().join("models.toml"), names.map(entry).concat()).unwrap();
    let printed = eval(folder.path(), &["truth.json", "--config=models.toml"]).printed;
    let lines: Vec<&str> = printed.lines().collect();
    assert!(lines.len() <= 24 && lines[0].ends_with(" ms"), "{printed}");
    for (line, name) in lines[1..].iter().zip(names) {
        let time: f64 = line.rsplit(' ').next().unwrap().parse().unwrap();
        assert!(line.starts_with(name) && time > 0.0, "{printed}");
    }
}

#[test]
fn a_model_that_fails_while_it_is_timed_keeps_its_scores() {
    let (folder, _) = labelled();
    let calls = AtomicUsize::new(0);
    let backend = fake::Backend::answering(move |_| match calls.fetch_add(1, Ordering::Relaxed) {
        0..8 => Ok(fake::reply(&[[320.0, 320.0, 64.0, 64.0, 1.0, 0.9, 1.0]])),
        _ => Err(Status::invalid_argument("no more")),
    });
    fs::write(folder.path().join("labels.txt"), "ring").unwrap();
    let flags = ["truth.json", "--backend", &backend.start(), "--model=fake", "--labels=labels.txt", "--json"];
    let run = eval(folder.path(), &flags);
    assert!(run.json()["pictures"] == 8 && run.json()["ms_per_picture"].is_null(), "{}", run.printed);
    assert!(run.log.contains("could not be timed"), "{}", run.log);
}
