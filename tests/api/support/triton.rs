//! A real Triton, from scripts/triton.

use std::path::Path;
use std::process::Command;

use reqwest::Method;
use serde_json::Value;

use super::{Gateway, Process, free_port, http_client, in_repo, output_of, python};

pub struct Triton {
    pub grpc_port: u16,
    pub http_port: u16,
    process: Process,
}

impl Triton {
    /// The arguments are the script's: each model as `NAME=FILE[,TRAIT...]`, and Triton's own flags after `--`.
    pub fn start(arguments: &[&str]) -> Self {
        Self::start_on(free_port(), arguments)
    }

    pub fn start_on(grpc_port: u16, arguments: &[&str]) -> Self {
        let http_port = free_port();
        let command = |folder: &Path| {
            let mut command = script(&folder.join("models"));
            command.args([format!("--http-port={http_port}"), format!("--grpc-port={grpc_port}")]).args(arguments);
            command
        };
        let process = Process::start(command, || call(http_port, Method::GET, "health/ready").is_some());
        Self { grpc_port, http_port, process }
    }

    pub fn grpc(&self) -> String {
        format!("grpc://127.0.0.1:{}", self.grpc_port)
    }

    pub fn rest(&self) -> String {
        format!("http://127.0.0.1:{}", self.http_port)
    }

    pub fn gateway(&self, flags: &[&str]) -> Gateway {
        Gateway::start(&[&["--backend", &self.grpc()], flags].concat())
    }

    /// Replaces a model's files, and has the running server load them.
    pub fn reload(&self, model: &str) {
        output_of(script(&self.process.path("models")).args([model, "--write-only"]));
        let name = model.split_once('=').unwrap().0;
        call(self.http_port, Method::POST, &format!("repository/models/{name}/load")).unwrap();
    }

    /// Signals the server and its Python processes.
    pub fn signal(&self, name: &str) {
        self.process.signal(name);
    }

    /// What Triton itself answers under /v2.
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&call(self.http_port, Method::GET, path).unwrap()).unwrap()
    }

    /// How many pictures the model has been given.
    pub fn inferences(&self, model: &str) -> u64 {
        self.get(&format!("models/{model}/stats"))["model_stats"][0]["inference_count"].as_u64().unwrap()
    }
}

fn call(port: u16, method: Method, path: &str) -> Option<String> {
    let reply = http_client().request(method, format!("http://127.0.0.1:{port}/v2/{path}")).send();
    reply.ok()?.error_for_status().ok()?.text().ok()
}

fn script(repository: &Path) -> Command {
    let mut command = python();
    command.arg(in_repo("scripts/triton/serve.py")).arg("--repository").arg(repository);
    command
}
