//! Jobs and requests share the model, and neither fails the other.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use crate::jobs::{once, submit};
use crate::support::{TEST_PNG, fake, png, wait_until};

#[test]
fn a_job_waits_out_a_full_queue_and_more_than_the_deadline() {
    let (gateway, gate) = fake::gated(&["--max-running=1", "--max-queue=0", "--deadline=1", "--backend-wait=0.1"]);
    // The call keeps the queue's only slot and the only run permit until the backend answers.
    gateway.post("", TEST_PNG).is_error(504, "deadline_exceeded", "");
    let job = submit(&gateway, "", TEST_PNG);
    once("running", &gateway, &job);
    thread::sleep(Duration::from_millis(1500));
    gate.open.store(true, SeqCst);
    once("done", &gateway, &job);
}

#[test]
fn a_request_runs_between_the_tiles_of_a_job() {
    let calls = Arc::<AtomicUsize>::default();
    let counted = Arc::clone(&calls);
    let gateway = fake::gateway(&["--max-running=1", "--max-queue=0"], move |_| {
        counted.fetch_add(1, SeqCst);
        thread::sleep(Duration::from_millis(50));
        Ok(fake::reply(&[]))
    });
    let job = submit(&gateway, "tile=64&overlay=none", &png(image::RgbImage::new(320, 320)));
    wait_until("the job is under way", || calls.load(SeqCst) > 2);
    gateway.post("overlay=none", TEST_PNG).json();
    let calls_by_then = calls.load(SeqCst);
    once("done", &gateway, &job);
    assert!(calls.load(SeqCst) > calls_by_then + 1, "the request waited for the whole job");
}
