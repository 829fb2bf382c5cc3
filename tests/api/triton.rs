//! The demo model on a real Triton.

use crate::support::{Gateway, TEST_SHAPES, Triton, class_names, corners, detections, free_port, in_repo};

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn an_address_and_a_name_are_enough() {
    let demo = in_repo("models/demo.onnx");
    let triton = Triton::start(&[&format!("named={demo},names"), &format!("bare={demo},inferentia")]);
    let gateway = triton.gateway(&["--model", "named", "--model", "bare", "--model", "absent"]);

    let (remote, embedded) = (gateway.get("/inference").json(), Gateway::start(&[]).get("/inference").json());
    assert_eq!([&remote["model"]["name"], &remote["model"]["version"]], ["named", "1"]);
    assert_eq!(class_names(&remote), TEST_SHAPES);
    for (remote, embedded) in detections(&remote).iter().zip(detections(&embedded)) {
        assert!(corners(remote).iter().zip(corners(embedded)).all(|(a, b)| (a - b).abs() < 0.1));
    }
    assert_eq!(gateway.get("/inference?version=1&overlay=none").json()["detections"], remote["detections"]);
    assert_eq!(class_names(&gateway.get("/inference?model=bare").json()), ["0", "0", "1", "2", "2", "3"]);

    gateway.get("/inference?model=absent").is_error(404, "model_not_found", "it serves: bare (version 1), named");
    for version in ["2", "latest"] {
        gateway.get(&format!("/inference?version={version}")).is_error(404, "model_not_found", "named");
    }
    gateway.get("/readyz").json();
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn a_gateway_that_starts_first_becomes_ready_by_itself() {
    let port = free_port();
    let gateway = Gateway::start(&["--backend", &format!("grpc://127.0.0.1:{port}"), "--model", "late"]);
    gateway.get("/healthz").json();
    for path in ["/readyz", "/inference"] {
        gateway.get(path).is_error(503, "backend_unavailable", &format!("127.0.0.1:{port}"));
    }
    assert_eq!(gateway.get("/models").json()["models"][0]["ready"], false);

    let _triton = Triton::start_on(port, &[&format!("late={},names", in_repo("models/demo.onnx"))]);
    gateway.wait_for_readyz(200);
    assert_eq!(class_names(&gateway.get("/inference").json()), TEST_SHAPES);
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn a_hung_or_killed_triton_is_noticed_and_so_is_its_return() {
    let model = format!("yolo={},names", in_repo("models/demo.onnx"));
    let triton = Triton::start(&[&model]);
    let gateway = triton.gateway(&["--model", "yolo", "--deadline", "100", "--backend-timeout", "3"]);
    let is_back = || {
        gateway.wait_for_readyz(200);
        assert_eq!(class_names(&gateway.get("/inference").json()), TEST_SHAPES);
    };

    triton.signal("STOP");
    gateway.get("/inference").is_error(503, "backend_unavailable", "stopped answering");
    gateway.wait_for_readyz(503);
    triton.signal("CONT");
    is_back();

    triton.signal("KILL");
    gateway.get("/inference").is_error(503, "backend_unavailable", "no answer");
    gateway.wait_for_readyz(503);
    let _restarted = Triton::start_on(triton.grpc_port, &[&model]);
    is_back();
}
