//! The page before a real Triton and a bucket of a real MinIO. tests/browser/stack.test.js drives the browser.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::clips::drifting;
use crate::support::{Store, Triton, in_repo, output_of};

const FRAMES: u32 = 12;

/// The page's tests start each gateway with no variables, so this script gives seggate those of the store.
fn seggate_with_credentials(store: &Store) -> PathBuf {
    let mut seggate = Command::new(env!("CARGO_BIN_EXE_seggate"));
    store.configure(&mut seggate);
    let variables =
        seggate.get_envs().filter_map(|(name, value)| Some(format!("export {}={:?}\n", name.display(), value?)));
    let script = store.folder.path().join("seggate");
    let text = format!("#!/bin/sh\n{}exec {:?} \"$@\"\n", variables.collect::<String>(), seggate.get_program());
    fs::write(&script, text).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    script
}

#[test]
#[ignore = "needs Node.js, Chromium, Triton, MinIO and ffmpeg: run scripts/test"]
fn a_video_job_runs_on_triton_and_is_kept_in_minio_with_ffmpeg() {
    let triton = Triton::start(&[&format!("shapes={},names", in_repo("models/demo.onnx"))]);
    let store = Store::in_minio();
    let clip = store.folder.path().join("clip.mp4");
    drifting(&clip, FRAMES, &[]);

    let flags = format!("--backend={} --model=shapes --outputs={}", triton.grpc(), store.path("out"));
    let mut node = Command::new("node");
    node.args(["--test", "--test-reporter=tap", &in_repo("tests/browser/stack.test.js")]);
    node.env("SEGGATE_TEST_BINARY", seggate_with_credentials(&store));
    let printed = output_of(node.env("SEGGATE_TEST_FLAGS", flags).env("SEGGATE_TEST_CLIP", clip));
    assert!(printed.contains("\n# pass 1\n"), "{printed}");

    assert!(triton.inferences("shapes") >= FRAMES.into());
    let stored = store.list("out");
    assert!(stored.iter().any(|name| name.ends_with(".mp4")), "{stored:?}");
}
