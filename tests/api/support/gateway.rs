//! The binary under test, in a folder of its own.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use reqwest::Method;
use reqwest::blocking::{Body, Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tempfile::TempDir;

use super::{TEST_PNG, files_under, http_client, wait_until};

/// The command, cut off from this user's settings and libraries. docs/development.md has the two variables.
pub fn seggate(folder: &Path) -> Command {
    let mut command =
        Command::new(std::env::var("SEGGATE_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_seggate").into()));
    command.current_dir(folder).env_clear().env("HOME", folder);
    command.envs(std::env::var("SEGGATE_TEST_FFMPEG").map(|ffmpeg| ("SEGGATE_FFMPEG", ffmpeg)));
    command
}

pub struct Gateway {
    pub url: String,
    pub process: Child,
    folder: TempDir,
    client: Client,
}

impl Gateway {
    pub fn start(flags: &[&str]) -> Self {
        Self::start_with(|command, _| _ = command.args(flags))
    }

    /// `prepare` gets the command and its working folder, which holds inputs/test.png.
    pub fn start_with(prepare: impl FnOnce(&mut Command, &Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("inputs")).unwrap();
        fs::write(folder.path().join("inputs/test.png"), TEST_PNG).unwrap();
        let mut command = seggate(folder.path());
        command.env("SEGGATE_LISTEN", "127.0.0.1:0").stderr(File::create(folder.path().join("log")).unwrap());
        // With the default of 3 s, a busy machine's stall would count as a hung backend. A test's own flag wins.
        command.env("SEGGATE_BACKEND_TIMEOUT", "60");
        prepare(&mut command, folder.path());
        let client = http_client();
        let mut gateway = Self { url: String::new(), process: command.spawn().unwrap(), folder, client };

        wait_until("the gateway listens", || {
            let log = gateway.log();
            assert!(gateway.process.try_wait().unwrap().is_none(), "the gateway stopped");
            let address = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once(['\n', '"']));
            address.map(|(url, _)| gateway.url = url.into()).is_some()
        });
        gateway
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn outputs(&self) -> Vec<String> {
        files_under(&self.path("outputs"))
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request(Method::GET, path).into()
    }

    pub fn by_file_id(&self, file_id: &str) -> Reply {
        self.request(Method::GET, "/inference").query(&[("file_id", file_id)]).into()
    }

    /// Uploads a picture as the whole body.
    pub fn post(&self, query: &str, picture: impl Into<Body>) -> Reply {
        self.request(Method::POST, &format!("/inference?{query}")).body(picture).into()
    }

    /// Through /v2; `model` may go on with `/versions/`.
    pub fn infer(&self, model: &str, request: Value) -> Reply {
        self.request(Method::POST, &format!("/v2/models/{model}/infer")).json(&request).into()
    }

    /// `series` is written as in /metrics, less `seggate_`.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let text = self.get("/metrics").text("application/openmetrics-text");
        text.lines().find_map(|line| line.strip_prefix(&format!("seggate_{series} "))?.parse().ok())
    }

    #[track_caller]
    pub fn wait_for(&self, series: &str, value: f64) {
        wait_until(series, || self.metric(series) == Some(value));
    }

    /// A connection on which `text` has been sent.
    pub fn send_raw(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    pub fn wait_for_readyz(&self, status: u16) {
        wait_until("/readyz changes", || self.get("/readyz").status == status);
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("--- the gateway's log\n{}", self.log());
        }
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl From<RequestBuilder> for Reply {
    fn from(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().unwrap().into(),
        }
    }
}

impl Reply {
    /// The body, which must have this status and type.
    #[track_caller]
    fn expect(&self, status: u16, media_type: &str) -> &[u8] {
        assert_eq!(self.status, status, "{:.500}", String::from_utf8_lossy(&self.body));
        assert_eq!(self.headers["content-type"].to_str().unwrap().split(';').next(), Some(media_type));
        &self.body
    }

    #[track_caller]
    pub fn ok(&self, media_type: &str) -> &[u8] {
        self.expect(200, media_type)
    }

    #[track_caller]
    pub fn text(&self, media_type: &str) -> String {
        String::from_utf8(self.ok(media_type).into()).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(self.ok("application/json")).unwrap()
    }

    /// The codes of the warnings in its head.
    pub fn warnings(&self) -> Vec<String> {
        self.headers.get_all("x-seggate-warning").iter().map(|code| code.to_str().unwrap().into()).collect()
    }

    /// Checks an error's status and code, and that its message has these words.
    #[track_caller]
    pub fn is_error(&self, status: u16, code: &str, words: &str) {
        let body: Value = serde_json::from_slice(self.expect(status, "application/json")).unwrap();
        assert!(body["code"] == code && body["error"].as_str().unwrap().contains(words), "{body}");
    }
}
