//! Schemathesis makes requests from /openapi.json, and checks each reply against it.

use crate::support::{Gateway, output_of, python};

#[test]
#[ignore = "needs Schemathesis: run scripts/test"]
fn no_reply_is_a_server_error_or_breaks_the_spec() {
    let gateway = Gateway::start(&[]);
    gateway.get("/inference").json();
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let mut run = python();
    run.args(["-m", "schemathesis.cli", "run", &format!("{}/openapi.json", gateway.url), "--checks", checks]);
    // Hypothesis would fail a run whose machine stalls while the requests are being made up.
    run.arg("--suppress-health-check=too_slow");
    println!("{}", output_of(run.args(["--max-examples", "100", "--seed", "1"]).current_dir(gateway.path(""))));
    assert!(gateway.metric(r#"requests_total{route="/inference",model="demo",status="200"}"#) > Some(10.0));
}
