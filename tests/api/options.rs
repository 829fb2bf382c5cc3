//! Each option changes the result as the manual says.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::{Gateway, TEST_PNG, TEST_SHAPES, class_names, corners, detections, in_repo, masks, pixels};

#[test]
fn filters_choose_the_detections() {
    let gateway = Gateway::start(&[]);
    let get = |query: &str| gateway.get(&format!("/inference?overlay=none&{query}")).json();
    assert_eq!(class_names(&get("classes=RING,1")), ["ring", "triangle"]);
    assert_eq!(class_names(&get("resize=stretch&model=demo&version=1")), TEST_SHAPES);
    assert_ne!(get("resize=stretch")["detections"], get("")["detections"]);

    let (all, capped) = (get("max_det=6"), get("max_det=2"));
    assert_eq!(detections(&capped), &detections(&all)[..2]);
    assert!(capped["truncated"] == true && all["truncated"] == false);
}

/// The small model's table is a constant: two red boxes that overlap, a green one beside them, and a faint red one.
#[test]
fn thresholds_choose_among_known_boxes() {
    let gateway = Gateway::start(&["--model", &in_repo("tests/release/0.1.0/repository/plain/1/model.onnx")]);
    for (query, expected) in [
        ("", &["green", "red"][..]),
        ("conf=1", &[]),
        ("conf=0", &["green", "red", "red"]),
        ("iou=1", &["green", "red", "red"]),
        ("iou=0", &["green", "red"]),
        ("iou=0&agnostic=true", &["red"]),
    ] {
        assert_eq!(class_names(&gateway.get(&format!("/inference?overlay=none&{query}")).json()), expected, "{query}");
    }
}

#[test]
fn masks_have_the_pictures_size_and_stay_inside_their_boxes() {
    let gateway = Gateway::start(&[]);
    let areas =
        ["0", "0.2", "0.5", "1"].map(|threshold| {
            let report = gateway.get(&format!("/inference?masks=rle&max_det=1&mask_threshold={threshold}")).json();
            let (mask, [x1, y1, x2, y2]) = (&report["detections"][0]["mask"], corners(&report["detections"][0]));
            assert_eq!(mask["rle"]["size"], serde_json::json!([640, 960]));
            let inside: Vec<usize> =
                masks::from_rle(&mask["rle"]).iter().zip(0..).filter_map(|(&on, at)| on.then_some(at)).collect();
            assert!(inside.iter().all(
                |at| (x1..x2).contains(&((at / 640) as f64 + 0.5)) && (y1..y2).contains(&((at % 640) as f64 + 0.5))
            ));
            assert_eq!(mask["area"], inside.len());
            inside.len()
        });
    assert!(areas.is_sorted_by(|a, b| a > b) && areas[3] == 0, "{areas:?}");
    assert!(gateway.get("/inference").json()["detections"][0].get("mask").is_none());
}

#[test]
fn only_overlay_file_stores_anything() {
    let gateway = Gateway::start(&[]);
    let png = gateway.get("/inference?format=png").ok("image/png").to_vec();
    assert_eq!(pixels(gateway.post("format=jpeg", TEST_PNG).ok("image/jpeg")).dimensions(), (960, 640));
    let (inline, none) =
        (gateway.get("/inference?overlay=inline").json(), gateway.post("overlay=none", TEST_PNG).json());
    assert!(BASE64_STANDARD.decode(inline["overlay_base64"].as_str().unwrap()).unwrap() == png);
    assert!(inline["overlay_url"].is_null() && none["overlay_url"].is_null() && none.get("overlay_base64").is_none());
    assert_eq!(gateway.outputs(), [""; 0]);
}

#[test]
fn with_nothing_found_the_overlay_is_the_picture() {
    let gateway = Gateway::start(&[]);
    assert!(detections(&gateway.get("/inference?conf=1").json()).is_empty());
    assert!(pixels(gateway.get("/outputs/test-seg.png").ok("image/png")) == pixels(TEST_PNG));
    assert_eq!(gateway.get("/outputs/test-seg.txt").text("text/plain"), "");
}

#[test]
fn flags_and_the_environment_set_defaults_that_a_request_overrides() {
    let gateway = Gateway::start_with(|command, _| {
        _ = command.args(["serve", "--classes", "star", "--agnostic"]).env("SEGGATE_MAX_DET", "1")
    });
    assert_eq!(class_names(&gateway.get("/inference").json()), ["star"]);
    assert_eq!(class_names(&gateway.get("/inference?classes=&max_det=9").json()), TEST_SHAPES);
}
