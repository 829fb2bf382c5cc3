//! Metrics, the log, request ids and Server-Timing.

use reqwest::Method;
use serde_json::Value;
use tonic::Status;

use crate::support::{Gateway, Reply, fake};

#[test]
fn metrics_count_by_route_model_status_and_stage() {
    let gateway = Gateway::start(&[]);
    let timing = gateway.get("/inference").headers["server-timing"].to_str().unwrap().to_owned();
    let stages: Vec<&str> = timing.split(", ").map(|entry| entry.split_once(";dur=").unwrap().0).collect();
    assert_eq!(stages, ["queue", "decode", "preprocess", "inference", "postprocess", "render"]);
    for path in ["/inference?file_id=theirs", "/inference?model=theirs", "/theirs", "/outputs/theirs.png"] {
        assert_eq!(gateway.get(path).status, 404);
    }
    for series in [
        r#"requests_total{route="/inference",model="demo",status="200"}"#,
        r#"requests_total{route="/inference",model="demo",status="404"}"#,
        r#"requests_total{route="/inference",model="",status="404"}"#,
        r#"requests_total{route="/outputs/{name}",model="",status="404"}"#,
        r#"requests_total{route="other",model="",status="404"}"#,
        r#"stage_duration_seconds_count{model="demo",stage="render"}"#,
        r#"model_ready{model="demo"}"#,
    ] {
        assert_eq!(gateway.metric(series), Some(1.0), "{series}");
    }
    assert!(!gateway.get("/metrics").text("application/openmetrics-text").contains("theirs"));
}

#[test]
fn the_request_id_reaches_the_client_the_log_and_the_backend() {
    let gateway =
        fake::gateway(&["--log-format", "json"], |request| Err(Status::internal(format!("saw {}.", request.id))));
    for (given, kept) in [("order-17", true), ("not \"plain\"", false)] {
        let reply = Reply::from(gateway.request(Method::GET, "/inference").header("x-request-id", given));
        let id = reply.headers["x-request-id"].to_str().unwrap();
        assert_eq!(id == given, kept);
        reply.is_error(502, "bad_backend_reply", &format!("saw {id}."));
        let lines: Vec<Value> = gateway.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let line = lines.iter().find(|line| line["request_id"] == id).unwrap();
        assert!(line["status"] == 502 && line["model"] == "fake" && line["code"] == "bad_backend_reply", "{line}");
    }
    assert_eq!(gateway.metric(r#"backend_errors_total{model="fake",code="bad_backend_reply"}"#), Some(2.0));
}
