//! The engine's GPU path, on a stand-in for onnxruntime-gpu.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::time::Duration;

use image::imageops;
use serde_json::Value;

use crate::lazy::assert_same_detections;
use crate::support::gpu::{Run, on_fake_gpu, runs};
use crate::support::onnx::ConstantModel;
use crate::support::{Gateway, TEST_PNG, TEST_SHAPES, class_names, detections, in_repo, package, pixels, png, seggate};

const UINT8: i32 = 2;

/// A gateway with no `--device`, and the stand-in's variables.
pub fn on_gpu(flags: &[&str], variables: &[(&str, &str)]) -> Gateway {
    Gateway::start_with(|command, _| on_fake_gpu(command.args(flags).envs(variables.iter().copied())))
}

pub fn runs_of(gateway: &Gateway) -> Vec<Run> {
    runs(&gateway.path(""))
}

/// The batch size of each session that has run, in the order in which they were opened.
fn batch_sizes(gateway: &Gateway) -> Vec<usize> {
    let ran = runs_of(gateway).into_iter().filter(|run| !run.refused);
    ran.map(|run| (run.session, run.shape[0])).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// The outputs of the runs that one request causes.
fn outputs_fetched(gateway: &Gateway, query: &str) -> Vec<Vec<String>> {
    let before = runs_of(gateway).len();
    gateway.get(&format!("/inference?{query}")).json();
    runs_of(gateway).split_off(before).into_iter().map(|run| run.outputs).collect()
}

#[track_caller]
fn assert_logged(gateway: &Gateway, words: &str) {
    assert!(gateway.log().contains(words), "{}", gateway.log());
}

fn ask_at_once(gateway: &Gateway, clients: usize) {
    std::thread::scope(|threads| {
        for _ in 0..clients {
            threads.spawn(|| assert_eq!(class_names(&gateway.get("/inference?overlay=none").json()), TEST_SHAPES));
        }
    });
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn a_gpu_is_used_with_no_flag_and_is_warm_before_the_first_request() {
    let gateway = on_gpu(&[], &[]);
    assert_eq!(batch_sizes(&gateway), [1, 8, 8, 8]);
    assert!(runs_of(&gateway).iter().all(|run| run.element_type == UINT8));
    assert_logged(&gateway, "runs in batches");
    let model = &gateway.get("/models").json()["models"][0];
    assert_eq!([&model["runs_on"], &model["layout"]], ["ONNX Runtime with CUDA", "yolov5-seg"]);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn a_lone_picture_takes_the_small_session_and_fetches_only_what_it_needs() {
    let gateway = on_gpu(&[], &[]);
    assert_eq!(outputs_fetched(&gateway, "overlay=none"), [["shortlist", "shortlist_confidences"]]);
    assert_eq!(outputs_fetched(&gateway, ""), [["compact_prototypes", "shortlist", "shortlist_confidences"]]);
    assert_eq!(runs_of(&gateway).last().unwrap().shape, [1, 320, 320, 3]);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn no_candidate_is_lost_when_more_pass_than_the_shortlist_holds() {
    let (gpu, cpu) = (on_gpu(&[], &[]), on_gpu(&["--device=cpu", "--whole-graph"], &[]));
    let tile = imageops::thumbnail(&pixels(TEST_PNG), 80, 54);
    let crowd = png(image::RgbImage::from_fn(320, 320, |x, y| tile[(x % 80, y % 54)]));
    for (query, least) in [("conf=0.011", 1024), ("conf=0.009", 1024), ("conf=0.011&multi_label=true&classes=ring", 1)]
    {
        let confidences = |gateway: &Gateway| -> Vec<f64> {
            let report = gateway.post(&format!("{query}&iou=1&max_det=10000&overlay=none"), crowd.clone()).json();
            detections(&report).iter().map(|found| found["confidence"].as_f64().unwrap()).collect()
        };
        let [found, expected] = [&gpu, &cpu].map(confidences);
        assert!(expected.len() > least, "{query} gives {}", expected.len());
        assert_eq!(found.len(), expected.len(), "{query}");
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= 1e-4), "{query}");
    }
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn mixed_sizes_options_and_leaving_clients_each_get_their_own_answer_from_sessions_of_one_shape() {
    // The padded batches run on the CPU, and a picture that waits for a third of the deadline is refused.
    let gateway = on_gpu(&["--masks=rle", "--overlay=none", "--deadline=120"], &[]);
    let mut rng = fastrand::Rng::with_seed(33);
    let queries =
        ["", "masks=none", "resize=rect", "resize=stretch", "conf=0.005", "tile=320", "refine=1", "classes=star"];
    let case = |index: usize| {
        let (x, y) = (rng.u32(..400), rng.u32(..300));
        let picture = png(imageops::crop_imm(&pixels(TEST_PNG), x, y, rng.u32(200..600), rng.u32(150..400)).to_image());
        let query = queries[index % queries.len()];
        (query, gateway.post(query, picture.clone()).json(), picture)
    };
    let cases: Vec<(&str, Value, Vec<u8>)> = (0..16).map(case).collect();

    let client = |seed: u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..6 {
            let (query, alone, picture) = &cases[rng.usize(..cases.len())];
            if rng.u8(..3) > 0 {
                assert_same_detections(&gateway.post(query, picture.clone()).json(), alone, query);
                continue;
            }
            let head =
                format!("POST /inference?{query} HTTP/1.1\r\nHost: t\r\nContent-Length: {}\r\n\r\n", picture.len());
            let mut leaving = gateway.send_raw(&head);
            leaving.write_all(picture).unwrap();
            std::thread::sleep(Duration::from_millis(rng.u64(..60)));
        }
    };
    std::thread::scope(|threads| (0..16).for_each(|seed| _ = threads.spawn(move || client(seed))));

    let runs = runs_of(&gateway);
    let shapes: BTreeSet<_> = runs.iter().map(|run| (run.session, &run.shape)).collect();
    assert_eq!(shapes.len(), 4, "{shapes:?}");
    assert!(runs.iter().filter(|run| run.shape[0] == 8).count() > 12, "no batch was formed");
    gateway.wait_for("running", 0.0);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn rect_is_a_letterbox() {
    let gateway = on_gpu(&["--masks=rle"], &[]);
    let [rect, letterbox] = ["resize=rect", ""].map(|query| gateway.post(query, TEST_PNG).json());
    assert_eq!(detections(&rect), detections(&letterbox));
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn a_graph_that_cannot_batch_runs_as_it_is_in_several_sessions() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("constant.onnx");
    let row = [16.0, 16.0, 8.0, 8.0, 1.0, 0.9, 0.1];
    fs::write(&model, ConstantModel::taking(&[1, 3, 32, 32]).rows("output0", [63, 7], &[&row]).file()).unwrap();
    let gateway = on_gpu(&["--model", model.to_str().unwrap()], &[]);
    assert_logged(&gateway, "runs as it is, because its ");
    assert_eq!(batch_sizes(&gateway), [1; 4]);
    assert_eq!(detections(&gateway.get("/inference").json()).len(), 1);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn a_packaged_compact_model_is_batched_too() {
    let folder = tempfile::tempdir().unwrap();
    for flags in [&["--compact", "--max-batch-size=0"][..], &["--compact", "--resize=rect"]] {
        let version = package(folder.path(), &in_repo("models/demo.onnx"), "m", flags);
        let gateway = on_gpu(&["--model", &format!("{}/model.onnx", version.trim())], &[]);
        assert_eq!(class_names(&gateway.get("/inference?resize=rect").json()), TEST_SHAPES);
        assert_eq!(batch_sizes(&gateway), [1, 8, 8, 8], "{}", gateway.log());
    }
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn each_named_gpu_gets_work() {
    let gateway = on_gpu(&["--device=cuda:0,2"], &[("FAKE_CUDA_GPUS", "3")]);
    let before = runs_of(&gateway).len();
    (0..2).for_each(|_| ask_at_once(&gateway, 1));
    assert_eq!(runs_of(&gateway)[before..].iter().map(|run| run.gpu).collect::<Vec<_>>(), [0, 2]);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn little_gpu_memory_means_fewer_and_smaller_sessions() {
    let gateway = on_gpu(&[], &[("FAKE_CUDA_PICTURES", "13")]);
    assert_eq!(batch_sizes(&gateway), [1, 8, 4]);
    ask_at_once(&gateway, 8);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn memory_that_runs_out_later_fails_no_request() {
    let gateway = on_gpu(&[], &[("FAKE_CUDA_FULL", "full")]);
    gateway.write("full", b"");
    crate::support::wait_until("a session is closed", || {
        ask_at_once(&gateway, 8);
        gateway.log().contains("has run out of memory")
    });
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn a_gpu_that_is_missing_or_full_is_left_for_the_cpu_only_if_it_was_not_asked_for() {
    for variable in ["FAKE_CUDA_GPUS", "FAKE_CUDA_PICTURES"] {
        let gateway = on_gpu(&[], &[(variable, "0")]);
        assert_logged(&gateway, "the CPU, because");
        assert_eq!(gateway.get("/models").json()["models"][0]["runs_on"], "ONNX Runtime");

        let mut command = seggate(&gateway.path(""));
        on_fake_gpu(command.args(["predict", "inputs/test.png", "--device=cuda"]).env(variable, "0"));
        assert!(!command.output().unwrap().status.success(), "{variable}");
    }
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn the_log_says_when_nodes_run_on_the_cpu() {
    assert_logged(&on_gpu(&[], &[("FAKE_CUDA_CPU_NODES", "1")]), "run on the CPU and not on GPU 0");
    assert!(!on_gpu(&[], &[]).log().contains("on the CPU"));
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn half_precision_finds_the_same_shapes() {
    let gateway = on_gpu(&["--half"], &[]);
    assert_logged(&gateway, "in FP16");
    assert_eq!(class_names(&gateway.get("/inference").json()), TEST_SHAPES);
}
