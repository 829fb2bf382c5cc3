//! The model and the result get what a player shows, and nothing that it does not.

use std::fs;
use std::path::Path;

use image::RgbImage;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::predict::{folder, predict};
use crate::redact::with_demo;
use crate::support::clips::{drifting, ffmpeg, frames};
use crate::support::{TEST_SHAPES, class_names, detections};

/// A magenta strip at the right edge, which stands for what must stay unseen.
const SECRET: &str = "drawbox=x=440:w=40:c=magenta:t=fill";

/// A folder with source.mp4, on which these runs of ffmpeg have worked.
fn made(frames: u32, runs: &[&str]) -> TempDir {
    let folder = folder(&[]);
    drifting(&folder.path().join("source.mp4"), frames, &["-an", "-crf", "12"]);
    runs.iter().for_each(|arguments| ffmpeg(folder.path(), arguments));
    folder
}

/// The lines of a video in whose every frame the six shapes are found.
#[track_caller]
fn all_shapes_in(folder: &TempDir, name: &str, [width, height]: [u32; 2]) -> Vec<Value> {
    let (succeeded, lines) = predict(folder, &[name, "--conf=0.5"]);
    assert!(succeeded, "{name}: {lines:?}");
    for line in &lines {
        assert_eq!(class_names(line), TEST_SHAPES, "{name}");
        assert_eq!(line["image"], json!({"width": width, "height": height}), "{name}");
    }
    lines
}

fn redacted(folder: &Path, name: &str) -> Vec<RgbImage> {
    let (succeeded, log) = with_demo(folder, &[name, "--outputs=out", "--conf=1"]);
    assert!(succeeded, "{log}");
    frames(&folder.join("out").join(name))
}

fn shows_secret(frame: &RgbImage) -> bool {
    frame.pixels().filter(|pixel| pixel[0] > 220 && pixel[1] < 40 && pixel[2] > 220).count() > 500
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn frames_keep_their_proportions_and_their_detail_when_the_size_changes_with_ffmpeg() {
    for (first, canvas) in [("transpose=clock", [480, 480]), ("scale=48:32", [480, 320])] {
        let first = format!("-i source.mp4 -vf {first} -c:v libx264 -bf 0 0.ts");
        let folder = made(
            3,
            &[
                &first,
                "-i source.mp4 -c:v libx264 -bf 0 -output_ts_offset 0.3 1.ts",
                "-i concat:0.ts|1.ts -c copy call.mkv",
            ],
        );
        let (succeeded, lines) = predict(&folder, &["call.mkv", "--conf=0.5"]);
        assert!(succeeded && lines.len() == 6 && class_names(&lines[5]) == TEST_SHAPES);
        assert!(redacted(folder.path(), "call.mkv").iter().all(|frame| frame.dimensions() == canvas.into()));
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn pixels_are_made_square_and_the_default_track_is_taken_with_ffmpeg() {
    let still_first = "-f lavfi -i color=navy:160x120:d=0.04 -i source.mp4 -map 0 -map 1 -c:v:0 mjpeg -c:v:1 copy \
        -disposition:v:0 0 -disposition:v:1 default still-first.mkv";
    let folder = made(2, &["-i source.mp4 -vf scale=240:320,setsar=2 squeezed.mp4", still_first]);
    for name in ["squeezed.mp4", "still-first.mkv"] {
        assert_eq!(all_shapes_in(&folder, name, [480, 320]).len(), 2);
        assert_eq!(redacted(folder.path(), name)[1].dimensions(), (480, 320));
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn an_interlaced_frame_has_no_combs_with_ffmpeg() {
    let moving =
        "-f lavfi -i color=black:320x240:r=50:d=0.24[a];color=white:60x240:r=50[b];[a][b]overlay=x=n*20:shortest=1";
    let folder = made(1, &[&format!("{moving} -vf interlace=lowpass=off -flags +ildct+ilme -crf 5 fields.mp4")]);
    let combed = |frame: &RgbImage| (0..320).filter(|&x| frame[(x, 100)][1].abs_diff(frame[(x, 101)][1]) > 128).count();
    assert!(combed(&frames(&folder.path().join("fields.mp4"))[2]) > 30);
    assert_eq!(combed(&redacted(folder.path(), "fields.mp4")[2]), 0);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn what_is_transparent_or_cropped_off_stays_unseen_with_ffmpeg() {
    let keyed =
        format!("-i source.mp4 -vf {SECRET},format=rgba,geq=r='r(X,Y)':g='g(X,Y)':b='b(X,Y)':a='255*lt(X,430)'");
    let folder = made(
        2,
        &[
            &format!("{keyed} -c:v libvpx-vp9 -pix_fmt yuva420p keyed.webm"),
            &format!("{keyed} -c:v prores_ks -profile:v 4444 -pix_fmt yuva444p10le keyed.mov"),
            &format!("-i source.mp4 -vf {SECRET} cropped.mov"),
        ],
    );
    // A clean aperture of 384x320 is added to the sample entry, and so each box around that grows.
    let mut movie = fs::read(folder.path().join("cropped.mov")).unwrap();
    let clap = [40, u32::from_be_bytes(*b"clap"), 384, 1, 320, 1, 0, 1, 0, 1].map(u32::to_be_bytes).concat();
    let mut entry = 0..0;
    for name in [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"] {
        let start = memchr::memmem::rfind(&movie, name).unwrap() - 4;
        let length = u32::from_be_bytes(*movie[start..].first_chunk().unwrap());
        movie[start..start + 4].copy_from_slice(&(length + 40).to_be_bytes());
        entry = start..start + length as usize;
    }
    assert!(shows_secret(&frames(&folder.path().join("cropped.mov"))[0]));
    movie.splice(entry.end..entry.end, clap);
    fs::write(folder.path().join("cropped.mov"), movie).unwrap();

    for (name, width) in [("keyed.webm", 480), ("keyed.mov", 480), ("cropped.mov", 384)] {
        assert!(
            redacted(folder.path(), name).iter().all(|frame| frame.width() == width && !shows_secret(frame)),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_stream_that_lost_bytes_or_starts_midway_and_a_file_with_no_extension_are_read_with_ffmpeg() {
    let folder = made(10, &["-i source.mp4 -vf noise=alls=6:allf=t -c:v libx264 -bf 0 -g 5 whole.ts"]);
    let stream = fs::read(folder.path().join("whole.ts")).unwrap();
    let middle = stream.len() / 2;
    fs::write(folder.path().join("lost.ts"), [&stream[..middle], &stream[middle + 1000..]].concat()).unwrap();
    fs::write(folder.path().join("midway.ts"), &stream[100..]).unwrap();
    fs::copy(folder.path().join("source.mp4"), folder.path().join("download")).unwrap();
    for name in ["lost.ts", "midway.ts", "download"] {
        let (succeeded, log) = with_demo(folder.path(), &[name, "--outputs=out"]);
        let [before, after] = ["", "out"].map(|side| frames(&folder.path().join(side).join(name)).len());
        assert!(succeeded && before == after && after >= 5, "{log}");
        assert_eq!(log.contains("damaged_frames"), name == "lost.ts", "{log}");
    }
}

/// The grey is HDR's reference white in each, and the red a saturated one. Unmapped, both are dull.
#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn hdr_is_mapped_with_or_without_primaries_with_ffmpeg() {
    for (tags, white) in [("smpte2084 -color_primaries bt2020", "94"), ("smpte2084", "94"), ("arib-std-b67", "bf")] {
        let picture = format!("color=0x{white}{white}{white}:64x64:d=0.04,drawbox=w=32:c=0x{white}5050:t=fill");
        let folder = made(1, &[&format!("-f lavfi -i {picture} -pix_fmt yuv420p10le -color_trc {tags} hdr.mp4")]);
        assert!(predict(&folder, &["hdr.mp4", "--conf=1"]).0, "{tags}");
        let frame = frames(&folder.path().join("outputs/hdr-seg.mp4")).remove(0);
        let (red, grey) = (frame[(8, 8)], frame[(56, 8)]);
        assert!(grey[1] > 205 && red[0] > 205 && red[1] < 80, "{tags}: {red:?} and {grey:?}");
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn another_object_in_the_same_place_after_a_cut_has_another_id_with_ffmpeg() {
    let circle = "color=0xd6dcd0:320x240:r=10:d=0.3,format=rgb24,geq=r='if(lt(hypot(X-160,Y-120),60),200,214)':\
        g='if(lt(hypot(X-160,Y-120),60),40,220)':b='if(lt(hypot(X-160,Y-120),60),40,208)'";
    let inside = "lt(2*abs(X-160),Y-60)*lt(Y,180)";
    let triangle =
        format!("color=black:320x240:r=10:d=0.3,format=rgb24,geq=r='20+220*{inside}':g='30+190*{inside}':b=50");
    let folder = made(
        1,
        &[&format!("-f lavfi -i {circle} -f lavfi -i {triangle} -filter_complex concat -pix_fmt yuv420p cut.mp4")],
    );
    let (_, lines) = predict(&folder, &["cut.mp4", "--overlay=none"]);
    let ids = [0, 5].map(|frame| detections(&lines[frame])[0]["track_id"].as_u64());
    assert!(ids == [Some(1), Some(2)], "{ids:?}");
}
