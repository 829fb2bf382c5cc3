//! A log that cannot be written, and a process that runs out of file descriptors.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use crate::support::{TEST_PNG, free_port, http_client, wait_until};

/// A gateway that a shell has started with its own redirections and limits.
struct Started {
    child: Child,
    address: String,
    _folder: tempfile::TempDir,
}

impl Started {
    fn by(shell_prefix: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("test.png"), TEST_PNG).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let script = format!("{shell_prefix} exec \"$0\" --listen {address} --inputs .");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_seggate")]).env_clear().current_dir(&folder);
        let mut child = shell.stderr(Stdio::piped()).spawn().unwrap();
        wait_until("it listens", || child.try_wait().unwrap().is_some() || TcpStream::connect(&address).is_ok());
        Self { child, address, _folder: folder }
    }

    fn answers(&self, path: &str, count: usize) {
        let client = http_client();
        for _ in 0..count {
            let reply = client.get(format!("http://{}{path}", self.address)).header("x-request-id", "x".repeat(128));
            assert_eq!(reply.send().unwrap().status(), 200);
        }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn a_log_whose_reader_has_gone_fails_no_request() {
    let mut gateway = Started::by("");
    drop(gateway.child.stderr.take());
    gateway.answers("/inference", 2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_log_on_a_full_disk_fails_no_request() {
    Started::by("2>/dev/full").answers("/inference", 2);
}

#[test]
fn a_log_that_nobody_reads_blocks_no_request_and_says_what_it_dropped() {
    let mut gateway = Started::by("");
    gateway.answers("/v2", 11_000);
    let mut lines = BufReader::new(gateway.child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("lines of this log were dropped")));
}

#[test]
#[cfg(target_os = "linux")]
fn the_soft_limit_on_open_files_is_raised() {
    let gateway = Started::by("ulimit -Sn 100;");
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", gateway.child.id())).unwrap();
    let numbers: Vec<&str> = limits.split_once("Max open files").unwrap().1.split_whitespace().take(2).collect();
    assert_eq!(numbers[0], numbers[1]);
}

#[test]
fn out_of_descriptors_a_file_that_is_there_is_a_503() {
    let gateway = Started::by("ulimit -n 64;");
    let connect = || TcpStream::connect(&gateway.address).unwrap();
    // Each connection that is kept takes one more descriptor, until the file finds none.
    let mut kept = Vec::new();
    let status = loop {
        let mut stream = connect();
        stream.write_all(b"GET /inference?overlay=none HTTP/1.1\r\nHost: t\r\n\r\n").unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        if &start[9..] != b"200" {
            break String::from_utf8_lossy(&start[9..]).into_owned();
        }
        kept.push(stream);
    };
    assert_eq!(status, "503");
    drop(kept);
    wait_until("it recovers", || {
        let reply = http_client().get(format!("http://{}/inference", gateway.address)).send();
        reply.is_ok_and(|reply| reply.status() == 200)
    });
}
