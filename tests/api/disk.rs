//! An outputs folder that cannot take the result.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::{Gateway, TEST_PNG, files_under};

#[test]
fn a_write_that_fails_half_way_leaves_nothing_behind() {
    // A limit on file size fails a write as a full disk does, and needs no rights to set up.
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.png"), TEST_PNG).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 8; exec \"$0\" predict a.png", env!("CARGO_BIN_EXE_seggate")]);
    let mut run = shell.env_clear().current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(run.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(!run.wait().unwrap().success() && line.contains("storage_failed") && line.contains("too large"), "{line}");
    assert_eq!(files_under(folder.path()), ["a.png"]);
}

#[test]
fn a_folder_that_cannot_be_written_is_a_clear_error_and_inline_still_works() {
    let gateway = Gateway::start(&["--outputs", "inputs/test.png/outputs"]);
    gateway.get("/inference").is_error(507, "storage_failed", "--outputs");
    gateway.post("", TEST_PNG).is_error(507, "storage_failed", "overlay=inline");
    gateway.post("overlay=inline", TEST_PNG).json();
}

#[test]
fn the_server_sets_a_users_own_file_aside_and_replaces_only_its_own() {
    let gateway = Gateway::start(&["--outputs=inputs"]);
    for name in ["test-seg.png", "test-seg.txt"] {
        gateway.write(&format!("inputs/{name}"), b"the user's");
    }
    for conf in ["0.3", "0.99", "0.3"] {
        gateway.get(&format!("/inference?conf={conf}")).json();
    }
    let names = ["test-seg.png", "test-seg.png.before-1", "test-seg.txt", "test-seg.txt.before-1", "test.png"];
    assert_eq!(files_under(&gateway.path("inputs")), names);
    assert_eq!(std::fs::read(gateway.path("inputs/test-seg.png.before-1")).unwrap(), b"the user's");
}
