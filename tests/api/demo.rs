//! The built-in model, against exact ground truth.

use crate::support::{Gateway, TEST_SHAPES, class_names, detections, in_repo, masks, onnxruntime, png, shapes};

#[test]
fn masks_match_drawn_shapes_at_every_aspect_ratio() {
    let (gateway, mut rng) = (Gateway::start(&[]), fastrand::Rng::with_seed(7));
    for (width, height) in [(640, 640), (1200, 800), (1280, 720), (480, 854), (1500, 500), (301, 201)] {
        let (mut overlaps, mut found) = (Vec::new(), 0);
        for _ in 0..8 {
            let (picture, shapes) = shapes::scene(&mut rng, width, height);
            let report = gateway.post("masks=rle&overlay=none", png(picture)).json();
            found += detections(&report).len();
            // A shape that is missed, or given another class, counts as 0.
            overlaps.extend(shapes.iter().map(|shape| {
                let truth = shape.mask(width, height);
                let same_class = detections(&report).iter().filter(|found| found["class_name"] == shape.name);
                same_class.map(|found| masks::iou(&truth, &masks::from_rle(&found["mask"]["rle"]))).fold(0.0, f64::max)
            }));
        }
        let mean = overlaps.iter().sum::<f64>() / overlaps.len() as f64;
        println!("{width}x{height}: {} shapes, {found} detections, mean mask IoU {mean:.3}", overlaps.len());
        assert!(mean >= 0.85 && found * 10 <= overlaps.len() * 11);
    }
}

#[test]
fn the_log_and_models_say_that_it_is_a_demo() {
    let gateway = Gateway::start(&[]);
    let model = &gateway.get("/models").json()["models"][0];
    assert!(model["demo"] == true && model["note"].as_str().unwrap().contains("--model"), "{model}");
    assert!(gateway.log().contains("built-in demo") && gateway.log().contains("ready on rten"));
}

#[test]
fn the_demo_is_small_enough_to_be_built_in() {
    assert!(std::fs::metadata(in_repo("models/demo.onnx")).unwrap().len() < 1_000_000);
}

#[test]
#[ignore = "needs ONNX Runtime: run scripts/test"]
fn onnx_runtime_takes_over_once_its_script_has_run() {
    let gateway = Gateway::start_with(|_, home| {
        std::fs::create_dir_all(home.join(".local/share/seggate")).unwrap();
        std::os::unix::fs::symlink(onnxruntime(), home.join(".local/share/seggate/libonnxruntime.so")).unwrap();
    });
    assert!(gateway.log().contains("ready on ONNX Runtime"));
    assert_eq!(class_names(&gateway.get("/inference").json()), TEST_SHAPES);
}
