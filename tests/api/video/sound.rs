//! A result has the sound that a player plays, whatever its codec.

use std::fs;
use std::path::Path;

use crate::predict::{folder, predict};
use crate::redact::with_demo;
use crate::support::clips::{drifting, ffmpeg};

const RATE: usize = 8000;

/// The pitch of each whole quarter of a second in the file, whether or not its edit list plays that.
fn pitches(folder: &Path, name: &str) -> Vec<usize> {
    let everything = if name.ends_with(".mp4") { "-ignore_editlist 1 " } else { "" };
    ffmpeg(folder, &format!("{everything}-i {name} -ac 1 -ar {RATE} -f s8 sound.raw"));
    let samples = fs::read(folder.join("sound.raw")).unwrap();
    let rises = |part: &[u8]| part.windows(2).filter(|pair| (pair[0] as i8) < 0 && pair[1] as i8 >= 0).count();
    samples.chunks_exact(RATE / 4).map(|quarter| 4 * rises(quarter)).collect()
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn sound_that_the_container_will_not_take_is_encoded_anew_and_an_unknown_track_is_passed_over_with_ffmpeg() {
    let folder = folder(&[]);
    let root = folder.path();
    drifting(&root.join("source.mp4"), 10, &[]);
    for arguments in [
        "-c:a pcm_s16be -f mov -brand XAVC pcm.mp4",
        "-c:a pcm_alaw -ar 8000 -f mov alaw.mp4",
        "-c:a flac -strict experimental flac.mp4",
        "-c:a pcm_bluray -ar 48000 -ac 2 -mpegts_m2ts_mode 1 camcorder.m2ts",
        "-map 0:v -map 0:a -map 0:a -c:a:0 alac -c:a:1 aac unknown.mov",
    ] {
        ffmpeg(root, &format!("-i source.mp4 -c:v copy {arguments}"));
    }
    let mut movie = fs::read(root.join("unknown.mov")).unwrap();
    while let Some(at) = memchr::memmem::find(&movie, b"alac") {
        movie[at..at + 4].copy_from_slice(b"apac");
    }
    fs::write(root.join("unknown.mov"), movie).unwrap();

    for name in ["pcm.mp4", "alaw.mp4", "flac.mp4", "camcorder.m2ts", "unknown.mov"] {
        let (succeeded, log) = with_demo(root, &[name, "--outputs=out"]);
        assert!(succeeded, "{log}");
        let (_, lines) = predict(root, &[name]);
        for result in [&format!("out/{name}"), lines[9]["output"].as_str().unwrap()] {
            assert!(pitches(root, result)[2].abs_diff(440) < 10, "{result}");
        }
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn sound_that_was_trimmed_away_is_not_in_the_result_with_ffmpeg() {
    let folder = folder(&[]);
    let root = folder.path();
    let high_then_low = "aevalsrc='sin(2*PI*if(lt(t,1),2000,300)*t)/2':d=2:s=48000";
    ffmpeg(root, &format!("-f lavfi -i color=gray:64x64:r=10:d=2 -f lavfi -i {high_then_low} -g 100 whole.mp4"));
    ffmpeg(root, "-ss 1.05 -i whole.mp4 -c copy trimmed.mp4");
    assert!(pitches(root, "trimmed.mp4")[1] > 1900 && with_demo(root, &["trimmed.mp4", "--outputs=out"]).0);
    let left = pitches(root, "out/trimmed.mp4");
    assert!(left.len() >= 3 && left.iter().all(|&pitch| pitch < 700), "{left:?}");
}
