//! `/live`: frames in and lines out, over a WebSocket.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::imageops::{FilterType, crop_imm, replace, resize};
use image::{Rgb, RgbImage};
use serde_json::{Value, json};

use crate::support::socket::{BINARY, CLOSE, LAST, Socket, TEXT};
use crate::support::{Gateway, TEST_PNG, class_names, detections, fake, pixels, png, signal, wait_until};

fn ground() -> RgbImage {
    RgbImage::from_pixel(480, 320, Rgb([221; 3]))
}

/// One of the sample's circles, in a square of 120 pixels whose left side is at `x`.
pub fn circle_at(x: i64) -> Vec<u8> {
    let circle = crop_imm(&pixels(TEST_PNG), 240, 340, 240, 240).to_image();
    let mut frame = ground();
    replace(&mut frame, &resize(&circle, 120, 120, FilterType::Triangle), x, 100);
    png(frame)
}

fn refusal(gateway: &Gateway, path: &str, headers: &[&str]) -> crate::support::Reply {
    *Socket::try_open(gateway, path, headers).err().unwrap()
}

#[test]
fn frames_are_tracked_and_counted_and_nothing_is_stored() {
    let gateway = Gateway::start(&["--conf=0.6", "--every=3"]);
    let mut socket = Socket::open(&gateway, "/live?line=door=200,0,200,320&zone=yard=280,0,480,0,480,320,280,320");
    let lines: Vec<Value> = (0..18).map(|step| socket.ask(&circle_at(20 + 18 * step))).collect();
    assert!(lines.iter().enumerate().all(|(index, line)| line["frame"] == index && class_names(line) == ["circle"]));
    assert!(lines[0]["time"] == 0.0 && lines.is_sorted_by(|a, b| a["time"].as_f64() < b["time"].as_f64()));
    let track = |line: &Value| detections(line)[0]["track_id"].as_u64().unwrap();
    assert_eq!(track(&lines[3]), track(&lines[17]));
    assert_eq!([&lines[0], &lines[17]].map(|line| &line["counts"]["zones"]["yard"]["inside"]), [0, 1]);

    socket.send(LAST | TEXT, b"end");
    let last = socket.line().unwrap();
    assert_eq!(json!([last["done"], last["frames"], last["counts"]["lines"]["door"]["to_left"]]), json!([true, 18, 1]));
    let events = lines.iter().chain([&last]).filter_map(|line| line["events"].as_array()).flatten();
    let mut kinds: Vec<_> = events.filter_map(|event| event["event"].as_str()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["entry", "to_left"]);
    assert_eq!((socket.line(), gateway.outputs()), (None, vec![]));
}

#[test]
fn nothing_is_counted_across_a_pause() {
    let gateway = Gateway::start(&["--conf=0.6"]);
    let mut socket = Socket::open(&gateway, "/live?line=door=200,0,200,320");
    let [left, right] = [120, 160].map(circle_at);
    let before: Vec<Value> = (0..12).map(|_| socket.ask(&left)).collect();
    // A pause is one only if it is unusual, so on a slow machine it must be longer.
    let seconds = before[11]["time"].as_f64().unwrap() + 3.0;
    std::thread::sleep(std::time::Duration::from_secs_f64(seconds));
    let after: Vec<Value> = (0..12).map(|_| socket.ask(&right)).collect();
    assert_ne!(detections(&before[11])[0]["track_id"], detections(&after[11])[0]["track_id"]);

    socket.send(LAST | TEXT, b"end");
    assert_eq!(socket.line().unwrap()["counts"]["lines"]["door"]["to_left"], 0);
}

#[test]
fn hiding_goes_on_where_an_object_was() {
    let gateway = Gateway::start(&[]);
    let mut socket = Socket::open(&gateway, "/live?render=fill&overlay=inline&conf=0.6");
    let [circle, nothing] = [circle_at(180), png(ground())];
    // Sent together, the frames arrive well within the time for which a lost track stays hidden.
    [&circle, &circle, &nothing].into_iter().for_each(|frame| socket.send(LAST | BINARY, frame));
    let [_, _, line] = [(); 3].map(|()| socket.line().unwrap());
    let shown = pixels(&BASE64_STANDARD.decode(line["overlay_base64"].as_str().unwrap()).unwrap());
    assert!(detections(&line).is_empty() && shown.pixels().any(|pixel| pixel.0 == [0; 3]));
    assert_eq!(shown[(5, 5)].0, [221; 3]);
}

#[test]
fn frames_may_come_in_fragments_and_ahead_of_their_lines() {
    let gateway = Gateway::start(&[]);
    let mut socket = Socket::open(&gateway, "/live?conf=0.6");
    let circle = circle_at(100);
    let (start, rest) = circle.split_at(circle.len() / 2);
    for _ in 0..7 {
        socket.send(BINARY, start);
        socket.send(LAST, rest);
    }
    socket.send(LAST | TEXT, b"end");
    assert!((0..7).all(|index| socket.line().unwrap()["frame"] == index));
    assert_eq!(socket.line().unwrap()["frames"], 7);
}

#[test]
fn the_key_is_in_a_header_or_a_subprotocol_and_never_in_the_query() {
    let gateway = Gateway::start(&["--api-keys=a/b="]);
    for header in ["X-API-Key: a/b=", "Sec-WebSocket-Protocol: seggate, seggate.key.612f623d"] {
        assert!(Socket::try_open(&gateway, "/live", &[header]).is_ok(), "{header}");
    }
    refusal(&gateway, "/live?api_key=a/b=", &[]).is_error(401, "unauthorized", "API key");
    refusal(&gateway, "/live", &["Sec-WebSocket-Protocol: seggate.key.612f62"]).is_error(401, "unauthorized", "");
}

#[test]
fn a_page_of_another_origin_is_refused_unless_cors_allows_it() {
    let gateway = Gateway::start(&["--cors-origin=https://app.example", "--path-prefix=/seg"]);
    for origin in ["Origin: https://gateway.example", "Origin: https://app.example"] {
        assert!(Socket::try_open(&gateway, "/seg/live", &[origin]).is_ok(), "{origin}");
    }
    for origin in ["Origin: https://other.example", "Origin: http://gateway.example:81", "Origin: null"] {
        refusal(&gateway, "/live", &[origin]).is_error(400, "bad_request", "--cors-origin");
    }
}

#[test]
fn what_is_wrong_from_the_start_is_an_ordinary_error() {
    let gateway = Gateway::start(&[]);
    refusal(&gateway, "/live?format=mot", &[]).is_error(400, "bad_option", "format=json");
    refusal(&gateway, "/live?model=other", &[]).is_error(404, "model_not_found", "other");
    gateway.get("/live").is_error(400, "bad_request", "WebSocket");
}

#[test]
fn a_bad_message_ends_the_connection_with_its_error() {
    // A connection's slot may be freed a moment after its error is sent, so each of the six has its own.
    let gateway = Gateway::start(&["--max-body-mib=1", "--max-megapixels=1", "--max-videos=6"]);
    let after = |send: &dyn Fn(&mut Socket)| {
        let mut socket = Socket::open(&gateway, "/live");
        send(&mut socket);
        socket
    };
    after(&|socket| socket.send(LAST | BINARY, b"no picture")).fails_with("unsupported_picture", "");
    after(&|socket| socket.send(LAST | TEXT, b"stop")).fails_with("bad_request", "`end`");
    after(&|socket| socket.announce(LAST | BINARY, 2 << 20)).fails_with("body_too_large", "--max-body-mib");
    let in_fragments =
        |socket: &mut Socket| [BINARY, LAST].into_iter().for_each(|kind| socket.send(kind, &[0; 600_000]));
    after(&in_fragments).fails_with("body_too_large", "--max-body-mib");
    let large = png(RgbImage::new(1100, 1000));
    after(&|socket| socket.send(LAST | BINARY, &large)).fails_with("picture_too_large", "--max-megapixels");
    let mut turned = after(&|socket| _ = socket.ask(&png(ground())));
    turned.send(LAST | BINARY, &png(RgbImage::new(320, 480)));
    turned.fails_with("bad_request", "480x320");
}

#[test]
fn a_frame_counts_against_the_memory_while_it_arrives() {
    let gateway = Gateway::start(&[]);
    let mut socket = Socket::open(&gateway, "/live");
    socket.announce(LAST | BINARY, 2_000_000);
    socket.write(&vec![0; 1_000_000]);
    wait_until("the bytes count", || gateway.metric("reserved_memory_bytes") >= Some(1e6));
    drop(socket);
    gateway.wait_for("reserved_memory_bytes", 0.0);
}

#[test]
fn a_client_that_sends_nothing_is_closed() {
    // The handshake must fit in this time too, of which the HTTP library's coarse clock may take half a second.
    let gateway = Gateway::start(&["--client-timeout=2"]);
    Socket::open(&gateway, "/live").fails_with("client_too_slow", "--client-timeout");
}

#[test]
fn a_client_takes_a_videos_slot_and_frees_it_by_leaving_though_the_model_hangs() {
    let (gateway, _gate) = fake::gated(&["--max-videos=1", "--client-timeout=600", "--deadline=600"]);
    let leavings: [fn(Socket) -> Option<Socket>; 2] = [
        |_| None,
        |mut socket| {
            socket.send(LAST | CLOSE, &[]);
            Some(socket)
        },
    ];
    for leave in leavings {
        let mut socket = Socket::open(&gateway, "/live");
        socket.send(LAST | BINARY, TEST_PNG);
        refusal(&gateway, "/live", &[]).is_error(429, "overloaded", "--max-videos");
        let _still_connected = leave(socket);
        wait_until("the slot is free", || gateway.get("/live").status == 400);
    }
}

#[test]
fn sigterm_closes_the_connection_at_once() {
    let mut gateway = Gateway::start(&["--client-timeout=600"]);
    let mut socket = Socket::open(&gateway, "/live");
    socket.ask(TEST_PNG);
    signal("TERM", &[gateway.process.id()]);
    socket.fails_with("shutting_down", "stopping");
    wait_until("the gateway ends", || gateway.process.try_wait().unwrap().is_some());
}
