//! Too many requests, slow and vanishing clients, and shutting down.

use std::io::Read;
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};

use crate::support::fake::gated;
use crate::support::{Gateway, Reply, TEST_PNG, fake, output_of, png, wait_until};

#[test]
fn a_full_queue_answers_429_while_probes_still_answer() {
    let (gateway, gate) = gated(&["--max-running", "1", "--max-queue", "2", "--deadline", "300"]);
    std::thread::scope(|scope| {
        let admitted = [(); 3].map(|()| scope.spawn(|| gateway.post("", TEST_PNG).status));
        gateway.wait_for("running", 1.0);
        gateway.wait_for("queue_depth", 2.0);
        let refused = gateway.post("", TEST_PNG);
        refused.is_error(429, "overloaded", "--max-queue");
        assert_eq!(refused.headers["retry-after"], "1");
        assert_eq!([gateway.get("/healthz").status, gateway.get("/readyz").status], [200; 2]);
        gate.open.store(true, SeqCst);
        assert_eq!(admitted.map(|request| request.join().unwrap()), [200; 3]);
    });
    gateway.wait_for("reserved_memory_bytes", 0.0);
}

#[test]
fn memory_admits_one_large_picture_at_a_time_and_refuses_what_can_never_fit() {
    let (gateway, gate) = gated(&["--max-memory-mib", "120", "--deadline", "15"]);
    let picture = |side| png(image::GrayImage::new(side, side));
    // Both are made beforehand, since the first one's deadline runs while the second is sent.
    let large = picture(2000);
    std::thread::scope(|scope| {
        let first = scope.spawn(|| gateway.post("", large.clone()).status);
        wait_until("the first reaches the backend", || gate.calls.load(SeqCst) == 1);
        gateway.post("", large.clone()).is_error(429, "overloaded", "memory (--max-memory-mib)");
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
        gateway.wait_for("running", 1.0);
        let leaving = gateway.send_raw("GET /inference HTTP/1.1\r\nHost: test\r\n\r\n");
        gateway.wait_for("queue_depth", 1.0);
        drop(leaving);
        gateway.wait_for("queue_depth", 0.0);
        gate.open.store(true, SeqCst);
    });
    gateway.wait_for(r#"requests_total{route="/inference",model="fake",status="499"}"#, 1.0);
    assert_eq!((gate.calls.load(SeqCst), gateway.outputs().len()), (1, 0));
}

#[test]
fn a_slow_backend_meets_the_deadline() {
    let (gateway, gate) = gated(&["--deadline", "1"]);
    // An input file that was not open by the deadline would give 507.
    gateway.post("", TEST_PNG).is_error(504, "deadline_exceeded", "1s (--deadline)");
    gate.open.store(true, SeqCst);
}

#[test]
fn a_client_that_sends_slowly_is_timed_out() {
    // A whole head must fit in this time, of which the HTTP library's coarse clock may take half a second.
    let gateway = Gateway::start(&["--client-timeout", "2"]);
    let head = "POST /inference HTTP/1.1\r\nHost: test\r\nContent-Length: 9999\r\n";
    let form = "Content-Type: multipart/form-data; boundary=x\r\n\r\n--x\r\n";
    let clients = [("", ""), ("\r\nabc", "--client-timeout"), (form, "--client-timeout")]
        .map(|(rest, words)| (gateway.send_raw(&format!("{head}{rest}")), words));
    for (mut client, words) in clients {
        let mut reply = String::new();
        client.read_to_string(&mut reply).unwrap();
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

#[test]
fn clients_that_give_up_cannot_pile_calls_up_at_the_backend() {
    let (gateway, gate) = gated(&["--max-running", "1", "--deadline", "300"]);
    let request = "GET /inference HTTP/1.1\r\nHost: test\r\n\r\n";
    let first = gateway.send_raw(request);
    wait_until("it reaches the backend", || gate.calls.load(SeqCst) == 1);
    drop(first);
    gateway.wait_for(r#"requests_total{route="/inference",model="fake",status="499"}"#, 1.0);
    assert_eq!(gateway.metric("running"), Some(1.0));

    let _second = gateway.send_raw(request);
    gateway.wait_for("queue_depth", 1.0);
    assert_eq!(gate.calls.load(SeqCst), 1);
    gate.open.store(true, SeqCst);
    gateway.wait_for(r#"requests_total{route="/inference",model="fake",status="200"}"#, 1.0);
}

#[test]
fn a_passed_through_request_is_never_turned_away_after_the_backend_has_run() {
    const BYTES: usize = 8 << 20;
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let mut backend = fake::Backend::answering(move |_| {
        counter.fetch_add(1, SeqCst);
        let outputs = vec![fake::tensor("large", &[BYTES as i64 / 4])];
        Ok(fake::wire::InferReply { outputs, raw_outputs: vec![vec![0; BYTES].into()], ..Default::default() })
    });
    backend.outputs = vec![fake::tensor("large", &[-1])];
    let flags = ["--backend", &backend.start(), "--passthrough", "m", "--max-memory-mib", "128", "--deadline", "300"];
    let gateway = Gateway::start(&flags);
    let statuses = std::thread::scope(|scope| {
        let ask = || gateway.infer("m", serde_json::json!({"inputs": []})).status;
        [(); 16].map(|()| scope.spawn(ask)).map(|client| client.join().unwrap())
    });
    assert_eq!((statuses, calls.load(SeqCst)), ([200; 16], 16));
    gateway.wait_for("reserved_memory_bytes", 0.0);
}

#[test]
fn a_list_is_bounded_however_often_its_field_is_repeated() {
    let gateway = Gateway::start(&[]);
    let form = (0..3).fold(Form::new(), |form, _| form.text("classes", "0,".repeat(5000)));
    let form = form.part("file", Part::bytes(TEST_PNG));
    let reply = Reply::from(gateway.request(Method::POST, "/inference").multipart(form));
    reply.is_error(400, "bad_option", "classes takes at most 10000 items");
}
