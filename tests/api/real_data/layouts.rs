//! Each family of model, with no configuration, against its own official answers.

use std::fs;

use super::answers::{CLOSE, INT8, Standard, compare, expected, model, photo};
use crate::support::{Gateway, Triton, class_names, detections, in_repo, onnxruntime, pixels};

fn astronaut() -> Vec<u8> {
    fs::read(in_repo("inputs/astronaut.jpg")).unwrap()
}

fn through_triton(file: &str, traits: &str, layout: &str, answers: &str, standard: Standard) -> (Triton, Gateway) {
    let name = format!("{file}{}", traits.replace(',', "-"));
    let triton = Triton::start(&[&format!("{name}={}{traits}", model(file))]);
    let gateway = triton.gateway(&["--model", &name]);
    assert_eq!(gateway.get("/models").json()["models"][0]["layout"], layout);
    compare(&gateway, answers, standard);
    (triton, gateway)
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn yolov8() {
    through_triton("yolov8n-seg-320-int8", "", "yolov8-seg", "yolov8n-seg-320-int8", INT8);
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn yolo26_even_with_no_class_names() {
    let (_triton, gateway) = through_triton("yolo26n-seg-int8", "", "end2end-seg", "yolo26n-seg-int8", INT8);
    assert_eq!(class_names(&gateway.post("classes=0", astronaut()).json()), ["0"]);
    assert!(class_names(&gateway.post("classes=79", astronaut()).json()).is_empty());
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn yolov5_in_fp16_without_masks() {
    let (_triton, gateway) = through_triton("yolov5n-detect-fp16", ",names", "yolov5", "yolov5n-detect-fp16", CLOSE);
    let ask = |query: &str| gateway.post(&format!("classes=person&{query}"), astronaut());
    let result = &ask("format=coco").json()[0];
    assert!(result["area"].as_u64() > Some(50_000) && result.get("segmentation").is_none(), "{result}");
    assert_eq!(ask("format=yolo").text("text/plain").lines().next().unwrap().split(' ').count(), 9);

    // Her face is in the box, which is hidden whole but not tinted.
    let face = |query| pixels(ask(&format!("format=png&{query}")).ok("image/png"))[(225, 110)];
    assert_eq!(face("render=overlay"), pixels(&astronaut())[(225, 110)]);
    assert_ne!(face("render=blur"), pixels(&astronaut())[(225, 110)]);
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn efficient_nms() {
    through_triton("yolov5n-detect-fp16", ",efficientnms", "efficientnms", "yolov5n-detect-fp16", CLOSE);
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn channels_last() {
    through_triton("yolov5n-seg-1class", ",nhwc", "yolov5-seg", "yolov5n-seg-1class", CLOSE);
}

#[test]
#[ignore = "needs Triton and SEGGATE_TEST_DATA: run scripts/test"]
fn a_dynamic_export_is_batched_and_takes_any_size() {
    let (triton, _) = through_triton("yolov5n-seg-dynamic", ",batch", "yolov5-seg", "yolov5n-seg", CLOSE);
    let statistics = &triton.get("models/yolov5n-seg-dynamic-batch/stats")["model_stats"][0];
    let [pictures, runs] = ["inference_count", "execution_count"].map(|key| statistics[key].as_u64().unwrap());
    println!("{pictures} pictures matched in {runs} batches");
    assert!(pictures > runs);

    let wide = triton.gateway(&["--model", "yolov5n-seg-dynamic-batch", "--imgsz", "1280x608"]);
    assert_eq!(wide.get("/models").json()["models"][0]["input_size"]["width"], 1280);
    let report = wide.post("masks=rle&classes=0", astronaut()).json();
    assert!(detections(&report)[0]["mask"]["area"].as_u64() > Some(50_000), "{report}");
}

#[test]
#[ignore = "needs ONNX Runtime and SEGGATE_TEST_DATA: run scripts/test"]
fn in_process_each_engine_is_right_or_refuses() {
    let library = onnxruntime();
    let files = ["yolov5n-seg-dynamic", "yolov5n-detect-fp16", "yolov8n-seg-320-int8", "yolo26n-seg-int8"];
    for engine in [["--engine", "rten"], ["--onnxruntime", &library]] {
        let gateway = Gateway::start(&[&engine[..], &["--model", &files.map(model).join(",")]].concat());
        for file in files {
            let is_int8 = file.ends_with("int8");
            if is_int8 && engine[1] == "rten" && rten_would_saturate() {
                let reply = gateway.post(&format!("model={file}"), astronaut());
                reply.is_error(503, "backend_unavailable", "on this CPU an int8 model needs ONNX Runtime");
                continue;
            }
            // Each clear detection in the first few photos must be there.
            let mut compared = 0;
            for (file_name, answers) in expected(file.trim_end_matches("-dynamic")).iter().take(4) {
                let report = gateway.post(&format!("model={file}&overlay=none"), photo(file_name)).json();
                for answer in
                    answers.as_array().unwrap().iter().filter(|answer| answer["confidence"].as_f64() > Some(0.7))
                {
                    let standard = if is_int8 { INT8 } else { CLOSE };
                    let is_found = detections(&report).iter().any(|found| standard.matches(found, answer));
                    assert!(is_found, "{engine:?} {file} {file_name}: {}", answer["box"]);
                    compared += 1;
                }
            }
            assert!(compared > 0, "{file}");
        }
    }
}

fn rten_would_saturate() -> bool {
    #[cfg(target_arch = "x86_64")]
    return !is_x86_feature_detected!("avx512vnni");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
