//! `margin`, `render=fill` and `seggate redact`.

use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use image::codecs::gif::GifEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::{Frame, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, RgbImage, RgbaImage};
use tonic::Status;

use crate::predict::folder;
use crate::support::clips::{codecs, drifting, ffmpeg, frames, probe};
use crate::support::fake::{self, Backend};
use crate::support::{Gateway, TEST_PNG, centre_of, files_under, in_repo, pixels, png, seggate};

/// Whether it succeeded, and its log.
pub fn redact(folder: &Path, arguments: &[&str]) -> (bool, String) {
    let output = seggate(folder).arg("redact").args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

pub fn with_demo(folder: &Path, arguments: &[&str]) -> (bool, String) {
    redact(folder, &[arguments, &["--model", &in_repo("models/demo.onnx"), "--render=fill"]].concat())
}

pub fn is_black(picture: &RgbImage, at: (u32, u32)) -> bool {
    picture[at].0.iter().all(|&level| level < 20)
}

#[test]
fn a_margin_grows_what_is_filled_by_a_share_of_the_box() {
    let gateway = fake::gateway(&[], |_| Ok(fake::reply(&[fake::CENTRED])));
    let white = png(RgbImage::from_pixel(640, 640, [255; 3].into()));
    for (margin, width) in [("0", 64), ("0.25", 96)] {
        let filled =
            pixels(gateway.post(&format!("render=fill&format=png&margin={margin}"), white.clone()).ok("image/png"));
        assert_eq!((0..640).filter(|&x| is_black(&filled, (x, 320))).count(), width);
        let cutout = gateway.post(&format!("render=cutout&format=png&margin={margin}"), white.clone());
        let cutout = image::load_from_memory(cutout.ok("image/png")).unwrap().into_rgba8();
        assert_eq!((0..640).filter(|&y| cutout[(320, y)][3] == 255).count(), width);
    }
}

#[test]
fn results_keep_their_names_formats_and_profiles_and_nothing_else() {
    let folder = folder(&["in/a.png"]);
    let original = pixels(TEST_PNG);
    for name in ["in/day 1/b.webp", "in/day 1/b.tif", "in/day 1/b.bmp"] {
        fs::create_dir_all(folder.path().join("in/day 1")).unwrap();
        original.save(folder.path().join(name)).unwrap();
    }
    let profile = [&[0; 16][..], b"RGB ", &[7; 200]].concat();
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, 95);
    encoder.set_icc_profile(profile.clone()).unwrap();
    encoder.set_exif_metadata(b"II*\0\x08\0\0\0\0\0\0\0\0\0 a place and a thumbnail".into()).unwrap();
    original.write_with_encoder(encoder).unwrap();
    fs::write(folder.path().join("in/c.jpg"), [&jpeg[..], b"a motion photo's clip"].concat()).unwrap();

    let star = centre_of(&Gateway::start(&[]).get("/inference").json(), "star");
    for _ in 0..2 {
        assert!(with_demo(folder.path(), &["in", "--outputs=out"]).0);
        assert_eq!(files_under(&folder.path().join("out")), files_under(&folder.path().join("in")));
    }
    for name in files_under(&folder.path().join("out")) {
        let file = fs::read(folder.path().join("out").join(&name)).unwrap();
        assert_eq!(image::guess_format(&file).unwrap(), ImageFormat::from_path(&name).unwrap());
        assert!(is_black(&pixels(&file), star) && !is_black(&pixels(&file), (2, 2)), "{name}");
        assert!(
            ["thumbnail", "motion photo"].iter().all(|words| memchr::memmem::find(&file, words.as_bytes()).is_none())
        );
    }
    let result = Cursor::new(fs::read(folder.path().join("out/c.jpg")).unwrap());
    let mut decoder = ImageReader::with_format(result, ImageFormat::Jpeg).into_decoder().unwrap();
    assert_eq!(decoder.icc_profile().unwrap(), Some(profile));
}

#[test]
fn it_refuses_to_run_without_a_model_or_onto_its_inputs() {
    let folder = folder(&["in/a.png"]);
    let refused = |(succeeded, log): (bool, String), words: &str| assert!(!succeeded && log.contains(words), "{log}");
    refused(redact(folder.path(), &["in", "--outputs=out"]), "--model or --config");
    refused(with_demo(folder.path(), &["in"]), "--outputs");
    for outputs in ["--outputs=in", "--outputs=.", "--outputs=in/../in"] {
        refused(with_demo(folder.path(), &["in/a.png", outputs]), "lies in the --outputs folder");
    }
    assert_eq!(files_under(folder.path()), ["in/a.png"]);
}

#[test]
fn whatever_is_not_processed_is_named_and_fails_the_run() {
    let folder = folder(&["in/good.png"]);
    let mut animation = Vec::new();
    GifEncoder::new(&mut animation).encode_frames([(); 2].map(|()| Frame::new(RgbaImage::new(9, 9)))).unwrap();
    let bad = [("moving.gif", &animation[..]), ("cut.png", &TEST_PNG[..900]), ("scan.pdf", b"%PDF-1.7")];
    bad.iter().for_each(|(name, bytes)| fs::write(folder.path().join("in").join(name), bytes).unwrap());
    let (succeeded, log) = with_demo(folder.path(), &["in", "--outputs=out"]);
    assert!(
        !succeeded && bad.iter().all(|(name, _)| log.contains(&format!("{name}\" has not been redacted"))),
        "{log}"
    );
    assert_eq!(files_under(&folder.path().join("out")), ["good.png"]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_video_keeps_its_format_and_sound_and_loses_its_place_and_second_track_with_ffmpeg() {
    let folder = folder(&[]);
    drifting(&folder.path().join("one.mp4"), 4, &[]);
    fs::create_dir(folder.path().join("in")).unwrap();
    ffmpeg(folder.path(), "-i one.mp4 -map 0:v -map 0:a -map 0:v -c copy -metadata location=+48.85+002.29/ in/a.mov");
    for name in ["b.mkv", "c.avi", "d.webm", "e.ts", "f.flv"] {
        ffmpeg(folder.path(), &format!("-i one.mp4 in/{name}"));
    }
    let (succeeded, log) = with_demo(folder.path(), &["in", "--outputs=out"]);
    assert!(succeeded, "{log}");
    for name in files_under(&folder.path().join("in")) {
        let [before, after] = ["in", "out"].map(|side| probe(&folder.path().join(side).join(&name)));
        assert_eq!(after["format"]["format_name"], before["format"]["format_name"]);
        let mut kinds: Vec<_> =
            after["streams"].as_array().unwrap().iter().map(|one| one["codec_type"].as_str()).collect();
        kinds.sort();
        assert_eq!(kinds, [Some("audio"), Some("video")], "{name}: {:?}", codecs(&after));
        assert!(!after.to_string().contains("48.85"));
        let frames = frames(&folder.path().join("out").join(&name));
        assert!(frames.len() == 4 && frames.iter().all(|frame| is_black(frame, (185, 237))), "{name}");
    }
}

/// The object is seen in frames 10 to 14 and 20 to 24, as it moves 4 pixels to the right in each.
#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_mask_follows_its_track_through_a_gap_and_no_frame_passes_when_the_backend_fails_with_ffmpeg() {
    let folder = folder(&[]);
    ffmpeg(folder.path(), "-f lavfi -i color=white:640x640:r=10:d=4 clip.mp4");
    let calls = AtomicUsize::new(0);
    let backend = Backend::answering(move |_| match calls.fetch_add(1, SeqCst) {
        frame @ (10..15 | 20..25) => Ok(fake::reply(&[[200.0 + 4.0 * frame as f32, 320.0, 20.0, 40.0, 1.0, 0.9, 1.0]])),
        ..70 => Ok(fake::reply(&[])),
        _ => Err(Status::internal("out of GPU memory")),
    });
    let flags = ["clip.mp4", "--backend", &backend.start(), "--model=fake", "--render=fill", "--max-running=1"];
    assert!(redact(folder.path(), &[&flags[..], &["--outputs=out"]].concat()).0);
    let frames = frames(&folder.path().join("out/clip.mp4"));
    let covered: Vec<u32> =
        (0..40).filter(|&frame| is_black(&frames[frame as usize], (200 + 4 * frame, 320))).collect();
    assert_eq!(covered, (5..30).collect::<Vec<_>>());

    let (succeeded, log) = redact(folder.path(), &[&flags[..], &["--outputs=failed"]].concat());
    assert!(!succeeded && log.contains("out of GPU memory") && files_under(&folder.path().join("failed")).is_empty());
}
