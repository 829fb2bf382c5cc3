//! The page and Swagger UI in headless Chromium. The tests themselves are in tests/browser.

use std::process::Command;

use crate::support::in_repo;

#[test]
#[ignore = "needs Node.js and Chromium: run scripts/test"]
fn the_page_works_in_chromium() {
    let mut node = Command::new("node");
    node.args(["--test", &in_repo("tests/browser/page.test.js")])
        .env("SEGGATE_TEST_BINARY", env!("CARGO_BIN_EXE_seggate"));
    let output = node.output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success());
}
