//! A hiding render has one policy, whichever way it is asked for.

use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use reqwest::Method;
use serde_json::json;

use crate::predict::{folder, predict};
use crate::redact::{is_black, redact, with_demo};
use crate::support::clips::{drifting, ffmpeg, frames, json_lines};
use crate::support::fake::{self, Backend};
use crate::support::{
    Gateway, NAMED_DEMO, Reply, TEST_PNG, TIGHT_MASKS, detections, files_under, in_repo, pixels, png, run, seggate,
};

fn black_pixels(picture: &RgbImage) -> usize {
    picture.pixels().filter(|pixel| pixel.0 == [0; 3]).count()
}

fn filled(gateway: &Gateway, query: &str) -> RgbImage {
    pixels(gateway.post(&format!("render=fill&format=png&{query}"), TEST_PNG).ok("image/png"))
}

#[test]
fn every_door_hides_the_same_pixels_of_a_picture() {
    let gateway = Gateway::start(&[]);
    let root = gateway.path("");
    let expected = filled(&gateway, "");
    assert!(black_pixels(&expected) > black_pixels(&filled(&gateway, TIGHT_MASKS)) * 5 / 4);

    let linked = |report: &serde_json::Value| gateway.get(report["overlay_url"].as_str().unwrap()).body;
    let batch = gateway.request(Method::POST, "/inference/batch?render=fill");
    let batch = Reply::from(batch.json(&json!({"images": [BASE64_STANDARD.encode(TEST_PNG)]})));
    assert!(predict(&root, &["inputs", NAMED_DEMO, "--render=fill", "--outputs=predicted"]).0);
    assert!(with_demo(&root, &["inputs", "--outputs=redacted"]).0);
    for (door, result) in [
        ("file_id", linked(&gateway.get("/inference?render=fill").json())),
        ("upload", linked(&gateway.post("render=fill", TEST_PNG).json())),
        ("batch", linked(&batch.json()["results"][0])),
        ("a server's default", Gateway::start(&["--render=fill"]).get("/inference/png").body),
        ("predict", fs::read(root.join("predicted/test-seg.png")).unwrap()),
        ("redact", fs::read(root.join("redacted/test.png")).unwrap()),
    ] {
        assert!(pixels(&result) == expected, "{door}");
    }
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn every_door_hides_the_same_pixels_of_a_clip_and_names_it_by_its_render_with_ffmpeg() {
    let gateway = Gateway::start(&[]);
    let root = gateway.path("");
    // The shapes are gone from two frames, which only their tracks can cover.
    drifting(&root.join("whole.mp4"), 8, &[]);
    ffmpeg(&root, "-i whole.mp4 -vf drawbox=c=white:t=fill:enable='between(n,3,4)' inputs/clip.mp4");
    let uploaded =
        gateway.request(Method::POST, "/video?render=fill").body(fs::read(root.join("inputs/clip.mp4")).unwrap());
    let done = json_lines(&Reply::from(uploaded).text("application/x-ndjson")).pop().unwrap();
    gateway.get("/video?file_id=clip.mp4&render=fill").ok("application/x-ndjson");
    assert!(predict(&root, &["inputs/clip.mp4", NAMED_DEMO, "--render=fill", "--outputs=predicted"]).0);
    assert!(with_demo(&root, &["inputs/clip.mp4", "--outputs=redacted"]).0);

    let expected = frames(&root.join("redacted/clip.mp4"));
    assert!(expected.len() == 8 && expected.iter().all(|frame| is_black(frame, (185, 237))));
    for result in [&done["overlay_url"].as_str().unwrap()[1..], "outputs/clip-fill.mp4", "predicted/clip-fill.mp4"] {
        assert!(frames(&root.join(result)) == expected, "{result}");
    }
}

#[test]
fn settings_for_serving_weaken_no_command() {
    let folder = folder(&["a.png"]);
    let demo = in_repo("models/demo.onnx");
    let weaker = "classes = 'star'\nmask_threshold = 0.99\ntile = 5000\niou = 0.01\nconf = 0.99\nmax_det = 1";
    let config = format!("[[models]]\nname = 'demo'\nfile = '{demo}'\n[models.defaults]\n{weaker}");
    fs::write(folder.path().join("served.toml"), config).unwrap();
    let expected = filled(&Gateway::start(&[]), "");
    for (command, result) in [("redact", "redact/a.png"), ("predict", "predict/a-seg.png")] {
        let mut hiding = seggate(folder.path());
        hiding.args([command, "a.png", "--config=served.toml", "--render=fill", "--outputs", command]);
        let (succeeded, _, log) = run(hiding.envs([("SEGGATE_CONF", "0.99"), ("SEGGATE_CLASSES", "ring")]));
        assert!(succeeded && pixels(&fs::read(folder.path().join(result)).unwrap()) == expected, "{command}");
        assert_eq!(log.contains("hiding every class"), command == "redact");
    }

    let (succeeded, log) = with_demo(folder.path(), &["a.png", "--outputs=stars", "--classes=star"]);
    assert!(succeeded && log.contains(r#"hiding ["star"]"#), "{log}");
    let stars = pixels(&fs::read(folder.path().join("stars/a.png")).unwrap());
    assert!(filled(&Gateway::start(&["--classes=star", "--conf=0.99", "--mask-threshold=0.99"]), "") == stars);
    assert!(black_pixels(&stars) < black_pixels(&expected));
}

#[test]
fn a_requests_conf_beats_the_servers_class_conf() {
    let gateway = Gateway::start(&["--class-conf=star:0.9999"]);
    let count = |query| detections(&gateway.post(query, TEST_PNG).json()).len();
    assert_eq!([count("overlay=none"), count("overlay=none&conf=0.3")], [4, 6]);
    let roboflow =
        gateway.request(Method::POST, "/roboflow/demo/1?confidence=0.3").body(BASE64_STANDARD.encode(TEST_PNG));
    assert_eq!(Reply::from(roboflow).json()["predictions"].as_array().unwrap().len(), 6);
}

#[test]
fn a_truncated_picture_is_never_delivered_as_hidden() {
    let gateway = Gateway::start(&[]);
    for query in ["format=png", "format=json", "overlay=inline"] {
        gateway.post(&format!("render=blur&max_det=2&{query}"), TEST_PNG).is_error(
            422,
            "too_many_objects",
            "--max-det",
        );
    }
    // Nor does an earlier overlay stay under the name that the hidden picture would have had.
    let folder = folder(&["a.png"]);
    assert!(predict(&folder, &["a.png", "--format=png"]).0);
    assert!(!predict(&folder, &["a.png", NAMED_DEMO, "--format=png", "--render=blur", "--max-det=2"]).0);
    assert_eq!([gateway.outputs(), files_under(&folder.path().join("outputs"))].concat(), [""; 0]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_truncated_frame_is_never_delivered_as_hidden_with_ffmpeg() {
    let gateway = Gateway::start(&[]);
    drifting(&gateway.path("inputs/clip.mp4"), 3, &[]);
    gateway.get("/video?file_id=clip.mp4&render=blur&max_det=2").is_error(422, "too_many_objects", "--max-det");
    assert_eq!(gateway.outputs(), [""; 0]);
}

#[test]
fn redact_hides_what_any_of_its_models_finds() {
    let folder = folder(&[]);
    fs::write(folder.path().join("a.png"), png(RgbImage::from_pixel(640, 640, [255; 3].into()))).unwrap();
    let mut backend = Backend::answering(|request| {
        let x = if request.model_name == "people" { 100.0 } else { 500.0 };
        Ok(fake::reply(&[[x, 320.0, 64.0, 64.0, 1.0, 0.9, 1.0]]))
    });
    backend.metadata =
        Box::new(|model| Ok(format!("{{'names': ['{}']}}", if model.name == "people" { "person" } else { "plate" })));
    let flags =
        ["a.png", "--backend", &backend.start(), "--model=people", "--model=plates", "--render=fill", "--outputs=out"];
    for classes in ["", "person", "person,plate"] {
        assert!(redact(folder.path(), &[&flags[..], &["--classes", classes]].concat()).0);
        let result = pixels(&fs::read(folder.path().join("out/a.png")).unwrap());
        assert_eq!([100, 300, 500].map(|x| is_black(&result, (x, 320))), [true, false, true], "{classes}");
    }
    let (succeeded, log) = redact(folder.path(), &[&flags[..], &["--classes=person,palte"]].concat());
    assert!(!succeeded && log.contains("no class \"palte\""), "{log}");
}

#[test]
fn what_the_model_finds_only_in_the_mirror_is_hidden_too() {
    let calls = AtomicUsize::new(0);
    let gateway = fake::gateway(&[], move |_| {
        let is_mirrored = calls.fetch_add(1, SeqCst) == 1;
        Ok(fake::reply(if is_mirrored { &[fake::CENTRED] } else { &[] }))
    });
    assert_eq!(detections(&gateway.post("render=fill&tile=off", TEST_PNG).json()).len(), 1);
}

#[test]
fn with_hide_zones_off_a_zone_only_counts() {
    let gateway = fake::gateway(&[], |_| Ok(fake::reply(&[])));
    let zone = "zone=0,0,400,0,400,400,0,400";
    assert!(is_black(&filled(&gateway, zone), (200, 200)));
    assert!(!is_black(&filled(&gateway, &format!("{zone}&hide_zones=false")), (200, 200)));
}

#[test]
fn a_pictures_zone_counts_as_it_does_under_an_overlay() {
    let gateway = Gateway::start(&["--conf=0.965"]);
    let [overlay, blurred] = ["overlay", "blur"]
        .map(|render| gateway.post(&format!("zone=0,0,960,0,960,640,0,640&render={render}"), TEST_PNG).json());
    assert!(detections(&blurred).len() > detections(&overlay).len());
    assert!(overlay["counts"].is_object());
    assert_eq!(blurred["counts"], overlay["counts"]);
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn in_a_pan_a_zone_is_hidden_where_it_was_drawn_and_where_the_scene_has_gone_with_ffmpeg() {
    let folder = folder(&[]);
    let mut random = fastrand::Rng::with_seed(3);
    let blotches = RgbImage::from_fn(80, 30, |_, _| [random.u8(90..); 3].into());
    let scene = image::imageops::resize(&blotches, 640, 240, image::imageops::FilterType::Triangle);
    fs::write(folder.path().join("scene.png"), png(scene)).unwrap();
    ffmpeg(folder.path(), "-loop 1 -r 10 -i scene.png -vf crop=320:240:6*n:0,format=yuv420p -frames:v 20 pan.mp4");
    let backend = Backend::answering(|_| Ok(fake::reply(&[]))).start();
    let flags =
        ["pan.mp4", "--backend", &backend, "--model=fake", "--render=fill", "--zone=200,20,260,20,260,80,200,80"];
    assert!(predict(&folder, &flags).0);
    for (frame, number) in frames(&folder.path().join("outputs/pan-fill.mp4")).iter().zip(0..) {
        assert!(is_black(frame, (230, 65)), "where it was drawn, in frame {number}");
        assert!(is_black(frame, (230 - 6 * number, 65)), "in the scene, in frame {number}");
    }
}
