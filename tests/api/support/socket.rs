//! A WebSocket client, which can also send what a browser would not. The page's tests use Chromium's.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use reqwest::header::{HeaderMap, HeaderName};
use serde_json::Value;

use super::gateway::{Gateway, Reply};

/// The first byte of a frame: its kind, plus `LAST` if it ends its message.
pub const LAST: u8 = 0x80;
pub const TEXT: u8 = 1;
pub const BINARY: u8 = 2;
pub const CLOSE: u8 = 8;

pub struct Socket(BufReader<TcpStream>);

impl Socket {
    /// Each of the `headers` is a whole line. The error is the gateway's refusal.
    pub fn try_open(gateway: &Gateway, path: &str, headers: &[&str]) -> Result<Self, Box<Reply>> {
        let handshake = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
            Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nHost: gateway.example\r\n";
        let own = headers.iter().flat_map(|header| [header, "\r\n"]).collect::<String>();
        let mut stream = BufReader::new(gateway.send_raw(&format!("GET {path} HTTP/1.1\r\n{handshake}{own}\r\n")));
        let head: Vec<String> =
            stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let status = head[0].split(' ').nth(1).unwrap().parse().unwrap();
        if status == 101 {
            return Ok(Self(stream));
        }
        let parse = |(name, value): (&str, &str)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        let headers: HeaderMap = head.iter().filter_map(|line| line.split_once(": ")).map(parse).collect();
        let mut body = vec![0; headers["content-length"].to_str().unwrap().parse().unwrap()];
        stream.read_exact(&mut body).unwrap();
        Err(Reply { status, headers, body }.into())
    }

    #[track_caller]
    pub fn open(gateway: &Gateway, path: &str) -> Self {
        Self::try_open(gateway, path, &[]).map_err(|reply| String::from_utf8(reply.body)).unwrap()
    }

    /// A frame's head, with a mask of zeros.
    pub fn announce(&mut self, first_byte: u8, length: usize) {
        let length = match length {
            0..126 => vec![0x80 | length as u8],
            126..65536 => [&[0x80 | 126][..], &(length as u16).to_be_bytes()].concat(),
            _ => [&[0x80 | 127][..], &(length as u64).to_be_bytes()].concat(),
        };
        self.write(&[&[first_byte], &length[..], &[0; 4]].concat());
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, first_byte: u8, bytes: &[u8]) {
        self.announce(first_byte, bytes.len());
        self.write(bytes);
    }

    /// The next text message, or `None` if the gateway closes the connection.
    pub fn line(&mut self) -> Option<Value> {
        let head = self.read(2);
        let number = |bytes: Vec<u8>| bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte));
        let length = match head[1] {
            126 => number(self.read(2)),
            127 => number(self.read(8)),
            short => short.into(),
        };
        let message = self.read(length);
        (head[0] != LAST | CLOSE).then(|| serde_json::from_slice(&message).unwrap())
    }

    pub fn ask(&mut self, picture: &[u8]) -> Value {
        self.send(LAST | BINARY, picture);
        self.line().unwrap()
    }

    /// Checks that the next message is this error, and is the last.
    #[track_caller]
    pub fn fails_with(mut self, code: &str, words: &str) {
        let body = self.line().unwrap();
        assert!(body["code"] == code && body["error"].as_str().unwrap().contains(words), "{body}");
        assert_eq!(self.line(), None);
    }

    fn read(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }
}
