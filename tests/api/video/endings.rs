//! Videos that end badly: a server that stops, a decoder that is killed, a result with no room.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;

use super::route::{clip, held_video, holding_flags, lines, upload};
use crate::predict::{folder, predict};
use crate::support::clips::{drifting, ffmpeg};
use crate::support::fake::Gate;
use crate::support::{Gateway, TEST_PNG, children, files_under, is_alive, signal, wait_until};

/// The last line of a video that is held back until `act` has returned.
fn last_line_after(gateway: &Gateway, gate: &Gate, query: &str, act: impl FnOnce()) -> Option<Value> {
    let mut lines = BufReader::new(held_video(gateway, query)).lines().map_while(Result::ok);
    lines.next().unwrap();
    act();
    gate.open.store(true, SeqCst);
    serde_json::from_str(&lines.last()?).ok()
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn sigterm_ends_a_video_with_a_line_and_a_log_with_ffmpeg() {
    let (flags, gate) = holding_flags();
    let mut gateway = Gateway::start_with(|command, _| _ = command.args(flags));
    let last = last_line_after(&gateway, &gate, "", || {
        signal("TERM", &[gateway.process.id()]);
        wait_until("the video's end is logged", || gateway.log().contains("video failed"));
    });
    assert!(last.unwrap()["code"] == "shutting_down" && gateway.process.wait().unwrap().success());
    assert!(gateway.outputs().is_empty());
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_killed_decoder_is_no_damaged_video_with_ffmpeg() {
    let (flags, gate) = holding_flags();
    let gateway = Gateway::start_with(|command, _| _ = command.args(flags));
    let kill = || signal("KILL", &children(gateway.process.id()));
    let last = last_line_after(&gateway, &gate, "overlay=none", kill).unwrap();
    assert!(last["code"] == "internal" && last["error"].as_str().unwrap().contains("killed"), "{last}");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_killed_server_leaves_no_upload_and_no_ffmpeg_and_its_successor_no_draft_with_ffmpeg() {
    let temporary = tempfile::tempdir().unwrap();
    let (flags, gate) = holding_flags();
    let gateway = Gateway::start_with(|command, _| _ = command.args(flags).env("TMPDIR", temporary.path()));
    let mut half_sent = gateway.send_raw("POST /video HTTP/1.1\r\nHost: x\r\nContent-Length: 90000000\r\n\r\n");
    half_sent.write_all(&vec![0; 32 << 20]).unwrap();
    last_line_after(&gateway, &gate, "", || {
        let ffmpegs = children(gateway.process.id());
        signal("KILL", &[gateway.process.id()]);
        wait_until("its ffmpegs have gone", || !ffmpegs.iter().copied().any(is_alive));
    });
    assert!(files_under(temporary.path()).is_empty() && gateway.outputs().len() == 1);
    let _successor = Gateway::start(&["--outputs", gateway.path("outputs").to_str().unwrap()]);
    wait_until("the draft is gone", || gateway.outputs().is_empty());
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_result_that_cannot_be_kept_is_an_error_and_evicts_nothing_with_ffmpeg() {
    let gateway = Gateway::start(&["--max-uploads-mib=1"]);
    let earlier = gateway.post("render=mask", TEST_PNG).json();
    ffmpeg(&gateway.path(""), "-f lavfi -i color=gray:640x480:r=2:d=6,noise=alls=100:allf=t -crf 10 noise.mp4");
    let last = lines(&upload(&gateway, "", fs::read(gateway.path("noise.mp4")).unwrap())).pop().unwrap();
    assert!(
        last["code"] == "storage_failed" && last["error"].as_str().unwrap().contains("--max-uploads-mib"),
        "{last}"
    );
    gateway.get(earlier["overlay_url"].as_str().unwrap()).ok("image/png");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn mot_has_its_warnings_in_the_head_and_a_users_own_video_is_set_aside_with_ffmpeg() {
    let gateway = Gateway::start(&["--deadline=300"]);
    clip(&gateway, 3);
    assert_eq!(gateway.get("/video?file_id=clip.mp4&format=mot&max_det=2").warnings(), ["truncated"]);
    gateway.write("outputs/clip-seg.mp4", b"the user's");
    (0..2).for_each(|_| _ = lines(&gateway.get("/video?file_id=clip.mp4")));
    assert_eq!(gateway.outputs(), ["clip-seg.mp4", "clip-seg.mp4.before-1"]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_files_name_cannot_pose_as_a_line_of_ffmpegs_log_with_ffmpeg() {
    let folder = folder(&[]);
    let name = "x\n[error] partial file.mp4";
    drifting(&folder.path().join(name), 2, &[]);
    assert!(predict(&folder, &[name]).0);
}
