//! Lines, zones, groups and excerpts, by every way in.

use std::fs;
use std::path::Path;

use image::{Rgb, RgbImage};
use serde_json::{Value, json};

use super::route::{lines, upload};
use crate::predict::{folder, predict};
use crate::redact::{is_black, with_demo};
use crate::support::clips::{drifting, ffmpeg, frame_times, frames, probe};
use crate::support::{Gateway, NAMED_DEMO, centre_of, class_names, detections, pixels};

const DOOR: &str = "door=240,0,240,320";
const MIDDLE: &str = "middle=160,100,320,100,320,300,160,300";

/// Forty frames at ten a second, in which a red disc rolls from the left to the right over a tiled floor. In each
/// frame the camera's view is shifted by `shake`.
pub fn rolling_disc(path: &Path, shake: impl Fn(i32) -> [i32; 2]) {
    clip_of(path, |frame| {
        let [shift_x, shift_y] = shake(frame);
        RgbImage::from_fn(480, 320, |x, y| {
            let (x, y) = (x as i32 - shift_x, y as i32 - shift_y);
            let is_disc = (x - 84 - 8 * frame).pow(2) + (y - 160).pow(2) < 40 * 40;
            Rgb(if is_disc { [200, 30, 30] } else { tiled_floor(x, y) })
        })
    });
}

pub fn tiled_floor(x: i32, y: i32) -> [u8; 3] {
    [fastrand::Rng::with_seed(((x + 100) / 12 * 1000 + (y + 100) / 12) as u64).u8(175..235); 3]
}

/// Writes forty frames, at ten a second.
pub fn clip_of(path: &Path, picture: impl Fn(i32) -> RgbImage) {
    let stills = tempfile::tempdir().unwrap();
    (0..40).for_each(|frame| picture(frame).save(stills.path().join(format!("{frame}.bmp"))).unwrap());
    ffmpeg(stills.path(), "-r 10 -i %d.bmp -pix_fmt yuv420p -crf 16 -g 5 -bf 0 clip.mp4");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(stills.path().join("clip.mp4"), path).unwrap();
}

pub fn events(lines: &[Value]) -> Vec<String> {
    let all = lines.iter().flat_map(|line| line["events"].as_array().into_iter().flatten());
    all.map(|event| format!("{} {}", event["name"].as_str().unwrap(), event["event"].as_str().unwrap())).collect()
}

fn table(text: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.records().map(|row| row.unwrap().iter().map(String::from).collect()).collect()
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_way_in_gives_the_same_counts_events_and_tracks_with_ffmpeg() {
    let gateway = Gateway::start(&["--classes=circle"]);
    let clip = gateway.path("inputs/clip.mp4");
    rolling_disc(&clip, |_| [0, 0]);
    let query = format!("line={DOOR}&zone={MIDDLE}");
    let stored = lines(&gateway.get(&format!("/video?file_id=clip.mp4&{query}")));
    let uploaded = lines(&upload(&gateway, &query, fs::read(&clip).unwrap()));
    let folder = folder(&[]);
    let flags = [clip.to_str().unwrap(), "--classes=circle", "--line", DOOR, "--zone", MIDDLE];
    let (succeeded, printed) = predict(&folder, &flags);
    assert!(succeeded);

    let counts = &stored[40]["counts"];
    let crossings = json!({"to_right": 0, "to_left": 1, "classes": {"circle": {"to_right": 0, "to_left": 1}}});
    let stays = json!({"entered": 1, "most_at_once": 1, "mean_seconds": 2.0, "classes": {"circle": 1}});
    assert_eq!(*counts, json!({"lines": {"door": crossings}, "zones": {"middle": stays}}));
    for lines in [&stored, &uploaded, &printed] {
        assert_eq!(events(lines), ["middle entry", "door to_left", "middle exit"]);
        assert!(lines.iter().all(|line| line.get("camera").is_none()));
    }
    let written = |name: &str| fs::read_to_string(folder.path().join("outputs").join(name)).unwrap();
    for (field, name) in
        [("counts_url", "clip-counts.json"), ("events_url", "clip-events.csv"), ("tracks_url", "clip-tracks.csv")]
    {
        assert_eq!(stored[40][field], format!("/outputs/{name}"));
        for last in [&stored[40], &uploaded[40]] {
            let file = gateway.request(reqwest::Method::GET, last[field].as_str().unwrap()).send().unwrap();
            assert_eq!(file.text().unwrap(), written(name));
        }
    }
    assert_eq!(serde_json::from_str::<Value>(&written("clip-counts.json")).unwrap(), *counts);
    let rows = table(&written("clip-events.csv"));
    assert_eq!(rows[0], ["time", "frame", "name", "event", "track", "class", "seconds_inside"]);
    // The disc's centre is 4 pixels before the line in one frame, and 4 past it in the next.
    assert!(rows[2][..2] == ["1.9", "19"] || rows[2][..2] == ["2", "20"], "{rows:?}");
    assert_eq!(rows[2][2..], ["door", "to_left", "1", "circle", ""]);
    assert_eq!(table(&written("clip-tracks.csv"))[1], ["1", "circle", "0", "3.9", "2"]);

    let [red, green, blue] = frames(&folder.path().join("outputs/clip-seg.mp4"))[0][(240, 60)].0;
    assert!(red > 200 && green > 200 && blue < 130, "the line is not drawn");
    let again = [&flags[..], &["--skip-existing"]].concat();
    assert_eq!(predict(&folder, &again).1.len(), 1);
    fs::remove_file(folder.path().join("outputs/clip-counts.json")).unwrap();
    assert_eq!(predict(&folder, &again).1.len(), 40);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn lines_and_hidden_zones_stay_in_the_scene_when_the_camera_shakes_with_ffmpeg() {
    let folder = folder(&[]);
    let shake = |frame: i32| [[0, 0], [30, -12], [34, 10], [-28, 14], [-32, -16]][frame as usize % 5];
    rolling_disc(&folder.path().join("clip.mp4"), shake);
    let (succeeded, printed) = predict(&folder, &["clip.mp4", "--classes=circle", "--line", DOOR, "--overlay=none"]);
    assert!(succeeded);
    assert_eq!(events(&printed), ["door to_left"]);
    for (frame, line) in (0..).zip(&printed).filter(|(frame, _)| frame % 5 > 0) {
        assert_eq!(line["detections"][0]["track_id"], 1);
        let shifts = [0, 1].map(|axis| line["camera"][axis][2].as_f64().unwrap() - f64::from(shake(frame)[axis]));
        assert!(shifts.iter().all(|error| error.abs() < 1.0), "{line}");
    }

    let flags = ["clip.mp4", "--outputs=out", "--classes=star", "--conf=0.9", "--zone=60,40,80,40,80,60,60,60"];
    assert!(with_demo(folder.path(), &flags).0);
    for (frame, picture) in (0..).zip(frames(&folder.path().join("out/clip.mp4"))) {
        let [x, y] = shake(frame).map(|shift| shift as i64);
        assert!(
            is_black(&picture, ((70 + x) as u32, (50 + y) as u32))
                && !is_black(&picture, ((90 + x) as u32, (50 + y) as u32))
        );
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn names_stay_text_in_a_spreadsheet_with_ffmpeg() {
    let folder = folder(&[]);
    rolling_disc(&folder.path().join("clip.mp4"), |_| [0, 0]);
    let flags =
        ["clip.mp4", "--line", "=SUM(A1), \"Tür\"=240,0,240,320", "--group=@round=circle,ring", "--classes=@round"];
    assert!(predict(&folder, &[&flags[..], &["--overlay=none"]].concat()).0);
    let rows = table(&fs::read_to_string(folder.path().join("outputs/clip-events.csv")).unwrap());
    assert_eq!([&rows[1][2], &rows[1][5]], ["'=SUM(A1), \"Tür\"", "'@round"]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_figure_outside_the_frame_is_refused_before_any_work_with_ffmpeg() {
    let gateway = Gateway::start(&[]);
    drifting(&gateway.path("inputs/clip.mp4"), 3, &[]);
    for (query, words) in [
        ("line=door=384,0,384,576", "\"door\" has the point 384,576, which lies outside the frame of 480x320"),
        ("zone=a=-1,0,9,0,9,9", "outside the frame of 480x320"),
        ("line=door=1,2,3", "two different points"),
        ("line=door=0.5,0,0.5,1", "points are in pixels"),
        ("dwell=queue=30", "no zone has that name"),
        ("camera_motion=tilt", "one of shake, pan, none"),
        ("group=a=circle,cow", "no class \"cow\""),
        ("start=2&end=1", "end must be later"),
        ("start=60", "no frame from start to end"),
    ] {
        gateway.get(&format!("/video?file_id=clip.mp4&{query}")).is_error(400, "bad_option", words);
    }
    assert_eq!(gateway.outputs(), [""; 0]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn an_excerpt_keeps_the_sources_numbers_and_has_only_its_own_sound_with_ffmpeg() {
    let folder = folder(&[]);
    drifting(&folder.path().join("clip.mp4"), 40, &[]);
    for (render, result) in [("overlay", "clip-seg.mp4"), ("fill", "clip-fill.mp4")] {
        let (succeeded, lines) =
            predict(&folder, &["clip.mp4", "--start=1.2", "--end=2.4", "--every=3", "--render", render, NAMED_DEMO]);
        assert!(succeeded);
        let places: Vec<Value> = lines.iter().map(|line| json!([line["frame"], line["time"]])).collect();
        assert_eq!(Value::from(places), json!([[12, 1.2], [15, 1.5], [18, 1.8], [21, 2.1]]));
        let probed = probe(&folder.path().join("outputs").join(result));
        super::assert_same_times(&frame_times(&probed), &[0.0, 0.3, 0.6, 0.9]);
        let sound: f64 = probed["streams"][1]["duration"].as_str().unwrap().parse().unwrap();
        assert!((sound - 1.2).abs() < 0.1, "{sound}");
    }
}

#[test]
fn a_zone_counts_what_a_picture_holds_and_a_hiding_render_hides_all_of_it() {
    let gateway = Gateway::start(&[]);
    let report = gateway.get("/inference?zone=left=0,0,480,0,480,640,0,640&zone=corner=0,0,9,0,0,9").json();
    let on_the_left = |one: &&Value| one["box"]["x1"].as_f64().unwrap() + one["box"]["x2"].as_f64().unwrap() < 960.0;
    let expected = detections(&report).iter().filter(on_the_left).count();
    assert!((1..6).contains(&expected));
    assert_eq!(
        [&report["counts"]["zones"]["left"]["entered"], &report["counts"]["zones"]["corner"]["entered"]],
        [expected, 0]
    );
    gateway.get("/inference?zone=0,0,961,0,0,9").is_error(400, "bad_option", "outside the picture of 960x640");

    let hidden = pixels(gateway.get("/inference?format=png&render=fill&zone=0,0,20,0,20,20,0,20").ok("image/png"));
    assert!(
        is_black(&hidden, (19, 19)) && !is_black(&hidden, (20, 19)) && is_black(&hidden, centre_of(&report, "circle"))
    );
}

#[test]
fn redact_hides_a_zone_in_a_picture_that_keeps_its_own_depth() {
    let folder = folder(&[]);
    image::ImageBuffer::from_pixel(64, 64, Rgb([50_000u16; 3])).save(folder.path().join("deep.png")).unwrap();
    assert!(with_demo(folder.path(), &["deep.png", "--outputs=out", "--conf=0.9", "--zone=0,0,20,0,20,20,0,20"]).0);
    let result = image::open(folder.path().join("out/deep.png")).unwrap().into_rgb16();
    assert_eq!([result[(19, 19)].0, result[(20, 19)].0], [[0; 3], [50_000; 3]]);
}

#[test]
fn a_group_is_reported_and_chosen_by_its_name() {
    let gateway = Gateway::start(&[]);
    let plain = class_names(&gateway.get("/inference").json());
    let round = plain.iter().filter(|name| ["circle", "ring"].contains(&name.as_str())).count();
    let report = gateway.get("/inference?group=round=circle,ring&classes=round").json();
    assert_eq!(class_names(&report), vec!["round"; round]);
    gateway.get("/inference?group=a=circle&group=b=circle,ring").is_error(400, "bad_option", "in two groups");
    gateway.get("/inference?group=star=circle,ring").is_error(400, "bad_option", "name of another class");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_long_stay_gives_one_dwell_event_by_every_way_in_with_ffmpeg() {
    let gateway = Gateway::start(&["--classes=circle"]);
    let clip = gateway.path("inputs/clip.mp4");
    rolling_disc(&clip, |_| [0, 0]);
    let served = lines(&gateway.get(&format!("/video?file_id=clip.mp4&zone={MIDDLE}&dwell=middle=1.5")));
    let folder = folder(&[]);
    let (_, printed) =
        predict(&folder, &[clip.to_str().unwrap(), "--classes=circle", "--zone", MIDDLE, "--dwell=middle=1.5"]);
    for lines in [served, printed] {
        assert_eq!(events(&lines), ["middle entry", "middle dwell", "middle exit"]);
    }
    let rows = table(&fs::read_to_string(folder.path().join("outputs/clip-events.csv")).unwrap());
    assert_eq!([&rows[2][3], &rows[2][6]], ["dwell", "1.5"]);
}
