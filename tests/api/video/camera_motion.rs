//! What lines and zones do when the whole view moves.

use std::path::Path;

use image::{Rgb, RgbImage};
use serde_json::Value;

use super::counting::{clip_of, events, tiled_floor};
use crate::predict::{folder, predict};
use crate::redact::{is_black, with_demo};
use crate::support::clips::frames;

/// Forty frames in which a tiled surface fills the view and moves to the right by 8 pixels in each. One red disc lies on
/// it. That is a belt under a fixed camera, or a pan over a floor.
fn moving_surface(path: &Path) {
    clip_of(path, |frame| {
        RgbImage::from_fn(480, 320, |x, y| {
            let (x, y) = (x as i32 - 8 * frame, y as i32);
            Rgb(if (x - 164).pow(2) + (y - 160).pow(2) < 40 * 40 { [200, 30, 30] } else { tiled_floor(x + 400, y) })
        })
    });
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_belt_carries_a_line_along_only_if_it_is_called_a_pan_with_ffmpeg() {
    let folder = folder(&[]);
    moving_surface(&folder.path().join("clip.mp4"));
    let run = |more: &[&str]| {
        let flags = [&["clip.mp4", "--classes=circle", "--line=door=240,0,240,320", "--overlay=none"], more].concat();
        let (succeeded, lines) = predict(&folder, &flags);
        assert!(succeeded);
        lines
    };
    let warnings = |lines: &[Value]| -> Vec<Value> {
        lines.iter().flat_map(|line| line["warnings"].as_array().into_iter().flatten().cloned()).collect()
    };
    let [shake, none, pan] = [run(&[]), run(&["--camera-motion=none"]), run(&["--camera-motion=pan"])];
    for fixed in [&shake, &none] {
        assert_eq!(events(fixed), ["door to_left"]);
        assert!(fixed.iter().all(|line| line.get("camera").is_none()));
    }
    let [warning] = &warnings(&shake)[..] else { panic!("{:?}", warnings(&shake)) };
    assert!(warning["code"] == "view_moves" && warning["message"].as_str().unwrap().contains("camera_motion=pan"));
    assert!(warnings(&none).is_empty() && warnings(&pan).is_empty() && events(&pan).is_empty());
    assert!((pan[39]["camera"][0][2].as_f64().unwrap() - 312.0).abs() < 4.0, "{}", pan[39]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_zone_is_hidden_where_a_pan_carries_it_unless_the_camera_is_called_fixed_with_ffmpeg() {
    let folder = folder(&[]);
    moving_surface(&folder.path().join("clip.mp4"));
    for (camera_motion, is_carried) in [("shake", true), ("none", false)] {
        let zone = "--zone=20,20,60,20,60,60,20,60";
        let flags = ["clip.mp4", "--classes=star", "--conf=0.9", zone, "--camera-motion", camera_motion];
        assert!(with_demo(folder.path(), &[&flags[..], &["--outputs", camera_motion]].concat()).0);
        let last = frames(&folder.path().join(camera_motion).join("clip.mp4")).pop().unwrap();
        assert_eq!([is_black(&last, (40, 40)), is_black(&last, (352, 40))], [true, is_carried]);
    }
}
