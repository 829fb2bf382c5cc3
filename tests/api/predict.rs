//! `seggate predict`

use std::fs::{self, File};
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Gateway, NAMED_DEMO, TEST_PNG, files_under, seggate};

/// A folder with test.png under each of these names.
pub fn folder(pictures: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for path in pictures.iter().map(|name| folder.path().join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, TEST_PNG).unwrap();
    }
    folder
}

/// Whether it succeeded, and its lines. Standard input is test.png.
pub fn predict(folder: impl AsRef<Path>, arguments: &[&str]) -> (bool, Vec<Value>) {
    let stdin = File::open(crate::support::in_repo("inputs/test.png")).unwrap();
    let output = seggate(folder.as_ref()).arg("predict").args(arguments).stdin(stdin).output().unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    let lines = String::from_utf8(output.stdout).unwrap();
    (output.status.success(), lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

pub fn file_ids(lines: &[Value]) -> Vec<&str> {
    lines.iter().map(|line| line["request_info"]["file_id"].as_str().unwrap()).collect()
}

#[test]
fn results_mirror_the_tree_and_equal_the_servers() {
    let folder = folder(&["in/a.jpg", "in/a.png", "in/day 1/b.PNG", "in/day 1/bare", "in/.hidden/c.png", "in/._a.jpg"]);
    fs::write(folder.path().join("in/day 1/b.txt"), "labels lie among pictures").unwrap();
    let (succeeded, lines) = predict(&folder, &["in", "--masks", "polygon", "--render", "blur", NAMED_DEMO]);
    assert!(succeeded);
    assert_eq!(file_ids(&lines), ["in/a.jpg", "in/a.png", "in/day 1/b.PNG", "in/day 1/bare"]);
    let stems = ["a.jpg", "a.png", "day 1/b", "day 1/bare"];
    assert_eq!(
        files_under(&folder.path().join("outputs")),
        stems.map(|stem| [format!("{stem}-seg.png"), format!("{stem}-seg.txt")]).concat()
    );

    let gateway = Gateway::start(&[]);
    assert_eq!(lines[0]["detections"], gateway.get("/inference?masks=polygon&render=blur").json()["detections"]);
    let output = folder.path().join(lines[0]["output"].as_str().unwrap());
    assert!(fs::read(output).unwrap() == gateway.get("/outputs/test-seg.png").body);
}

#[test]
fn several_paths_and_standard_input_keep_their_results_apart() {
    let folder = folder(&["x/one/a.png", "x/two/a.png"]);
    let (succeeded, lines) = predict(&folder, &["x/one", "x/one/../two/a.png", "x/one/a.png", "-", "--format", "yolo"]);
    assert!(succeeded && lines.len() == 3 && lines.iter().all(|line| line["detections"] == lines[0]["detections"]));
    assert_eq!(files_under(&folder.path().join("outputs")), ["one/a.txt", "stdin.txt", "two/a.txt"]);
}

#[test]
fn a_bad_file_gets_a_line_and_the_run_goes_on() {
    let folder = folder(&["in/a.png", "in/c.png"]);
    fs::write(folder.path().join("in/b.png"), &TEST_PNG[..500]).unwrap();
    let (succeeded, lines) = predict(&folder, &["in", "in/missing.png"]);
    assert!(!succeeded);
    assert_eq!(file_ids(&lines), ["in/a.png", "in/b.png", "in/c.png", "in/missing.png"]);
    assert_eq!(
        lines.iter().map(|line| line["code"].as_str()).collect::<Vec<_>>(),
        [None, Some("damaged_picture"), None, Some("file_not_found")]
    );
    assert_eq!(files_under(&folder.path().join("outputs")).len(), 4);

    fs::create_dir(folder.path().join("empty")).unwrap();
    for arguments in [&["empty"][..], &["in", "--classes", "cat"], &["in", "--skip-existing", "--overlay", "none"]] {
        assert_eq!(predict(&folder, arguments), (false, vec![]), "{arguments:?}");
    }
}

#[test]
fn a_resumed_run_skips_what_is_done_and_still_writes_a_whole_dataset() {
    let folder = folder(&["a.png", "b.png"]);
    predict(&folder, &["a.png"]);
    fs::write(folder.path().join("outputs/a-seg.png"), "kept").unwrap();
    let (succeeded, lines) = predict(&folder, &[".", "--skip-existing", "--coco", "sets/all.json"]);
    assert!(succeeded && lines.len() == 2 && lines[0]["skipped"] == true && lines[1]["detections"].is_array());
    assert_eq!(fs::read(folder.path().join("outputs/a-seg.png")).unwrap(), b"kept");

    let dataset: Value = serde_json::from_slice(&fs::read(folder.path().join("sets/all.json")).unwrap()).unwrap();
    assert_eq!(dataset["images"][1], serde_json::json!({"id": 2, "file_name": "b.png", "width": 960, "height": 640}));
    assert_eq!(
        [&dataset["categories"][3]["name"], &dataset["annotations"][11]["id"]],
        [&Value::from("ring"), &Value::from(12)]
    );
}

#[test]
fn results_beside_their_pictures_are_not_taken_for_pictures() {
    let folder = folder(&["a.png"]);
    for _ in 0..2 {
        assert_eq!(file_ids(&predict(&folder, &[".", "--outputs", "."]).1), ["./a.png"]);
    }
}
