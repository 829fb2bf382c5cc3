//! A model's file that is replaced while it is served, or between two runs.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::Mutex;

use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::jobs::{fetch, once, submit};
use crate::live::circle_at;
use crate::predict::{folder, predict};
use crate::support::clips::{drifting, json_lines};
use crate::support::onnx::ConstantModel;
use crate::support::socket::{LAST, Socket, TEXT};
use crate::support::variants::{Variant, WEIGHTS};
use crate::support::{Gateway, Reply, TEST_PNG, class_names, detections, onnxruntime, signal, wait_until};

const MODEL: &str = "best.onnx";

fn serving(file: &[u8], flags: &[&str]) -> Gateway {
    Gateway::start_with(|command, folder| {
        fs::write(folder.join(MODEL), file).unwrap();
        command.args(["--model", MODEL, "--overlay=none"]).args(flags);
    })
}

fn listed(gateway: &Gateway) -> Value {
    gateway.get("/models").json()["models"][0].take()
}

/// Gives the variant's revision, once it serves.
#[track_caller]
fn taken_over(gateway: &Gateway, variant: Variant) -> Value {
    wait_until("the new file serves", || listed(gateway)["class_names"] == json!(variant.names()));
    listed(gateway)["revision"].take()
}

#[track_caller]
fn wait_for_note(gateway: &Gateway, words: &str) {
    wait_until(words, || listed(gateway)["note"].as_str().is_some_and(|note| note.contains(words)));
}

fn revision_in_head(reply: &Reply) -> Value {
    reply.headers["x-seggate-revision"].to_str().unwrap().into()
}

#[test]
fn under_load_every_reply_is_right_for_the_revision_that_it_names() {
    let gateway = serving(&Variant(0).file(), &[]);
    let single = || gateway.post("", TEST_PNG);
    let batch = || {
        let form = (0..2).fold(Form::new(), |form, _| form.part("file", Part::bytes(TEST_PNG).file_name("a.png")));
        Reply::from(gateway.request(Method::POST, "/inference/batch").multipart(form))
    };
    let replies = Mutex::new(Vec::new());
    let variants: HashMap<Value, Variant> = std::thread::scope(|scope| {
        let replacing = scope.spawn(|| {
            let mut variants = HashMap::from([(taken_over(&gateway, Variant(0)), Variant(0))]);
            for variant in (1..=20).map(Variant) {
                let new = gateway.path("new.onnx");
                fs::write(&new, variant.file()).unwrap();
                match variant.0 % 2 {
                    0 => fs::rename(new, gateway.path(MODEL)).unwrap(),
                    _ => _ = fs::copy(new, gateway.path(MODEL)).unwrap(),
                }
                // The signal only spares the test the wait for the next look.
                if variant.0 > 2 {
                    signal("HUP", &[gateway.process.id()]);
                }
                variants.insert(taken_over(&gateway, variant), variant);
                replies.lock().unwrap().push(single());
            }
            variants
        });
        std::thread::scope(|clients| {
            for ask in [&single as &(dyn Fn() -> Reply + Sync), &batch] {
                clients.spawn(|| {
                    while !replacing.is_finished() {
                        let reply = ask();
                        replies.lock().unwrap().push(reply);
                    }
                });
            }
        });
        replacing.join().unwrap()
    });
    assert_eq!(variants.len(), 21);
    for reply in replies.into_inner().unwrap() {
        let (body, revision) = (reply.json(), revision_in_head(&reply));
        for report in body["results"].as_array().map_or(std::slice::from_ref(&body), Vec::as_slice) {
            assert!(report["model"]["revision"] == revision && variants[&revision].has_answered(report), "{body}");
        }
    }
}

#[test]
fn a_file_that_cannot_take_over_leaves_the_old_model_serving_and_says_why() {
    let gateway = serving(&Variant(0).file(), &["--class-conf=star-0:0.3", "--max-memory-mib=64"]);
    let before = listed(&gateway);
    let named = |model: ConstantModel| Some(model.with("names", &format!("{:?}", Variant(0).names())).file());
    let with_row = |row: &[f32]| {
        let table = ConstantModel::taking(&[1, 3, 320, 320]).rows("output0", [6300, 41], &[row]);
        named(table.output("output1", &[1, 32, 80, 80], |_| {}))
    };
    let huge = ConstantModel::taking(&[1, 3, 2048, 2048]).rows("output0", [300, 6], &[&[9.0, 9.0, 99.0, 99.0, 0.9]]);
    for (file, why) in [
        (Some(Variant(0).file()[..9000].to_vec()), "cannot read it as ONNX"),
        (Some(Variant(1).file()), "star-0"),
        (with_row(&[f32::NAN; 41]), "NaN"),
        (with_row(&[160.0, 160.0, 50.0, 50.0, 1.0, 7.5]), "not from 0 to 1"),
        (named(huge), "--max-memory-mib"),
        (Some(Variant(0).graph()), "\"best.onnx.data\", are missing"),
        (None, "there is no such file"),
    ] {
        file.map_or_else(|| fs::remove_file(gateway.path(MODEL)).unwrap(), |file| gateway.write(MODEL, &file));
        wait_for_note(&gateway, why);
        let report = gateway.post("", TEST_PNG).json();
        assert!(Variant(0).has_answered(&report) && report["model"]["revision"] == before["revision"], "{report}");
    }
    gateway.write(MODEL, &Variant(0).file());
    wait_until("the note has gone", || listed(&gateway) == before);
}

#[test]
fn a_file_that_has_lost_its_class_names_does_not_take_over() {
    let detector =
        || ConstantModel::taking(&[1, 3, 640, 640]).cell("output0", 6, &[320.0, 320.0, 99.0, 99.0, 0.0, 0.9]);
    let gateway = serving(&detector().with("names", "{0: 'nut', 1: 'bolt'}").file(), &[]);
    gateway.write(MODEL, &detector().file());
    wait_for_note(&gateway, "no class names");
    assert_eq!(class_names(&gateway.post("", TEST_PNG).json()), ["bolt"]);
}

#[test]
fn a_file_that_lacks_a_cameras_class_does_not_take_over() {
    let gateway = Gateway::start_with(|command, folder| {
        let camera = format!("name = 'door'\nurl = 'rtsp://127.0.0.1:{}/x'", crate::support::free_port());
        let site = format!("[[cameras]]\n{camera}\noptions = {{ classes = ['ring-0'] }}");
        fs::write(folder.join("site.toml"), site).unwrap();
        fs::write(folder.join(MODEL), Variant(0).file()).unwrap();
        command.args(["--model", MODEL, "--config=site.toml"]);
    });
    gateway.write(MODEL, &Variant(1).file());
    wait_for_note(&gateway, "does not suit camera \"door\"");
}

#[test]
fn another_layout_and_input_size_take_over_and_each_kind_of_reply_names_the_revision() {
    let gateway = serving(&Variant(0).file(), &[]);
    let detector = ConstantModel::taking(&[1, 3, 640, 640]).cell("output0", 6, &[320.0, 320.0, 99.0, 99.0, 0.0, 0.9]);
    gateway.write(MODEL, &detector.with("names", "{0: 'nut', 1: 'bolt'}").file());
    wait_until("the detector serves", || listed(&gateway)["input_size"]["width"] == 640);
    let revision = listed(&gateway)["revision"].take();
    assert_eq!(class_names(&gateway.post("version=1", TEST_PNG).json()), ["bolt"]);
    for format in ["json", "png", "coco", "geojson"] {
        assert_eq!(revision_in_head(&gateway.post(&format!("format={format}"), TEST_PNG)), revision);
    }
    assert_eq!(once("done", &gateway, &submit(&gateway, "", TEST_PNG))["revision"], revision);
}

/// The files lie as in a Kubernetes volume: each is a link into `..data`, which is a link to the present folder.
fn follows_weights_in_another_file(flags: &[&str]) {
    let publish = |root: &std::path::Path, variant: Variant| {
        let folder = root.join(format!("..{}", variant.0));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join(MODEL), variant.graph()).unwrap();
        fs::write(folder.join(WEIGHTS), variant.weights()).unwrap();
        symlink(folder, root.join("..next")).unwrap();
        fs::rename(root.join("..next"), root.join("..data")).unwrap();
    };
    let gateway = Gateway::start_with(|command, folder| {
        publish(folder, Variant(0));
        [MODEL, WEIGHTS].iter().for_each(|name| symlink(format!("..data/{name}"), folder.join(name)).unwrap());
        command.args(["--model", MODEL, "--overlay=none"]).args(flags);
    });
    publish(&gateway.path(""), Variant(1));
    let revision = taken_over(&gateway, Variant(1));

    gateway.write(WEIGHTS, b"cut short");
    signal("HUP", &[gateway.process.id()]);
    wait_for_note(&gateway, "the earlier revision is kept");
    let report = gateway.post("", TEST_PNG).json();
    assert!(Variant(1).has_answered(&report) && report["model"]["revision"] == revision, "{report}");

    gateway.write(MODEL, &Variant(2).graph());
    gateway.write(WEIGHTS, &Variant(2).weights());
    signal("HUP", &[gateway.process.id()]);
    taken_over(&gateway, Variant(2));
    assert!(Variant(2).has_answered(&gateway.post("", TEST_PNG).json()));
}

#[test]
fn weights_in_another_file_are_followed_through_links_and_may_be_written_over() {
    follows_weights_in_another_file(&[]);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn weights_that_are_mapped_into_memory_may_be_written_over_with_onnxruntime() {
    follows_weights_in_another_file(&["--onnxruntime", &onnxruntime()]);
}

#[test]
fn live_frames_move_to_the_new_revision_and_keep_their_tracks_and_counts() {
    let gateway = serving(&Variant(0).file(), &["--conf=0.6", "--client-timeout=120"]);
    let mut counting = Socket::open(&gateway, "/live?line=door=280,0,280,320&zone=yard=0,0,140,0,140,320,0,320");
    let mut choosy = Socket::open(&gateway, "/live?classes=circle-0");
    let old = choosy.ask(&circle_at(20))["model"]["revision"].take();
    // A frame's time is that of its arrival, so a stall can break the track of anything that moves. That is why circles
    // roll until one has crossed the line, and why the one whose track must last has never moved.
    let rolling: Vec<_> = (0..13).map(|step| circle_at(120 + 18 * step)).collect();
    let has_crossed = |line: Value| line["counts"]["lines"]["door"]["to_left"].as_u64() >= Some(1);
    wait_until("a circle has crossed", || {
        has_crossed(rolling.iter().fold(Value::Null, |_, frame| counting.ask(frame)))
    });
    let at_rest = circle_at(20);
    wait_until("one is in the zone", || {
        counting.ask(&at_rest)["counts"]["zones"]["yard"]["entered"].as_u64() >= Some(1)
    });
    let before = counting.ask(&at_rest);

    gateway.write(MODEL, &Variant(1).file());
    wait_until("the frames move on", || counting.ask(&at_rest)["model"]["revision"] != old);
    let after = counting.ask(&at_rest);
    assert!(after["model"]["revision"] == listed(&gateway)["revision"] && class_names(&after) == ["circle-1"]);
    assert_eq!(detections(&after)[0]["track_id"], detections(&before)[0]["track_id"]);
    counting.send(LAST | TEXT, b"end");
    let counts = counting.line().unwrap()["counts"].take();
    let crossings = &counts["lines"]["door"]["classes"];
    assert!(crossings["circle-0"]["to_left"].as_u64() >= Some(1) && crossings.get("circle-1").is_none(), "{counts}");
    assert_eq!(counts["zones"]["yard"]["classes"], json!({"circle-0": 1}));

    let kept = choosy.ask(&circle_at(20));
    assert!(kept["model"]["revision"] == old && class_names(&kept) == ["circle-0"], "{kept}");
}

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_video_keeps_the_revision_that_it_began_with_and_then_frees_it_with_ffmpeg() {
    let gateway = serving(&Variant(0).file(), &["--client-timeout=120"]);
    let (old, model_threads) = (taken_over(&gateway, Variant(0)), || {
        let threads = fs::read_dir(format!("/proc/{}/task", gateway.process.id())).unwrap().flatten();
        threads.filter(|thread| fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"model\n")).count()
    });
    drifting(&gateway.path("inputs/clip.mp4"), 60, &[]);
    let threads_of_one = model_threads();
    let begun = gateway.request(Method::GET, "/video?file_id=clip.mp4&line=door=9,0,9,320").send().unwrap();
    gateway.write(MODEL, &Variant(1).file());
    signal("HUP", &[gateway.process.id()]);
    taken_over(&gateway, Variant(1));

    assert_eq!(begun.headers()["x-seggate-revision"].to_str().ok(), old.as_str());
    let mut lines = json_lines(&begun.text().unwrap());
    assert_eq!(lines.pop().map(|last| json!([last["frames"], last["revision"]])), Some(json!([60, old])));
    let is_old = |line: &Value| line["model"]["revision"] == old && class_names(line).contains(&"ring-0".into());
    assert!(lines.iter().all(is_old));
    wait_until("the old model has gone", || model_threads() <= threads_of_one);
}

/// Stands in for ffmpeg and ffprobe. The encoder, which alone reads a pipe, starts only once the file `go` exists.
/// So a video stalls after its first frames.
const STALLING_FFMPEG: &str = r#"#!/bin/sh
here=$(dirname "$0")
case "$*" in *pipe:0*)
  touch "$here/stalled"
  while [ -e "$0" ] && [ ! -e "$here/go" ]; do sleep 0.05; done
esac
exec "$(basename "$0")" "$@"
"#;

#[test]
#[ignore = "needs ffmpeg: run scripts/test"]
fn a_running_job_finishes_wholly_on_the_revision_that_it_names_with_ffmpeg() {
    let gateway = Gateway::start_with(|command, folder| {
        for program in ["ffmpeg", "ffprobe"].map(|name| folder.join(name)) {
            fs::write(&program, STALLING_FFMPEG).unwrap();
            fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        }
        fs::write(folder.join(MODEL), Variant(0).file()).unwrap();
        command.args(["--model", MODEL, "--deadline=120", "--ffmpeg"]).arg(folder.join("ffmpeg"));
        command.env("PATH", std::env::var("PATH").unwrap());
    });
    let old = taken_over(&gateway, Variant(0));
    drifting(&gateway.path("inputs/clip.mp4"), 60, &[]);
    let job = submit(&gateway, "file_id=clip.mp4", b"");
    wait_until("the job has stalled", || gateway.path("stalled").exists());
    gateway.write(MODEL, &Variant(1).file());
    signal("HUP", &[gateway.process.id()]);
    assert_ne!(taken_over(&gateway, Variant(1)), old);
    assert!(gateway.get(&job).json()["done"].as_u64().unwrap() < 30);

    gateway.write("go", b"");
    let status = once("done", &gateway, &job);
    let lines = json_lines(&fetch(&gateway, &status, "lines_url").text("application/x-ndjson"));
    assert_eq!((&status["revision"], lines.len()), (&old, 60));
    for line in lines {
        let names = class_names(&line);
        assert!(line["model"]["revision"] == old && names.contains(&"ring-0".into()), "{line}");
        assert!(names.iter().all(|name| name.ends_with("-0")), "{line}");
    }
}

#[test]
fn skip_existing_notices_other_weights_beside_the_same_graph() {
    let folder = folder(&["a.png"]);
    fs::write(folder.path().join(MODEL), Variant(0).graph()).unwrap();
    let is_skipped_with = |weights: Variant| {
        fs::write(folder.path().join(WEIGHTS), weights.weights()).unwrap();
        let (has_succeeded, lines) = predict(&folder, &["a.png", "--model", MODEL, "--skip-existing"]);
        assert!(has_succeeded);
        lines[0]["skipped"] == true
    };
    assert_eq!([0, 0, 1, 1].map(Variant).map(is_skipped_with), [false, true, false, true]);
}
