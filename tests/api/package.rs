//! `seggate package`, and what a real Triton makes of its entries.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::onnx::ConstantModel;
use crate::support::web::DEMO_ONNX;
use crate::support::{
    Gateway, TEST_SHAPES, Triton, class_names, corners, detections, files_under, in_repo, output_of, package, python,
    seggate,
};

fn demo() -> String {
    in_repo("models/demo.onnx")
}

#[test]
fn each_run_adds_a_version_and_loses_nothing() {
    let repository = tempfile::tempdir().unwrap();
    let run = |flags: &[&str]| {
        let printed = package(repository.path(), &demo(), "shapes", flags);
        Path::new(printed.trim()).strip_prefix(repository.path()).unwrap().display().to_string()
    };
    let config = repository.path().join("shapes/config.pbtxt");
    assert_eq!([run(&[]), run(&["--skip-unchanged"])], ["shapes/1"; 2]);
    let edited = fs::read_to_string(&config).unwrap() + "instance_group { count: 2 }\n";
    fs::write(&config, &edited).unwrap();

    assert_eq!(run(&[]), "shapes/2");
    assert_eq!(fs::read_to_string(&config).unwrap(), edited);
    assert_eq!(run(&["--compact", "--skip-unchanged"]), "shapes/3");
    assert!(fs::read_to_string(&config).unwrap().contains("TYPE_UINT8 dims: [320, 320, 3]"));
    assert_eq!(fs::read_to_string(config.with_extension("pbtxt.before-3")).unwrap(), edited);
    assert_eq!(run(&[]), "shapes/4");

    let files = files_under(repository.path());
    assert_eq!(files.len(), 4 * 2 + 2, "{files:?}");
    assert_eq!(run(&["--max-batch-size=0"]), "shapes/5");
    assert!(fs::read(repository.path().join("shapes/5/model.onnx")).unwrap() == DEMO_ONNX);
    // Triton is often another user.
    for path in ["shapes/1", "shapes/1/model.onnx", "shapes/config.pbtxt"] {
        assert_ne!(fs::metadata(repository.path().join(path)).unwrap().permissions().mode() & 0o004, 0, "{path}");
    }
}

#[test]
fn a_mistake_is_named_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("two.txt"), "a\nb\n").unwrap();
    let compact = package(&folder.path().join("other"), &demo(), "m", &["--compact"]).trim().to_owned() + "/model.onnx";
    for (arguments, words) in [
        (&["two.txt"][..], "not an ONNX file"),
        (&["gone.onnx"], "cannot package gone.onnx"),
        (&[&demo(), "--name", "../up"], "--name takes"),
        (&[&demo(), "--labels", "two.txt"], "2 class names, but the model has 4"),
        (&[&compact, "--compact"], "this is compact"),
    ] {
        let output =
            seggate(folder.path()).args(["package", "--repository", "models"]).args(arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(words), "{message}");
    }
    assert!(!folder.path().join("models").exists());
}

#[test]
fn a_compact_model_says_when_it_may_have_cut_something() {
    let repository = tempfile::tempdir().unwrap();
    let serve = |top_k| {
        let folder = package(repository.path(), &demo(), "m", &["--compact", "--top-k", top_k]);
        Gateway::start(&["--model", &format!("{}/model.onnx", folder.trim())])
    };
    let (whole, cut) = (serve("99999").get("/inference").json(), serve("5").get("/inference").json());
    assert!(class_names(&whole) == TEST_SHAPES && whole["truncated"] == false, "{whole}");
    assert!((1..=5).contains(&detections(&cut).len()) && cut["truncated"] == true, "{cut}");
}

#[test]
fn a_compact_model_has_every_classs_score_and_room_for_the_rows_of_other_classes() {
    // Class 1 is the second best of the last box, which has less confidence than the other two.
    let scores = [[0.9, 0.0], [0.8, 0.0], [0.7, 0.4]];
    let fill = |table: &mut ndarray::ArrayD<f32>, objectness: &[f32], is_transposed: bool| {
        for (row, scores) in scores.iter().enumerate() {
            let values =
                [&[20.0 + 10.0 * row as f32, 30.0, 8.0, 8.0], objectness, scores, &[row as f32 - 1.5]].concat();
            for (column, value) in values.into_iter().enumerate() {
                table[if is_transposed { [0, column, row] } else { [0, row, column] }] = value;
            }
        }
    };
    let model = || ConstantModel::taking(&[1, 3, 64, 64]).output("prototypes", &[1, 1, 16, 16], |all| all.fill(1.0));
    let yolov5 = model().output("out", &[1, 252, 8], |table| fill(table, &[0.75], false));
    let yolov8 = model().output("out", &[1, 7, 84], |table| fill(table, &[], true));
    for model in [yolov5, yolov8] {
        let folder = tempfile::tempdir().unwrap();
        let plain = folder.path().join("plain.onnx").display().to_string();
        fs::write(&plain, model.file()).unwrap();
        let version = package(&folder.path().join("models"), &plain, "m", &["--compact", "--top-k", "2"]);
        let gateway = Gateway::start(&["--model", &plain, "--model", &format!("{}/model.onnx", version.trim())]);
        for (classes, count) in [("1", 1), ("0,1", 4)] {
            let query = format!("/inference?multi_label=true&masks=rle&classes={classes}");
            let [plain, compact] = ["plain", "model"].map(|name| gateway.get(&format!("{query}&model={name}")).json());
            assert!(detections(&plain).len() == count && detections(&plain) == detections(&compact), "{compact}");
            assert!(compact["truncated"] == false && compact.get("warnings").is_none(), "{compact}");
        }
    }
}

#[test]
#[ignore = "needs Triton and onnx: run scripts/test"]
fn triton_takes_the_entries_and_the_answers_stay() {
    let folder = tempfile::tempdir().unwrap();
    let (repository, labels, split) =
        (folder.path().join("models"), folder.path().join("labels"), folder.path().join("split.onnx"));
    let names = ["men's \"disc\"", "back\\slash", "별", "{hoop}"];
    fs::write(&labels, names.join("\n")).unwrap();
    let save_apart = "import onnx, sys; onnx.save(onnx.load(sys.argv[1]), sys.argv[2], save_as_external_data=True, location='w.bin')";
    output_of(python().args(["-c", save_apart, &demo()]).arg(&split));
    package(&repository, split.to_str().unwrap(), "plain", &["--labels", labels.to_str().unwrap()]);
    let compact = package(&repository, &demo(), "compact", &["--compact"]).trim().to_owned() + "/model.onnx";
    output_of(python().args([
        "-c",
        "import onnx, sys; onnx.checker.check_model(sys.argv[1], full_check=True)",
        &compact,
    ]));

    let triton = Triton::start(&["--repository", repository.to_str().unwrap(), "plain", "compact"]);
    let gateway = triton.gateway(&["--model", "plain,compact"]);
    let models = &gateway.get("/models").json()["models"];
    assert_eq!([&models[0]["class_names"], &models[1]["layout"]], [&json!(names), &json!("compact-seg")]);
    let all_classes = |name| gateway.get(&format!("/inference?multi_label=true&conf=0.05&model={name}")).json();
    let [plain, compact] = ["plain", "compact"].map(all_classes);
    assert!(detections(&plain).iter().map(corners).eq(detections(&compact).iter().map(corners)));
    let [plain, compact] =
        ["plain", "compact"].map(|name| gateway.get(&format!("/inference?masks=rle&model={name}")).json());
    assert_eq!(class_names(&compact), TEST_SHAPES);
    for (plain, compact) in detections(&plain).iter().zip(detections(&compact)) {
        let area = |found: &Value| found["mask"]["area"].as_f64().unwrap();
        assert!(
            corners(plain) == corners(compact) && (area(plain) / area(compact) - 1.0).abs() < 0.002,
            "{plain} {compact}"
        );
    }
}
