//! Clips from real phones and cameras.

use std::fs;

use serde_json::{Value, json};

use super::answers::model;
use crate::jobs::{fetch, once, submit};
use crate::predict::{folder, predict};
use crate::support::clips::{codecs, frame_times, probe};
use crate::support::{Gateway, data, onnxruntime};
use crate::video::assert_same_times;

#[test]
#[ignore = "needs ffmpeg and SEGGATE_TEST_DATA: run scripts/test"]
fn phone_clips_come_out_upright_with_their_sound_and_their_times_with_ffmpeg() {
    for name in ["iphone-hdr.MOV", "pixel-variable-rate.mp4"] {
        let (folder, path) = (folder(&[]), data(&format!("video/phone/{name}")));
        let (succeeded, lines) = predict(&folder, &[path.to_str().unwrap()]);
        assert!(succeeded, "{:?}", lines.last());
        let [source, result] =
            [path, folder.path().join(lines[0]["output"].as_str().unwrap())].map(|path| probe(&path));
        assert_same_times(&frame_times(&result), &frame_times(&source));
        assert_eq!(codecs(&result).contains(&"aac"), codecs(&source).contains(&"aac"));

        let video = source["streams"].as_array().unwrap().iter().find(|one| one["codec_type"] == "video").unwrap();
        let mut turns =
            video["side_data_list"].as_array().into_iter().flatten().filter_map(|data| data["rotation"].as_i64());
        let sides = if turns.any(|degrees| degrees % 180 != 0) { ["height", "width"] } else { ["width", "height"] };
        let ours = &result["streams"][0];
        assert_eq!([&ours["width"], &ours["height"]], sides.map(|side| &video[side]));
        assert_eq!([&ours["pix_fmt"], &ours["color_transfer"]], [&json!("yuv420p"), &json!("bt709")]);
    }
}

/// From above, the model takes these cars for phones, trains and buses in turn.
#[test]
#[ignore = "needs ffmpeg and SEGGATE_TEST_DATA: run scripts/test"]
fn each_of_four_cars_counts_once_with_ffmpeg() {
    let (folder, clip) = (folder(&[]), data("video/cars.mp4"));
    let model = ["--model", &model("yolov8n-seg"), "--onnxruntime", &onnxruntime(), "--engine-threads=1"];
    let flags = ["--group=vehicle=car,truck,bus", "--classes=vehicle", "--line=road=0,216,768,216", "--overlay=none"];
    assert!(predict(&folder, &[&[clip.to_str().unwrap()], &model[..], &flags].concat()).0);
    let counts: Value =
        serde_json::from_slice(&fs::read(folder.path().join("outputs/cars-counts.json")).unwrap()).unwrap();
    assert_eq!(counts["lines"]["road"]["classes"], json!({"vehicle": {"to_right": 2, "to_left": 2}}));
}

#[test]
#[ignore = "needs ffmpeg and SEGGATE_TEST_DATA: run scripts/test"]
fn a_blurred_video_has_the_counts_of_its_overlay_by_the_command_and_as_a_job_with_ffmpeg() {
    let (folder, clip) = (folder(&[]), data("video/pets.avi"));
    let model = ["--model", &model("yolov8n-seg"), "--onnxruntime", &onnxruntime()];
    let options = ["line=door=384,0,384,576", "zone=road=300,150,600,150,600,350,300,350", "end=6"];
    let files_of = |render: &str| {
        let flags = options.map(|option| format!("--{option}"));
        let own = [clip.to_str().unwrap(), "--render", render, "--outputs", render];
        assert!(predict(&folder, &[&own[..], &model, &flags.each_ref().map(String::as_str)].concat()).0);
        ["counts.json", "events.csv", "tracks.csv"]
            .map(|name| fs::read_to_string(folder.path().join(format!("{render}/pets-{name}"))).unwrap())
    };
    let expected = files_of("overlay");
    assert!(expected[1].lines().count() > 2);
    assert_eq!(files_of("blur"), expected);

    let gateway = Gateway::start(&model);
    let job = submit(&gateway, &format!("render=blur&{}", options.join("&")), &fs::read(&clip).unwrap());
    let status = once("done", &gateway, &job);
    let text = |field| String::from_utf8(fetch(&gateway, &status, field).body.to_vec()).unwrap();
    assert_eq!(["counts_url", "events_url", "tracks_url"].map(text), expected);
}
