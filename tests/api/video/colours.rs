//! seggate converts ordinary video to RGB itself, and must agree with ffmpeg.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use serde_json::Value;
use tempfile::TempDir;

use crate::predict::{folder, predict};
use crate::support::clips::{drifting, ffmpeg, frames};

/// Saturated colours, which change so slowly that the chroma's resampling matters little.
const GRADIENT: &str = "-f lavfi -i color=s=322x242:r=10,format=gbrp,geq=r=255*X/W:g=255*Y/H:b=255-255*X/W";

/// The frames as seggate has them, with nothing drawn on them.
fn seen(folder: &TempDir, name: &str) -> Vec<RgbImage> {
    let (succeeded, lines) = predict(folder, &[name, "--conf=1", "--overlay=inline"]);
    assert!(succeeded, "{name}: {lines:?}");
    let picture = |line: &Value| {
        let base64 = line["overlay_base64"].as_str().unwrap();
        image::load_from_memory(&BASE64_STANDARD.decode(base64).unwrap()).unwrap().into_rgb8()
    };
    lines.iter().map(picture).collect()
}

/// ffmpeg's own conversion is a few levels off, most of all at odd sizes.
#[track_caller]
fn assert_same_colours(found: &[RgbImage], expected: &[RgbImage], name: &str) {
    assert_eq!(found.len(), expected.len(), "{name}");
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found.dimensions(), expected.dimensions(), "{name}");
        let worst = found.iter().zip(expected.iter()).map(|(one, other)| one.abs_diff(*other)).max().unwrap();
        assert!(worst <= 6, "{name} is {worst} levels off");
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn each_matrix_and_range_gives_ffmpegs_own_colours_with_ffmpeg() {
    let folder = folder(&[]);
    for matrix in ["unknown", "smpte170m", "bt709", "bt2020nc", "smpte240m"] {
        for range in ["tv", "pc"] {
            let name = format!("{matrix}-{range}.mkv");
            // H.264 in the full range is decoded as yuvj420p, and FFV1 as yuv420p, which may have odd sides.
            let codec = if matrix == "bt709" { "-c:v libx264" } else { "-s 321x241 -c:v ffv1" };
            let tags = format!("-pix_fmt yuv420p -colorspace {matrix} -color_range {range}");
            ffmpeg(folder.path(), &format!("{GRADIENT} -frames 1 {codec} {tags} {name}"));
            assert_same_colours(&seen(&folder, &name), &frames(&folder.path().join(&name)), &name);
        }
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn colours_stay_right_when_the_matrix_the_range_and_the_format_change_midway_with_ffmpeg() {
    let folder = folder(&[]);
    let parts = [
        "yuv420p -colorspace bt709",
        "yuv420p -colorspace smpte170m",
        "yuvj420p -colorspace smpte170m",
        "yuv444p -colorspace smpte170m",
        "yuv420p -colorspace bt709",
    ];
    let (mut whole, mut expected) = (Vec::new(), Vec::new());
    for (index, part) in parts.iter().enumerate() {
        // ffprobe reports the format of the seventh frame, which must lie in the first part.
        let codec = format!("-frames 8 -c:v libx264 -crf 1 -bf 0 -output_ts_offset {index}");
        ffmpeg(folder.path(), &format!("{GRADIENT} -pix_fmt {part} {codec} part.ts"));
        whole.extend(fs::read(folder.path().join("part.ts")).unwrap());
        expected.extend(frames(&folder.path().join("part.ts")));
    }
    fs::write(folder.path().join("whole.ts"), whole).unwrap();
    assert_same_colours(&seen(&folder, "whole.ts"), &expected, "whole.ts");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_run_that_draws_nothing_finds_the_same_as_one_that_draws_with_ffmpeg() {
    let folder = folder(&[]);
    drifting(&folder.path().join("source.mp4"), 4, &["-an", "-s", "1920x1280", "-preset", "ultrafast"]);
    let found = |overlay: &str| -> Vec<Value> {
        let (succeeded, lines) = predict(&folder, &["source.mp4", "--conf=0.5", overlay]);
        assert!(succeeded, "{lines:?}");
        lines.iter().map(|line| line["detections"].clone()).collect()
    };
    let undrawn = found("--overlay=none");
    assert_eq!(undrawn[3].as_array().unwrap().len(), 6);
    assert_eq!(undrawn, found("--overlay=file"));
}
