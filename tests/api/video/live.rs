//! A live stream, from a real RTSP server.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use crate::predict::folder;
use crate::support::clips::{drifting, frame_times, json_lines, probe};
use crate::support::{Process, files_under, free_port, in_repo, output_of, seggate, wait_until};

const PASSWORD: &str = "open-sesame";

fn rtsp_server(port: u16) -> Process {
    let settings = format!(
        "rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\nrtmp: false\nhls: false\nwebrtc: false\nsrt: false\n\
        authInternalUsers: [{{user: camera, pass: {PASSWORD}, permissions: [{{action: publish}}, {{action: read}}]}}]\n\
        paths: {{all_others: }}\n"
    );
    let command = |folder: &Path| {
        fs::write(folder.join("mediamtx.yml"), settings).unwrap();
        let mut command = Command::new(in_repo(".venv/mediamtx/bin/mediamtx"));
        command.current_dir(folder).arg("mediamtx.yml");
        command
    };
    Process::start(command, || TcpStream::connect(("127.0.0.1", port)).is_ok())
}

fn camera(clip: &Path, address: &str, server: &Process) -> Process {
    let publishers = || fs::read_to_string(server.path("log")).unwrap().matches("is publishing").count();
    let before = publishers();
    let command = |_: &Path| {
        let mut command = Command::new("ffmpeg");
        command.args(["-nostdin", "-re", "-stream_loop", "-1", "-i"]).arg(clip);
        command.args(["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", address]);
        command
    };
    Process::start(command, || publishers() > before)
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn a_stream_that_stops_is_taken_up_again_and_its_password_is_never_shown_with_ffmpeg() {
    let (folder, port) = (folder(&[]), free_port());
    let path = |name: &str| folder.path().join(name);
    let read = |name: &str| fs::read_to_string(path(name)).unwrap();
    let address = format!("rtsp://camera:{PASSWORD}@127.0.0.1:{port}/gate");
    drifting(&path("clip.mp4"), 20, &["-an", "-g", "5", "-bf", "0"]);
    let server = rtsp_server(port);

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
    let [recording] = &files_under(&path("outputs"))[..] else { panic!("{}", read("log")) };
    assert_eq!(frame_times(&probe(&path("outputs").join(recording))).len(), lines.len());
    assert!(![read("lines"), read("log"), recording.clone()].concat().contains(PASSWORD));
}
