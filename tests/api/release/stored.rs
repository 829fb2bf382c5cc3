//! What users stored with the release: a TOML file, packaged models, results and a COCO dataset.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::http::{comparable, numbers};
use super::record::{assert_keeps, fixture};
use crate::predict::predict;
use crate::support::{Certificates, Gateway, detections, files_under, free_port, package};

fn copy_fixtures(to: &Path) {
    let from = fixture("");
    for name in files_under(from.as_ref()) {
        fs::create_dir_all(to.join(&name).parent().unwrap()).unwrap();
        fs::copy(Path::new(&from).join(&name), to.join(&name)).unwrap();
    }
}

#[test]
fn the_toml_file_serves_the_plain_and_the_compact_model() {
    let certificates = Certificates::create();
    let gateway = Gateway::start_with(|command, folder| {
        copy_fixtures(folder);
        for name in ["ca.pem", "client.pem", "client.key"] {
            fs::copy(certificates.path(name), folder.join(name)).unwrap();
        }
        fs::write(folder.join("token"), "a-token").unwrap();
        // The file's servers are moved to a port that is this test's own, and closed.
        let file = fs::read_to_string(folder.join("models.toml")).unwrap();
        fs::write(folder.join("models.toml"), file.replace(":8001", &format!(":{}", free_port()))).unwrap();
        command.args(["--config", "models.toml", "--inputs", "pictures"]);
    });
    let mut answers = Map::new();
    for model in gateway.get("/models").json()["models"].as_array().unwrap() {
        answers.insert(format!("model {}", model["name"].as_str().unwrap()), comparable(model.clone()));
    }
    for model in ["plain", "compact"] {
        let report = gateway.get(&format!("/inference?file_id=a.png&masks=rle&model={model}")).json();
        answers.insert(format!("reply of {model}"), comparable(report));
    }
    answers.insert("passed through".into(), gateway.get("/v2/models/text/ready").status.into());
    assert_keeps("configured.json", &answers.into());
}

#[test]
fn a_packaged_entry_is_recognised_and_takes_a_new_version_without_loss() {
    // A compact entry gains its class scores in a new version, unless it also serves the one without them.
    let compact = &["--compact", "--top-k", "16"][..];
    for (name, flags, edit, current) in
        [("plain", &[][..], "", 1), ("compact", compact, "", 2), ("compact", compact, "version_policy { all {} }\n", 1)]
    {
        let folder = tempfile::tempdir().unwrap();
        copy_fixtures(folder.path());
        let repository = folder.path().join("repository");
        let config = repository.join(name).join("config.pbtxt");
        let edited = fs::read_to_string(&config).unwrap() + "instance_group { count: 2 }\n" + edit;
        fs::write(&config, &edited).unwrap();

        let model = fixture("repository/plain/1/model.onnx");
        let unchanged = package(&repository, &model, name, &[flags, &["--skip-unchanged"]].concat());
        assert!(unchanged.trim().ends_with(&format!("{name}/{current}")), "{unchanged}");
        assert!(package(&repository, &model, name, flags).trim().ends_with(&format!("{name}/{}", current + 1)));
        let config = fs::read_to_string(&config).unwrap();
        assert!(config.contains("instance_group { count: 2 }") && config.contains(edit), "{config}");
        assert_eq!(config.contains("compact_scores"), current == 2);
        let first = format!("repository/{name}/1/model.onnx");
        assert!(fs::read(folder.path().join(&first)).unwrap() == fs::read(fixture(&first)).unwrap());
    }
}

#[test]
fn a_compact_entry_without_class_scores_answers_multi_label_with_each_boxs_best() {
    let model = fixture("repository/compact/1/model.onnx");
    let gateway = Gateway::start(&["--model", &model, "--inputs", &fixture("pictures")]);
    let get = |query: &str| gateway.get(&format!("/inference?file_id=a.png&masks=rle&{query}")).json();
    let (best, all) = (get("multi_label=false"), get("multi_label=true"));
    assert!(detections(&all).len() == 2 && detections(&all) == detections(&best) && all.get("warnings").is_none());
}

#[test]
fn a_batch_run_writes_the_same_lines_files_and_dataset() {
    let folder = tempfile::tempdir().unwrap();
    copy_fixtures(folder.path());
    let run = |flags: &[&str]| -> Value {
        let arguments = [&["pictures", "--model", "repository/plain/1/model.onnx"], flags].concat();
        comparable(predict(&folder, &arguments).1.into())
    };
    let text = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let written = json!({
        "lines": run(&["gone.png"]),
        "resumed": run(&["--skip-existing"]),
        "a-seg.txt": numbers(&text("outputs/a-seg.txt")),
        "yolo": run(&["--format", "yolo"])[0]["output"],
        "a.txt": numbers(&text("outputs/a.txt")),
        "coco": run(&["--format", "coco"])[0]["output"],
        "a-seg.json": serde_json::from_str::<Value>(&text("outputs/a-seg.json")).unwrap(),
        "jpeg": run(&["--format", "jpeg"])[0]["output"],
    });
    assert_keeps("predict.json", &written);
    run(&["--overlay", "none", "--coco", "all.json"]);
    assert_keeps("dataset.json", &serde_json::from_str(&text("all.json")).unwrap());
}

#[test]
fn stored_results_are_still_served() {
    let gateway = Gateway::start(&["--outputs", &fixture("results")]);
    for (name, media_type) in [("a-seg.png", "image/png"), ("a-seg.txt", "text/plain")] {
        let stored = fs::read(fixture(&format!("results/{name}"))).unwrap();
        assert!(gateway.get(&format!("/outputs/{name}")).ok(media_type) == stored);
    }
}
