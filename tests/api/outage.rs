//! A gateway whose bucket is away.

use std::thread;

use tempfile::TempDir;

use crate::support::{Gateway, Store, TEST_PNG, files_under, wait_until};

/// Gives the gateway with its temporary folder.
fn cut_off(flags: &[&str]) -> (Gateway, TempDir) {
    let (mut store, temporary) = (Store::in_minio(), tempfile::tempdir().unwrap());
    let gateway = Gateway::start_with(|command, _| {
        command.args(["--inputs", &store.path("in"), "--outputs", &store.path("out")]).args(flags);
        store.configure(command.env("TMPDIR", temporary.path()));
    });
    store.stop();
    (gateway, temporary)
}

fn drafts(temporary: &TempDir) -> usize {
    files_under(temporary.path()).len()
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn requests_that_need_the_store_end_at_their_deadline_without_minio() {
    let (gateway, _temporary) = cut_off(&["--deadline=2"]);
    for reply in [gateway.post("", TEST_PNG), gateway.by_file_id("a.png"), gateway.get("/outputs/a.png")] {
        reply.is_error(507, "storage_failed", "--deadline");
    }
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn waiting_uploads_leave_the_model_and_half_of_the_queue_to_others_without_minio() {
    let (gateway, temporary) = cut_off(&["--deadline=7", "--max-running=1", "--max-queue=3"]);
    thread::scope(|scope| {
        let uploads = [(); 4].map(|()| scope.spawn(|| gateway.post("", TEST_PNG).status));
        wait_until("two are refused", || uploads.iter().filter(|upload| upload.is_finished()).count() >= 2);
        gateway.post("overlay=none", TEST_PNG).json();
        assert_eq!(drafts(&temporary), 2);
        let mut statuses = uploads.map(|upload| upload.join().unwrap());
        statuses.sort();
        assert_eq!(statuses, [429, 429, 507, 507]);
    });
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_client_that_leaves_takes_its_draft_and_its_memory_along_without_minio() {
    let (gateway, temporary) = cut_off(&[]);
    let mut client =
        gateway.send_raw(&format!("POST /inference HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", TEST_PNG.len()));
    std::io::Write::write_all(&mut client, TEST_PNG).unwrap();
    wait_until("the result waits", || drafts(&temporary) == 1);
    assert!(gateway.metric("reserved_memory_bytes") > Some(TEST_PNG.len() as f64));
    drop(client);
    wait_until("the client is gone", || gateway.log().contains("499"));
    assert_eq!(drafts(&temporary), 0);
    gateway.wait_for("reserved_memory_bytes", 0.0);
}
