//! `seggate predict` on video files.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::Value;

use crate::predict::{folder, predict};
use crate::support::clips::{codecs, drifting, ffmpeg, frame_times, frames, json_lines, probe};
use crate::support::{TEST_SHAPES, class_names, detections, files_under, in_repo, seggate};

fn times(lines: &[Value]) -> Vec<f64> {
    lines.iter().map(|line| line["time"].as_f64().unwrap()).collect()
}

#[track_caller]
pub fn assert_same_times(ours: &[f64], theirs: &[f64]) {
    let is_same = ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 0.001);
    assert!(is_same && !ours.is_empty(), "{ours:?} and {theirs:?}");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn each_frame_has_a_line_and_each_object_one_track_with_ffmpeg() {
    let folder = folder(&[]);
    drifting(&folder.path().join("clip.mp4"), 12, &[]);
    let (succeeded, lines) = predict(&folder, &["clip.mp4", "--conf=0.6"]);
    assert!(succeeded && lines.iter().map(|line| line["frame"].as_u64().unwrap()).eq(0..12));
    assert!(lines.iter().all(|line| class_names(line) == TEST_SHAPES));
    let track = |found: &Value| (found["track_id"].as_u64().unwrap(), found["class_name"].to_string());
    assert_eq!(lines.iter().flat_map(detections).map(track).collect::<BTreeSet<_>>().len(), 6);

    let result = probe(&folder.path().join("outputs/clip-seg.mp4"));
    assert_eq!(codecs(&result), ["h264", "aac"]);
    assert_same_times(&frame_times(&result), &times(&lines));

    assert!(predict(&folder, &["clip.mp4", "--conf=0.6", "--format=mot"]).0);
    let rows = fs::read_to_string(folder.path().join("outputs/clip.txt")).unwrap();
    assert!(rows.starts_with("1,1,") && rows.lines().count() == 72, "{rows}");
    assert_eq!(predict(&folder, &["clip.mp4", "--conf=0.6", "--skip-existing"]).1[0]["skipped"], true);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_turned_uneven_ten_bit_clip_comes_out_upright_with_its_own_times_with_ffmpeg() {
    let folder = folder(&[]);
    drifting(&folder.path().join("even.mp4"), 12, &["-an"]);
    let uneven = "-vf select='mod(n,4)-1',crop=479:319,format=yuv444p10le -fps_mode passthrough";
    ffmpeg(folder.path(), &format!("-i even.mp4 {uneven} uneven.mov"));
    // The matrix in the track's header turns it by a quarter. ffmpeg's flag for that differs between versions.
    let mut file = fs::read(folder.path().join("uneven.mov")).unwrap();
    let matrix = memchr::memmem::rfind(&file, b"tkhd").unwrap() + 44;
    file[matrix..][..20].copy_from_slice(&[0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).concat());
    fs::write(folder.path().join("phone.mov"), file).unwrap();

    let (succeeded, lines) = predict(&folder, &["phone.mov", "--conf=1"]);
    let [source, result] = ["phone.mov", "outputs/phone-seg.mp4"].map(|name| folder.path().join(name));
    assert!(
        succeeded && lines.len() == 9 && lines[0]["image"]["height"].as_u64() > lines[0]["image"]["width"].as_u64()
    );
    assert_same_times(&times(&lines), &frame_times(&probe(&source)));
    assert_same_times(&times(&lines), &frame_times(&probe(&result)));
    assert_eq!(probe(&result)["streams"][0]["pix_fmt"], "yuv420p");
    let [before, after] = [source, result].map(|path| frames(&path).remove(0));
    let differences = before.enumerate_pixels().map(|(x, y, pixel)| u64::from(pixel[1].abs_diff(after[(x, y)][1])));
    assert!(differences.sum::<u64>() < 4 * u64::from(before.width() * before.height()));
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_cut_file_is_an_error_and_leaves_no_result_with_ffmpeg() {
    for (name, flags) in
        [("a.mp4", &["-movflags", "+faststart"][..]), ("b.mp4", &[]), ("a.mkv", &[]), ("a.avi", &[]), ("a.ts", &[])]
    {
        let folder = folder(&[]);
        let path = folder.path().join(name);
        drifting(&path, 20, flags);
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() * 3 / 4 + 1]).unwrap();
        let (succeeded, lines) = predict(&folder, &[name]);
        assert!(!succeeded && lines.last().unwrap()["code"] == "damaged_video", "{name}: {:?}", lines.last());
        assert_eq!(files_under(&folder.path().join("outputs")), [""; 0]);
    }
}

#[test]
fn videos_in_folders_are_counted_and_a_missing_ffmpeg_is_named() {
    let folder = folder(&["in/a.png"]);
    fs::write(folder.path().join("in/clip.mp4"), b"\0\0\0\x18ftypisom and so on").unwrap();
    let output = seggate(folder.path()).args(["predict", "in"]).output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("passed over 1 video"));

    let (succeeded, lines) = predict(&folder, &["in", "--videos", "--ffmpeg=./missing/ffmpeg"]);
    assert!(!succeeded && lines[1]["code"] == "ffmpeg_missing");
    assert!(lines[1]["error"].as_str().unwrap().contains("apt install ffmpeg"));
}

#[test]
fn several_jpegs_in_a_pipe_get_a_warning() {
    let folder = folder(&[]);
    let jpeg = fs::read(in_repo("inputs/astronaut.jpg")).unwrap();
    for (count, warning) in [(1, None), (3, Some("more_pictures"))] {
        let mut command = seggate(folder.path());
        let mut child = command.args(["predict", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&jpeg.repeat(count)).unwrap();
        let lines = json_lines(std::str::from_utf8(&child.wait_with_output().unwrap().stdout).unwrap());
        assert_eq!(lines[0]["warnings"][0]["code"].as_str(), warning);
    }
}
