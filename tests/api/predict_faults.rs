//! `seggate predict` loses no file and no work: not to an outage, and not on a second run.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;
use tonic::Status;

use crate::predict::{file_ids, folder, predict};
use crate::support::fake::{self, Backend, CENTRED, Row};
use crate::support::web::DEMO_ONNX;
use crate::support::{TEST_PNG, files_under, pixels, png, seggate};

fn read(folder: impl AsRef<Path>, name: &str) -> Vec<u8> {
    fs::read(folder.as_ref().join(name)).unwrap()
}

/// Whether it succeeded, and its log.
fn logged(folder: impl AsRef<Path>, arguments: &[&str]) -> (bool, String) {
    let output = seggate(folder.as_ref()).arg("predict").args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

/// A backend that is unavailable for these of its calls.
fn away_for(calls: std::ops::Range<usize>) -> String {
    let count = AtomicUsize::new(0);
    let answer = move |_: &_| {
        let is_away = calls.contains(&count.fetch_add(1, SeqCst));
        if is_away { Err(Status::unavailable("restarting")) } else { Ok(fake::reply(&[CENTRED])) }
    };
    Backend::answering(answer).start()
}

#[test]
fn a_run_waits_for_a_backend_that_comes_back_and_says_so() {
    let folder = folder(&["a.png", "b.png", "c.png"]);
    let (succeeded, log) = logged(&folder, &[".", "--backend", &away_for(1..20), "--model", "m"]);
    assert!(succeeded && log.contains("waiting up to 60s") && log.contains("back after"), "{log}");
    assert!(log.contains("3 done, 0 skipped, 0 failed"), "{log}");
}

#[test]
fn the_wait_has_an_end_for_the_whole_run() {
    let folder = folder(&["a.png", "b.png", "c.png"]);
    let flags = [".", "--backend", &away_for(0..usize::MAX), "--model", "m", "--backend-wait=1", "--max-running=1"];
    let (succeeded, log) = logged(&folder, &flags);
    assert!(!succeeded && log.contains("0 done, 0 skipped, 3 failed"), "{log}");
    assert_eq!(log.matches("waiting up to").count(), 1);
}

#[test]
fn a_run_waits_for_the_memory_that_its_masks_need() {
    // Thousands of dots make each picture's masks take over half of the 64 MiB that all have for such things.
    let row = |index: usize| -> Row { [320.0 + index as f32 / 100.0, 320.0, 600.0, 600.0, 1.0, 0.9, 1.0] };
    let mut reply = fake::reply(&(0..20).map(row).collect::<Vec<_>>());
    let checks: Vec<f32> = (0..160 * 160).map(|at| if at % 2 + at / 160 % 2 == 0 { 1.0 } else { -1.0 }).collect();
    reply.raw_outputs[1] = bytemuck::cast_slice(&checks).to_vec().into();
    let backend = Backend::answering(move |_| Ok(reply.clone())).start();

    let folder = folder(&["a.png", "b.png", "c.png", "d.png"]);
    let flags =
        ["--backend", &backend, "--model=m", "--iou=1", "--masks=polygon", "--overlay=none", "--max-memory-mib=256"];
    let (succeeded, log) = logged(&folder, &[&[".", "--deadline=300"], &flags[..]].concat());
    assert!(succeeded && log.contains("waits for the others to free their memory"), "{log}");
}

#[test]
fn a_run_with_failures_never_replaces_a_dataset_that_has_more() {
    let folder = folder(&["in/a.png", "in/b.png"]);
    let run = || logged(&folder, &["in", "--overlay=none", "--coco=all.json"]);
    let pictures =
        |name| serde_json::from_slice::<Value>(&read(&folder, name)).unwrap()["images"].as_array().unwrap().len();
    assert!(run().0);

    // A picture that never worked is no reason to keep the old one.
    fs::write(folder.path().join("in/c.png"), "damaged").unwrap();
    fs::write(folder.path().join("in/d.png"), TEST_PNG).unwrap();
    assert!(!run().0);
    assert_eq!(pictures("all.json"), 3);

    fs::write(folder.path().join("in/a.png"), "damaged").unwrap();
    let (succeeded, log) = run();
    assert!(!succeeded && log.contains("all.partial.json"), "{log}");
    assert_eq!([pictures("all.json"), pictures("all.partial.json")], [3, 2]);
}

#[test]
fn a_file_that_seggate_did_not_write_is_set_aside_also_on_a_second_run() {
    let folder = folder(&["x.png"]);
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let run = |conf| logged(&folder, &[".", "--outputs=.", "--format=yolo", "--coco=all.json", "--conf", conf]);
    write("x.txt", "my labels");
    write("all.json", "my dataset");
    let (succeeded, log) = run("1");
    assert!(succeeded && log.contains("x.txt.before-1") && log.contains("all.json.before-1"), "{log}");

    // Its own files it replaces, until someone changes them.
    assert!(!run("0.5").1.contains("before-"));
    write("x.txt", "my corrections");
    assert!(run("0.4").0);
    let kept = ["x.txt.before-1", "x.txt.before-2", "all.json.before-1"].map(|name| read(&folder, name));
    assert_eq!(kept, ["my labels", "my corrections", "my dataset"].map(str::as_bytes));
    assert_eq!(files_under(folder.path()).len(), 6);
}

#[test]
fn a_users_picture_with_a_results_name_is_an_input_and_is_kept() {
    let folder = folder(&["road-seg.png", "x.png", "x-seg.png"]);
    let run = || predict(&folder, &[".", "--outputs=."]).1;
    assert_eq!(file_ids(&run()), ["./road-seg.png", "./x-seg.png", "./x.png"]);
    assert_eq!(file_ids(&run()), ["./road-seg.png", "./x.png"]);
    assert!(read(&folder, "x-seg.png.before-1") == TEST_PNG);
}

#[test]
fn results_in_subfolders_of_the_outputs_are_not_taken_for_pictures() {
    let folder = folder(&["f/train/a.png", "f/val/b.png"]);
    for format in ["json", "jpeg", "jpeg"] {
        let lines = predict(&folder, &["f/train", "f/val", "--outputs=f", "--skip-existing", "--format", format]).1;
        assert_eq!(file_ids(&lines), ["f/train/a.png", "f/val/b.png"]);
    }
    assert!(logged(&folder, &["f", "--outputs=f"]).1.contains("passed over 4 files"));
}

#[test]
fn only_what_the_same_picture_model_and_options_made_is_skipped() {
    let folder = folder(&["a.png"]);
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let is_skipped = |flags: &[&str]| {
        let (succeeded, lines) = predict(&folder, &[&["a.png", "--model=m.onnx", "--skip-existing"], flags].concat());
        assert!(succeeded);
        lines[0]["skipped"] == true
    };
    let twice = |flags| [is_skipped(flags), is_skipped(flags)];
    write("m.onnx", DEMO_ONNX);
    assert_eq!(twice(&[]), [false, true]);
    let overlay = read(&folder, "outputs/a-seg.png");
    assert_eq!(twice(&["--render=blur"]), [false, true]);

    // Another program puts the unredacted picture back.
    write("outputs/a-seg.png", &overlay);
    assert_eq!(twice(&["--render=blur"]), [false, true]);
    write("a.png", &png(image::imageops::flip_vertical(&pixels(TEST_PNG))));
    assert_eq!(twice(&["--render=blur"]), [false, true]);
    // Protobuf lets a field be appended: this is the model's documentation string.
    write("m.onnx", &[DEMO_ONNX, b"\x32\x01x"].concat());
    assert_eq!(twice(&["--render=blur"]), [false, true]);
    fs::remove_file(folder.path().join("outputs/a-seg.txt")).unwrap();
    assert_eq!(twice(&["--render=blur"]), [false, true]);
}
