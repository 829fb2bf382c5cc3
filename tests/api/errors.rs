//! Every error has the same body, and says what to do.

use reqwest::Method;

use crate::support::{Gateway, Reply};

#[test]
fn mistakes_in_a_request_are_named() {
    let gateway = Gateway::start(&[]);
    for (path, status, code, words) in [
        ("/inference?conf=2", 400, "bad_option", "conf must be a number from 0 to 1"),
        ("/inference?confidence=0.5", 400, "bad_option", "unknown option \"confidence\""),
        ("/inference?classes=cat", 400, "bad_option", "no class \"cat\""),
        ("/inference?classes=4", 400, "bad_option", "from 0 to 3"),
        ("/inference?file_id=a.png&file_id=b.png", 400, "bad_option", "twice"),
        ("/inference?file_id=gone.png", 404, "file_not_found", "gone.png"),
        ("/inference?model=other", 404, "model_not_found", "only demo"),
        ("/inference?version=2", 404, "model_not_found", "no version \"2\""),
        ("/outputs/gone.png", 404, "file_not_found", "gone.png"),
    ] {
        gateway.get(path).is_error(status, code, words);
    }
    gateway.post("", "plain text").is_error(415, "unsupported_picture", "JPEG, PNG");
}

#[test]
fn the_frameworks_errors_are_json_too() {
    let gateway = Gateway::start(&[]);
    gateway.get("/nowhere").is_error(404, "route_not_found", "/docs");
    gateway.get("/docs/nowhere.js").is_error(404, "route_not_found", "nowhere.js");
    Reply::from(gateway.request(Method::DELETE, "/inference")).is_error(405, "method_not_allowed", "DELETE");
    gateway.write("outputs/a-seg.txt", b"short");
    Reply::from(gateway.request(Method::GET, "/outputs/a-seg.txt").header("range", "bytes=99-")).is_error(
        416,
        "bad_request",
        "Range",
    );
}
