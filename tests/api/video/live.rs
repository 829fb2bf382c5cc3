//! A live stream, from a real RTSP server.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::predict::folder;
use crate::redact::is_black;
use crate::support::clips::{drifting, frame_times, frames, json_lines, probe};
use crate::support::streams::{PASSWORD, camera, rtsp_server};
use crate::support::{
    NAMED_DEMO, Process, children, files_under, free_port, is_alive, output_of, seggate, signal, wait_until,
};

/// The lines of each recording. A machine that stalls for a few seconds makes an outage, which begins another one.
fn segments(lines: &[Value]) -> Vec<&[Value]> {
    lines.chunk_by(|one, other| one["output"] == other["output"]).collect()
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn a_stream_that_stops_is_taken_up_again_and_its_password_is_never_shown_with_ffmpeg() {
    let (folder, port) = (folder(&[]), free_port());
    let path = |name: &str| folder.path().join(name);
    let read = |name: &str| fs::read_to_string(path(name)).unwrap();
    let address = format!("rtsp://camera:{PASSWORD}@127.0.0.1:{port}/gate");
    drifting(&path("clip.mp4"), 20, &["-an", "-g", "5", "-bf", "0"]);
    let server = rtsp_server(port, "");

    let refused = seggate(folder.path()).args(["predict", &address]).output().unwrap();
    let printed = String::from_utf8([refused.stdout, refused.stderr].concat()).unwrap();
    assert!(!refused.status.success() && printed.contains("stream_failed") && !printed.contains(PASSWORD), "{printed}");

    let first_camera = camera(&path("clip.mp4"), &address, &server);
    let mut command = seggate(folder.path());
    command.args(["predict", &address]).stdout(File::create(path("lines")).unwrap());
    let mut run = command.stderr(File::create(path("log")).unwrap()).spawn().unwrap();
    wait_until("frames come", || read("lines").lines().count() > 3);
    drop(first_camera);
    wait_until("the outage is logged", || read("log").contains("reconnecting"));
    let _second_camera = camera(&path("clip.mp4"), &address, &server);
    wait_until("the stream is back", || read("log").contains("is back"));
    let before = read("lines").lines().count();
    wait_until("frames come again", || read("lines").lines().count() > before + 3);
    output_of(Command::new("kill").args(["-INT", &run.id().to_string()]));
    assert!(run.wait().unwrap().success(), "{}", read("log"));

    let lines = json_lines(&read("lines"));
    assert!(
        lines.is_sorted_by(|a, b| a["time"].as_f64() < b["time"].as_f64() && a["frame"].as_u64() < b["frame"].as_u64())
    );
    let recordings = files_under(&path("outputs"));
    assert!(recordings.len() >= 2, "{}", read("log"));
    let segments = segments(&lines);
    assert_eq!(segments.len(), recordings.len());
    for lines in segments {
        let times = frame_times(&probe(&path(lines[0]["output"].as_str().unwrap())));
        assert_eq!((times[0], times.len()), (0.0, lines.len()));
    }
    assert!(![read("lines"), read("log"), recordings.concat()].concat().contains(PASSWORD));
}

/// A camera that is on the air, in a folder with its clip.
struct Site {
    folder: TempDir,
    address: String,
    _camera: Process,
    server: Process,
}

impl Site {
    /// `filter` changes the drifting shapes.
    fn new(filter: &str) -> Self {
        let (folder, port) = (folder(&[]), free_port());
        let address = format!("rtsp://camera:{PASSWORD}@127.0.0.1:{port}/gate");
        drifting(&folder.path().join("source.mp4"), 20, &["-an"]);
        crate::support::clips::ffmpeg(folder.path(), &format!("-i source.mp4 -vf {filter} -g 5 -bf 0 clip.mp4"));
        let server = rtsp_server(port, "");
        Self { _camera: camera(&folder.path().join("clip.mp4"), &address, &server), folder, address, server }
    }

    /// Gives the run once it has printed so many lines.
    fn record(&self, arguments: &[&str], lines: usize) -> Child {
        let printed = File::create(self.folder.path().join("lines")).unwrap();
        let run = seggate(self.folder.path()).arg("predict").args(arguments).stdout(printed).spawn().unwrap();
        wait_until("frames come", || self.lines().len() >= lines);
        run
    }

    fn lines(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.folder.path().join("lines")).unwrap();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Signals the run and, if it is to, its ffmpegs. It waits until all have gone, and gives whether it succeeded.
    fn end(mut run: Child, name: &str, with_ffmpeg: bool) -> bool {
        let ffmpegs = children(run.id());
        signal(name, &[&[run.id()][..], if with_ffmpeg { &ffmpegs[..] } else { &[] }].concat());
        let succeeded = run.wait().unwrap().success();
        wait_until("its ffmpegs have gone", || !ffmpegs.iter().copied().any(is_alive));
        succeeded
    }
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn all_but_the_last_seconds_of_a_recording_play_after_any_end_with_ffmpeg() {
    let site = Site::new("null");
    let mut rng = fastrand::Rng::with_seed(25);
    let ends = [("TERM", false), ("TERM", true), ("HUP", false), ("KILL", false), ("KILL", true)];
    let mut recordings = BTreeSet::new();
    for (name, with_ffmpeg) in ends {
        let run = site.record(&[&site.address], 30);
        std::thread::sleep(Duration::from_millis(rng.u64(..1000)));
        assert_eq!(Site::end(run, name, with_ffmpeg), name == "TERM", "{name}");
        let lines = site.lines();
        let may_be_lost = if with_ffmpeg { 20 } else { 0 };
        for segment in segments(&lines) {
            let output = segment[0]["output"].as_str().unwrap();
            assert!(recordings.insert(output.to_owned()), "{output} was written twice");
            if segment.len() > may_be_lost {
                let played = frames(&site.folder.path().join(output)).len();
                assert!(played + may_be_lost >= segment.len(), "{name}: {played} of {}", segment.len());
            }
        }
    }
    let left = files_under(&site.folder.path().join("outputs"));
    assert!(left.len() >= recordings.len() && left.iter().all(|name| name.ends_with("-seg.mp4")), "{left:?}");
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn cameras_from_a_file_are_told_apart_and_no_process_shows_their_password_or_outlives_a_frozen_one_with_ffmpeg() {
    let site = Site::new("null");
    let list = format!("\u{feff}# The gate\r\n{0}?channel=1\r\n\r\n {0}?channel=2 \r\n", site.address);
    fs::write(site.folder.path().join("cameras.txt"), list).unwrap();
    let run = site.record(&["--streams-file=cameras.txt"], 1);
    let outputs_by_camera = || {
        let mut outputs = BTreeMap::<String, BTreeSet<String>>::new();
        for line in site.lines() {
            outputs.entry(line["request_info"]["file_id"].to_string()).or_default().insert(line["output"].to_string());
        }
        Vec::from_iter(outputs.into_values())
    };
    wait_until("both have frames", || outputs_by_camera().len() == 2);
    let outputs = outputs_by_camera();
    assert!(outputs[0].is_disjoint(&outputs[1]), "{outputs:?}");
    for id in [children(run.id()), vec![run.id()]].concat() {
        assert!(!fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default().contains(PASSWORD));
    }
    site.server.signal("STOP");
    Site::end(run, "KILL", false);
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn a_live_stream_keeps_hiding_where_a_track_was_with_ffmpeg() {
    let site = Site::new("drawbox=c=white:t=fill:enable='between(n,12,17)'");
    let run = site.record(&[&site.address, "--render=fill", NAMED_DEMO], 1);
    let seen = |line: &Value| !line["detections"].as_array().unwrap().is_empty();
    let gap = || {
        segments(&site.lines()).into_iter().find_map(|lines| {
            let start = lines.windows(3).position(|three| three.iter().map(seen).eq([true, true, false]))?;
            Some((lines[0]["output"].as_str().unwrap().to_owned(), start + 2))
        })
    };
    wait_until("the shapes are lost", || gap().is_some());
    assert!(Site::end(run, "INT", false));
    let (recording, first_unseen) = gap().unwrap();
    assert!(
        recording.ends_with("-fill.mp4")
            && is_black(&frames(&site.folder.path().join(recording))[first_unseen], (185, 237))
    );
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn a_camera_with_an_unknown_certificate_gets_no_password_unless_it_is_trusted_with_ffmpeg() {
    let (folder, port, tls_port) = (folder(&[]), free_port(), free_port());
    let identity = rcgen::generate_simple_self_signed(["impostor".to_owned()]).unwrap();
    let [key, certificate] = ["key.pem", "certificate.pem"].map(|name| folder.path().join(name));
    fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
    fs::write(&certificate, identity.cert.pem()).unwrap();
    let tls = format!(
        "rtspEncryption: optional\nrtspsAddress: 127.0.0.1:{tls_port}\nrtspServerKey: {key:?}\nrtspServerCert: {certificate:?}\n"
    );
    let server = rtsp_server(port, &tls);
    drifting(&folder.path().join("clip.mp4"), 20, &["-an", "-g", "5", "-bf", "0"]);
    let camera =
        camera(&folder.path().join("clip.mp4"), &format!("rtsp://camera:{PASSWORD}@127.0.0.1:{port}/gate"), &server);
    let site = Site {
        folder,
        address: format!("rtsps://camera:{PASSWORD}@127.0.0.1:{tls_port}/gate"),
        _camera: camera,
        server,
    };

    let mut refused = site.record(&[&site.address], 1);
    _ = refused.kill().and_then(|()| refused.wait());
    assert!(site.lines()[0]["error"].as_str().is_some_and(|why| why.contains("--trust-cameras")));
    assert!(Site::end(site.record(&[&site.address, "--trust-cameras"], 3), "INT", false));
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn what_a_stream_has_counted_is_on_the_disk_when_it_is_killed_with_ffmpeg() {
    let (folder, port) = (folder(&[]), free_port());
    let path = |name: &str| folder.path().join(name);
    let address = format!("rtsp://camera:{PASSWORD}@127.0.0.1:{port}/gate");
    super::counting::rolling_disc(&path("clip.mp4"), |_| [0, 0]);
    let server = rtsp_server(port, "");
    let _camera = camera(&path("clip.mp4"), &address, &server);
    let mut predict = seggate(folder.path());
    predict.args(["predict", &address, "--classes=circle", "--overlay=none", "--zone=all=0,0,480,0,480,320,0,320"]);
    let mut child = predict.stdout(File::create(path("lines")).unwrap()).spawn().unwrap();
    wait_until("an event", || fs::read_to_string(path("lines")).unwrap().contains("\"entry\""));
    child.kill().unwrap();
    child.wait().unwrap();

    let read = |suffix: &str| {
        let name = files_under(&path("outputs")).into_iter().find(|name| name.ends_with(suffix)).unwrap();
        fs::read_to_string(path("outputs").join(name)).unwrap()
    };
    let counts: Value = serde_json::from_str(&read("-counts.json")).unwrap();
    assert!(counts["zones"]["all"]["entered"].as_u64() >= Some(1));
    assert!(read("-events.csv").contains("\"all\",\"entry\"") && read("-tracks.csv").starts_with("\"track\""));
}
