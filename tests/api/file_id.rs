//! `GET /inference`: pictures from the inputs folder, results in the outputs folder.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Gateway, TEST_PNG, TEST_SHAPES, centre_of, class_names, corners, detections, pixels};

#[test]
fn the_default_picture_gives_the_whole_reply_and_both_files() {
    let gateway = Gateway::start(&[]);
    let report = gateway.get("/inference").json();
    assert_eq!(report["request_info"]["file_id"], "test.png");
    assert!(report["request_info"]["process_time"].as_f64().unwrap() > 0.0);
    let revision = &gateway.get("/models").json()["models"][0]["revision"];
    assert_eq!(report["model"], json!({"name": "demo", "version": "1", "revision": revision}));
    assert_eq!(report["image"], json!({"width": 960, "height": 640}));
    assert_eq!((&report["truncated"], &report["overlay_url"]), (&json!(false), &json!("/outputs/test-seg.png")));
    for stage in ["decode", "preprocess", "inference", "postprocess", "render"] {
        assert!(report["timings_ms"][stage].as_f64().unwrap() > 0.0, "{stage}");
    }
    assert_eq!(class_names(&report), TEST_SHAPES);
    assert!(detections(&report).is_sorted_by(|a, b| a["confidence"].as_f64() >= b["confidence"].as_f64()));

    assert_eq!(gateway.outputs(), ["test-seg.png", "test-seg.txt"]);
    let lines = gateway.get("/outputs/test-seg.txt").text("text/plain");
    assert_eq!(lines.lines().count(), 6);
    for (line, found) in lines.lines().zip(detections(&report)) {
        let ([x1, y1, x2, y2], number) = (corners(found), |key: &str| found[key].as_f64().unwrap());
        let expected = [
            number("class_id"),
            (x1 + x2) / 1920.0,
            (y1 + y2) / 1280.0,
            (x2 - x1) / 960.0,
            (y2 - y1) / 640.0,
            number("confidence"),
        ];
        let written: Vec<f64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        assert!(written.len() == 6 && written.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{line}");
    }
}

#[test]
fn the_overlay_tints_masks_and_leaves_the_rest() {
    let gateway = Gateway::start(&[]);
    let report = gateway.get("/inference").json();
    let (before, after) = (pixels(TEST_PNG), pixels(gateway.get("/outputs/test-seg.png").ok("image/png")));
    let (circle, hole, corner) = (centre_of(&report, "circle"), centre_of(&report, "ring"), (955, 635));
    assert_eq!([hole, corner].map(|at| before[at] == after[at]), [true; 2]);
    // 45% of the first class's colour lies over the circle's own.
    for (channel, tint) in [0x2f, 0x7b, 0xff].into_iter().enumerate() {
        let expected = 0.55 * f64::from(before[circle][channel]) + 0.45 * f64::from(tint);
        assert!((f64::from(after[circle][channel]) - expected).abs() <= 1.0, "{:?}", after[circle]);
    }
}

#[test]
fn any_file_name_works_and_its_url_leads_to_its_result() {
    let gateway = Gateway::start(&[]);
    for (name, result) in [
        ("day 1/사진;\"a\"#?%2F+.png", "day 1/사진;\"a\"#?%2F+-seg.png"),
        ("wrong.jpg", "wrong-seg.png"),
        ("none", "none-seg.png"),
        ("a..b.c.png", "a..b.c-seg.png"),
    ] {
        gateway.write(&format!("inputs/{name}"), TEST_PNG);
        let report = gateway.by_file_id(name).json();
        assert_eq!(report["request_info"]["file_id"], name);
        assert_eq!(class_names(&report), TEST_SHAPES);
        let stored = fs::read(gateway.path("outputs").join(result)).unwrap();
        assert!(gateway.get(report["overlay_url"].as_str().unwrap()).ok("image/png") == stored, "{name}");
    }
}

#[test]
fn nothing_leads_out_of_either_folder() {
    let gateway = Gateway::start(&[]);
    gateway.write("private/a.png", TEST_PNG);
    for file_id in ["../private/a.png", "x/../../private/a.png", gateway.path("private/a.png").to_str().unwrap(), ""] {
        gateway.by_file_id(file_id).is_error(400, "bad_option", "inside the folder");
    }
    symlink("../private/a.png", gateway.path("inputs/file.png")).unwrap();
    symlink(gateway.path("private"), gateway.path("inputs/folder")).unwrap();
    for file_id in ["file.png", "folder/a.png"] {
        gateway.by_file_id(file_id).is_error(404, "file_not_found", "outside");
    }

    gateway.write("inputs/out/b.png", TEST_PNG);
    gateway.write("outputs/notes.env", b"not a result");
    symlink("../private", gateway.path("outputs/out")).unwrap();
    for path in ["out/a.png", "..%2Fprivate%2Fa.png", "notes.env"] {
        gateway.get(&format!("/outputs/{path}")).is_error(404, "file_not_found", "no result");
    }
    gateway.by_file_id("out/b.png").is_error(507, "storage_failed", "outside");
    assert_eq!(fs::read_dir(gateway.path("private")).unwrap().count(), 1);

    symlink("test.png", gateway.path("inputs/inside.png")).unwrap();
    gateway.by_file_id("inside.png").json();
}

#[test]
fn a_reader_never_sees_half_a_result() {
    let gateway = Gateway::start(&[]);
    gateway.get("/inference").json();
    let whole = fs::read(gateway.path("outputs/test-seg.png")).unwrap();
    std::thread::scope(|scope| {
        let writers = [(); 4].map(|()| scope.spawn(|| (0..5).for_each(|_| _ = gateway.get("/inference").json())));
        while !writers.iter().all(|writer| writer.is_finished()) {
            assert!(fs::read(gateway.path("outputs/test-seg.png")).unwrap() == whole);
        }
    });
    assert_eq!(gateway.outputs(), ["test-seg.png", "test-seg.txt"]);
}

#[test]
fn pictures_that_differ_only_in_extension_keep_their_own_results() {
    let gateway = Gateway::start(&[]);
    let names = ["a.jpg", "a.png"];
    names.iter().for_each(|name| gateway.write(&format!("inputs/{name}"), TEST_PNG));
    let urls = names.map(|name| gateway.by_file_id(name).json()["overlay_url"].clone());
    assert_eq!(urls, ["/outputs/a.jpg-seg.png", "/outputs/a.png-seg.png"]);
}

#[test]
fn a_redacted_result_has_a_url_that_no_other_request_can_replace() {
    let gateway = Gateway::start(&[]);
    for render in ["blur", "pixelate", "cutout"] {
        let report = gateway.get(&format!("/inference?render={render}")).json();
        let redacted = fs::read(gateway.path("outputs/test-seg.png")).unwrap();
        assert_eq!(gateway.get("/inference").json()["overlay_url"], "/outputs/test-seg.png");
        assert!(gateway.get(report["overlay_url"].as_str().unwrap()).ok("image/png") == redacted, "{render}");
    }
}
