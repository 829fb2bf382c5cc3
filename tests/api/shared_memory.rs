//! `--shared-memory`, with a real Triton.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::fake::{self, wire};
use crate::support::{Gateway, Triton, detections, in_repo, output_of, wait_until};

/// The files of the regions that Triton has.
fn regions(triton: &Triton) -> Vec<String> {
    let status = triton.get("systemsharedmemory/status");
    status.as_array().unwrap().iter().map(|region| format!("/dev/shm{}", region["key"].as_str().unwrap())).collect()
}

fn findings(gateway: &Gateway) -> Value {
    gateway.get("/inference?masks=rle&overlay=none").json()["detections"].take()
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn regions_are_reused_and_outlive_neither_side() {
    let model = format!("yolo={},names", in_repo("models/demo.onnx"));
    let triton = Triton::start(&[&model]);
    let expected = findings(&triton.gateway(&["--model", "yolo"]));
    let start = |triton: &Triton| {
        let gateway = triton.gateway(&["--model", "yolo", "--shared-memory"]);
        (0..3).for_each(|_| assert_eq!(findings(&gateway), expected));
        gateway
    };
    let exist = |files: &[String]| files.iter().any(|file| Path::new(file).exists());

    let crashing = start(&triton);
    let left_behind = regions(&triton);
    assert!(left_behind.len() == 1 && exist(&left_behind));
    let mut gateway = start(&triton);
    assert_eq!(regions(&triton).len(), 2);
    drop(crashing);
    wait_until("the other gateway has cleaned up", || regions(&triton).len() == 1 && !exist(&left_behind));

    let port = triton.grpc_port;
    drop(triton);
    let triton = Triton::start_on(port, &[&model]);
    gateway.wait_for_readyz(200);
    (0..2).for_each(|_| assert_eq!(findings(&gateway), expected));
    let last = regions(&triton);
    assert_eq!(last.len(), 1);

    output_of(Command::new("kill").arg(gateway.process.id().to_string()));
    assert!(gateway.process.wait().unwrap().success());
    assert!(regions(&triton).is_empty() && !exist(&last));
}

#[test]
fn a_server_without_it_gets_its_tensors_over_grpc() {
    let gateway =
        fake::gateway(&["--shared-memory"], |_| Ok(fake::reply(&[[320.0, 320.0, 64.0, 64.0, 1.0, 0.9, 1.0]])));
    (0..2).for_each(|_| assert_eq!(detections(&gateway.get("/inference").json()).len(), 1));
    assert_eq!(gateway.log().matches("tensors go over gRPC").count(), 1);
}

/// Writes an output where a request wants it, as Triton does.
fn write_to_region(wanted: &wire::WantedOutput, bytes: &[u8]) {
    let parameter = |name: &str| wanted.parameters[&format!("shared_memory_{name}")].value.clone().unwrap();
    let (wire::parameter::Value::Text(region), wire::parameter::Value::Signed(offset)) =
        (parameter("region"), parameter("offset"))
    else {
        panic!("{wanted:?}");
    };
    let file = std::fs::File::options().write(true).open(format!("/dev/shm/{region}")).unwrap();
    file.write_all_at(bytes, offset as u64).unwrap();
}

#[test]
fn an_output_that_was_never_written_is_an_error() {
    let has_answered = AtomicBool::new(false);
    let only_the_first = move |request: &wire::InferRequest| {
        let mut reply = fake::reply(&[fake::CENTRED]);
        let outputs = std::mem::take(&mut reply.raw_outputs);
        if !has_answered.swap(true, Ordering::SeqCst) {
            request.outputs.iter().zip(outputs).for_each(|(wanted, bytes)| write_to_region(wanted, &bytes));
        }
        Ok(reply)
    };
    let mut backend = fake::Backend::answering(only_the_first);
    backend.takes_shared_memory = true;
    let gateway = Gateway::start(&["--backend", &backend.start(), "--model=fake", "--shared-memory"]);
    assert_eq!(detections(&gateway.get("/inference").json()).len(), 1);
    // The first of these calls reuses the region with that answer, and the second gets a fresh one.
    (0..2).for_each(|_| gateway.get("/inference").is_error(502, "bad_backend_reply", "has not written it"));
}
