//! Cameras that are on the air, from a real RTSP server.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use image::{Rgb, RgbImage};
use jiff::Timestamp;
use serde_json::Value;

use crate::redact::is_black;
use crate::support::clips::frames;
use crate::support::receivers::{Broker, SECRET, Webhook};
use crate::support::streams::{PASSWORD, camera, rtsp_server};
use crate::support::{Gateway, NAMED_DEMO, files_under, free_port, pixels, signal, wait_until};
use crate::video::counting::{clip_of, rolling_disc, tiled_floor};

fn standing_disc(path: &Path, centre: i32) {
    let picture = RgbImage::from_fn(480, 320, |x, y| {
        let (x, y) = (x as i32, y as i32);
        Rgb(if (x - centre).pow(2) + (y - 160).pow(2) < 40 * 40 { [200, 30, 30] } else { tiled_floor(x, y) })
    });
    clip_of(path, |_| picture.clone());
}

fn address(port: u16, name: &str) -> String {
    format!("rtsp://camera:{PASSWORD}@127.0.0.1:{port}/{name}")
}

/// A gateway on the `cameras.toml` and the outputs in `site`. Its time zone puts midnight, when the day's counts start
/// anew, half a day away.
fn gateway(site: &Path) -> Gateway {
    let hours_past_noon = Timestamp::now().as_second() / 3600 % 24 - 12;
    Gateway::start_with(|command, _| {
        command.env("TZ", format!("NOON{hours_past_noon}")).args([NAMED_DEMO, "--classes=circle"]);
        command.arg("--config").arg(site.join("cameras.toml")).arg("--outputs").arg(site.join("outputs"));
    })
}

fn state(gateway: &Gateway, name: &str) -> Value {
    gateway.get(&format!("/cameras/{name}")).json()
}

fn stop(mut gateway: Gateway) -> String {
    signal("TERM", &[gateway.process.id()]);
    assert!(gateway.process.wait().unwrap().success());
    gateway.log()
}

#[test]
#[ignore = "needs ffmpeg, mediamtx and mosquitto: run scripts/test"]
fn every_event_arrives_and_is_in_the_totals_whatever_stops_midway_with_ffmpeg_with_mosquitto() {
    let (folder, port, mut broker, webhook) =
        (tempfile::tempdir().unwrap(), free_port(), Broker::start(), Webhook::start());
    let site = folder.path();
    rolling_disc(&site.join("rolling.mp4"), |_| [0, 0]);
    // The two discs overlap, on either side of the line, so only the outage between them tells them apart.
    standing_disc(&site.join("left.mp4"), 228);
    standing_disc(&site.join("right.mp4"), 252);
    let entry = |name, options| {
        format!("[[cameras]]\nname = '{name}'\nurl = '{}'\noptions = {{ {options} }}\n", address(port, name))
    };
    let text = [
        format!("notify = ['{}', '{}']\n", broker.url(), webhook.url()),
        entry("door", "line = ['in=240,0,240,320']"),
        entry("gate", "line = ['out=200,320,200,0']"),
        entry(
            "shelf",
            "line = ['edge=240,0,240,320'], zone = ['front=100,100,400,100,400,300,100,300'], dwell = ['front=1']",
        ),
    ];
    fs::write(site.join("cameras.toml"), text.concat()).unwrap();
    let server = rtsp_server(port, "");
    let on_the_air = |name, clip| camera(&site.join(clip), &address(port, name), &server);
    let rolling = [on_the_air("door", "rolling.mp4"), on_the_air("gate", "rolling.mp4")];
    let count = |camera: &str, event: &str| {
        webhook.events().iter().filter(|one| one["camera"] == camera && one["event"] == event).count()
    };

    let first = gateway(site);
    wait_until("the shelf is missed", || count("shelf", "camera_down") == 1);
    let shelf = on_the_air("shelf", "left.mp4");
    wait_until("all three count", || {
        count("door", "to_left") * count("gate", "to_right") * count("shelf", "dwell") > 0
    });
    wait_until("the disc is inside", || state(&first, "shelf")["counts"]["zones"]["front"]["inside"] == 1);

    broker.stop();
    // A stall of a few seconds is an outage too, with events of its own, so only a rise of these counts is certain.
    let downs = count("shelf", "camera_down");
    drop(shelf);
    wait_until("the shelf is down", || {
        count("shelf", "camera_down") > downs && state(&first, "shelf")["state"] == "down"
    });
    assert_eq!(state(&first, "shelf")["counts"]["zones"]["front"]["inside"], 0);
    let dwells = count("shelf", "dwell");
    let shelf = on_the_air("shelf", "right.mp4");
    wait_until("the other disc has stayed", || count("shelf", "dwell") > dwells);
    assert!(count("shelf", "exit") >= 1);

    let (before_the_kill, first_log) = (count("door", "to_left"), first.log());
    drop(first);
    let second = gateway(site);
    broker.restart();
    wait_until("the door counts again", || count("door", "to_left") > before_the_kill + 1);
    drop((rolling, shelf));
    let second_log = stop(second);

    let third = gateway(site);
    let totals = [
        ("door", "lines/in/to_left", "to_left"),
        ("gate", "lines/out/to_right", "to_right"),
        ("shelf", "zones/front/entered", "entry"),
    ];
    let total = |camera, path| state(&third, camera)["counts"].pointer(&format!("/{path}")).unwrap().clone();
    wait_until("the totals equal the events", || {
        totals.iter().all(|(camera, path, event)| total(camera, path) == count(camera, event))
    });
    wait_until("the broker has every event", || broker.events() == webhook.events());
    assert_eq!([count("shelf", "to_left"), count("shelf", "to_right"), count("door", "to_right")], [0; 3]);
    assert!(
        broker
            .messages()
            .iter()
            .all(|(topic, one)| *topic == format!("shop/{}/{}", one["camera"], one["event"]).replace('"', ""))
    );
    let shown =
        [first_log, second_log, third.get("/cameras").json().to_string(), Value::from(webhook.events()).to_string()]
            .concat();
    assert!(!shown.contains(PASSWORD) && !shown.contains(SECRET), "{shown}");
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn a_hiding_camera_shows_nothing_in_its_snapshot_or_its_recording_and_old_segments_go_with_ffmpeg() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let (site, archive) = (folder.path(), folder.path().join("outputs/cameras/hall"));
    standing_disc(&site.join("clip.mp4"), 240);
    let entry = |name, more| format!("[[cameras]]\nname = '{name}'\nurl = '{}'\n{more}\n", address(port, "hall"));
    let hiding = "record = true\noptions = { render = 'fill', line = ['in=40,0,40,320'] }";
    fs::write(site.join("cameras.toml"), entry("hall", hiding) + &entry("plain", "")).unwrap();
    fs::create_dir_all(&archive).unwrap();
    for (name, days) in [("hall-1-seg.mp4", 8), ("hall-2-fill.mp4", 6), ("hall-keep.mp4", 8)] {
        let modified = SystemTime::now() - Duration::from_secs(days * 86_400);
        File::create(archive.join(name)).unwrap().set_modified(modified).unwrap();
    }
    let server = rtsp_server(port, "");
    let _camera = camera(&site.join("clip.mp4"), &address(port, "hall"), &server);

    let gateway = gateway(site);
    wait_until("frames come", || {
        ["hall", "plain"].iter().all(|name| state(&gateway, name)["fps"].as_f64() > Some(0.0))
    });
    let snapshot = |name: &str| pixels(gateway.get(&format!("/cameras/{name}/snapshot.jpg")).ok("image/jpeg"));
    assert!(is_black(&snapshot("hall"), (240, 160)) && !is_black(&snapshot("hall"), (400, 280)));
    assert!(!is_black(&snapshot("plain"), (240, 160)));
    let backdrop = pixels(gateway.get("/cameras/hall/snapshot.jpg?figures=false").ok("image/jpeg"));
    let has_line = |frame: &image::RgbImage| frame[(40, 280)][2].abs_diff(frame[(400, 280)][2]) > 40;
    assert_eq!([has_line(&snapshot("hall")), has_line(&backdrop)], [true, false]);
    assert!(is_black(&backdrop, (240, 160)));
    stop(gateway);

    let (old, new): (Vec<_>, Vec<_>) =
        files_under(&site.join("outputs/cameras")).into_iter().partition(|name| name.len() < 22);
    assert_eq!(old, ["hall/hall-2-fill.mp4", "hall/hall-keep.mp4"]);
    let recorded: Vec<RgbImage> =
        new.iter().flat_map(|name| frames(&site.join("outputs/cameras").join(name))).collect();
    assert!(new.iter().all(|name| name.starts_with("hall/hall-") && name.ends_with("-fill.mp4")), "{new:?}");
    assert!(!recorded.is_empty() && recorded.iter().all(|frame| is_black(frame, (240, 160))));
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn a_camera_with_too_few_frames_to_count_says_so_with_ffmpeg() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let site = folder.path();
    standing_disc(&site.join("clip.mp4"), 240);
    let options = "options = { line = ['in=40,0,40,320'], every = 5 }";
    let text = format!("[[cameras]]\nname = 'hall'\nurl = '{}'\n{options}", address(port, "hall"));
    fs::write(site.join("cameras.toml"), text).unwrap();
    let server = rtsp_server(port, "");
    let _camera = camera(&site.join("clip.mp4"), &address(port, "hall"), &server);

    let gateway = gateway(site);
    gateway.wait_for("camera_too_slow{camera=\"hall\"}", 1.0);
    assert_eq!(state(&gateway, "hall")["warnings"][0]["code"], "low_frame_rate");
    wait_until("the cause is named", || state(&gateway, "hall")["warnings"].to_string().contains("lower `every`"));
    wait_until("the log has the warning", || gateway.log().contains("too few to count"));
}

#[test]
#[ignore = "needs ffmpeg and mediamtx: run scripts/test"]
fn a_server_that_stops_ends_each_stay_with_ffmpeg() {
    let (folder, port, webhook) = (tempfile::tempdir().unwrap(), free_port(), Webhook::start());
    let site = folder.path();
    standing_disc(&site.join("clip.mp4"), 240);
    let entry = format!("[[cameras]]\nname = 'hall'\nurl = '{}'\n", address(port, "hall"));
    let options = "options = { zone = ['front=100,100,400,100,400,300,100,300'] }";
    fs::write(site.join("cameras.toml"), format!("notify = ['{}']\n{entry}{options}", webhook.url())).unwrap();
    let server = rtsp_server(port, "");
    let on_the_air = camera(&site.join("clip.mp4"), &address(port, "hall"), &server);
    let count = |event: &str| webhook.events().iter().filter(|one| one["event"] == event).count();

    let first = gateway(site);
    wait_until("the disc has entered", || count("entry") > 0);
    stop(first);
    drop(on_the_air);
    let _second = gateway(site);
    wait_until("it has left", || count("exit") == count("entry"));
}
