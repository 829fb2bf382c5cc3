//! `/video`

use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use reqwest::Method;
use reqwest::blocking::Response;
use reqwest::blocking::multipart::Form;
use serde_json::{Value, json};
use tonic::Status;

use crate::support::clips::{drifting, frames, json_lines};
use crate::support::{Gateway, Reply, TEST_PNG, centre_of, children, fake, wait_until};

pub fn lines(reply: &Reply) -> Vec<Value> {
    json_lines(&reply.text("application/x-ndjson"))
}

pub fn upload(gateway: &Gateway, query: &str, video: Vec<u8>) -> Reply {
    gateway.request(Method::POST, &format!("/video?{query}")).body(video).into()
}

pub fn clip(gateway: &Gateway, frames: u32) -> Vec<u8> {
    drifting(&gateway.path("inputs/clip.mp4"), frames, &[]);
    fs::read(gateway.path("inputs/clip.mp4")).unwrap()
}

/// The flags for a gateway on which the request with the id `held` gets its first frames, and the rest only once the
/// gate is open. So its video is under way for as long as the test needs.
pub fn holding_flags() -> ([String; 5], Arc<fake::Gate>) {
    let gate = Arc::<fake::Gate>::default();
    let held = Arc::clone(&gate);
    let backend = fake::Backend::answering(move |request| {
        if request.id == "held" && held.calls.fetch_add(1, SeqCst) >= 4 {
            wait_until("the gate opens", || held.open.load(SeqCst));
        }
        Ok(fake::reply(&[fake::CENTRED]))
    });
    let backend = format!("--backend={}", backend.start());
    let flags = [backend.as_str(), "--model=fake", "--max-running=4", "--deadline=120", "--backend-timeout=60"];
    (flags.map(String::from), gate)
}

/// Starts a video on a gateway with [`holding_flags`]. The reply's head comes with the first frame.
pub fn held_video(gateway: &Gateway, query: &str) -> Response {
    clip(gateway, 60);
    let request = gateway.request(Method::GET, &format!("/video?file_id=clip.mp4&{query}"));
    request.header("x-request-id", "held").send().unwrap().error_for_status().unwrap()
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_file_id_and_both_kinds_of_upload_give_the_same_lines_with_ffmpeg() {
    let gateway = Gateway::start(&[]);
    let video = clip(&gateway, 5);
    let stored = lines(&gateway.get("/video?file_id=clip.mp4"));
    let revision = &stored[0]["model"]["revision"];
    assert_eq!(
        stored[5],
        json!({"done": true, "frames": 5, "revision": revision, "overlay_url": "/outputs/clip-seg.mp4"})
    );
    gateway.get("/outputs/clip-seg.mp4").ok("video/mp4");

    let form = Form::new().file("file", gateway.path("inputs/clip.mp4")).unwrap().text("overlay", "none");
    let from_form = lines(&gateway.request(Method::POST, "/video").multipart(form).into());
    let bare = lines(&upload(&gateway, "", video));
    assert!(from_form[4]["detections"] == stored[4]["detections"] && bare[4]["detections"] == stored[4]["detections"]);
    assert!(from_form[5]["overlay_url"].is_null());
    gateway.get(bare[5]["overlay_url"].as_str().unwrap()).ok("video/mp4");
    assert!(gateway.get("/video?file_id=clip.mp4&format=mot").text("text/plain").starts_with("1,1,"));
    assert!(lines(&gateway.get("/video?file_id=clip.mp4&tile=320&overlay=none"))[0]["tiles"].as_u64() > Some(1));
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_render_changes_an_object_or_its_background_with_ffmpeg() {
    let gateway = Gateway::start(&[]);
    clip(&gateway, 2);
    let original = frames(&gateway.path("inputs/clip.mp4")).remove(0);
    let is_black = |pixel: image::Rgb<u8>| pixel.0.iter().all(|&level| level < 16);
    for render in ["overlay", "cutout", "mask", "blur", "pixelate", "fill"] {
        let lines = lines(&gateway.get(&format!("/video?file_id=clip.mp4&render={render}")));
        gateway.write("result.mp4", &gateway.get(lines[2]["overlay_url"].as_str().unwrap()).body);
        let result = frames(&gateway.path("result.mp4")).remove(0);
        assert_eq!(is_black(result[centre_of(&lines[0], "circle")]), render == "fill", "{render}");
        assert_eq!(is_black(result[(2, 2)]), ["cutout", "mask"].contains(&render), "{render}");
        let changed = original.iter().zip(result.iter()).filter(|(before, after)| before.abs_diff(**after) > 30);
        assert!(changed.count() > 1000, "{render}");
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_playlist_posing_as_a_video_opens_nothing_with_ffmpeg() {
    let gateway = Gateway::start(&[]);
    drifting(&gateway.path("inputs/secret.ts"), 5, &[]);
    let secret = gateway.path("inputs/secret.ts").display().to_string();
    let playlist = format!("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{secret}\n#EXT-X-ENDLIST\n");
    for (name, text) in [("a.m3u8", playlist), ("a.mp4", "ffconcat version 1.0\nfile secret.ts\n".into())] {
        gateway.write(&format!("inputs/{name}"), text.as_bytes());
        gateway.get(&format!("/video?file_id={name}")).is_error(415, "unsupported_video", "send MP4");
        upload(&gateway, "", text.into()).is_error(415, "unsupported_video", "send MP4");
    }
    upload(&gateway, "", TEST_PNG.into()).is_error(415, "unsupported_video", "send MP4");
    upload(&gateway, "", Vec::new()).is_error(422, "damaged_video", "empty");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn each_limit_names_its_flag_with_ffmpeg() {
    let gateway = Gateway::start(&["--max-video-seconds=1", "--max-video-mib=1"]);
    upload(&gateway, "", clip(&gateway, 20)).is_error(413, "video_too_long", "--max-video-seconds");
    upload(&gateway, "", vec![0; 2 << 20]).is_error(413, "body_too_large", "--max-video-mib");
    gateway.get("/video?file_id=clip.mp4&format=png").is_error(400, "bad_option", "json or mot");
    gateway.get("/video?file_id=../clip.mp4").is_error(400, "bad_option", "not allowed");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn pictures_go_on_beside_a_video_and_a_client_that_leaves_ends_it_with_ffmpeg() {
    let (flags, gate) = holding_flags();
    let gateway = Gateway::start_with(|command, _| _ = command.args(flags).arg("--max-videos=1"));
    let children = || children(gateway.process.id()).len();
    let response = held_video(&gateway, "");
    assert_eq!(children(), 2);
    gateway.get("/video?file_id=clip.mp4").is_error(429, "overloaded", "--max-videos");
    gateway.get("/inference?overlay=none").json();

    drop(response);
    wait_until("ffmpeg and its draft are gone", || children() == 0 && gateway.outputs().is_empty());
    gate.open.store(true, SeqCst);
    gateway.wait_for("reserved_memory_bytes", 0.0);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_video_outlasts_a_backend_that_blinks_and_ends_with_one_that_fails_with_ffmpeg() {
    let calls = AtomicUsize::new(0);
    let gateway = fake::gateway(&[], move |_| match calls.fetch_add(1, SeqCst) {
        6..30 => Err(Status::unavailable("restarting")),
        55.. => Err(Status::internal("out of GPU memory")),
        _ => Ok(fake::reply(&[fake::CENTRED])),
    });
    clip(&gateway, 20);
    assert_eq!(lines(&gateway.get("/video?file_id=clip.mp4&overlay=none"))[20]["frames"], 20);
    assert_eq!(lines(&gateway.get("/video?file_id=clip.mp4")).last().unwrap()["code"], "bad_backend_reply");
    wait_until("the draft is gone", || gateway.outputs().is_empty());
}
