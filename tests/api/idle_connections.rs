//! A proxy's idle connections stay open, and do not hold up the gateway's end.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use crate::support::Gateway;

/// The reply to this has no body.
const PROBE: &str = "HEAD /healthz HTTP/1.1\r\nHost: t\r\n\r\n";

fn read_reply(stream: &mut TcpStream) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    String::from_utf8(head).unwrap()
}

#[test]
fn an_idle_connection_stays_open_until_sigterm() {
    // With this deadline, a gateway that waited for the connection would outlast the socket's patience.
    let mut gateway = Gateway::start(&["--deadline", "600"]);
    let mut stream = gateway.send_raw(PROBE);
    read_reply(&mut stream);
    // The HTTP library's own default is 5 seconds.
    std::thread::sleep(Duration::from_secs(7));
    stream.write_all(PROBE.as_bytes()).unwrap();
    assert!(read_reply(&mut stream).starts_with("HTTP/1.1 200"));

    Command::new("kill").arg(gateway.process.id().to_string()).status().unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    assert!(gateway.process.wait().unwrap().success());
}
