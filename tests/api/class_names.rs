//! A 200 has the class names of the model that answered, whatever the replicas and their checks do.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use tonic::Status;

use crate::support::fake::{self, Backend, CENTRED};
use crate::support::{Gateway, class_names, wait_until};

/// A counter of calls, and a backend whose one class has this name. `fails` is given each call's number.
fn replica(name: &'static str, fails: fn(usize) -> bool) -> (Arc<AtomicUsize>, Backend) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let mut backend = Backend::answering(move |_| {
        if fails(counter.fetch_add(1, SeqCst)) {
            Err(Status::unavailable("not now"))
        } else {
            Ok(fake::reply(&[CENTRED]))
        }
    });
    backend.metadata = Box::new(move |_| Ok(format!("{{'names': ['{name}']}}")));
    (calls, backend)
}

fn gateway(replicas: [Backend; 2]) -> Gateway {
    Gateway::start(&["--backend", &replicas.map(Backend::start).join(","), "--model", "m", "--overlay", "none"])
}

#[test]
fn a_replica_with_other_names_is_never_a_fallback() {
    let (_, first) = replica("cat", |call| call % 3 == 1);
    let (odd_calls, odd) = replica("dog", |_| false);
    let gateway = gateway([first, odd]);
    (0..12).for_each(|_| assert_eq!(class_names(&gateway.get("/inference").json()), ["cat"]));
    assert_eq!(odd_calls.load(SeqCst), 0);
}

#[test]
fn a_version_on_one_replica_draws_no_other_traffic_there() {
    let (_, first) = replica("cat", |_| false);
    let (newer_calls, mut newer) = replica("dog", |_| false);
    newer.versions = vec!["2".into()];
    let gateway = gateway([first, newer]);
    for _ in 0..4 {
        assert_eq!(class_names(&gateway.get("/inference?version=2").json()), ["dog"]);
        (0..3).for_each(|_| assert_eq!(class_names(&gateway.get("/inference").json()), ["cat"]));
    }
    assert_eq!(newer_calls.load(SeqCst), 4);
    gateway.get("/inference?version=3").is_error(404, "model_not_found", "no such version");
}

/// The log has a line for each change of the model, so one line means that its names never changed.
fn assert_names_outlive_a_failed_check(backend: &str, checks: &AtomicUsize) {
    let gateway = Gateway::start(&["--backend", backend, "--model", "m"]);
    wait_until("the failed check is over", || checks.load(SeqCst) > 3);
    assert_eq!(gateway.log().matches("model \"m\" is").count(), 1, "{}", gateway.log());
    assert_eq!(gateway.get("/models").json()["models"][0]["class_names"], json!(["cat"]));
}

#[test]
fn a_failed_model_config_call_does_not_mean_that_there_are_no_names() {
    let checks = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&checks);
    let (_, mut backend) = replica("cat", |_| false);
    backend.metadata = Box::new(move |_| match counter.fetch_add(1, SeqCst) {
        1 => Err(Status::internal("not now")),
        _ => Ok("{'names': ['cat']}".into()),
    });
    assert_names_outlive_a_failed_check(&backend.start(), &checks);
}

#[test]
fn nor_does_a_429_from_the_rest_servers_own_route() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let checks = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&checks);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let tensor = |shape: &[u32]| json!({"name": format!("{shape:?}"), "datatype": "FP32", "shape": shape});
            let outputs = [tensor(&[1, 25200, 7]), tensor(&[1, 1, 160, 160])];
            let (status, body) = match head.first().and_then(|line| line.split(' ').nth(1)) {
                Some("/v2") if counter.fetch_add(1, SeqCst) == 1 => (429, json!({})),
                Some("/v2") => (200, json!({"extensions": ["model_configuration"]})),
                Some("/v2/models/m/config") => {
                    (200, json!({"parameters": {"metadata": {"string_value": "{'names': ['cat']}"}}}))
                }
                _ => (200, json!({"inputs": [tensor(&[1, 3, 640, 640])], "outputs": outputs})),
            };
            _ = write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}");
        }
    });
    assert_names_outlive_a_failed_check(&address, &checks);
}

#[test]
fn a_model_whose_labels_do_not_fit_gets_one_trial_run() {
    let checks = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&checks);
    let (trials, mut backend) = replica("cat", |_| false);
    backend.outputs = vec![fake::tensor("rows", &[1, -1, -1]), fake::tensor("prototypes", &[1, 1, -1, -1])];
    backend.metadata = Box::new(move |_| {
        counter.fetch_add(1, SeqCst);
        Ok("{}".into())
    });
    let address = backend.start();
    let gateway = Gateway::start_with(|command, folder| {
        std::fs::write(folder.join("labels"), "a\nb\nc\n").unwrap();
        command.args(["--backend", &address, "--model", "m", "--labels", "labels"]);
    });
    wait_until("the model has been checked again", || checks.load(SeqCst) > 3);
    gateway.get("/inference").is_error(502, "unsupported_model", "3 class names");
    assert_eq!(trials.load(SeqCst), 1);
}
