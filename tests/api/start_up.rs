//! The start: flags that cannot work stop it with the reason, and so does a signal.

use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::web::DEMO_ONNX;
use crate::support::{Gateway, class_names, free_port, in_repo, seggate, wait_until};

#[test]
fn a_mistake_stops_the_start_and_says_what_to_do() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["three.txt", "best.pt", "broken.onnx"] {
        std::fs::write(folder.path().join(name), "a\nb\nc\n").unwrap();
    }
    std::fs::write(folder.path().join("latin1.txt"), b"caf\xe9").unwrap();
    let demo = in_repo("models/demo.onnx");
    for (flags, words) in [
        (&["--model", "yolo"][..], "add --backend"),
        (&["--model", "best.pt"], "export.py"),
        (&["--model", "broken.onnx"], "cannot read it as ONNX"),
        (&["--model", &demo, "--model", &demo], "two models are named"),
        (&["--backend", "grpc://127.0.0.1:1"], "needs --model"),
        (&["--backend", "localhost:8001", "--model", "yolo"], "grpc://HOST:PORT"),
        (&["--backend", "grpc://127.0.0.1:1,http://127.0.0.1:1", "--model", "yolo"], "one protocol"),
        (&["--backend", "grpc://127.0.0.1:1", "--model", "yolo", "--backend-ca", "three.txt"], "need a grpcs://"),
        (&["--backend", "https://127.0.0.1:1", "--model", "yolo", "--backend-ca", "three.txt"], "no CERTIFICATE"),
        (&["--backend", "http://127.0.0.1:1", "--model", "yolo", "--backend-token-file", "three.txt"], "one word"),
        (&["--passthrough", "ocr"], "needs --backend"),
        (&["--layout", "end2end"], "expected [1, K, 6 + M]"),
        (&["--labels", "three.txt"], "3 class names, but the model has 4"),
        (&["--labels", "gone.txt"], "gone.txt"),
        (&["--engine", "onnxruntime"], "scripts/install-onnxruntime"),
        (&["--onnxruntime", "three.txt"], "cannot load ONNX Runtime"),
        (&["--font", "three.txt"], "TrueType"),
        (&["--labels", "latin1.txt"], "save it as UTF-8"),
        (&["--api-keys", " "], "gives no key"),
        (&["--api-keys-file", "gone.txt"], "--api-keys-file"),
        (&["--conf", "25"], "--conf must be a number from 0 to 1"),
        (&["--classes", "persno"], "no class \"persno\""),
        (&["--class-conf", "persno:0.5"], "correct --classes, --class-conf"),
        (&[], "--listen"),
    ] {
        // No address, so that a start that wrongly gets this far still ends.
        let output = seggate(folder.path()).args(flags).env("SEGGATE_LISTEN", "no address").output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        let last = message.split("error: ").skip(1).collect::<String>();
        assert!(!output.status.success() && last.contains(words), "{flags:?}: {message}");
    }
}

#[test]
fn labels_replace_the_models_own_names() {
    let gateway = Gateway::start_with(|command, folder| {
        std::fs::write(folder.join("labels.txt"), "disc\nwedge\nétoile\nhoop\n").unwrap();
        command.args(["--labels", "labels.txt"]);
    });
    assert_eq!(class_names(&gateway.get("/inference?classes=ÉTOILE").json()), ["étoile"; 2]);
}

#[test]
fn labels_read_the_same_however_they_were_saved() {
    let utf16 = "\u{feff}a\r\n사람\r\nc\r\nd".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in ["\u{feff}a\r\n사람\r\nc\r\nd\r\n\r\n".into(), "\u{feff}names: [a, 사람, c, d]\r\n".into(), utf16] {
        let gateway = Gateway::start_with(|command, folder| {
            std::fs::write::<_, Vec<u8>>(folder.join("labels"), file).unwrap();
            command.args(["--labels", "labels"]);
        });
        assert_eq!(
            gateway.get("/models").json()["models"][0]["class_names"],
            serde_json::json!(["a", "사람", "c", "d"])
        );
    }
}

#[test]
fn a_pose_model_is_not_taken_for_a_detector() {
    // Protobuf lets one more metadata entry be appended: field 14, with a key and a value.
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m.onnx"), [DEMO_ONNX, b"\x72\x0c\x0a\x04task\x12\x04pose"].concat()).unwrap();
    let output = seggate(folder.path()).args(["--model", "m.onnx", "--listen", "no address"]).output().unwrap();
    assert!(
        String::from_utf8(output.stderr).unwrap().contains("error: cannot serve model \"m\": the model's task is pose")
    );
}

#[test]
fn sigterm_just_after_the_port_opens_stops_the_server() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..5 {
        let address = format!("127.0.0.1:{}", free_port());
        let mut server = seggate(folder.path()).args(["--listen", &address]).stderr(Stdio::null()).spawn().unwrap();
        // The shell is started first, so that it can send the signal within microseconds.
        let script = format!("read go; kill -TERM {}", server.id());
        let mut killer = Command::new("sh").args(["-c", &script]).stdin(Stdio::piped()).spawn().unwrap();
        while TcpStream::connect(&address).is_err() {
            assert!(server.try_wait().unwrap().is_none(), "the server stopped");
            std::thread::sleep(Duration::from_micros(100));
        }
        drop(killer.stdin.take());
        assert!(killer.wait().unwrap().success());
        wait_until("it has stopped", || server.try_wait().unwrap().is_some());
        assert!(server.wait().unwrap().success());
    }
}
