//! A small web server on loopback, for pictures and models to be fetched from.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::TEST_PNG;

pub const DEMO_ONNX: &[u8] = include_bytes!("../../../models/demo.onnx");

pub struct Site {
    /// `127.0.0.1:PORT`
    pub host: String,
    pub asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// It lasts as long as the test binary.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { host: listener.local_addr().unwrap().to_string(), asked: Arc::default() };
        let asked = Arc::clone(&site.asked);
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let head: Vec<String> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                asked.lock().unwrap().push(path.into());
                let (status, body) = match path.split_once('?').unwrap_or((path, "")) {
                    ("/a.png", _) => ("200 OK".into(), TEST_PNG.to_vec()),
                    ("/yolo11n-seg.onnx", _) => ("200 OK".into(), DEMO_ONNX.to_vec()),
                    ("/flaky.onnx", _) if asked.lock().unwrap().len() == 1 => ("503 Not Now".into(), vec![]),
                    ("/flaky.onnx", _) => ("200 OK".into(), DEMO_ONNX.to_vec()),
                    ("/large", _) => ("200 OK".into(), vec![0; 3 << 20]),
                    ("/stall", _) => ("200 OK".into(), TEST_PNG[..100].to_vec()),
                    ("/loop", _) => ("302 Found\r\nLocation: /loop".into(), vec![]),
                    ("/to", target) => (format!("302 Found\r\nLocation: {target}"), vec![]),
                    _ => ("404 Not Found".into(), vec![]),
                };
                // With no length given, the body ends when the connection does.
                let _ = write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n")
                    .and_then(|()| stream.write_all(&body));
                stalled.extend((path == "/stall").then_some(stream));
            }
        });
        site
    }
}
