//! Tracks through changes of light, and of objects that move fast.

use image::{Rgb, RgbImage};
use serde_json::Value;

use super::counting::{clip_of, events, tiled_floor};
use crate::predict::{folder, predict};

/// The lines of a clip of one red disc. `disc` gives the x of its centre in each frame, and the frame's brightness.
fn lines_of(figure: &str, disc: impl Fn(i32) -> (i32, f32)) -> Vec<Value> {
    let folder = folder(&[]);
    clip_of(&folder.path().join("clip.mp4"), |frame| {
        let (centre, light) = disc(frame);
        RgbImage::from_fn(480, 320, |x, y| {
            let (x, y) = (x as i32, y as i32);
            let colour =
                if (x - centre).pow(2) + (y - 160).pow(2) < 32 * 32 { [200, 30, 30] } else { tiled_floor(x, y) };
            Rgb(colour.map(|level| (f32::from(level) * light) as u8))
        })
    });
    let (succeeded, lines) = predict(&folder, &["clip.mp4", "--classes=circle", figure, "--overlay=none"]);
    assert!(succeeded);
    lines
}

fn warnings(lines: &[Value]) -> Vec<&Value> {
    lines.iter().flat_map(|line| line["warnings"].as_array().into_iter().flatten()).map(|one| &one["code"]).collect()
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_parked_object_enters_once_however_the_light_changes_with_ffmpeg() {
    let light = |frame: i32| [1.0, 0.7, 1.0, 0.5][frame as usize / 10];
    assert_eq!(events(&lines_of("--zone=z=100,100,400,100,400,300,100,300", |frame| (240, light(frame)))), ["z entry"]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn an_object_that_moves_by_more_than_its_width_in_a_frame_is_counted_with_ffmpeg() {
    let lines = lines_of("--line=door=240,0,240,320", |frame| (75 * frame - 400, 1.0));
    assert_eq!(events(&lines), ["door to_left"]);
    assert!(warnings(&lines).is_empty());
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn objects_that_are_too_fast_for_the_frame_rate_give_a_warning_with_ffmpeg() {
    let lines = lines_of("--line=door=140,0,140,320", |frame| (frame % 3 * 200 + 40, 1.0));
    assert_eq!(warnings(&lines), ["objects_too_fast"]);
}
