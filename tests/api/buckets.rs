//! Buckets with several writers, other stores' habits, outages and odd keys.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use crate::for_both_stores;
use crate::predict::file_ids;
use crate::support::store_proxy::{Call, refusal, slowly_through, through};
use crate::support::{Gateway, Store, TEST_PNG, http_client, pixels, png, run, signal, wait_until};

const WEAKER_GUARANTEE: &str = "lacks conditional writes";

/// A proxy's handler outlives its test, so it must hold the store weakly, or MinIO is never stopped.
fn with_a_picture() -> Arc<Store> {
    let store = Store::in_minio();
    store.write("in/a.png", TEST_PNG);
    Arc::new(store)
}

/// The picture's result, `out/a-seg.png`, is uploaded in parts.
fn with_a_long_picture() -> (Arc<Store>, image::RgbImage, Command) {
    let (store, mut rng) = (Store::in_minio(), fastrand::Rng::with_seed(35));
    let noise = image::RgbImage::from_fn(1800, 1600, |_, _| [(); 3].map(|()| rng.u8(..)).into());
    store.write("in/a.png", &png(noise.clone()));
    let command = store.command("predict", &["--format=png", "--conf=1"]);
    (Arc::new(store), noise, command)
}

fn labelling(store: &Store) -> Command {
    store.command("predict", &["--format=yolo"])
}

/// The log of a command, which must succeed.
#[track_caller]
fn log_of(command: &mut Command) -> String {
    let (succeeded, lines, log) = run(command);
    assert!(succeeded, "{lines:?} {log}");
    log
}

/// A proxy's handler that lets `other_writer` act just before the first call of this kind reaches the store.
fn before_first(
    (method, address): (&'static str, &'static str),
    other_writer: impl Fn() + Send + Sync,
) -> impl Fn(&Call) -> Vec<u8> + Send + Sync {
    let once = Once::new();
    move |call| {
        if call.is(method, address) {
            once.call_once(&other_writer);
        }
        call.pass_on()
    }
}

/// Writes a key that object_store cannot. `address` is encoded for a URL.
fn put_raw(store: &Store, address: &str, disposition: &str, bytes: &'static [u8]) {
    store.allow_anyone(&["s3:PutObject"]);
    let command = labelling(store);
    let (_, endpoint) = command.get_envs().find(|(name, _)| *name == "AWS_ENDPOINT_URL").unwrap();
    let request = http_client().put(format!("{}/bucket/{address}", endpoint.unwrap().display()));
    request
        .header("content-disposition", disposition.as_bytes())
        .body(bytes)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_run_that_is_overtaken_at_any_step_keeps_the_users_object_once_in_minio() {
    let store = with_a_picture();
    let steps = [("HEAD", "a.txt.before-1 "), ("GET", "a.txt "), ("PUT", "a.txt.before-1 "), ("PUT", "a.txt ")];
    for (number, step) in steps.into_iter().enumerate() {
        let folder = format!("out{number}");
        let labelling = |conf| {
            let mut command = crate::support::seggate(store.folder.path());
            command.args(["predict", &store.path("in"), "--format=yolo", conf, "--outputs", &store.path(&folder)]);
            store.configure(&mut command);
            command
        };
        store.write(&format!("{folder}/a.txt"), b"mine");
        let other = std::sync::Mutex::new(labelling("--conf=0.4"));
        let other_run = move || _ = log_of(&mut other.lock().unwrap());
        log_of(through(&mut labelling("--conf=0.3"), before_first(step, other_run)));
        assert_eq!(store.list(&folder), ["a.txt", "a.txt.before-1"], "{step:?}");
        assert_eq!(store.read(&format!("{folder}/a.txt.before-1")), b"mine", "{step:?}");
    }
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn an_object_that_takes_a_copys_name_meanwhile_stays_in_minio() {
    let store = with_a_picture();
    store.write("out/a.txt", b"mine");
    let user = Arc::downgrade(&store);
    let upload = move || user.upgrade().unwrap().write("out/a.txt.before-1", b"also mine");
    log_of(through(&mut labelling(&store), before_first(("PUT", "a.txt.before-1 "), upload)));
    assert_eq!(store.read("out/a.txt.before-1"), b"also mine");
    assert_eq!(store.read("out/a.txt.before-2"), b"mine");
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn the_completion_of_an_upload_in_parts_has_a_condition_for_minio() {
    let (store, _, mut command) = with_a_long_picture();
    let (user, once) = (Arc::downgrade(&store), Once::new());
    // Not every MinIO keeps to that condition, so the proxy does, as S3 would.
    log_of(through(&mut command, move |call| {
        if call.is("POST", "uploadId=") {
            once.call_once(|| user.upgrade().unwrap().write("out/a-seg.png", b"mine"));
            if call.header("if-none-match") == Some("*") {
                return refusal(412, "PreconditionFailed");
            }
        }
        call.pass_on()
    }));
    assert_eq!(store.read("out/a-seg.png.before-1"), b"mine");
}

/// Replaces a user's object and then its own result, on a store that answers so. Gives the log.
fn replace_twice(answer: fn(&Call) -> Vec<u8>) -> String {
    let store = with_a_picture();
    store.write("out/a.txt", b"mine");
    log_of(through(&mut labelling(&store), answer));
    assert_ne!(store.read("out/a.txt"), b"");
    let log = log_of(through(labelling(&store).arg("--conf=1"), answer));
    assert_eq!(store.read("out/a.txt"), b"");
    assert_eq!(store.list("out"), ["a.txt", "a.txt.before-1"]);
    assert_eq!(store.read("out/a.txt.before-1"), b"mine");
    log
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_store_without_conditions_or_bulk_deletion_works_with_a_warning_before_minio() {
    let log = replace_twice(|call| {
        let has_condition = call.header("if-match").or(call.header("if-none-match")).is_some();
        let is_lacking = (call.is("PUT", "") && has_condition) || call.is("POST", "?delete");
        if is_lacking { refusal(501, "NotImplemented") } else { call.pass_on() }
    });
    assert!(log.contains(WEAKER_GUARANTEE), "{log}");
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_store_that_takes_only_bare_etags_keeps_the_whole_guarantee_before_minio() {
    let log = replace_twice(|call| {
        let is_quoted = call.header("if-match").is_some_and(|tag| tag.starts_with('"'));
        if call.is("PUT", "") && is_quoted { refusal(412, "PreconditionFailed") } else { call.pass_on() }
    });
    assert!(!log.contains(WEAKER_GUARANTEE), "{log}");
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_denied_deletion_is_named_at_the_start_and_leaves_one_probe_in_minio() {
    let store = with_a_picture();
    store.allow_anyone(&["s3:ListBucket", "s3:GetObject", "s3:PutObject"]);
    for _ in 0..2 {
        let log = log_of(labelling(&store).env("AWS_SKIP_SIGNATURE", "true"));
        assert!(log.contains("has denied a deletion"), "{log}");
    }
    assert_eq!(store.list("out"), [".seggate-check", "a.txt"]);
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn an_outage_of_minio_does_not_count_against_a_pictures_deadline() {
    let store = with_a_picture();
    let outage_at = |method: &'static str, address: &'static str| {
        let mut command = crate::support::seggate(store.folder.path());
        command.args(["predict", &store.path("in"), "--format=yolo", "--deadline=5", "--outputs", &store.path(method)]);
        store.configure(&mut command);
        let (began, has_begun) = (OnceLock::new(), Arc::new(AtomicBool::new(false)));
        let is_seen = Arc::clone(&has_begun);
        log_of(through(&mut command, move |call| {
            if call.is(method, address) && began.get_or_init(Instant::now).elapsed() < Duration::from_millis(5200) {
                is_seen.store(true, Ordering::Relaxed);
                return refusal(503, "ServiceUnavailable");
            }
            call.pass_on()
        }));
        assert!(has_begun.load(Ordering::Relaxed));
    };
    // The picture's own work must fit the deadline, so that is long, and the two outages are waited out side by side.
    std::thread::scope(|threads| {
        threads.spawn(|| outage_at("GET", "prefix=in%2Fa"));
        outage_at("PUT", "a.txt ");
    });
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn an_upload_to_minio_may_take_longer_than_the_timeout_while_bytes_move() {
    let (store, noise, mut command) = with_a_long_picture();
    // A part has 128 pieces, and so takes over 3.8 s.
    log_of(slowly_through(command.env("AWS_TIMEOUT", "3s"), Duration::from_millis(30), Call::pass_on));
    assert!(pixels(&store.read("out/a-seg.png")) == noise);
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_call_to_minio_in_which_nothing_moves_is_made_again() {
    let (store, writes) = (with_a_picture(), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&writes);
    log_of(through(labelling(&store).env("AWS_TIMEOUT", "1s"), move |call| {
        if call.is("PUT", "a.txt ") && seen.fetch_add(1, Ordering::Relaxed) == 0 {
            wait_until("the write is made again", || seen.load(Ordering::Relaxed) > 1);
            return Vec::new();
        }
        call.pass_on()
    }));
    assert!(writes.load(Ordering::Relaxed) > 1);
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn an_upload_in_parts_whose_last_reply_is_lost_is_not_made_again_in_minio() {
    let (store, noise, mut command) = with_a_long_picture();
    let (uploads, is_lost) = (Arc::new(AtomicUsize::new(0)), AtomicBool::new(false));
    let seen = Arc::clone(&uploads);
    log_of(through(&mut command, move |call| {
        seen.fetch_add(call.is("POST", "?uploads").into(), Ordering::Relaxed);
        let reply = call.pass_on();
        if call.is("POST", "uploadId=") && !is_lost.swap(true, Ordering::Relaxed) { Vec::new() } else { reply }
    }));
    assert_eq!(uploads.load(Ordering::Relaxed), 1);
    assert!(pixels(&store.read("out/a-seg.png")) == noise);
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn a_signal_ends_a_run_while_minio_is_away() {
    let (store, is_waiting) = (with_a_picture(), Arc::new(AtomicBool::new(false)));
    let (seen, mut command) = (Arc::clone(&is_waiting), labelling(&store));
    through(&mut command, move |call| {
        if !call.is("PUT", "a.txt ") {
            return call.pass_on();
        }
        seen.store(true, Ordering::Relaxed);
        refusal(503, "ServiceUnavailable")
    });
    let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the run waits for the store", || is_waiting.load(Ordering::Relaxed));
    signal("INT", &[process.id()]);
    assert_eq!(process.wait().unwrap().code(), Some(1));
    // A run that had waited its minute out would have printed the picture's failure.
    assert_eq!(process.wait_with_output().unwrap().stdout, b"");
}

#[test]
fn a_second_signal_of_the_other_kind_ends_a_process_that_still_waits() {
    let mut gateway = Gateway::start(&["--client-timeout=60"]);
    let events = gateway.request(reqwest::Method::GET, "/events").send().unwrap();
    let mut client = TcpStream::connect(gateway.url.trim_start_matches("http://")).unwrap();
    let head = "POST /inference HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: 999\r\n\r\n";
    client.write_all(head.as_bytes()).and_then(|()| client.read_exact(&mut [0])).unwrap();
    signal("TERM", &[gateway.process.id()]);
    // The stream ends once the gateway has seen the first signal. For a second from then on, it ignores others.
    events.bytes().unwrap();
    std::thread::sleep(Duration::from_millis(2000));
    signal("INT", &[gateway.process.id()]);
    assert_eq!(gateway.process.wait().unwrap().code(), Some(1));
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn odd_keys_markers_and_metadata_fail_no_run_in_minio() {
    let store = with_a_picture();
    for address in ["in/Icon%0D", "in/a%09.png", "in/scans.tif/", "in/2026.01.05/"] {
        put_raw(&store, address, "inline", b"");
    }
    put_raw(&store, "in/b.png", "attachment; filename=\"Größe.png\"", TEST_PNG);
    let (succeeded, lines, log) = run(labelling(&store).env("AWS_ENDPOINT_URL_S3", ""));
    assert!(succeeded, "{lines:?}");
    assert_eq!(file_ids(&lines), [store.path("in/a.png"), store.path("in/b.png")]);
    assert_eq!(log.matches("passed over the key").count(), 2, "{log}");
    log_of(&mut store.command("redact", &["--model", &crate::support::in_repo("models/demo.onnx"), "--tile=off"]));
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn only_the_sidecars_that_minio_lists_are_asked_for() {
    let (store, reads) = (with_a_picture(), Arc::new(AtomicUsize::new(0)));
    store.write("in/a.pgw", b"1\n0\n0\n-1\n500000\n4000000\n");
    let seen = Arc::clone(&reads);
    log_of(through(&mut store.command("predict", &["--format=geojson"]), move |call| {
        seen.fetch_add(
            (call.is("GET", "/in/a.") && !call.is("GET", "a.png ") && !call.is("GET", "a.pgw ")).into(),
            Ordering::Relaxed,
        );
        call.pass_on()
    }));
    assert_eq!(reads.load(Ordering::Relaxed), 0);
    assert!(String::from_utf8(store.read("out/a.geojson")).unwrap().contains("[500"));
}

for_both_stores! {
    fn a_corrected_label_stays_until_its_recipe_changes(store) {
        store.write("in/a.png", TEST_PNG);
        log_of(&mut labelling(store));
        store.write("out/a.txt", b"corrected");
        assert_eq!(run(labelling(store).arg("--skip-existing")).1[0]["skipped"], true);
        assert_eq!(store.read("out/a.txt"), b"corrected");
        log_of(labelling(store).args(["--skip-existing", "--conf=0.4"]));
        assert_eq!(store.read("out/a.txt.before-1"), b"corrected");
    }

    fn many_names_that_start_with_a_stem_are_no_namesakes(store) {
        store.write("in/a.png", TEST_PNG);
        (0..20).for_each(|number| store.write(&format!("in/a-{number}.txt"), b"a note"));
        log_of(&mut labelling(store));
        assert_eq!(store.list("out"), ["a.txt"]);
    }
}
