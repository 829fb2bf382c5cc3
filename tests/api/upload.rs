//! `POST /inference`

use reqwest::Method;
use reqwest::blocking::Body;
use reqwest::blocking::multipart::{Form, Part};

use crate::support::{Gateway, Reply, TEST_PNG, class_names, wait_until};

fn send(gateway: &Gateway, query: &str, form: Form) -> Reply {
    gateway.request(Method::POST, &format!("/inference?{query}")).multipart(form).into()
}

fn form(field: &'static str, file_name: &'static str) -> Form {
    Form::new().part(field, Part::bytes(TEST_PNG).file_name(file_name))
}

#[test]
fn every_way_in_gives_the_same_detections() {
    let gateway = Gateway::start(&[]);
    let expected = &gateway.get("/inference").json()["detections"];
    let whole_body = gateway.post("", TEST_PNG).json();
    assert_eq!((&whole_body["detections"], whole_body["request_info"]["file_id"].as_str()), (expected, Some("upload")));
    for (field, file_name) in [("file", "a.png"), ("image", "사진; \"1\".jpg"), ("file", "../none")] {
        let report = send(&gateway, "", form(field, file_name)).json();
        assert_eq!((&report["detections"], report["request_info"]["file_id"].as_str()), (expected, Some(file_name)));
    }
}

#[test]
fn options_come_from_the_query_and_from_fields_on_either_side_of_the_file() {
    let form = Form::new().text("classes", "ring").part("file", Part::bytes(TEST_PNG)).text("masks", "rle");
    let report = send(&Gateway::start(&[]), "overlay=none", form).json();
    assert_eq!(class_names(&report), ["ring"]);
    assert!(report["detections"][0]["mask"].is_object() && report["overlay_url"].is_null());
}

#[test]
fn each_result_gets_its_own_name_and_expires() {
    let url =
        |gateway: &Gateway| send(gateway, "", form("file", "a.png")).json()["overlay_url"].as_str().unwrap().to_owned();
    let gateway = Gateway::start(&[]);
    let urls = [url(&gateway), url(&gateway)];
    assert!(urls[0] != urls[1] && urls[0].strip_prefix("/outputs/uploads/").unwrap().len() > 32, "{urls:?}");
    gateway.get(&urls[0]).ok("image/png");

    let gateway = Gateway::start(&["--upload-ttl", "0.1"]);
    gateway.get("/inference").json();
    let url = url(&gateway);
    wait_until("the upload expires", || gateway.get(&url).status == 404);
    assert_eq!(gateway.outputs(), ["test-seg.png", "test-seg.txt"]);
}

#[test]
fn a_form_without_exactly_one_picture_is_explained() {
    let gateway = Gateway::start(&[]);
    send(&gateway, "", Form::new().text("conf", "0.5")).is_error(400, "bad_request", "-F file=@");
    send(&gateway, "", form("photo", "a.png")).is_error(400, "bad_request", "not \"photo\"");
    send(&gateway, "", form("file", "a.png").part("file", Part::bytes(TEST_PNG))).is_error(
        400,
        "bad_request",
        "two pictures",
    );
    for content_type in ["multipart/form-data", "multipart/form-data; boundary=x"] {
        let request = gateway.request(Method::POST, "/inference").header("content-type", content_type).body("no form");
        Reply::from(request).is_error(400, "bad_request", "cannot be read");
    }
}

#[test]
fn the_size_limit_is_exact_for_every_way_in() {
    const LIMIT: usize = 10 << 20;
    let gateway = Gateway::start(&["--max-body-mib", "10"]);
    let padded = |length: usize| [TEST_PNG, &vec![0; length - TEST_PNG.len()]].concat();
    gateway.post("", padded(LIMIT)).json();
    gateway.write("inputs/over.png", &padded(LIMIT + 1));
    for reply in [
        gateway.post("", padded(LIMIT + 1)),
        gateway.post("", Body::new(std::io::Cursor::new(padded(LIMIT + 1)))),
        send(&gateway, "", Form::new().part("file", Part::reader(std::io::Cursor::new(padded(LIMIT + 1))))),
        gateway.by_file_id("over.png"),
    ] {
        reply.is_error(413, "body_too_large", "10 MiB, or 10485760 bytes (--max-body-mib)");
    }
}

#[test]
fn no_file_name_can_spoil_an_upload() {
    let gateway = Gateway::start(&[]);
    for (file_name, file_id) in [(&b"caf\xe9.png"[..], "caf\u{fffd}.png"), (b"a\\", "upload")] {
        let head = b"--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"";
        let body = [head, file_name, b"\"\r\n\r\n", TEST_PNG, b"\r\n--x--\r\n"].concat();
        let request =
            gateway.request(Method::POST, "/inference").header("content-type", "multipart/form-data; boundary=x");
        assert_eq!(Reply::from(request.body(body)).json()["request_info"]["file_id"], file_id);
    }
}

#[test]
fn an_extended_file_name_wins_if_it_can_be_read() {
    let gateway = Gateway::start(&[]);
    for (parameters, file_id) in [
        ("filename=\"=?utf-8?B?Z3LDtsOfZS5wbmc=?=\"; filename*=utf-8''gr%C3%B6%C3%9Fe.png", "größe.png"),
        ("filename*=UTF-8'ko'%EC%82%AC%EC%A7%84.png; filename=a.png", "사진.png"),
        ("filename*=iso-8859-1''caf%E9.png", "café.png"),
        ("filename=a.png; filename*=utf-8''%FF.png", "a.png"),
        ("filename=a.png; filename*=no-charset", "a.png"),
    ] {
        let head = format!("--x\r\nContent-Disposition: form-data; name=file; {parameters}\r\n\r\n");
        let body = [head.as_bytes(), TEST_PNG, b"\r\n--x--\r\n"].concat();
        let request =
            gateway.request(Method::POST, "/inference").header("content-type", "multipart/form-data; boundary=\"x\"");
        assert_eq!(Reply::from(request.body(body)).json()["request_info"]["file_id"], file_id);
    }
}
