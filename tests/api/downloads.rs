//! `--model URL` and the official names, against a site on loopback.

use std::path::Path;
use std::process::Output;

use sha2::{Digest, Sha256};

use crate::support::web::{DEMO_ONNX, Site};
use crate::support::{Gateway, files_under, in_repo, seggate, wait_until};

fn predict(home: &Path, flags: &[&str]) -> (bool, String) {
    let mut command = seggate(home);
    command.args(["predict", &in_repo("inputs/test.png"), "--overlay", "none"]).args(flags);
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn a_model_is_downloaded_once_and_again_if_its_copy_is_damaged() {
    let (site, home) = (Site::start(), tempfile::tempdir().unwrap());
    let sha256 = hex::encode(Sha256::digest(DEMO_ONNX));
    let pinned = format!("http://{}/to?/yolo11n-seg.onnx#sha256={sha256}", site.host);
    let plain = format!("http://{}/yolo11n-seg.onnx?token=hush", site.host);
    let works = |url: &str| {
        let (success, printed) = predict(home.path(), &["--model", url]);
        assert!(success && printed.contains("triangle") && !printed.contains("hush"), "{printed}");
        site.asked.lock().unwrap().iter().filter(|path| path.starts_with("/yolo11n")).count()
    };
    assert_eq!([works(&plain), works(&plain), works(&pinned), works(&pinned)], [1, 1, 2, 2]);
    std::fs::write(home.path().join(format!(".cache/seggate/models/{sha256}.onnx")), "damaged").unwrap();
    assert_eq!(works(&pinned), 3);
}

#[test]
fn an_official_name_states_its_licence_and_takes_no_other_file() {
    let (site, home) = (Site::start(), tempfile::tempdir().unwrap());
    let mirror = format!("http://{}", site.host);
    for (name, words) in [("yolo11n-seg", "not 0bc32bc92e98"), ("yolo26n-seg.onnx", "404 Not Found")] {
        let (success, printed) = predict(home.path(), &["--model", name, "--model-mirror", &mirror]);
        assert!(!success && printed.contains("AGPL-3.0") && printed.contains(words), "{printed}");
    }
    assert!(files_under(home.path()).is_empty());
}

#[test]
fn a_download_that_failed_is_tried_again() {
    let site = Site::start();
    let models = format!("{},http://{}/flaky.onnx", in_repo("models/demo.onnx"), site.host);
    let gateway = Gateway::start(&["--model", &models]);
    assert!(gateway.log().contains("(503 "), "{}", gateway.log());
    wait_until("the model is there", || gateway.get("/inference?model=flaky").status == 200);
}
