//! KServe's own Python server, over gRPC and REST.

use std::net::TcpStream;

use serde_json::Value;

use crate::support::{
    Gateway, Process, TEST_SHAPES, data, detections, free_port, http_client, in_repo, onnxruntime, python, wait_until,
};

struct KServe {
    grpc: String,
    rest: String,
    process: Process,
}

impl KServe {
    /// The arguments are those of scripts/kserve/serve.py.
    fn start(arguments: &[&str]) -> Self {
        let http_port = free_port();
        let grpc_port = free_port();
        let rest = format!("http://127.0.0.1:{http_port}");
        let command = |_: &_| {
            let mut command = python();
            command.args(["--kserve", &in_repo("scripts/kserve/serve.py")]).args(arguments);
            command.args([format!("--http_port={http_port}"), format!("--grpc_port={grpc_port}")]);
            command
        };
        let is_ready = || {
            http_client().get(format!("{rest}/v2")).send().is_ok()
                && TcpStream::connect(("127.0.0.1", grpc_port)).is_ok()
        };
        let process = Process::start(command, is_ready);
        Self { grpc: format!("grpc://127.0.0.1:{grpc_port}"), rest, process }
    }
}

fn through(backend: &str, flags: &[&str]) -> Gateway {
    let gateway = Gateway::start(&[&["--backend", backend, "--model", "yolo"], flags].concat());
    gateway.wait_for_readyz(200);
    gateway
}

fn in_process(file: &str) -> Gateway {
    Gateway::start(&["--onnxruntime", &onnxruntime(), "--model", file])
}

/// Class ids and the areas of masks. KServe has no place for class names.
fn findings(report: &Value) -> Vec<[u64; 2]> {
    let facts = |found: &Value| [&found["class_id"], &found["mask"]["area"]].map(|fact| fact.as_u64().unwrap());
    detections(report).iter().map(facts).collect()
}

const QUERY: &str = "masks=rle&overlay=none";

#[test]
#[ignore = "needs KServe: run scripts/check-servers"]
fn both_protocols_give_what_the_file_gives() {
    let demo = in_repo("models/demo.onnx");
    let server = KServe::start(&[&format!("yolo={demo}"), &format!("bare={demo},bare")]);
    let path = format!("/inference?{QUERY}");
    let expected = findings(&in_process(&demo).get(&path).json());
    assert_eq!(expected.len(), TEST_SHAPES.len());
    for backend in [&server.grpc, &server.rest] {
        let gateway = through(backend, &["--model", "bare,absent", "--imgsz", "320"]);
        for model in ["yolo", "bare"] {
            assert_eq!(findings(&gateway.get(&format!("{path}&model={model}")).json()), expected, "{backend} {model}");
        }
        gateway.get("/inference?model=absent").is_error(404, "model_not_found", "absent");
    }
    through(&server.rest, &[]).get("/inference?version=1").is_error(404, "model_not_found", "versioning");
}

#[test]
#[ignore = "needs KServe: run scripts/check-servers"]
fn a_busy_server_is_not_hung_and_a_stopped_one_is() {
    // Each inference keeps the server silent for longer than --backend-timeout.
    let server = KServe::start(&[&format!("yolo={},slow", in_repo("models/demo.onnx"))]);
    for backend in [&server.grpc, &server.rest] {
        let gateway = through(backend, &["--deadline", "100", "--backend-timeout", "3"]);
        assert_eq!(detections(&gateway.get("/inference").json()).len(), TEST_SHAPES.len());
        assert!(!gateway.log().contains("stopped answering"), "{}", gateway.log());
    }
    let impatient = [&server.grpc, &server.rest].map(|backend| through(backend, &["--backend-timeout", "0.3"]));
    server.process.signal("STOP");
    for gateway in impatient {
        wait_until("it counts as hung", || gateway.get("/readyz").status == 503);
        gateway.get("/inference").is_error(503, "backend_unavailable", "stopped answering");
    }
}

#[test]
#[ignore = "needs KServe: run scripts/check-servers"]
fn a_request_over_the_grpc_limit_names_the_flag() {
    let model = format!("yolo={}", in_repo("models/demo.onnx"));
    let server = KServe::start(&[&model, "--grpc_max_receive_message_length=100000"]);
    let refused = through(&server.grpc, &[]).get("/inference");
    refused.is_error(502, "bad_backend_reply", "raise --grpc_max_receive_message_length");
}

mod real_data {
    use super::*;

    #[test]
    #[ignore = "needs KServe and SEGGATE_TEST_DATA: run scripts/check-servers"]
    fn a_real_model_works_over_rest_and_over_grpc_with_a_higher_limit() {
        let file = data("models/yolov5n-seg.onnx").display().to_string();
        let model = format!("yolo={file}");
        let photo = std::fs::read(data("coco/images/000000005001.jpg")).unwrap();
        let run = |gateway: &Gateway| findings(&gateway.post(QUERY, photo.clone()).json());
        let expected = run(&in_process(&file));
        assert!(expected.len() > 5);

        let server = KServe::start(&[&model]);
        // The server needs about a second for each picture, and other tests share its cores.
        let gateway = through(&server.rest, &["--deadline", "100"]);
        std::thread::scope(|threads| {
            for _ in 0..7 {
                threads.spawn(|| assert_eq!(run(&gateway), expected));
            }
        });
        let refused = through(&server.grpc, &[]).post(QUERY, photo.clone());
        refused.is_error(502, "bad_backend_reply", "raise --grpc_max_send_message_length");

        let server = KServe::start(&[&model, "--grpc_max_send_message_length=33554432"]);
        assert_eq!(run(&through(&server.grpc, &[])), expected);
    }
}
