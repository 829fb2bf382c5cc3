//! Clients that stall, trickle or do not read cannot keep a connection or the memory from the others.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::{Gateway, TEST_PNG, png, wait_until};

const MIB: usize = 1 << 20;

fn reserved_mib(gateway: &Gateway) -> f64 {
    gateway.metric("reserved_memory_bytes").unwrap() / MIB as f64
}

#[test]
fn a_chunked_upload_that_stalls_is_closed_whatever_its_answer() {
    // Each head must fit in this time, of which the HTTP library's coarse clock may take half a second.
    let gateway = Gateway::start(&["--client-timeout", "2", "--api-keys", "key"]);
    let cases = [("inference", "key", 408), ("inference", "wrong", 401), ("nowhere", "key", 404)];
    let clients = cases.map(|(path, key, status)| {
        let head =
            format!("POST /{path} HTTP/1.1\r\nHost: t\r\nX-API-Key: {key}\r\nTransfer-Encoding: chunked\r\n\r\n");
        (gateway.send_raw(&format!("{head}3\r\nabc\r\n")), status)
    });
    for (mut client, status) in clients {
        let mut reply = String::new();
        client.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{reply}");
    }
}

#[test]
fn a_whole_chunked_upload_keeps_its_connection() {
    let gateway = Gateway::start(&[]);
    let head = "POST /inference?overlay=none HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n";
    let mut stream = gateway.send_raw(&format!("{head}{:x}\r\n", TEST_PNG.len()));
    stream.write_all(&[TEST_PNG, b"\r\n0\r\n\r\n"].concat()).unwrap();
    let mut start = [0; 400];
    stream.read_exact(&mut start).unwrap();
    let start = String::from_utf8_lossy(&start);
    assert!(start.starts_with("HTTP/1.1 200") && !start.contains("connection: close"), "{start}");
}

fn start_upload(gateway: &Gateway, announced: usize, sent: usize) -> TcpStream {
    let mut stream =
        gateway.send_raw(&format!("POST /inference HTTP/1.1\r\nHost: t\r\nContent-Length: {announced}\r\n\r\n"));
    stream.write_all(&vec![0; sent]).unwrap();
    stream
}

#[test]
fn uploads_that_hold_back_their_end_leave_half_of_the_memory_to_others() {
    // Files have 32 MiB, and these four take it all.
    let gateway = Gateway::start(&["--max-memory-mib", "128", "--client-timeout", "600"]);
    let _stallers = [(); 4].map(|()| start_upload(&gateway, 8 * MIB, 8 * MIB - 1));
    wait_until("two are turned away", || {
        gateway.metric(r#"requests_total{route="/inference",model="",status="429"}"#) == Some(2.0)
    });
    assert!(reserved_mib(&gateway) <= 16.0);
    gateway.post("", TEST_PNG).json();
}

#[test]
fn an_upload_that_keeps_its_pace_still_has_an_end() {
    let gateway = Gateway::start(&["--client-timeout", "0.2"]);
    let mut stream = start_upload(&gateway, 64 * MIB, 0);
    let mut writer = stream.try_clone().unwrap();
    std::thread::spawn(move || {
        while writer.write_all(&[0; 32 << 10]).is_ok() {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    // On a busy machine it may miss its pace instead, which is also a 408.
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    assert_eq!(&start, b"HTTP/1.1 408");
}

#[test]
fn clients_that_do_not_read_leave_half_of_the_memory_to_others() {
    // Pixels and replies have 120 MiB. Each of these replies has 12, far more than a socket's buffers take.
    let gateway = Gateway::start(&["--max-memory-mib", "160", "--client-timeout", "600", "--deadline", "300"]);
    let mut rng = fastrand::Rng::with_seed(30);
    gateway.write(
        "inputs/noise.png",
        &png(image::RgbImage::from_fn(2048, 1536, |_, _| [(); 3].map(|()| rng.u8(..)).into())),
    );
    let request = "GET /inference?file_id=noise.png&overlay=inline&conf=1 HTTP/1.1\r\nHost: t\r\n\r\n";
    let mut readers = Vec::new();
    for _ in 0..8 {
        let mut reader = gateway.send_raw(request);
        let mut start = [0; 12];
        reader.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 200");
        readers.push(reader);
    }
    wait_until("the slow replies are cut down to their share", || reserved_mib(&gateway) <= 60.0);
    assert!(reserved_mib(&gateway) > 40.0);
}
