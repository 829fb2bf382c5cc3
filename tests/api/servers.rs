//! The same picture through each kind of server and connection.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Certificates, Gateway, Process, TEST_SHAPES, Triton, class_names, free_port, http_client, in_repo, python,
    wait_until,
};

fn demo() -> String {
    format!("yolo={}", in_repo("models/demo.onnx"))
}

/// Class ids, boxes and masks. Every server here runs the same ONNX Runtime, so they agree to the digit.
fn findings(gateway: &Gateway) -> Value {
    gateway.wait_for_readyz(200);
    let mut detections = gateway.get("/inference?masks=rle&overlay=none").json()["detections"].take();
    assert_eq!(detections.as_array().unwrap().len(), TEST_SHAPES.len());
    detections.as_array_mut().unwrap().iter_mut().for_each(|found| found["class_name"] = Value::Null);
    detections
}

fn through(backend: &str, flags: &[&str]) -> Gateway {
    Gateway::start(&[&["--backend", backend, "--model", "yolo"], flags].concat())
}

fn through_triton() -> Value {
    findings(&Triton::start(&[&demo()]).gateway(&["--model", "yolo"]))
}

fn listens(port: u16) -> bool {
    std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn triton_over_rest() {
    let triton = Triton::start(&[&format!("{},names", demo())]);
    let rest = through(&triton.rest().replace("127.0.0.1", "localhost"), &["--model", "absent"]);
    assert_eq!(findings(&rest), findings(&through(&triton.grpc(), &[])));
    assert_eq!(class_names(&rest.get("/inference?version=1").json()), TEST_SHAPES);
    for query in ["model=absent", "version=2", "version=..", "version=1/../../absent"] {
        rest.get(&format!("/inference?{query}")).is_error(404, "model_not_found", "on the backend");
    }
    let mistaken = through(&triton.grpc().replace("grpc", "http"), &[]);
    mistaken.get("/inference").is_error(503, "backend_unavailable", "its HTTP port");
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn triton_over_mutual_tls() {
    let (ours, strangers) = (Certificates::create(), Certificates::create());
    let files = [("root-cert", "ca.pem"), ("server-cert", "server.pem"), ("server-key", "server.key")];
    let files = files.map(|(flag, name)| format!("--grpc-{flag}={}", ours.path(name)));
    let triton = Triton::start(&[&demo(), "--", "--grpc-use-ssl-mutual=true", &files[0], &files[1], &files[2]]);
    let connect = |trusted: &Certificates, shown: &Certificates, name| {
        let (ca, cert, key) = (trusted.path("ca.pem"), shown.path("client.pem"), shown.path("client.key"));
        let flags = ["--backend-ca", &ca, "--backend-cert", &cert, "--backend-key", &key, "--backend-tls-name", name];
        through(&triton.grpc().replace("grpc", "grpcs"), &flags)
    };
    assert_eq!(findings(&connect(&ours, &ours, "model.test")), findings(&through(&triton.rest(), &[])));
    for refused in [
        connect(&strangers, &ours, "model.test"),
        connect(&ours, &strangers, "model.test"),
        connect(&ours, &ours, "other.test"),
    ] {
        refused.get("/inference").is_error(503, "backend_unavailable", "--backend-ca and --backend-cert");
    }
}

#[test]
#[ignore = "needs Triton and nginx: run scripts/test"]
fn an_ingress_that_routes_by_host_and_checks_a_token() {
    let (triton, certificates, port) = (Triton::start(&[&demo()]), Certificates::create(), free_port());
    let nginx = |folder: &Path| {
        let settings = include_str!("../clients/ingress.conf")
            .replace("CERTIFICATES/", &certificates.path(""))
            .replace("PORT", &port.to_string())
            .replace("TRITON_GRPC", &triton.grpc())
            .replace("TRITON_REST", &triton.rest());
        std::fs::write(folder.join("nginx.conf"), settings).unwrap();
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
        command
    };
    let ingress = Process::start(nginx, || listens(port));
    let token = ingress.path("token");
    for scheme in ["grpcs", "https"] {
        std::fs::write(&token, "\u{feff}expired\r\n").unwrap();
        let gateway = Gateway::start_with(|command, _| {
            let prefix = if scheme == "https" { "/serving" } else { "" };
            command.args(["--backend", &format!("{scheme}://127.0.0.1:{port}{prefix}"), "--model", "yolo"]);
            command.args(["--backend-host", "yolo-default.example.com", "--backend-tls-name", "model.test"]);
            for (flag, name) in [("ca", "ca.pem"), ("cert", "client.pem"), ("key", "client.key")] {
                command.args([format!("--backend-{flag}"), certificates.path(name)]);
            }
            command.arg("--backend-token-file").arg(&token);
        });
        gateway.get("/inference").is_error(502, "bad_backend_reply", "--backend-token");
        std::fs::write(&token, "open-sesame\n").unwrap();
        assert_eq!(findings(&gateway), findings(&through(&triton.grpc(), &[])));
        assert!(!gateway.log().contains("open-sesame"));
    }
}

mod other_servers {
    use super::*;

    fn script(name: &str, folder: &Path, arguments: &[String]) -> Command {
        let mut command = python();
        command
            .args(["--servers", &in_repo(&format!("scripts/{name}/serve.py")), "--folder"])
            .arg(folder)
            .args(arguments);
        command
    }

    #[test]
    #[ignore = "needs MLServer: run scripts/check-servers"]
    fn mlserver() {
        let (http, grpc) = (free_port(), free_port());
        let bare = format!("bare={},bare", in_repo("models/demo.onnx"));
        let arguments = [format!("--http-port={http}"), format!("--grpc-port={grpc}"), demo(), bare];
        let is_ready = || {
            let reply = http_client().get(format!("http://127.0.0.1:{http}/v2/models/bare/ready")).send();
            reply.is_ok_and(|reply| reply.status().is_success()) && listens(grpc)
        };
        let _server = Process::start(|folder| script("mlserver", folder, &arguments), is_ready);
        let expected = through_triton();
        for backend in [format!("grpc://127.0.0.1:{grpc}"), format!("http://127.0.0.1:{http}")] {
            let gateway = through(&backend, &["--model", "absent", "--passthrough", "bare"]);
            wait_until("the model is ready", || gateway.get("/v2/models/yolo/ready").status == 200);
            assert_eq!(findings(&gateway), expected, "{backend}");
            gateway.get("/inference?model=absent").is_error(404, "model_not_found", "absent");
            gateway.get("/v2/models/bare/stats").is_error(404, "route_not_found", "no stats");
            // With no tensors declared, only the size is left to say.
            assert_eq!(
                findings(&Gateway::start(&["--backend", &backend, "--model", "bare", "--imgsz", "320"])),
                expected
            );
        }
    }

    #[test]
    #[ignore = "needs TorchServe: run scripts/check-servers"]
    fn torchserve() {
        let port = free_port();
        let server = Process::start(
            |folder| script("torchserve", folder, &[format!("--port={port}"), demo()]),
            || listens(port),
        );
        let (backend, keys) = (format!("torchserve://127.0.0.1:{port}"), server.path("key_file.json"));
        let flags = ["--backend-token-file", keys.to_str().unwrap(), "--passthrough", "shout,absent"];
        let gateway = through(&backend, &flags);
        wait_until("a worker has started", || gateway.get("/v2/models/yolo/ready").status == 200);
        assert_eq!(findings(&gateway), through_triton());
        let report = gateway.get("/inference?version=1.0").json();
        assert!(class_names(&report) == TEST_SHAPES && report["model"]["version"] == "1.0");
        gateway.get("/inference?version=2").is_error(404, "model_not_found", "does not exist");
        through(&backend, &[]).get("/inference").is_error(502, "bad_backend_reply", "--backend-token");

        assert_eq!(gateway.get("/v2/models/shout").json()["inputs"][0]["datatype"], "BYTES");
        let say = |model, text| {
            gateway
                .infer(model, json!({"inputs": [{"name": "input", "datatype": "BYTES", "shape": [1], "data": [text]}]}))
        };
        assert_eq!(say("shout", "grüß dich").json()["outputs"][0]["data"], json!(["GRÜSS DICH"]));
        say("absent", "hello").is_error(404, "model_not_found", "Model not found");
        say("shout", "break").is_error(500, "model_failed", "asked to break");
        say("shout", "fail").is_error(503, "backend_unavailable", "Prediction failed");
        say("shout", "still there").json();
    }
}
