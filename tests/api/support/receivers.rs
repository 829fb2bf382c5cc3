//! The receivers of events: a real mosquitto, and a webhook. Both want a password, and can speak TLS.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use rumqttc::tokio_rustls::rustls::crypto::CryptoProvider;
use rumqttc::tokio_rustls::rustls::pki_types::pem::PemObject;
use rumqttc::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rumqttc::tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;
use tempfile::TempDir;

use super::{Certificates, Process, free_port, output_of};

/// This word is in each password, and in the webhook's path and query. It must show nowhere.
pub const SECRET: &str = "hunter2";
const PASSWORD: &str = "hunter2/@";
const LOGIN_IN_URL: &str = "shop:hunter2%2F%40";
const BASIC_LOGIN: &str = "Basic c2hvcDpodW50ZXIyL0A=";

/// A broker with a subscriber to all topics, whose session outlasts a restart.
pub struct Broker {
    /// The broker, and then its subscriber.
    running: Option<[Process; 2]>,
    folder: TempDir,
    port: u16,
    tls_port: u16,
    pub certificates: Certificates,
}

impl Broker {
    pub fn start() -> Self {
        let (folder, certificates) = (tempfile::tempdir().unwrap(), Certificates::create_for("localhost"));
        let (port, tls_port, home) = (free_port(), free_port(), folder.path().display());
        let [certificate, key] = ["server.pem", "server.key"].map(|name| certificates.path(name));
        // Started by root, mosquitto would become a user that cannot read the folder. Other users stay who they are.
        let settings = format!(
            "user root\npersistence true\npersistence_location {home}/\nmax_queued_messages 0\n\
             password_file {home}/passwords\nlistener {tls_port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n\
             listener {port} 127.0.0.1\n"
        );
        fs::write(folder.path().join("mosquitto.conf"), settings).unwrap();
        output_of(Command::new("mosquitto_passwd").args(["-c", "-b", &format!("{home}/passwords"), "shop", PASSWORD]));
        let mut broker = Self { running: None, folder, port, tls_port, certificates };
        broker.restart();
        broker
    }

    /// The topics start with `shop/`.
    pub fn url(&self) -> String {
        format!("mqtt://{LOGIN_IN_URL}@127.0.0.1:{}/shop", self.port)
    }

    pub fn tls_url(&self) -> String {
        format!("mqtts://{LOGIN_IN_URL}@localhost:{}/shop", self.tls_port)
    }

    pub fn stop(&mut self) {
        self.running = None;
    }

    /// Starts the broker again on the same ports, after stopping it if it runs.
    pub fn restart(&mut self) {
        self.stop();
        let mut broker = Command::new("mosquitto");
        // Debian keeps the broker in a folder that is only on root's path.
        broker.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        broker.arg("-c").arg(self.folder.path().join("mosquitto.conf"));
        let broker = Process::start(|_| broker, || TcpStream::connect(("127.0.0.1", self.port)).is_ok());

        let heard = self.folder.path().join("heard");
        File::options().create(true).append(true).open(&heard).unwrap();
        let subscriber = |flags: &str| {
            let session = format!("-h 127.0.0.1 -p {} -u shop -P {PASSWORD} -i test -c -q 1 -t '#'", self.port);
            let mut command = Command::new("sh");
            command.args(["-c", &format!("exec mosquitto_sub {session} -v {flags} >>\"$0\"")]).arg(&heard);
            command
        };
        // With -E it ends once it has subscribed. From then on the broker keeps each message for the session.
        if !self.folder.path().join("mosquitto.db").exists() {
            output_of(&mut subscriber("-E"));
        }
        self.running = Some([broker, Process::start(|_| subscriber(""), || true)]);
    }

    /// Each message's topic and event, in order and with any repeats.
    pub fn messages(&self) -> Vec<(String, Value)> {
        let heard = fs::read_to_string(self.folder.path().join("heard")).unwrap();
        let lines = heard.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let messages = lines.map(|line| line.split_once(' ').unwrap());
        messages.map(|(topic, event)| (topic.into(), serde_json::from_str(event).unwrap())).collect()
    }

    /// In order, without repeats.
    pub fn events(&self) -> Vec<Value> {
        without_repeats(self.messages().into_iter().map(|(_, event)| event))
    }
}

/// It lasts as long as the test binary.
pub struct Webhook {
    url: String,
    state: Arc<Mutex<WebhookState>>,
}

struct WebhookState {
    status_for: Box<dyn Fn(&Value) -> u16 + Send>,
    accepted: Vec<Value>,
}

impl Webhook {
    pub fn start() -> Self {
        Self::serve("http", None)
    }

    /// The certificates must be for `localhost`, as a [`Broker`]'s are.
    pub fn start_with_tls(certificates: &Certificates) -> Self {
        let certificate = CertificateDer::from_pem_file(certificates.path("server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(certificates.path("server.key")).unwrap();
        seggate_engine::backend::install_tls_provider();
        let tls = ServerConfig::builder_with_provider(Arc::clone(CryptoProvider::get_default().unwrap()));
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap();
        Self::serve("https", Some(Arc::new(tls)))
    }

    fn serve(scheme: &str, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(Mutex::new(WebhookState { status_for: Box::new(|_| 204), accepted: Vec::new() }));
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                _ = match tls.clone() {
                    Some(tls) => answer(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &shared),
                    None => answer(stream, &shared),
                };
            }
        });
        Self { url: format!("{scheme}://{LOGIN_IN_URL}@localhost:{port}/{SECRET}?token={SECRET}"), state }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Sets the status that each later event gets. An event is accepted with 204.
    pub fn answer_with(&self, status_for: impl Fn(&Value) -> u16 + Send + 'static) {
        self.state.lock().status_for = Box::new(status_for);
    }

    /// The accepted events, in order and with any repeats.
    pub fn posts(&self) -> Vec<Value> {
        self.state.lock().accepted.clone()
    }

    /// The accepted events, in order and without repeats.
    pub fn events(&self) -> Vec<Value> {
        without_repeats(self.posts())
    }
}

fn answer(stream: impl Read + Write, state: &Mutex<WebhookState>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<String> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;
    let event: Value = serde_json::from_slice(&body)?;
    let is_let_in = head[0] == format!("POST /{SECRET}?token={SECRET} HTTP/1.1")
        && header("authorization") == Some(BASIC_LOGIN)
        && header("content-type") == Some("application/json");
    let mut state = state.lock();
    let status = if is_let_in { (state.status_for)(&event) } else { 401 };
    state.accepted.extend((status == 204).then_some(event));
    write!(stream.get_mut(), "HTTP/1.1 {status} Status\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")?;
    stream.get_mut().flush()
}

fn without_repeats(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut seen = std::collections::HashSet::new();
    events.into_iter().filter(|event| seen.insert(event["id"].to_string())).collect()
}
