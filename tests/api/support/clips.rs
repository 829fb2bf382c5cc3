//! Videos of inputs/test.png, made and read by the real ffmpeg.

use std::path::Path;
use std::process::Command;

use image::RgbImage;
use serde_json::Value;

use super::{in_repo, output_of};

/// Runs ffmpeg in `folder`. The arguments are separated by spaces.
#[track_caller]
pub fn ffmpeg(folder: &Path, arguments: &str) {
    output_of(Command::new("ffmpeg").current_dir(folder).args(["-v", "error", "-y"]).args(arguments.split(' ')));
}

/// The six shapes drift over 480x320 pixels, at 10 frames a second. `more` are further arguments for the output.
#[track_caller]
pub fn drifting(path: &Path, frames: u32, more: &[&str]) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let drift = "scale=490:330,crop=480:320:'5+5*sin(n/3)':'5+5*cos(n/3)',format=yuv420p";
    let mut command = Command::new("ffmpeg");
    command.args(["-v", "error", "-y", "-loop", "1", "-r", "10", "-i", &in_repo("inputs/test.png")]);
    command.args(["-f", "lavfi", "-i", "sine", "-vf", drift, "-t", &format!("{}", f64::from(frames) / 10.0)]);
    output_of(command.args(more).arg(path));
}

/// What ffprobe says of its streams, its format and its frames.
pub fn probe(path: &Path) -> Value {
    let mut command = Command::new("ffprobe");
    command.args(["-v", "error", "-of", "json", "-show_streams", "-show_format"]);
    command.args(["-show_entries", "frame=stream_index,best_effort_timestamp_time"]).arg(path);
    serde_json::from_str(&output_of(&mut command)).unwrap()
}

/// Those of its first video track, in seconds.
pub fn frame_times(probed: &Value) -> Vec<f64> {
    let video = probed["streams"].as_array().unwrap().iter().find(|stream| stream["codec_type"] == "video").unwrap();
    let frames = probed["frames"].as_array().unwrap().iter().filter(|frame| frame["stream_index"] == video["index"]);
    frames.map(|frame| frame["best_effort_timestamp_time"].as_str().unwrap().parse().unwrap()).collect()
}

pub fn codecs(probed: &Value) -> Vec<&str> {
    probed["streams"].as_array().unwrap().iter().filter_map(|stream| stream["codec_name"].as_str()).collect()
}

/// Its frames, upright.
pub fn frames(path: &Path) -> Vec<RgbImage> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(path, folder.path().join("clip")).unwrap();
    ffmpeg(folder.path(), "-i clip -fps_mode passthrough -pix_fmt bgr24 %d.bmp");
    (1..).map_while(|number| Some(image::open(folder.path().join(format!("{number}.bmp"))).ok()?.into_rgb8())).collect()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
