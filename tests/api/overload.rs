//! Too many requests, slow and vanishing clients, and shutting down.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::support::{Gateway, TEST_PNG, fake, output_of, png, wait_until};

/// A backend that answers nothing until it is opened.
#[derive(Default)]
struct Gate {
    open: AtomicBool,
    calls: AtomicUsize,
}

fn gated(flags: &[&str]) -> (Gateway, Arc<Gate>) {
    let gate = Arc::<Gate>::default();
    let held = Arc::clone(&gate);
    let gateway = fake::gateway(flags, move |_| {
        held.calls.fetch_add(1, SeqCst);
        wait_until("the gate opens", || held.open.load(SeqCst));
        Ok(fake::reply(&[]))
    });
    (gateway, gate)
}

fn wait_for(gateway: &Gateway, series: &str, value: f64) {
    wait_until(series, || gateway.metric(series) == Some(value));
}

fn send_raw(gateway: &Gateway, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(gateway.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

#[test]
fn a_full_queue_answers_429_while_probes_still_answer() {
    let (gateway, gate) = gated(&["--max-running", "1", "--max-queue", "2", "--deadline", "300"]);
    std::thread::scope(|scope| {
        let admitted = [(); 3].map(|()| scope.spawn(|| gateway.post("", TEST_PNG).status));
        wait_for(&gateway, "running", 1.0);
        wait_for(&gateway, "queue_depth", 2.0);
        let refused = gateway.post("", TEST_PNG);
        refused.is_error(429, "overloaded", "--max-queue");
        assert_eq!(refused.headers["retry-after"], "1");
        assert_eq!([gateway.get("/healthz").status, gateway.get("/readyz").status], [200; 2]);
        gate.open.store(true, SeqCst);
        assert_eq!(admitted.map(|request| request.join().unwrap()), [200; 3]);
    });
    wait_for(&gateway, "reserved_memory_bytes", 0.0);
}

#[test]
fn memory_admits_one_large_picture_at_a_time_and_refuses_what_can_never_fit() {
    let (gateway, gate) = gated(&["--max-memory-mib", "120", "--deadline", "15"]);
    let picture = |side| png(image::GrayImage::new(side, side));
    std::thread::scope(|scope| {
        let first = scope.spawn(|| gateway.post("", picture(2000)).status);
        wait_until("the first reaches the backend", || gate.calls.load(SeqCst) == 1);
        gateway.post("", picture(2000)).is_error(429, "overloaded", "memory (--max-memory-mib)");
        gate.open.store(true, SeqCst);
        assert_eq!(first.join().unwrap(), 200);
    });
    gateway.post("", picture(3000)).is_error(413, "memory_exceeded", "--max-memory-mib");
    gateway.post("", vec![0; 31 << 20]).is_error(413, "memory_exceeded", "--max-memory-mib");
}

#[test]
fn a_picture_whose_client_has_gone_never_reaches_the_backend() {
    let (gateway, gate) = gated(&["--max-running", "1", "--deadline", "300"]);
    std::thread::scope(|scope| {
        scope.spawn(|| gateway.post("overlay=none", TEST_PNG).json());
        wait_for(&gateway, "running", 1.0);
        let leaving = send_raw(&gateway, "GET /inference HTTP/1.1\r\nHost: test\r\n\r\n");
        wait_for(&gateway, "queue_depth", 1.0);
        drop(leaving);
        wait_for(&gateway, "queue_depth", 0.0);
        gate.open.store(true, SeqCst);
    });
    assert_eq!(gateway.metric(r#"requests_total{route="/inference",model="fake",status="499"}"#), Some(1.0));
    assert_eq!((gate.calls.load(SeqCst), gateway.outputs().len()), (1, 0));
}

#[test]
fn a_slow_backend_meets_the_deadline() {
    let (gateway, gate) = gated(&["--deadline", "1"]);
    gateway.get("/inference").is_error(504, "deadline_exceeded", "1s (--deadline)");
    gate.open.store(true, SeqCst);
}

#[test]
fn a_client_that_sends_slowly_is_timed_out() {
    let gateway = Gateway::start(&["--client-timeout", "0.5"]);
    let head = "POST /inference HTTP/1.1\r\nHost: test\r\nContent-Length: 9999\r\n";
    let form = "Content-Type: multipart/form-data; boundary=x\r\n\r\n--x\r\n";
    for (rest, words) in [("", ""), ("\r\nabc", "--client-timeout"), (form, "--client-timeout")] {
        let mut reply = String::new();
        send_raw(&gateway, &format!("{head}{rest}")).read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 408") && reply.contains(words), "{reply}");
    }
}

#[test]
fn sigterm_finishes_the_requests_in_flight_and_exits_0() {
    let (mut gateway, gate) = gated(&[]);
    std::thread::scope(|scope| {
        let in_flight = scope.spawn(|| gateway.get("/inference").status);
        wait_until("the request reaches the backend", || gate.calls.load(SeqCst) == 1);
        output_of(Command::new("sh").args(["-c", &format!("kill {}", gateway.process.id())]));
        wait_until("the port closes", || TcpStream::connect(gateway.url.trim_start_matches("http://")).is_err());
        gate.open.store(true, SeqCst);
        assert_eq!(in_flight.join().unwrap(), 200);
    });
    assert!(gateway.process.wait().unwrap().success());
}
