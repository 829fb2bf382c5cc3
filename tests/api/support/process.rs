//! A server that a test starts, with a folder of its own and a log that is shown if the test fails.

use std::fs::File;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use super::wait_until;

/// A port that stays this test's own until the test binary ends. It lies below those that the kernel hands out for
/// port 0, and a locked file keeps other tests, also of other runs, from choosing it.
pub fn free_port() -> u16 {
    let folder = std::env::temp_dir().join("seggate-test-ports");
    std::fs::create_dir_all(&folder).unwrap();
    let claim = |&port: &u16| {
        let lock = File::create(folder.join(port.to_string())).ok().filter(|file| file.try_lock().is_ok());
        lock.filter(|_| is_unused(port)).map(std::mem::forget).is_some()
    };
    (21_000..32_000).find(claim).unwrap()
}

/// The probe never listens: a child that another test is starting keeps a copy of it for a moment, and a listening copy
/// would take connections and keep the server from the port.
fn is_unused(port: u16) -> bool {
    let probe = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    probe.set_reuse_address(true).unwrap();
    probe.bind(&SocketAddr::from(([127, 0, 0, 1], port)).into()).is_ok()
}

pub struct Process {
    child: Child,
    folder: TempDir,
}

impl Process {
    /// `command` is given the folder.
    pub fn start(command: impl FnOnce(&Path) -> Command, mut is_ready: impl FnMut() -> bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let mut command = command(folder.path());
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).process_group(0).spawn().unwrap();
        let mut process = Self { child, folder };
        wait_until("the server is ready", || {
            assert!(process.child.try_wait().unwrap().is_none(), "{command:?} stopped");
            is_ready()
        });
        process
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Signals it and all that it has started.
    pub fn signal(&self, name: &str) {
        Command::new("kill").args(["-s", name, "--", &format!("-{}", self.child.id())]).output().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Not KILL: a Triton that is killed leaves its shared memory behind.
        self.signal("CONT");
        let _ = Command::new("kill").arg(self.child.id().to_string()).status();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- a server's log\n{}", std::fs::read_to_string(self.path("log")).unwrap());
        }
    }
}

pub fn signal(name: &str, ids: &[u32]) {
    Command::new("kill").args(["-s", name]).args(ids.iter().map(u32::to_string)).output().unwrap();
}

/// The processes that this one has started, and that still run.
pub fn children(id: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

pub fn is_alive(id: u32) -> bool {
    std::fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|arguments| !arguments.is_empty())
}
