//! A real RTSP server, and cameras that publish to it.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use super::{Process, in_repo};

/// The password of the user `camera`.
pub const PASSWORD: &str = "open-sesame";

pub fn rtsp_server(port: u16, more_settings: &str) -> Process {
    let settings = format!(
        "rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\nrtmp: false\nhls: false\nwebrtc: false\nsrt: false\n\
        authInternalUsers: [{{user: camera, pass: {PASSWORD}, permissions: [{{action: publish}}, {{action: read}}]}}]\n\
        paths: {{all_others: }}\n{more_settings}"
    );
    let command = |folder: &Path| {
        fs::write(folder.join("mediamtx.yml"), settings).unwrap();
        let mut command = Command::new(in_repo(".venv/mediamtx/bin/mediamtx"));
        command.current_dir(folder).arg("mediamtx.yml");
        command
    };
    Process::start(command, || TcpStream::connect(("127.0.0.1", port)).is_ok())
}

pub fn camera(clip: &Path, address: &str, server: &Process) -> Process {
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
