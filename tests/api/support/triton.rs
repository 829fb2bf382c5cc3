//! A real Triton, from scripts/triton.

use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use tempfile::TempDir;

use super::{Gateway, http_client, in_repo, output_of, python, wait_until};

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Triton {
    pub grpc_port: u16,
    http_port: u16,
    process: Child,
    folder: TempDir,
}

impl Triton {
    /// Each model is `NAME=FILE[,TRAIT...]`.
    pub fn start(models: &[&str]) -> Self {
        Self::start_on(free_port(), models)
    }

    pub fn start_on(grpc_port: u16, models: &[&str]) -> Self {
        let (folder, http_port) = (tempfile::tempdir().unwrap(), free_port());
        let log = File::create(folder.path().join("log")).unwrap();
        let mut command = script(&folder, models);
        command.args([format!("--http-port={http_port}"), format!("--grpc-port={grpc_port}")]);
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).process_group(0).spawn().unwrap();
        let mut triton = Self { grpc_port, http_port, process, folder };
        wait_until("Triton is ready", || {
            assert!(triton.process.try_wait().unwrap().is_none(), "Triton stopped");
            triton.call(reqwest::Method::GET, "health/ready")
        });
        triton
    }

    pub fn gateway(&self, flags: &[&str]) -> Gateway {
        Gateway::start(&[&["--backend", &format!("grpc://127.0.0.1:{}", self.grpc_port)], flags].concat())
    }

    /// Replaces a model's files, and has the running server load them.
    pub fn reload(&self, model: &str) {
        output_of(script(&self.folder, &[model]).arg("--write-only"));
        let name = model.split_once('=').unwrap().0;
        assert!(self.call(reqwest::Method::POST, &format!("repository/models/{name}/load")));
    }

    /// Signals the server and its Python processes.
    pub fn signal(&self, name: &str) {
        Command::new("kill").args(["-s", name, "--", &format!("-{}", self.process.id())]).status().unwrap();
    }

    fn call(&self, method: reqwest::Method, path: &str) -> bool {
        let reply = http_client().request(method, format!("http://127.0.0.1:{}/v2/{path}", self.http_port)).send();
        reply.is_ok_and(|reply| reply.status().is_success())
    }
}

fn script(folder: &TempDir, models: &[&str]) -> Command {
    let mut command = python();
    command.arg(in_repo("scripts/triton/serve.py")).arg("--repository").arg(folder.path().join("models")).args(models);
    command
}

impl Drop for Triton {
    fn drop(&mut self) {
        // Not KILL: a Triton that is killed leaves its shared memory behind.
        self.signal("CONT");
        let _ = Command::new("kill").arg(self.process.id().to_string()).status();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("--- Triton's log\n{}", std::fs::read_to_string(self.folder.path().join("log")).unwrap());
        }
    }
}
