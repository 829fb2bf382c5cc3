use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::store::RECENT_EVENTS;
use super::{Follower, Log};
use crate::events::event::{Event, Published, Subject};
use crate::events::place::Place;

const NOON: &str = "2027-01-02T12:00:00Z";

fn open(folder: &Path) -> Arc<Log> {
    Arc::new(Log::open(Some(Place::lock(folder.into()).unwrap().unwrap())).unwrap())
}

fn append(log: &Log, times: &[&str]) {
    log.append(times.iter().map(|at| Published::at_door(at, "entry")).collect(), |_| {});
}

async fn events_after(log: &Arc<Log>, after: u64) -> Vec<Arc<Event>> {
    let (mut follower, mut events) = (Follower::new(Arc::clone(log), after), Vec::new());
    while follower.position() < log.last_number() {
        events.extend(follower.next().await.unwrap());
    }
    events
}

fn count(log: &Log, camera: &str, from: &str, to: &str) -> usize {
    let mut count = 0;
    log.scan(Some(camera), from.parse().unwrap()..to.parse().unwrap(), |_| count += 1).unwrap();
    count
}

#[tokio::test]
async fn a_follower_gets_each_event_once_and_in_order_whatever_the_clock_and_the_restarts() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(39));
    let mut log = open(folder.path());
    let (start, mut times) = (log.last_number(), Vec::new());
    for round in 0..12 {
        let at = rng.choice([NOON, "2027-01-01T23:59:58Z", "2027-01-03T00:00:01Z", "2020-05-05T05:00:00Z"]).unwrap();
        let batch = vec![at; rng.usize(1..RECENT_EVENTS / 2)];
        append(&log, &batch);
        times.extend(batch.iter().map(|at| at.parse::<Timestamp>().unwrap()));
        if round % 5 == 1 && round < 10 {
            drop(log);
            log = open(folder.path());
        }
    }
    for skipped in [0, 1, 300, times.len() - 5] {
        let events = events_after(&log, start + skipped as u64).await;
        assert!(events.iter().map(|event| event.at).eq(times[skipped..].iter().copied()));
        assert!(events.iter().map(|event| event.number).eq(start + skipped as u64 + 1..=log.last_number()));
    }
}

#[tokio::test]
async fn a_torn_last_line_costs_no_other_event() {
    let folder = tempfile::tempdir().unwrap();
    append(&open(folder.path()), &[NOON, NOON]);
    let path = open(folder.path()).files().unwrap().remove(0).path;
    fs::File::options().append(true).open(&path).unwrap().write_all(b"{\"id\":\"17").unwrap();
    append(&open(folder.path()), &[NOON]);
    assert_eq!(events_after(&open(folder.path()), 0).await.len(), 3);
    assert_eq!(fs::read_to_string(path).unwrap().lines().count(), 3);
}

#[tokio::test]
async fn events_that_the_disk_refuses_are_delivered_and_counted_and_then_stored() {
    let folder = tempfile::tempdir().unwrap();
    let log = open(folder.path());
    let (start, many) = (log.last_number(), RECENT_EVENTS + 10);
    // A folder in the next file's place makes each write fail. It is gone before anything reads the files.
    let obstacle = folder.path().join(format!("2027-01-02.{}.ndjson", start + 1));
    fs::create_dir(&obstacle).unwrap();
    append(&log, &vec![NOON; many]);
    fs::remove_dir(obstacle).unwrap();
    assert_eq!((log.unstored(), events_after(&log, start).await.len()), (many, many));
    assert_eq!(count(&log, "door", NOON, "2027-01-03T00:00:00Z"), many);

    append(&log, &[]);
    drop(log);
    assert_eq!(events_after(&open(folder.path()), start).await.len(), many);
}

#[test]
fn a_number_that_a_receiver_has_had_is_not_given_again() {
    let folder = tempfile::tempdir().unwrap();
    let log = open(folder.path());
    append(&log, &[NOON]);
    let delivered = log.last_number() + 5;
    log.cursor("a").unwrap().save(delivered).unwrap();
    drop(log);
    assert_eq!(open(folder.path()).last_number(), delivered);
}

#[test]
fn a_late_event_counts_for_its_own_day_and_camera() {
    let folder = tempfile::tempdir().unwrap();
    let log = open(folder.path());
    append(&log, &["2027-01-02T00:00:00Z", "2027-01-01T23:59:58Z", NOON]);
    assert_eq!(log.files().unwrap().len(), 1);
    assert_eq!(count(&log, "door", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z"), 1);
    assert_eq!(count(&log, "door", "2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z"), 2);
    assert_eq!(count(&log, "do", "2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z"), 0);
}

#[tokio::test]
async fn only_days_that_are_wholly_too_old_expire() {
    let folder = tempfile::tempdir().unwrap();
    append(&open(folder.path()), &["2026-12-31T12:00:00Z", "2027-01-01T01:00:00Z", NOON]);
    let log = open(folder.path());
    log.expire(Duration::from_secs(86_400), NOON.parse().unwrap());
    assert_eq!(events_after(&log, 0).await.len(), 2);
}

#[tokio::test]
async fn a_jobs_owner_is_stored_and_not_sent() {
    let folder = tempfile::tempdir().unwrap();
    let subject = Subject::Job { id: uuid::Uuid::new_v4(), owner: Some("digest".into()) };
    open(folder.path()).append(vec![Published { subject, ..Published::at_door(NOON, "job_done") }], |_| {});
    let event = events_after(&open(folder.path()), 0).await.remove(0);
    assert_eq!((event.owner.as_deref(), event.json.contains("digest")), (Some("digest"), false));
}
