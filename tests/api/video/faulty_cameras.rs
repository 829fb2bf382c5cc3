//! Cameras with wrong clocks, outages and other transports than RTSP over TCP, and addresses that are mistyped.

use std::fs::{self, File};
use std::io::Write;
use std::iter::{repeat, repeat_n};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{Rgb, RgbImage};
use serde_json::Value;
use tempfile::TempDir;

use super::counting::events;
use crate::predict::folder;
use crate::support::cameras::{RtspCamera, play_mjpeg, request_head, serve};
use crate::support::clips::ffmpeg;
use crate::support::streams::PASSWORD;
use crate::support::web::Site;
use crate::support::{children, files_under, run, seggate, signal, wait_until};

/// A red disc whose centre is at this `x`.
fn disc_at(centre: i32) -> RgbImage {
    let is_disc = |x: u32, y: u32| (x as i32 - centre).pow(2) + (y as i32 - 120).pow(2) < 40 * 40;
    RgbImage::from_fn(320, 240, |x, y| Rgb(if is_disc(x, y) { [200, 30, 30] } else { [210; 3] }))
}

fn rtsp_camera(folder: &TempDir, is_udp_only: bool, clock_error: fn(u32) -> i32) -> String {
    disc_at(160).save(folder.path().join("disc.bmp")).unwrap();
    ffmpeg(folder.path(), "-r 10 -i disc.bmp -pix_fmt yuv420p -bf 0 -threads 1 disc.h264");
    RtspCamera { key_frame: fs::read(folder.path().join("disc.h264")).unwrap(), is_udp_only, clock_error }.start()
}

/// Runs `predict` until its lines are `enough`, and gives them. No ffmpeg and no output may show the password.
fn watch(folder: &TempDir, arguments: &[&str], enough: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    let [printed, log] = ["lines", "log"].map(|name| folder.path().join(name));
    let read = |path| fs::read_to_string(path).unwrap();
    let lines = || read(&printed).lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<Value>>();
    let mut command = seggate(folder.path());
    command.arg("predict").args(arguments).stdout(File::create(&printed).unwrap()).stderr(File::create(&log).unwrap());
    let mut run = command.spawn().unwrap();
    wait_until("there are enough lines", || {
        assert!(run.try_wait().unwrap().is_none(), "{}{}", read(&printed), read(&log));
        enough(&lines())
    });
    let arguments =
        children(run.id()).into_iter().filter_map(|id| fs::read_to_string(format!("/proc/{id}/cmdline")).ok());
    let shown: String = arguments.chain(files_under(folder.path())).chain([read(&printed), read(&log)]).collect();
    signal("INT", &[run.id()]);
    assert!(run.wait().unwrap().success() && !shown.contains(PASSWORD), "{shown}");
    lines()
}

fn has_reached(frame: u64) -> impl Fn(&[Value]) -> bool {
    move |lines| lines.last().is_some_and(|line| line["frame"].as_u64() >= Some(frame))
}

/// Watches at least up to this frame, and checks that the times fit ten frames a second. The bounds are wide, since a
/// busy machine delays the camera and seggate alike.
#[track_caller]
fn watch_ten_frames_a_second(folder: &TempDir, arguments: &[&str], least_frame: u64) -> Vec<Value> {
    let latest = |lines: &[Value]| ["frame", "time"].map(|key| lines.last().unwrap()[key].as_f64().unwrap());
    // Times count from the first frame's arrival. If that is late they start short, and only at the right rate do they
    // catch up with this bound.
    let has_caught_up = |[frame, time]: [f64; 2]| time >= 0.065 * frame;
    let lines = watch(folder, arguments, |lines| has_reached(least_frame)(lines) && has_caught_up(latest(lines)));
    let [frame, time] = latest(&lines);
    assert!(time < frame, "frame {frame} is at {time}");
    lines
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn times_follow_the_real_clock_when_a_cameras_clock_jumps_with_ffmpeg() {
    let folder = folder(&[]);
    let clock_error = |number| match number {
        12 => 9000,
        16..20 => -30,
        20..24 => 3600,
        24.. => -600,
        _ => 0,
    };
    let address = rtsp_camera(&folder, false, clock_error);
    watch_ten_frames_a_second(&folder, &[&address, "--overlay=none"], 45);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_camera_that_offers_only_udp_is_read_with_ffmpeg() {
    let folder = folder(&[]);
    let lines = watch(&folder, &[&rtsp_camera(&folder, true, |_| 0), "--overlay=none"], has_reached(3));
    assert_eq!(lines[0]["detections"][0]["class_name"], "circle");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn an_mjpeg_camera_with_a_password_is_read_at_its_own_rate_with_ffmpeg() {
    let host = serve(|mut client| {
        let login = BASE64_STANDARD.encode(format!("camera:{PASSWORD}"));
        if request_head(&client).iter().any(|line| line.ends_with(&login)) {
            return play_mjpeg(client, repeat(disc_at(160)));
        }
        client.write_all(b"HTTP/1.1 401 Who\r\nWWW-Authenticate: Basic realm=\"gate\"\r\nConnection: close\r\n\r\n")
    });
    let lines = watch_ten_frames_a_second(&folder(&[]), &[&format!("http://camera:{PASSWORD}@{host}/gate")], 25);
    assert_eq!(lines[0]["detections"][0]["class_name"], "circle");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn no_track_and_no_stay_lasts_through_an_outage_with_ffmpeg() {
    let (folder, is_back) = (folder(&[]), Arc::new(AtomicBool::new(false)));
    let entered = folder.path().join("lines");
    let host = serve(move |client| {
        request_head(&client);
        if is_back.swap(true, Ordering::Relaxed) {
            return play_mjpeg(client, repeat(disc_at(170)));
        }
        play_mjpeg(
            client,
            repeat(disc_at(150)).take_while(|_| !fs::read_to_string(&entered).unwrap().contains("entry")),
        )
    });
    fs::write(folder.path().join("cameras.txt"), format!("http://{host}/gate\t# The gate, #1\n")).unwrap();
    let flags = ["--streams-file=cameras.txt", "--line=door=160,0,160,240", "--zone=all=0,0,320,0,320,240,0,240"];
    let lines = watch(&folder, &flags, |lines| events(lines).len() >= 3);
    // A machine that stalls makes further outages, each with its own exit and entry.
    let events = events(&lines);
    assert!(events.chunks(2).all(|stay| stay.iter().zip(["all entry", "all exit"]).all(|(a, b)| a == b)), "{events:?}");
    assert_ne!(lines[0]["detections"][0]["track_id"], lines.last().unwrap()["detections"][0]["track_id"]);
    assert_eq!(lines[0]["request_info"]["file_id"], format!("http://{host}/gate"));
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_cameras_reply_leads_ffmpeg_to_no_file_and_no_playlist_with_ffmpeg() {
    let (folder, site) = (folder(&[]), Site::start());
    let picture = folder.path().join("disc.jpg");
    disc_at(160).save(&picture).unwrap();
    let listed = format!("http://{}/a.ts", site.host);
    for reply in [
        format!("302 Found\r\nLocation: file://{}\r\n\r\n", picture.display()),
        format!("200 OK\r\n\r\n#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{listed}\n#EXT-X-ENDLIST\n"),
        format!("200 OK\r\n\r\nffconcat version 1.0\nfile '{listed}'\n"),
    ] {
        let host = serve(move |mut client| {
            request_head(&client);
            write!(client, "HTTP/1.1 {reply}")
        });
        fs::write(folder.path().join("cameras.txt"), format!("http://{host}/gate.m3u8")).unwrap();
        let (succeeded, lines, _) = run(seggate(folder.path()).args(["predict", "--streams-file=cameras.txt"]));
        assert!(!succeeded && lines.len() == 1 && lines[0]["code"] == "stream_failed", "{lines:?}");
    }
    assert_eq!(*site.asked.lock().unwrap(), [""; 0]);
}

#[test]
fn an_mjpeg_stream_with_a_pictures_name_is_refused_at_once() {
    let host = serve(|client| {
        request_head(&client);
        play_mjpeg(client, repeat_n(disc_at(160), 50))
    });
    let (succeeded, lines, _) = run(seggate(folder(&[]).path()).args(["predict", &format!("http://{host}/gate.jpg")]));
    assert!(!succeeded && lines[0]["error"].as_str().unwrap().contains("--streams-file"), "{lines:?}");
}

#[test]
fn a_mistyped_address_is_refused_without_its_password() {
    let folder = folder(&[]);
    let starts = ["rtsp:/", "rtsp//", "rtsp:", "rstp://", " rtsp://", "http:/", "", "--streams-file=rtsp://"];
    let slips = starts.map(|start| format!("{start}camera:{PASSWORD}@127.0.0.1/gate"));
    fs::write(folder.path().join("cameras.txt"), &slips[0]).unwrap();
    let others = [format!("127.0.0.1/gate?password={PASSWORD}"), "--streams-file=cameras.txt".into()];
    for slip in slips.into_iter().chain(others) {
        let (succeeded, lines, log) = run(seggate(folder.path()).args(["predict", &slip]));
        assert!(!succeeded && lines.is_empty() && log.contains("address") && !log.contains(PASSWORD), "{slip}: {log}");
    }
}
