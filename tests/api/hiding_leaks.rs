//! Whoever asks for a hidden result finds no original in a reply, or among the files that are left.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, Rgb, RgbImage, Rgba, RgbaImage};
use reqwest::Method;
use serde_json::{Value, json};

use crate::jobs::{once, submit};
use crate::maps::write_raster;
use crate::predict::{folder, predict};
use crate::redact::{is_black, with_demo};
use crate::support::clips::{codecs, drifting, ffmpeg, frames, json_lines, probe};
use crate::support::fake::{self, Backend};
use crate::support::{Gateway, NAMED_DEMO, Reply, TEST_PNG, files_under, pixels, png, run, seggate, wait_until};

const NDJSON: &str = "application/x-ndjson";

/// A way in, how to ask it for `fill`, and how many pictures and videos it gives in its reply and leaves as files.
type Door = (&'static str, fn(&Site) -> Vec<u8>, [usize; 2]);

const DOORS: [Door; 18] = [
    ("upload", |site| site.post("/inference?render=fill", "a.png"), [1, 1]),
    ("upload, inline", |site| site.post("/inference?render=fill&overlay=inline", "a.png"), [1, 0]),
    ("upload, as JPEG", |site| site.post("/inference/jpeg?render=fill", "a.png"), [1, 0]),
    ("file_id", |site| site.gateway.get("/inference?render=fill&file_id=a.png").body, [1, 2]),
    ("file_id, as PNG", |site| site.gateway.get("/inference/png?render=fill&file_id=a.png").body, [1, 0]),
    ("batch", Site::batch, [1, 1]),
    // It takes no render, and answers with tensors of boxes and masks.
    ("/v2", Site::v2, [0, 0]),
    ("/video, upload", |site| site.post("/video?render=fill", "a.mp4"), [1, 1]),
    ("/video, file_id", |site| site.gateway.get("/video?render=fill&file_id=a.mp4").body, [1, 2]),
    ("/video, inline", |site| site.post("/video?render=fill&overlay=inline", "a.mp4"), [3, 0]),
    ("job, uploaded picture", |site| site.job("", &site.input("a.png")), [1, 1]),
    ("job, picture by file_id", |site| site.job("&file_id=a.png", b""), [1, 1]),
    ("job, uploaded video", |site| site.job("", &site.input("a.mp4")), [1, 1]),
    ("job, video by file_id", |site| site.job("&file_id=a.mp4", b""), [1, 1]),
    ("predict, picture", |site| site.command("predict", "inputs/a.png"), [0, 1]),
    ("predict, video", |site| site.command("predict", "inputs/a.mp4"), [0, 1]),
    ("redact, picture", |site| site.command("redact", "inputs/a.png"), [0, 1]),
    ("redact, video", |site| site.command("redact", "inputs/a.mp4"), [0, 1]),
];

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn no_reply_and_no_file_of_any_door_shows_what_is_to_be_filled_with_ffmpeg() {
    let backend = Backend::answering(|_| Ok(fake::reply(&[fake::CENTRED]))).start();
    for (door, ask, expected) in DOORS {
        let site = Site::new(&backend);
        let reply = ask(&site);
        let given = site.shown_by_reply(&reply);
        // A job's upload is deleted just after the job's record says that it is done.
        let originals = ["a.png", "a.mp4"].map(|name| site.input(name));
        let files = || -> Vec<Vec<u8>> {
            let read = |name: &String| fs::read(site.gateway.path("outputs").join(name)).ok();
            site.gateway.outputs().iter().filter_map(read).collect()
        };
        wait_until(door, || files().iter().all(|file| !originals.contains(file)));
        let left: Vec<_> = files().iter().filter_map(|file| shown_by(file)).collect();

        assert_eq!([given.len(), left.len()], expected, "{door}: {:?}", site.gateway.outputs());
        for frame in given.iter().chain(&left).flatten() {
            let mut object = (288..352).flat_map(|x| (288..352).map(move |y| (x, y)));
            assert!(object.all(|at| frame[at][0] < 64), "{door} shows the object");
            assert!(!is_black(frame, (20, 20)), "{door} shows nothing at all");
        }
    }
}

/// A gateway whose inputs folder has a picture and a video of three frames, with a red object on grey.
struct Site {
    backend: String,
    gateway: Gateway,
}

impl Site {
    fn new(backend: &str) -> Self {
        let gateway = Gateway::start(&["--model=fake", "--backend", backend]);
        let colour = |x, y| if [x, y].iter().all(|at| (288..352).contains(at)) { [255, 0, 0] } else { [128; 3] };
        gateway.write("inputs/a.png", &png(RgbImage::from_fn(640, 640, |x, y| Rgb(colour(x, y)))));
        ffmpeg(&gateway.path("inputs"), "-loop 1 -i a.png -frames:v 3 -pix_fmt yuv420p a.mp4");
        Self { backend: backend.into(), gateway }
    }

    fn input(&self, name: &str) -> Vec<u8> {
        fs::read(self.gateway.path("inputs").join(name)).unwrap()
    }

    fn post(&self, path: &str, name: &str) -> Vec<u8> {
        Reply::from(self.gateway.request(Method::POST, path).body(self.input(name))).body
    }

    fn batch(&self) -> Vec<u8> {
        let request = self.gateway.request(Method::POST, "/inference/batch?render=fill");
        Reply::from(request.json(&json!({"images": [BASE64_STANDARD.encode(self.input("a.png"))]}))).body
    }

    fn v2(&self) -> Vec<u8> {
        let data = [BASE64_STANDARD.encode(self.input("a.png"))];
        let input = json!({"name": "image", "datatype": "BYTES", "shape": [1], "data": data});
        self.gateway.infer("fake", json!({"inputs": [input]})).ok("application/json").into()
    }

    fn job(&self, query: &str, body: &[u8]) -> Vec<u8> {
        once("done", &self.gateway, &submit(&self.gateway, &format!("render=fill{query}"), body)).to_string().into()
    }

    fn command(&self, name: &str, input: &str) -> Vec<u8> {
        let flags = [name, input, "--render=fill", "--outputs=outputs", "--model=fake", "--backend", &self.backend];
        let (succeeded, lines, log) = run(seggate(&self.gateway.path("")).args(flags));
        assert!(succeeded, "{log}");
        Value::from(lines).to_string().into()
    }

    /// The frames of each picture and video that a reply is, holds or links to.
    fn shown_by_reply(&self, reply: &[u8]) -> Vec<Vec<RgbImage>> {
        if let Some(frames) = shown_by(reply) {
            return vec![frames];
        }
        let values = serde_json::Deserializer::from_slice(reply).into_iter::<Value>();
        values.flat_map(|value| self.shown_by_json(&value.unwrap())).collect()
    }

    fn shown_by_json(&self, value: &Value) -> Vec<Vec<RgbImage>> {
        match value {
            Value::Array(items) => items.iter().flat_map(|item| self.shown_by_json(item)).collect(),
            Value::Object(members) => members.values().flat_map(|member| self.shown_by_json(member)).collect(),
            Value::String(link) if link.starts_with('/') => Vec::from_iter(shown_by(&self.gateway.get(link).body)),
            Value::String(text) => Vec::from_iter(BASE64_STANDARD.decode(text).ok().and_then(|file| shown_by(&file))),
            _ => Vec::new(),
        }
    }
}

/// A file's frames, if it is a picture or an MP4, whatever its name.
fn shown_by(file: &[u8]) -> Option<Vec<RgbImage>> {
    if file.get(4..8) != Some(b"ftyp") {
        return image::load_from_memory(file).ok().map(|picture| vec![picture.into_rgb8()]);
    }
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs::write(copy.path(), file).unwrap();
    Some(frames(copy.path())).filter(|frames| !frames.is_empty())
}

#[test]
fn predict_hides_with_the_demo_only_if_it_is_named() {
    let folder = folder(&["a.png"]);
    let (succeeded, _, log) = run(seggate(folder.path()).args(["predict", "a.png", "--render=blur"]));
    assert!(!succeeded);
    assert!(log.contains("--render blur needs --model or --config"), "{log}");
    assert_eq!(files_under(folder.path()), ["a.png"]);

    let (succeeded, lines) = predict(&folder, &["a.png", "--render=blur", NAMED_DEMO]);
    assert!(succeeded);
    assert_eq!(lines[0].get("warnings"), None);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_reply_that_the_demo_has_hidden_warns_of_it_with_ffmpeg() {
    let gateway = Gateway::start(&["--render=blur"]);
    drifting(&gateway.path("inputs/a.mp4"), 2, &[]);
    let batch = gateway.request(Method::POST, "/inference/batch");
    let batch = Reply::from(batch.json(&json!({"images": [BASE64_STANDARD.encode(TEST_PNG)]})));
    let job = |query| once("done", &gateway, &submit(&gateway, query, b""));
    for (door, warnings) in [
        ("file_id", gateway.get("/inference").json()["warnings"].take()),
        ("upload", gateway.post("", TEST_PNG).json()["warnings"].take()),
        ("batch", batch.json()["results"][0]["warnings"].take()),
        ("/video", json_lines(&gateway.get("/video?file_id=a.mp4").text(NDJSON)).pop().unwrap()["warnings"].take()),
        ("job", job("file_id=test.png")["warnings"].take()),
        ("job of a video", job("file_id=a.mp4")["warnings"].take()),
    ] {
        assert_eq!(warnings[0]["code"], "demo_model", "{door}");
    }
    assert_eq!(gateway.get("/inference/png").warnings(), ["demo_model"]);
    assert_eq!(gateway.get("/inference/png?render=overlay").warnings(), [""; 0]);
}

#[test]
fn a_hiding_render_makes_no_dataset_of_the_originals() {
    let folder = folder(&["a.png"]);
    for format in ["--format=json", "--format=yolo"] {
        let flags = ["predict", "a.png", NAMED_DEMO, "--render=fill", "--dataset=set", format];
        let (succeeded, _, log) = run(seggate(folder.path()).args(flags));
        assert!(!succeeded);
        assert!(log.contains("--dataset copies the originals"), "{log}");
        assert_eq!(files_under(folder.path()), ["a.png"]);
    }
}

#[test]
fn no_colour_outlasts_redaction_under_a_faint_alpha() {
    let folder = folder(&[]);
    // Each row has its own alpha.
    let original = RgbaImage::from_fn(256, 256, |x, y| Rgba([x as u8, 0, 99, y as u8]));
    for name in ["a.png", "b.webp", "c.tif"] {
        original.save(folder.path().join(name)).unwrap();
        assert!(with_demo(folder.path(), &[name, "--outputs=out", "--conf=1"]).0);
        let result = image::open(folder.path().join("out").join(name)).unwrap().into_rgba8();
        for (before, after) in original.pixels().zip(result.pixels()) {
            if before[3] < 64 {
                // A TIFF's result has no alpha.
                assert_eq!(after.0, if name == "c.tif" { [255; 4] } else { [0; 4] }, "{name}: {before:?}");
                continue;
            }
            let alpha = f32::from(before[3]) / 255.0;
            let on_white = |channel: usize| f32::from(before[channel]) * alpha + 255.0 * (1.0 - alpha);
            let is_as_seen = (0..3).all(|channel| (f32::from(after[channel]) - on_white(channel)).abs() <= 1.0);
            assert!(is_as_seen, "{name}: {before:?} became {after:?}");
            assert_eq!(after[3], 255, "{name}");
        }
        assert_eq!(result[(7, 255)], original[(7, 255)], "{name}");
    }
}

/// Black all over, with an alpha just under a quarter on the left, and just over it on the right.
fn faint_and_dim() -> DynamicImage {
    RgbaImage::from_fn(128, 64, |x, _| Rgba([0, 0, 0, if x < 64 { 63 } else { 64 }])).into()
}

/// Whether a result of [`faint_and_dim`] has a trace of each half.
fn traces(result: &RgbImage) -> [bool; 2] {
    [16, 112].map(|x| result[(x, 32)][0] < 250)
}

#[test]
fn only_a_run_that_hides_clears_a_faint_alpha_whatever_the_kind_of_pixel() {
    let (gateway, picture) = (Gateway::start(&["--conf=1"]), faint_and_dim());
    let root = gateway.path("");
    let kinds: [(&str, DynamicImage); 6] = [
        ("a.png", picture.to_rgba8().into()),
        ("b.png", picture.to_rgba16().into()),
        ("c.png", picture.to_luma_alpha8().into()),
        ("d.png", picture.to_luma_alpha16().into()),
        ("e.tif", picture.to_rgba16().into()),
        ("f.tif", picture.to_rgba32f().into()),
    ];
    for (name, kind) in &kinds {
        kind.save(root.join(name)).unwrap();
        for (render, expected) in [("fill", [false, true]), ("overlay", [true, true])] {
            let query = format!("format=png&conf=1&render={render}");
            let reply = gateway.post(&query, fs::read(root.join(name)).unwrap());
            assert_eq!(traces(&pixels(reply.ok("image/png"))), expected, "{name} with {render}");
        }
    }
    assert!(predict(&root, &["a.png", NAMED_DEMO, "--conf=1", "--render=fill"]).0);
    assert_eq!(traces(&image::open(root.join("outputs/a-seg.png")).unwrap().into_rgb8()), [false, true]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn only_a_run_that_hides_clears_the_faint_alpha_of_a_video_with_ffmpeg() {
    let folder = folder(&[]);
    faint_and_dim().save(folder.path().join("a.png")).unwrap();
    ffmpeg(folder.path(), "-loop 1 -i a.png -frames:v 2 -c:v png a.mov");
    for (render, result, expected) in [("fill", "a-fill.mp4", [false, true]), ("overlay", "a-seg.mp4", [true, true])] {
        assert!(predict(&folder, &["a.mov", NAMED_DEMO, "--conf=1", &format!("--render={render}")]).0);
        assert_eq!(traces(&frames(&folder.path().join("outputs").join(result))[1]), expected, "{render}");
    }
}

#[test]
fn a_layer_that_is_refused_for_its_hiding_render_says_so_and_loses_its_overlay() {
    let folder = folder(&[]);
    write_raster(&folder.path().join("raster.tif"), [1200, 1000], &[[0, 0]]);
    let flags = ["raster.tif", NAMED_DEMO, "--max-megapixels=1", "--format=geojson"];
    let results = || ["raster-seg.png", "raster.geojson"].map(|name| folder.path().join("outputs").join(name).exists());
    assert!(predict(&folder, &flags).0);
    assert_eq!(results(), [true, true]);

    let (succeeded, lines) = predict(&folder, &[&flags[..], &["--render=fill"]].concat());
    assert!(!succeeded);
    assert!(lines[0].to_string().contains("; without render=fill, `seggate predict`"), "{}", lines[0]);
    assert_eq!(results(), [false, true]);
}

#[test]
fn predict_leaves_no_overlay_for_a_file_that_it_refuses_to_hide() {
    let folder = folder(&["damaged.png"]);
    write_raster(&folder.path().join("raster.tif"), [1200, 1000], &[[0, 0]]);
    let flags = ["damaged.png", "raster.tif", NAMED_DEMO, "--max-megapixels=1"];
    let overlays = || ["damaged", "raster"].map(|stem| folder.path().join(format!("outputs/{stem}-seg.png")).exists());
    assert!(predict(&folder, &flags).0);
    assert_eq!(overlays(), [true; 2]);

    fs::write(folder.path().join("damaged.png"), &TEST_PNG[..12]).unwrap();
    assert!(!predict(&folder, &[&flags[..], &["--render=fill"]].concat()).0);
    assert_eq!(overlays(), [false; 2]);
}

#[test]
fn a_refusal_keeps_the_result_that_the_same_file_and_options_made() {
    let folder = folder(&[]);
    fs::write(folder.path().join("a.png"), png(RgbImage::new(1200, 1000))).unwrap();
    let flags = ["a.png", NAMED_DEMO, "--render=fill", "--tile=off"];
    assert!(predict(&folder, &flags).0);
    assert!(!predict(&folder, &[&flags[..], &["--max-megapixels=1"]].concat()).0);
    assert!(folder.path().join("outputs/a-seg.png").exists());
}

#[test]
fn a_server_leaves_no_overlay_of_its_own_for_a_file_id_that_it_refuses_to_hide() {
    let gateway = Gateway::start(&[]);
    gateway.get("/inference").json();
    gateway.write("inputs/test.png", &TEST_PNG[..12]);
    assert_ne!(gateway.get("/inference").status, 200);
    assert_eq!(pixels(gateway.get("/outputs/test-seg.png").ok("image/png")).width(), 960);
    assert_ne!(gateway.get("/inference?render=fill").status, 200);
    assert!(!gateway.path("outputs/test-seg.png").exists());

    gateway.write("outputs/test-seg.png", b"someone else's");
    assert_ne!(gateway.get("/inference?render=fill").status, 200);
    assert!(gateway.path("outputs/test-seg.png").exists());
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_video_that_is_refused_leaves_no_weaker_result_with_ffmpeg() {
    let gateway = Gateway::start(&[]);
    let root = gateway.path("");
    drifting(&root.join("inputs/a.mp4"), 2, &[]);
    let flags = ["inputs/a.mp4", NAMED_DEMO, "--render=fill", "--outputs=predicted"];
    let results = || ["outputs", "predicted"].map(|folder| root.join(folder).join("a-fill.mp4").exists());
    gateway.get("/video?file_id=a.mp4&render=fill&conf=1").ok(NDJSON);
    assert!(predict(&root, &[&flags[..], &["--conf=1"]].concat()).0);
    assert_eq!(results(), [true; 2]);

    gateway.write("inputs/a.mp4", &fs::read(root.join("inputs/a.mp4")).unwrap()[..100]);
    assert_ne!(gateway.get("/video?file_id=a.mp4&render=fill").status, 200);
    assert!(!predict(&root, &flags).0);
    assert_eq!(results(), [false; 2]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn mute_leaves_the_sound_out_at_every_door_with_ffmpeg() {
    let gateway = Gateway::start(&[]);
    let root = gateway.path("");
    drifting(&root.join("inputs/a.mp4"), 2, &[]);
    let tracks = |video: &Path| codecs(&probe(video)).len();
    for (mute, expected) in [("false", 2), ("true", 1)] {
        let query = format!("file_id=a.mp4&mute={mute}");
        gateway.get(&format!("/video?{query}")).ok(NDJSON);
        let job = once("done", &gateway, &submit(&gateway, &query, b""));
        gateway.write("job.mp4", gateway.get(job["overlay_url"].as_str().unwrap()).ok("video/mp4"));
        assert!(predict(&root, &["inputs/a.mp4", "--outputs=predicted", &format!("--mute={mute}")]).0);
        let mut redact = seggate(&root);
        assert!(
            run(redact.args(["redact", "inputs/a.mp4", NAMED_DEMO, "--outputs=hidden"]).env("SEGGATE_MUTE", mute)).0
        );
        for result in ["outputs/a-seg.mp4", "job.mp4", "predicted/a-seg.mp4", "hidden/a.mp4"] {
            assert_eq!(tracks(&root.join(result)), expected, "{result} with mute={mute}");
        }
    }
}
