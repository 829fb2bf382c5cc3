//! What runs a model in seggate's own process.

use std::fs;

use crate::predict::{folder, predict};
use crate::support::{Gateway, TEST_SHAPES, class_names, in_repo, onnxruntime, package, seggate};

fn refusal(flags: &[&str]) -> String {
    let folder = folder(&["a.png"]);
    let output = seggate(folder.path()).args(["predict", "a.png"]).args(flags).output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty(), "{flags:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn cuda_never_falls_back_to_the_cpu() {
    assert!(refusal(&["--device=cuda"]).contains("cannot load ONNX Runtime for --device cuda"));
    assert!(refusal(&["--device=cuda:1", "--engine=rten"]).contains("not --engine rten"));
    assert!(refusal(&["--device=cuda", "--backend=grpc://127.0.0.1:1", "--model=m"]).contains("chooses its own"));
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn a_library_without_cuda_says_what_to_install() {
    assert!(refusal(&["--device=cuda", "--onnxruntime", &onnxruntime()]).contains("onnxruntime-gpu"));
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn pictures_that_run_at_once_each_get_their_own_answer() {
    let folder = folder(&["0.png", "2.png", "4.png", "6.png"]);
    for odd in [1, 3, 5] {
        fs::copy(in_repo("inputs/astronaut.jpg"), folder.path().join(format!("{odd}.jpg"))).unwrap();
    }
    let (succeeded, lines) = predict(&folder, &[".", "--engine-threads=1", "--onnxruntime", &onnxruntime()]);
    assert!(succeeded && class_names(&lines[0]) == TEST_SHAPES && lines[0]["detections"] != lines[1]["detections"]);
    assert!(lines.iter().enumerate().all(|(index, line)| line["detections"] == lines[index % 2]["detections"]));
}

#[test]
fn rect_is_refused_for_a_model_with_fixed_sides_that_runs_whole() {
    Gateway::start(&["--whole-graph"]).get("/inference?resize=rect").is_error(400, "bad_option", "takes only 320x320");
    assert!(refusal(&["--resize=rect", "--whole-graph"]).contains("dynamic=True"));
}

#[test]
fn a_compact_model_can_keep_its_masks_in_fp32() {
    let folder = tempfile::tempdir().unwrap();
    let repository = folder.path().join("models");
    let version = package(&repository, &in_repo("models/demo.onnx"), "m", &["--compact", "--fp32-masks"]);
    assert!(!fs::read_to_string(repository.join("m/config.pbtxt")).unwrap().contains("FP16"));
    let gateway = Gateway::start(&["--model", &format!("{}/model.onnx", version.trim())]);
    assert_eq!(class_names(&gateway.get("/inference").json()), TEST_SHAPES);
}

#[test]
fn a_lower_quality_gives_a_smaller_jpeg() {
    let gateway = Gateway::start(&[]);
    let length = |query: &str| gateway.get(&format!("/inference?format=jpeg{query}")).ok("image/jpeg").len();
    assert!(
        length("&quality=30") < length("") && length("") == length("&quality=90") && length("") < length("&quality=98")
    );
}
