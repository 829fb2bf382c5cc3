//! A gateway whose bucket is away.

use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::support::{Gateway, Store, TEST_PNG, files_under, wait_until};

/// The gateway gives a call to an absent store up after so long, whatever its deadline is.
const STORE_PATIENCE: Duration = Duration::from_secs(60);

/// Gives the gateway with its temporary folder and its stopped store.
fn cut_off(flags: &[&str]) -> (Gateway, TempDir, Store) {
    let (mut store, temporary) = (Store::in_minio(), tempfile::tempdir().unwrap());
    let gateway = Gateway::start_with(|command, _| {
        command.args(["--inputs", &store.path("in"), "--outputs", &store.path("out")]).args(flags);
        store.configure(command.env("TMPDIR", temporary.path()));
    });
    store.stop();
    (gateway, temporary, store)
}

fn drafts(temporary: &TempDir) -> usize {
    files_under(temporary.path()).len()
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn requests_that_need_the_store_end_at_their_deadline_without_minio() {
    // The upload must be past the model by its deadline, so the three share one long wait.
    let (gateway, _temporary, _store) = cut_off(&["--deadline=8"]);
    let replies = thread::scope(|scope| {
        let requests = [
            scope.spawn(|| gateway.post("", TEST_PNG)),
            scope.spawn(|| gateway.by_file_id("a.png")),
            scope.spawn(|| gateway.get("/outputs/a.png")),
        ];
        requests.map(|request| request.join().unwrap())
    });
    for reply in replies {
        reply.is_error(507, "storage_failed", "--deadline");
    }
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn waiting_uploads_leave_the_model_and_half_of_the_queue_to_others_without_minio() {
    let (gateway, temporary, mut store) = cut_off(&["--deadline=600", "--max-running=1", "--max-queue=3"]);
    thread::scope(|scope| {
        let uploads = [(); 4].map(|()| scope.spawn(|| gateway.post("", TEST_PNG).status));
        wait_until("two are refused", || uploads.iter().filter(|upload| upload.is_finished()).count() >= 2);
        gateway.post("overlay=none", TEST_PNG).json();
        wait_until("only the other two have drafts", || drafts(&temporary) == 2);
        store.start();
        let mut statuses = uploads.map(|upload| upload.join().unwrap());
        statuses.sort();
        assert_eq!(statuses, [200, 200, 429, 429]);
    });
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_client_that_leaves_takes_its_draft_and_its_memory_along_without_minio() {
    let (gateway, temporary, _store) = cut_off(&["--deadline=600", "--client-timeout=600"]);
    let started = Instant::now();
    let mut client =
        gateway.send_raw(&format!("POST /inference HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", TEST_PNG.len()));
    std::io::Write::write_all(&mut client, TEST_PNG).unwrap();
    wait_until("the result waits", || drafts(&temporary) == 1);
    assert!(gateway.metric("reserved_memory_bytes") > Some(TEST_PNG.len() as f64));
    drop(client);
    wait_until("the client is gone", || gateway.log().contains("status=499"));
    // A thread that is still writing the draft keeps it until that write ends.
    wait_until("the draft is gone", || drafts(&temporary) == 0);
    gateway.wait_for("reserved_memory_bytes", 0.0);
    assert!(started.elapsed() < STORE_PATIENCE, "they stayed until the store was given up");
}
