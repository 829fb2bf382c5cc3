//! Real models on the engine's GPU path, on a stand-in for onnxruntime-gpu.

use serde_json::Value;

use super::answers::{expected, model, photo};
use crate::gpu::{on_gpu, runs_of};
use crate::lazy::assert_same_detections;
use crate::support::{Gateway, detections};

/// Each photo's report, by `file_id` and as an upload in turns.
fn report(gateway: &Gateway, index: usize, name: &str) -> Value {
    if index.is_multiple_of(2) { gateway.by_file_id(name).json() } else { gateway.post("", photo(name)).json() }
}

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn each_float_model_gives_the_same_detections_batched_as_alone() {
    let photos: Vec<String> = expected("yolov5n-seg").keys().take(6).cloned().collect();
    for (name, is_batched) in [
        ("yolov5n-seg", true),
        ("yolov5n-seg-1class", true),
        ("yolov5n-seg-dynamic", true),
        ("yolov5n-detect-fp16", true),
        ("yolov8n-seg", true),
        ("yolov8n-seg-nms", false),
    ] {
        // The stand-in computes on the CPU, so it is given the memory for only one batch, of four pictures.
        let gateway = on_gpu(&["--model", &model(name), "--masks=rle"], &[("FAKE_CUDA_PICTURES", "5")]);
        assert_eq!(gateway.log().contains("runs in batches"), is_batched, "{}", gateway.log());
        photos.iter().for_each(|name| gateway.write(&format!("inputs/{name}"), &photo(name)));
        let alone: Vec<Value> = photos.iter().enumerate().map(|(index, name)| report(&gateway, index, name)).collect();
        assert!(alone.iter().any(|report| !detections(report).is_empty()), "{name}");

        let runs_before = runs_of(&gateway).len();
        std::thread::scope(|threads| {
            for (index, (photo, alone)) in photos.iter().zip(&alone).enumerate() {
                let gateway = &gateway;
                threads.spawn(move || assert_same_detections(&report(gateway, index, photo), alone, name));
            }
        });
        assert_eq!(runs_of(&gateway)[runs_before..].iter().any(|run| run.shape[0] > 1), is_batched, "{name}");
    }
}

#[test]
#[ignore = "needs SEGGATE_TEST_DATA: run scripts/test"]
fn the_gpus_graph_finds_the_boxes_of_the_cpus() {
    for name in ["yolov5n-seg-1class", "yolov8n-seg"] {
        let flags = |device| ["--model".into(), model(name), "--overlay=none".into(), format!("--device={device}")];
        let start = |device| on_gpu(&flags(device).each_ref().map(String::as_str), &[("FAKE_CUDA_PICTURES", "1")]);
        let [gpu, cpu] = ["cuda", "cpu"].map(start);
        for query in ["", "conf=0.001&multi_label=true", "conf=0.02&multi_label=true"] {
            let [found, expected] =
                [&gpu, &cpu].map(|gateway| gateway.post(query, photo("17627-1920x1080.jpg")).json());
            assert_same_detections(&found, &expected, &format!("{name} with {query}"));
        }
    }
}
