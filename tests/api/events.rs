//! `/events` and `--notify`, with jobs as the source of events.

use std::io::{BufRead, BufReader};
use std::path::Path;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::for_both_stores;
use crate::jobs::{once, submit};
use crate::support::receivers::{Broker, SECRET, Webhook};
use crate::support::{Gateway, Reply, TEST_PNG, files_under, free_port, run, seggate, signal, wait_until};

/// Gives the id of a job that is done, and whose event is in the log.
fn run_job(gateway: &Gateway) -> String {
    run_job_until("done", gateway, TEST_PNG)
}

/// A job's record ends before its event is published, so a later job's event could overtake it without the second wait.
fn run_job_until(state: &str, gateway: &Gateway, picture: &[u8]) -> String {
    let job = submit(gateway, "overlay=none", picture);
    once(state, gateway, &job);
    let id = job.replace("/jobs/", "");
    follow(gateway.request(Method::GET, &format!("/events?job={id}"))).next().unwrap();
    id
}

fn jobs_of(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["job"].as_str().unwrap()).collect()
}

/// The events that a request for `/events` gets, until the reply ends.
fn follow(request: RequestBuilder) -> impl Iterator<Item = Value> + use<> {
    let reply = request.send().unwrap();
    assert_eq!(reply.status(), 200);
    assert_eq!(reply.headers()["content-type"], "text/event-stream");
    assert_eq!(reply.headers()["x-accel-buffering"], "no");
    let mut lines = BufReader::new(reply).lines().map(Result::unwrap);
    std::iter::from_fn(move || {
        let id = lines.find_map(|line| line.strip_prefix("id: ").map(String::from))?;
        let event: Value = serde_json::from_str(lines.next()?.strip_prefix("data: ").unwrap()).unwrap();
        assert_eq!(event["id"], id);
        Some(event)
    })
}

/// The sum of a metric over the receivers.
fn metric(gateway: &Gateway, name: &str) -> f64 {
    let text = gateway.get("/metrics").text("application/openmetrics-text");
    assert!(!text.contains(SECRET), "{text}");
    let series = text.lines().filter(|line| line.starts_with(&format!("seggate_{name}{{receiver=")));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn notifying(webhook: &Webhook, outputs: &Path) -> Gateway {
    Gateway::start(&["--notify", &webhook.url(), "--outputs", outputs.to_str().unwrap()])
}

fn stop(gateway: &mut Gateway) {
    signal("TERM", &[gateway.process.id()]);
    assert!(gateway.process.wait().unwrap().success());
}

#[test]
fn without_keys_a_jobs_events_need_its_id_and_nothing_is_stored() {
    let mut gateway = Gateway::start(&[]);
    let everything = follow(gateway.request(Method::GET, "/events"));
    let (done, failed) = (run_job(&gateway), submit(&gateway, "", b"no picture"));
    let [mut of_done, mut of_failed] = [&*done, &failed.replace("/jobs/", "")]
        .map(|job| follow(gateway.request(Method::GET, &format!("/events?job={job}"))));
    let (event, failure) = (of_done.next().unwrap(), of_failed.next().unwrap());
    assert_eq!((&event["event"], &event["job"]), (&"job_done".into(), &done.into()));
    assert!(event["at"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!((&failure["event"], &failure["code"]), (&"job_failed".into(), &gateway.get(&failed).json()["code"]));

    stop(&mut gateway);
    assert_eq!(everything.chain(of_done).count(), 0);
    assert!(!gateway.path("outputs/events").exists());
}

#[test]
fn a_key_gets_only_its_own_jobs_events_and_goes_on_after_the_last_id() {
    let mut gateway = Gateway::start(&["--api-keys=ann,bob"]);
    for path in ["/events", "/cameras/door/counts"] {
        gateway.get(path).is_error(401, "unauthorized", "API key");
    }
    let events = |key| gateway.request(Method::GET, "/events").bearer_auth(key);
    let (mut anns, mut bobs) = (follow(events("ann")), follow(events("bob")));
    let run_job = |key, stream: &mut dyn Iterator<Item = Value>| {
        let reply = Reply::from(gateway.request(Method::POST, "/jobs?overlay=none").bearer_auth(key).body(TEST_PNG));
        let event = stream.next().unwrap();
        assert_eq!(reply.headers["location"], format!("/jobs/{}", event["job"].as_str().unwrap()));
        assert_eq!(event.get("owner"), None);
        event
    };
    let [first, of_bob, second] = [run_job("ann", &mut anns), run_job("bob", &mut bobs), run_job("ann", &mut anns)];
    let mut resumed = follow(events("ann").header("Last-Event-ID", first["id"].as_str().unwrap()));
    assert_eq!(resumed.next(), Some(second));
    let prying = follow(events("ann").query(&[("job", of_bob["job"].as_str())]));
    stop(&mut gateway);
    assert_eq!(prying.chain(bobs).count(), 0);
}

#[test]
fn the_streams_are_limited_and_one_that_is_closed_makes_room() {
    let gateway = Gateway::start(&[]);
    let mut streams: Vec<_> = (0..256).map(|_| follow(gateway.request(Method::GET, "/events"))).collect();
    gateway.get("/events").is_error(429, "overloaded", "256");
    streams.pop();
    wait_until("there is room", || gateway.request(Method::GET, "/events").send().unwrap().status() == 200);
}

for_both_stores! {
    fn a_webhook_that_is_away_misses_nothing_over_a_kill(store) {
        let (webhook, home) = (Webhook::start(), tempfile::tempdir().unwrap());
        let start = || Gateway::start_with(|command, _| {
            store.configure(command.args(["--outputs", &store.path("out"), "--notify", &webhook.url()]));
            command.env("HOME", home.path());
        });
        let first = start();
        let mut jobs = vec![run_job(&first)];
        wait_until("the event arrives", || webhook.posts().len() == 1);
        webhook.answer_with(|_| 503);
        jobs.extend([run_job(&first), run_job(&first)]);
        wait_until("two wait", || metric(&first, "notify_backlog") == 2.0 && metric(&first, "notify_failures_total") > 1.0);
        assert!(first.log().contains("answered 503") && !first.log().contains(SECRET));
        drop(first);

        let second = start();
        jobs.push(run_job(&second));
        webhook.answer_with(|_| 204);
        wait_until("all arrive", || webhook.events().len() == 4);
        assert_eq!(jobs_of(&webhook.posts()), jobs);
    }
}

#[test]
fn an_event_that_a_webhook_refuses_is_reported_and_holds_up_no_other() {
    let webhook = Webhook::start();
    webhook.answer_with(|event| if event["event"] == "job_failed" { 422 } else { 204 });
    let gateway = Gateway::start(&["--notify", &webhook.url()]);
    run_job_until("failed", &gateway, b"no picture");
    let job = run_job(&gateway);
    wait_until("the second event arrives", || !webhook.events().is_empty());
    assert_eq!(jobs_of(&webhook.events()), [job]);
    assert_eq!(metric(&gateway, "notify_lost_events_total"), 1.0);
    assert!(gateway.log().contains("an event is left out"));
}

#[test]
fn the_log_is_not_served() {
    let webhook = Webhook::start();
    let gateway = Gateway::start(&["--notify", &webhook.url()]);
    run_job(&gateway);
    wait_until("the event arrives", || !webhook.events().is_empty());
    let files = files_under(&gateway.path("outputs/events"));
    assert_eq!(files.len(), 3, "a day, a cursor and a lock");
    for file in files {
        assert!(!file.contains(SECRET));
        gateway.get(&format!("/outputs/events/{file}")).is_error(404, "file_not_found", "no result");
    }
}

#[test]
fn a_gateway_delivers_what_another_has_left_in_their_folder() {
    let (webhook, outputs) = (Webhook::start(), tempfile::tempdir().unwrap());
    webhook.answer_with(|_| 503);
    let (leaving, staying) = (notifying(&webhook, outputs.path()), notifying(&webhook, outputs.path()));
    let mut jobs = [run_job(&leaving), run_job(&staying)];
    wait_until("the event is stored", || metric(&leaving, "notify_backlog") == 1.0);
    drop(leaving);
    webhook.answer_with(|_| 204);
    wait_until("both arrive", || webhook.events().len() == 2);
    let posts = webhook.posts();
    let mut delivered = jobs_of(&posts);
    delivered.sort_unstable();
    jobs.sort_unstable();
    assert_eq!(delivered, jobs);
}

#[test]
fn a_wrong_address_stops_the_start_and_is_not_printed() {
    let folder = tempfile::tempdir().unwrap();
    for address in ["ftp://a:hunter2@127.0.0.1", "mqtt://a:1/hunter2@127.0.0.1", "mqtt://127.0.0.1/hunter2/#"] {
        let (has_started, _, log) = run(seggate(folder.path()).env("SEGGATE_NOTIFY", address).arg("serve"));
        assert!(!has_started && log.contains("address 1 of --notify") && !log.contains(SECRET));
        let help = seggate(folder.path()).env("SEGGATE_NOTIFY", address).args(["serve", "--help"]).output().unwrap();
        assert!(help.status.success() && !String::from_utf8(help.stdout).unwrap().contains(SECRET));
    }
}

/// A folder with a TOML file, whose camera `door` never answers, and with these stored events of that camera.
fn site_with(events: &[(&str, &str, &str)]) -> TempDir {
    let site = tempfile::tempdir().unwrap();
    let camera = format!("[[cameras]]\nname = 'door'\nurl = 'rtsp://127.0.0.1:{}/door'\n", free_port());
    std::fs::write(site.path().join("site.toml"), camera).unwrap();
    std::fs::create_dir(site.path().join("events")).unwrap();
    for (number, (at, kind, name)) in (1..).zip(events) {
        let id = format!("{number}-0");
        let event = json!({"id": id, "at": at, "camera": "door", "event": kind, "name": name, "class": "star"});
        std::fs::write(site.path().join(format!("events/{at:.10}.{number}.ndjson")), format!("{event}\n")).unwrap();
    }
    site
}

fn serve_site(command: &mut std::process::Command, site: &Path) {
    command.env("PATH", std::env::var("PATH").unwrap()).env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    command.arg("--config").arg(site.join("site.toml")).arg("--outputs").arg(site).arg("--event-ttl=1e9");
}

#[test]
#[ignore = "needs ffmpeg"]
fn stored_events_are_summed_by_local_time_with_ffmpeg() {
    let site = site_with(&[
        ("2025-10-25T21:59:59Z", "to_right", "=in"),
        ("2025-10-26T00:30:00Z", "to_right", "=in"),
        ("2025-10-26T01:00:00Z", "to_left", "=in"),
        ("2025-10-26T01:30:00Z", "entry", "queue"),
        (&jiff::Timestamp::now().to_string(), "entry", "queue"),
    ]);
    let gateway = Gateway::start_with(|command, _| serve_site(command, site.path()));
    let counts = |query: &str| gateway.get(&format!("/cameras/door/counts?{query}"));
    let day = counts("from=2025-10-26&to=2025-10-26").json();
    assert_eq!((&day["lines"]["=in"]["to_right"], day["periods"].as_array().unwrap().len()), (&json!(1), 25));
    assert_eq!(day["periods"][3]["zones"]["queue"]["classes"], json!({"star": 1}));
    assert_eq!(
        counts("from=2025-10-26T02:00:00+02:00&to=2025-10-26T03:00:00%2B01:00&format=csv")
            .text("text/csv")
            .replace('"', ""),
        "from,to,name,to_right,to_left,entered,exited,dwelt,mean_seconds\n\
         2025-10-26T02:00:00+02:00,2025-10-26T02:00:00+01:00,'=in,1,0,,,,\n\
         2025-10-26T02:00:00+02:00,2025-10-26T02:00:00+01:00,queue,,,0,0,0,\n\
         2025-10-26T02:00:00+01:00,2025-10-26T03:00:00+01:00,'=in,0,1,,,,\n\
         2025-10-26T02:00:00+01:00,2025-10-26T03:00:00+01:00,queue,,,1,0,0,\n"
    );
    assert_eq!(counts("from=2025-10-26&by=day").json()["zones"]["queue"]["entered"], 2);
    counts("by=week").is_error(400, "bad_option", "minute, hour or day");
    counts("form=2025-10-26").is_error(400, "bad_option", "form");
    gateway.get("/cameras/gate/counts").is_error(404, "camera_not_found", "gate");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_second_gateway_with_cameras_is_refused_the_same_outputs_with_ffmpeg() {
    let site = site_with(&[]);
    let _first = Gateway::start_with(|command, _| serve_site(command, site.path()));
    let mut second = seggate(site.path());
    serve_site(second.env("SEGGATE_LISTEN", "127.0.0.1:0"), site.path());
    let (has_started, _, log) = run(&mut second);
    assert!(!has_started && log.contains("another gateway runs cameras"));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_broker_that_restarts_misses_nothing_and_holds_up_no_webhook_with_mosquitto() {
    let mut broker = Broker::start();
    let webhook = Webhook::start_with_tls(&broker.certificates);
    let gateway = Gateway::start_with(|command, _| {
        command.env("SEGGATE_NOTIFY", format!("{} {}", broker.tls_url(), webhook.url()));
        command.env("SSL_CERT_FILE", broker.certificates.path("ca.pem"));
    });
    let mut jobs = vec![run_job(&gateway)];
    wait_until("the event arrives", || broker.events().len() == 1);
    broker.stop();
    jobs.extend([run_job(&gateway), run_job(&gateway)]);
    wait_until("the webhook has all", || webhook.events().len() == 3);
    broker.restart();
    wait_until("the broker has all", || broker.events().len() == 3);
    assert_eq!(jobs_of(&broker.events()), jobs);
    assert_eq!(broker.events(), webhook.events());
    assert!(broker.messages().iter().all(|(topic, _)| topic == "shop/jobs/job_done"));
    wait_until("nothing waits", || metric(&gateway, "notify_backlog") == 0.0);
    assert!(!gateway.log().contains(SECRET));
}

#[test]
#[ignore = "needs mosquitto"]
fn an_unknown_authority_or_a_wrong_password_is_reported_and_loses_nothing_with_mosquitto() {
    let (broker, outputs) = (Broker::start(), tempfile::tempdir().unwrap());
    let (webhook, stranger) = (Webhook::start_with_tls(&broker.certificates), crate::support::Certificates::create());
    let start = |addresses: &[String], authority: String| {
        Gateway::start_with(|command, _| {
            command.env("SEGGATE_NOTIFY", addresses.join(" ")).env("SSL_CERT_FILE", authority);
            command.arg("--outputs").arg(outputs.path());
        })
    };
    let wrong = [broker.url().replace("%2F", "wrong"), broker.tls_url(), webhook.url()];
    let first = start(&wrong, stranger.path("ca.pem"));
    let job = run_job(&first);
    wait_until("each fails", || first.log().matches("cannot be delivered").count() == 3);
    let log = first.log();
    let warnings: String = log.lines().filter(|line| line.contains("cannot be delivered")).collect();
    assert_eq!(["NotAuthorized", "invalid peer certificate"].map(|cause| warnings.matches(cause).count()), [1, 2]);
    assert!(!log.contains(SECRET));
    drop(first);

    let _second = start(&[broker.url(), webhook.url()], broker.certificates.path("ca.pem"));
    wait_until("both have the event", || broker.events().len() + webhook.events().len() == 2);
    assert_eq!(jobs_of(&broker.events()), [job]);
}
