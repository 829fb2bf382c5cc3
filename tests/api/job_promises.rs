//! What a 202 promises: the job ends, whatever becomes of its gateway, and its results stay.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::jobs::{delete, fetch, once, post, submit};
use crate::support::web::Site;
use crate::support::{Gateway, Store, TEST_PNG, clips, fake, pixels, png, signal, wait_until};

fn line_of(gateway: &Gateway, status: &Value) -> Value {
    clips::json_lines(&fetch(gateway, status, "lines_url").text("application/x-ndjson")).remove(0)
}

fn stop(gateway: &mut Gateway, with: &str) {
    signal(with, &[gateway.process.id()]);
    gateway.process.wait().unwrap();
}

/// A gateway on this store, with the model that `fake::gated` serves too.
fn answering_gateway(store: &Store) -> Gateway {
    fake::gateway(&["--outputs", &store.path("out")], |_| Ok(fake::reply(&[fake::CENTRED])))
}

#[test]
fn sigterm_hands_jobs_to_another_gateway_with_the_defaults_that_they_were_accepted_with() {
    let store = Store::on_disk();
    let (mut first, _gate) = fake::gated(&["--outputs", &store.path("out"), "--masks=rle", "--max-videos=1"]);
    let second = answering_gateway(&store);
    let running = submit(&first, "", TEST_PNG);
    once("running", &second, &running);
    let jobs = [running, submit(&first, "", TEST_PNG)];
    stop(&mut first, "TERM");
    let direct = second.post("masks=rle&overlay=none", TEST_PNG).json();
    for job in jobs {
        assert_eq!(line_of(&second, &once("done", &second, &job))["detections"], direct["detections"]);
    }
    assert!(second.log().contains("crashes=0"));
}

#[test]
fn another_gateway_can_stop_a_running_job() {
    let store = Store::on_disk();
    let (first, _gate) = fake::gated(&["--outputs", &store.path("out")]);
    let second = store.gateway(&[]);
    let job = submit(&first, "", TEST_PNG);
    once("running", &second, &job);
    assert_eq!(delete(&second, &job), 204);
    first.wait_for("open_jobs{state=\"running\"}", 0.0);
    assert_eq!(second.get(&job).status, 404);
    wait_until("all its files are gone", || store.list("out").is_empty());
}

#[test]
fn a_job_is_run_again_after_three_crashes_and_not_after_a_fourth() {
    let store = Store::on_disk();
    let (mut first, _gate) = fake::gated(&["--outputs", &store.path("out")]);
    let jobs = [(); 2].map(|()| submit(&first, "", TEST_PNG));
    jobs.iter().for_each(|job| _ = once("running", &first, job));
    stop(&mut first, "KILL");
    // Each crash takes 20 seconds to be noticed, so the earlier ones are written into the leases.
    for (job, earlier_crashes) in jobs.iter().zip([2, 3]) {
        let is_its_lease = |name: &String| name.contains(&format!("open{}/lease-", &job["/jobs".len()..]));
        let name = format!("out/{}", store.list("out").into_iter().find(is_its_lease).unwrap());
        let mut lease: Value = serde_json::from_slice(&store.read(&name)).unwrap();
        lease["crashes"] = earlier_crashes.into();
        store.write(&name, lease.to_string().as_bytes());
    }
    let second = answering_gateway(&store);
    once("done", &second, &jobs[0]);
    assert!(once("failed", &second, &jobs[1])["error"].as_str().unwrap().starts_with("4 gateways have died"));
}

#[test]
fn uploads_and_deleted_jobs_take_nothing_from_a_jobs_results() {
    let gateway = Gateway::start(&["--max-uploads-mib=1", "--upload-ttl=0.5"]);
    let job = submit(&gateway, "", TEST_PNG);
    let status = once("done", &gateway, &job);
    for _ in 0..3 {
        let other = submit(&gateway, "", TEST_PNG);
        once("done", &gateway, &other);
        assert_eq!(delete(&gateway, &other), 204);
    }
    let upload = gateway.post("", TEST_PNG).json();
    wait_until("the upload has expired", || fetch(&gateway, &upload, "overlay_url").status == 404);
    assert_eq!(status["overlay_url"], format!("/outputs{job}/overlay.png"));
    assert_eq!(status["lines_url"], format!("/outputs{job}/lines.jsonl"));
    fetch(&gateway, &status, "overlay_url").ok("image/png");
}

#[test]
fn a_full_budget_refuses_new_jobs_until_one_is_deleted() {
    let gateway = Gateway::start(&["--max-jobs-mib=1"]);
    post(&gateway, "", &vec![1; 600_000]).is_error(413, "body_too_large", "all jobs may take 1 (--max-jobs-mib)");
    let mut kept = Vec::new();
    let refusal = loop {
        let reply = post(&gateway, "file_id=test.png", b"");
        let Some(job) = reply.headers.get("location") else { break reply };
        kept.push(once("done", &gateway, job.to_str().unwrap()));
        assert!(kept.len() < 100);
    };
    refusal.is_error(507, "storage_failed", "--max-jobs-mib");
    kept.iter().for_each(|status| _ = fetch(&gateway, status, "overlay_url").ok("image/png"));
    assert_eq!(delete(&gateway, &format!("/jobs/{}", kept[0]["id"].as_str().unwrap())), 204);
    submit(&gateway, "file_id=test.png", b"");
}

#[test]
fn the_input_of_an_ended_job_goes_even_if_its_gateway_died_while_closing_it() {
    let gateway = Gateway::start(&[]);
    let job = submit(&gateway, "", TEST_PNG);
    once("done", &gateway, &job);
    let open = |name: &str| job.replace("/jobs/", "outputs/jobs/open/") + name;
    wait_until("it is closed", || !gateway.path(&open("")).exists());
    let arriving = "outputs/jobs/open/3f2c9a4e1b7d4f0a8c6e5d4b3a291807/input";
    gateway.write(arriving, TEST_PNG);
    gateway.write(&open("/input"), TEST_PNG);
    wait_until("the input is gone", || !gateway.path(&open("/input")).exists());
    assert!(gateway.path(arriving).exists());
    assert_eq!(gateway.get(&job).json()["state"], "done");
}

#[test]
fn an_expired_job_says_so_and_then_leaves_nothing() {
    let (gateway, gate) = fake::gated(&["--job-ttl=1"]);
    let job = submit(&gateway, "", TEST_PNG);
    // A job is swept by the age of its newest file, so one from the future keeps the record until it has been read.
    let entry = gateway.outputs().into_iter().find(|name| name.starts_with("jobs/owners/")).unwrap();
    let entry = std::fs::File::open(gateway.path("outputs").join(entry)).unwrap();
    entry.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    gate.open.store(true, SeqCst);
    wait_until("it has expired", || gateway.get(&job).status == 404);
    gateway.get(&job).is_error(404, "job_not_found", "the job has expired");
    entry.set_modified(SystemTime::now()).unwrap();
    wait_until("its files are gone", || gateway.outputs().is_empty());
}

#[test]
fn an_end_that_cannot_be_written_at_first_is_written_later() {
    let (gateway, gate) = fake::gated(&[]);
    let job = submit(&gateway, "", TEST_PNG);
    once("running", &gateway, &job);
    // A file in the place of the job's folder fails each write there, as a full disk would.
    let obstacle = format!("outputs{job}");
    gateway.write(&obstacle, b"");
    gate.open.store(true, SeqCst);
    wait_until("the end has failed", || gateway.log().contains("cannot be recorded yet"));
    std::fs::remove_file(gateway.path(&obstacle)).unwrap();
    assert_eq!(once("failed", &gateway, &job)["code"], "storage_failed");
}

#[test]
fn uploads_that_wait_behind_a_job_leave_it_its_temporary_room() {
    let site = Site::start();
    let (gateway, gate) = fake::gated(&["--max-video-mib=1", "--max-videos=1", "--allow-url-host", &site.host]);
    let padded = [TEST_PNG, &vec![0; (1 << 20) - TEST_PNG.len()]].concat();
    let by_url = format!("url=http://{}/a.png", site.host);
    let jobs = [("", TEST_PNG), (&by_url, b""), ("", &padded), ("", &padded)]
        .map(|(query, body)| submit(&gateway, query, body));
    gate.open.store(true, SeqCst);
    jobs.iter().for_each(|job| _ = once("done", &gateway, job));
}

#[test]
fn neither_an_order_nor_an_input_is_served() {
    let (gateway, _gate) = fake::gated(&[]);
    once("running", &gateway, &submit(&gateway, "", TEST_PNG));
    assert!(gateway.outputs().len() >= 4);
    for name in gateway.outputs() {
        assert_eq!(gateway.get(&format!("/outputs/{name}")).status, 404, "{name}");
    }
}

#[test]
fn records_of_version_1_give_their_state_and_results() {
    let gateway = Gateway::start(&[]);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
    let overlay = "uploads/7d0c1b0e5a3f4c6e9b2a8f1d3e5c7a90.png";
    gateway.write(&format!("outputs/{overlay}"), TEST_PNG);
    let [done, running] = ["3f2c9a4e1b7d4f0a8c6e5d4b3a291807", "4f2c9a4e1b7d4f0a8c6e5d4b3a291807"];
    for (id, state, files) in [(done, "done", json!({"overlay_url": overlay})), (running, "running", json!({}))] {
        let record = json!({"written": now - 60.0, "state": state, "done": 1, "total": 1, "files": files, "facts": {}});
        gateway.write(&format!("outputs/jobs/{id}.json"), record.to_string().as_bytes());
    }
    let [done, running] = [done, running].map(|id| format!("/jobs/{id}"));
    assert_eq!(fetch(&gateway, &once("done", &gateway, &done), "overlay_url").ok("image/png"), TEST_PNG);
    assert_eq!(once("failed", &gateway, &running)["code"], "shutting_down");
    assert_eq!([done, running].map(|job| delete(&gateway, &job)), [204; 2]);
    assert_eq!(gateway.outputs(), [""; 0]);
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn the_routes_of_jobs_answer_by_their_deadline_in_an_outage_of_minio() {
    let mut store = Store::in_minio();
    let gateway = store.gateway(&["--deadline=3"]);
    store.stop();
    // Only the store knows whether there is such a job.
    gateway.get("/jobs/3f2c9a4e1b7d4f0a8c6e5d4b3a291807").is_error(507, "storage_failed", "--deadline");
    post(&gateway, "", TEST_PNG).is_error(507, "storage_failed", "--deadline");
}

#[test]
#[ignore = "needs MinIO: run scripts/test"]
fn fifty_jobs_outlast_stops_crashes_and_an_outage_of_minio() {
    const OUTAGE: Duration = Duration::from_secs(45);
    let mut random = fastrand::Rng::with_seed(7);
    let mut store = Store::in_minio();
    let is_held = Arc::<AtomicBool>::default();
    let held = Arc::clone(&is_held);
    let backend = fake::Backend::answering(move |_| {
        wait_until("the outage has begun", || !held.load(SeqCst));
        std::thread::sleep(Duration::from_millis(400));
        Ok(fake::reply(&[fake::CENTRED]))
    });
    let flags = ["--model=fake", "--backend", &backend.start()];
    let mut gateways = [(); 2].map(|()| store.gateway(&flags));
    // Each picture has a width of its own, and so has its own results.
    let pictures =
        Vec::from_iter((0..50).map(|number| png(image::imageops::thumbnail(&pixels(TEST_PNG), 96 + number, 64))));
    let mut signals = ["TERM", "TERM", "TERM", "KILL", "KILL", "KILL"];
    random.shuffle(&mut signals);

    let mut jobs = Vec::new();
    for (number, picture) in pictures.iter().enumerate() {
        // The last job stays at the model, so that the outage always meets one that is open.
        is_held.store(number + 1 == pictures.len(), SeqCst);
        jobs.push(submit(&gateways[random.usize(..2)], "", picture));
        if number % 8 == 7 {
            let victim = &mut gateways[random.usize(..2)];
            stop(victim, signals[number / 8]);
            *victim = store.gateway(&flags);
        }
    }
    assert!(gateways[0].get(jobs.last().unwrap()).json()["state"] != "done");
    store.stop();
    is_held.store(false, SeqCst);
    std::thread::sleep(OUTAGE);
    store.start();

    let clean = fake::gateway(&[], |_| Ok(fake::reply(&[fake::CENTRED])));
    for (job, picture) in jobs.iter().zip(pictures) {
        let gateway = &gateways[random.usize(..2)];
        let (status, expected) = (once("done", gateway, job), clean.post("", picture).json());
        assert_eq!(line_of(gateway, &status)["detections"], expected["detections"]);
        assert!(fetch(gateway, &status, "overlay_url").body == fetch(&clean, &expected, "overlay_url").body);
    }
    wait_until("no job is open", || store.list("out/jobs/open").is_empty());
}
