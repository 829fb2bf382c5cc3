//! Jobs and requests share the model, and neither fails the other.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use reqwest::Method;

use crate::jobs::{once, submit};
use crate::support::{Reply, TEST_PNG, fake, png, wait_until};

#[test]
fn a_job_waits_out_a_full_queue_and_more_than_the_deadline() {
    // Each of the job's writes and steps must fit in the deadline too.
    let (gateway, gate) = fake::gated(&["--max-running=1", "--max-queue=0", "--deadline=5", "--backend-wait=0.1"]);
    // The call keeps the queue's only slot and the only run permit until the backend answers.
    let _client = gateway.send_raw("GET /inference HTTP/1.1\r\nHost: t\r\n\r\n");
    wait_until("the request is at the model", || gate.calls.load(SeqCst) == 1);
    let job = submit(&gateway, "", TEST_PNG);
    once("running", &gateway, &job);
    thread::sleep(Duration::from_millis(5500));
    gate.open.store(true, SeqCst);
    once("done", &gateway, &job);
}

#[test]
fn a_request_runs_between_the_tiles_of_a_job() {
    let (callers, is_open) = (Arc::<Mutex<Vec<String>>>::default(), Arc::<AtomicBool>::default());
    let (noted, opened) = (Arc::clone(&callers), Arc::clone(&is_open));
    let gateway = fake::gateway(&["--max-running=1", "--max-queue=0", "--deadline=300"], move |call| {
        noted.lock().unwrap().push(call.id.clone());
        wait_until("the request waits", || opened.load(SeqCst));
        thread::sleep(Duration::from_millis(50));
        Ok(fake::reply(&[]))
    });
    let job = submit(&gateway, "tile=64&overlay=none", &png(image::RgbImage::new(320, 320)));
    wait_until("the job is under way", || !callers.lock().unwrap().is_empty());
    let request = gateway.request(Method::POST, "/inference?overlay=none").header("x-request-id", "between");
    let request = thread::spawn(move || Reply::from(request.body(TEST_PNG)));
    gateway.wait_for("queue_depth", 1.0);
    is_open.store(true, SeqCst);
    request.join().unwrap().json();
    once("done", &gateway, &job);
    let callers = callers.lock().unwrap();
    let place = callers.iter().position(|id| id == "between").unwrap();
    assert!(callers.len() > place + 2, "the request waited for the whole job");
}
