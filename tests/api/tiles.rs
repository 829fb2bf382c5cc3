//! `tile`, with a backend whose masks are exact, and with the demo model.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{Rgb, RgbImage};
use serde_json::json;
use tonic::Status;

use crate::predict::predict;
use crate::support::fake::{self, Backend, tensor, wire};
use crate::support::{
    Gateway, TEST_PNG, TEST_SHAPES, class_names, corners, detections, masks, pixels, png, wait_until,
};

const WIDTH: u32 = 1720;
const HEIGHT: u32 = 640;

/// A YOLOv5-seg with one class, for which the bright pixels of each colour channel are one object.
fn colour_model() -> Gateway {
    let outputs = vec![tensor("rows", &[1, 25200, 9]), tensor("prototypes", &[1, 3, 160, 160])];
    let described = outputs.clone();
    let answer = move |request: &wire::InferRequest| {
        let input: Vec<f32> = bytemuck::pod_collect_to_vec(&request.raw_inputs[0]);
        let mut rows = vec![0f32; 25200 * 9];
        let mut prototypes = vec![-8f32; 3 * 160 * 160];
        for (channel, plane) in input.chunks(640 * 640).enumerate() {
            let bright: Vec<usize> = (0..plane.len()).filter(|&at| plane[at] > 0.6).collect();
            bright.iter().for_each(|at| prototypes[channel * 160 * 160 + at / 640 / 4 * 160 + at % 640 / 4] += 1.0);
            let extent = |of: fn(&usize) -> usize| {
                Some((bright.iter().map(of).min()? as f32, bright.iter().map(of).max()? as f32 + 1.0))
            };
            if let Some(((x1, x2), (y1, y2))) = extent(|at| at % 640).zip(extent(|at| at / 640)) {
                rows[channel * 9..][..6].copy_from_slice(&[
                    (x1 + x2) / 2.0,
                    (y1 + y2) / 2.0,
                    x2 - x1,
                    y2 - y1,
                    1.0,
                    0.9,
                ]);
                rows[channel * 9 + 6 + channel] = 1.0;
            }
        }
        let raw_outputs = [rows, prototypes].map(|values| bytemuck::cast_slice(&values).to_vec().into()).into();
        Ok(wire::InferReply { outputs: outputs.clone(), raw_outputs, ..Default::default() })
    };
    // With an IoU of 1, NMS leaves both of two lines whose boxes are alike.
    let mut backend = Backend::answering(answer);
    backend.outputs = described;
    Gateway::start(&["--backend", &backend.start(), "--model", "fake", "--iou", "1"])
}

type Shape = fn(u32, u32) -> bool;

fn painted([red, green]: [Shape; 2]) -> Vec<u8> {
    png(RgbImage::from_fn(WIDTH, HEIGHT, |x, y| Rgb([255 * u8::from(red(x, y)), 255 * u8::from(green(x, y)), 0])))
}

#[test]
fn a_long_bar_and_a_small_object_on_a_seam_are_one_each_and_two_close_lines_are_two() {
    let bar: Shape = |x, y| (100..1620).contains(&x) && (100..140).contains(&y);
    let on_a_seam: Shape = |x, y| (620..660).contains(&x) && (400..440).contains(&y);
    let upper_line: Shape = |x, y| (40..60).contains(&y.wrapping_sub(x / 4));
    let lower_line: Shape = |x, y| (70..90).contains(&y.wrapping_sub(x / 4));
    let gateway = colour_model();
    for scene in [[bar, on_a_seam], [upper_line, lower_line]] {
        let report = gateway.post("tile=640&masks=rle&overlay=none", painted(scene)).json();
        assert_eq!((detections(&report).len(), &report["tiles"]), (2, &json!(4)), "{report}");
        for shape in scene {
            let truth: Vec<bool> = (0..WIDTH).flat_map(|x| (0..HEIGHT).map(move |y| shape(x, y))).collect();
            let ious =
                detections(&report).iter().map(|found| masks::iou(&masks::from_rle(&found["mask"]["rle"]), &truth));
            assert!(ious.fold(0.0, f64::max) > 0.93);
        }
        let without_masks = gateway.post("tile=640&overlay=none", painted(scene)).json();
        assert!(detections(&without_masks).iter().map(corners).eq(detections(&report).iter().map(corners)));
    }
}

#[test]
fn every_way_in_and_every_output_finds_what_the_whole_picture_is_too_large_to_show() {
    let sample = pixels(TEST_PNG);
    let mut large = RgbImage::from_pixel(2400, 1500, sample[(0, 0)]);
    let small = image::imageops::resize(&sample, 480, 320, image::imageops::Triangle);
    image::imageops::replace(&mut large, &small, 1000, 700);
    let large = png(large);
    let gateway = Gateway::start(&["--conf", "0.7"]);
    gateway.write("inputs/large.png", &large);

    let report = gateway.post("tile=auto&masks=polygon", large.clone()).json();
    assert_eq!(class_names(&report), TEST_SHAPES);
    assert!(report["tiles"].as_u64() > Some(8));
    let stored = gateway.get("/inference?file_id=large.png&tile=auto&masks=polygon").json();
    assert_eq!(stored["detections"], report["detections"]);
    let (_, lines) = predict(gateway.path(""), &["inputs/large.png", "--tile=auto", "--masks=polygon", "--conf=0.7"]);
    assert_eq!(lines[0]["detections"], report["detections"]);

    let input = json!({"name": "image", "datatype": "BYTES", "shape": [1], "data": [BASE64_STANDARD.encode(&large)]});
    let v2 = gateway.infer("demo", json!({"inputs": [input], "parameters": {"tile": "auto"}})).json();
    assert_eq!((&v2["outputs"][0]["shape"], &v2["parameters"]["tiles"]), (&json!([6, 4]), &report["tiles"]));

    let post = |query: &str| gateway.post(&format!("tile=auto&{query}"), large.clone());
    assert_eq!(post("format=yolo").text("text/plain").lines().count(), 6);
    assert_eq!(pixels(post("format=png&render=mask").ok("image/png")).iter().max(), Some(&6));
    let untiled = gateway.post("tile=2400", large).json();
    assert!(untiled.get("tiles").is_none() && untiled["warnings"][0]["code"] == "not_tiled", "{untiled}");
}

#[test]
fn max_det_holds_for_each_window_unless_it_is_given() {
    // These lie in the middle of each window, where no other tile looks.
    let row = |i: u16| [200.0 + 12.0 * f32::from(i % 20), 250.0 + 12.0 * f32::from(i / 20), 8.0, 8.0, 1.0, 0.9, 1.0];
    let gateway = fake::gateway(&[], move |_| Ok(fake::reply(&(0..200).map(row).collect::<Vec<_>>())));
    let post =
        |query: &str| gateway.post(&format!("tile=auto&overlay=none&{query}"), png(RgbImage::new(1150, 640))).json();
    let all = post("");
    assert!(all["tiles"] == 2 && detections(&all).len() >= 400 && all["truncated"] == false);
    let capped = post("max_det=300");
    assert!(detections(&capped).len() == 300 && capped["truncated"] == true);
}

#[test]
fn too_many_tiles_are_refused_before_any_call_and_one_that_fails_fails_the_picture() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&calls);
    let gateway = fake::gateway(&["--max-tiles", "4"], move |_| match counted.fetch_add(1, SeqCst) {
        2 => Err(Status::internal("out of GPU memory")),
        _ => Ok(fake::reply(&[fake::CENTRED])),
    });
    let picture = png(RgbImage::new(WIDTH, HEIGHT));
    gateway.post("tile=320", picture.clone()).is_error(413, "too_many_tiles", "21 tiles are over the limit of 4");
    assert_eq!(calls.load(SeqCst), 0);
    gateway.post("tile=640", picture.clone()).is_error(502, "bad_backend_reply", "out of GPU memory");
    assert_eq!(gateway.post("tile=860&tile_overlap=0", picture).json()["warnings"][0]["code"], "tiles_barely_overlap");
}

#[test]
fn a_small_picture_is_answered_while_a_large_ones_tiles_are_at_the_backend() {
    let gate = Arc::<fake::Gate>::default();
    let held = Arc::clone(&gate);
    let gateway = fake::gateway(&["--max-running", "4"], move |request| {
        if request.id == "large" {
            held.calls.fetch_add(1, SeqCst);
            wait_until("the gate opens", || held.open.load(SeqCst));
        }
        Ok(fake::reply(&[]))
    });
    let large = gateway.request(reqwest::Method::POST, "/inference?tile=320").header("x-request-id", "large");
    let large = std::thread::spawn(|| large.body(png(RgbImage::new(WIDTH, HEIGHT))).send().unwrap().status());
    wait_until("two tiles have arrived", || gate.calls.load(SeqCst) == 2);
    gateway.post("", TEST_PNG).json();
    assert_eq!(gate.calls.load(SeqCst), 2);
    gate.open.store(true, SeqCst);
    assert_eq!((large.join().unwrap().as_u16(), gate.calls.load(SeqCst)), (200, 22));
}

#[test]
fn touching_masks_are_outlined_and_can_have_a_colour_each() {
    let gateway = colour_model();
    let picture = painted([|x, y| (400..860).contains(&x) && y > 100, |x, y| (860..1300).contains(&x) && y > 100]);
    let overlay = |query: &str| {
        pixels(gateway.post(&format!("format=png&boxes=false&labels=false&{query}"), picture.clone()).ok("image/png"))
    };
    for (color_by, is_alike) in [("class", true), ("instance", false)] {
        let opaque = overlay(&format!("opacity=1&color_by={color_by}"));
        assert_eq!(opaque[(600, 400)] == opaque[(1100, 400)], is_alike);
    }
    // Neither object has any blue, so the most is where the overlay is strongest.
    let usual = overlay("");
    let bluest = |columns: std::ops::Range<u32>| columns.map(|x| usual[(x, 400)][2]).max().unwrap();
    assert!(bluest(850..870) > 240 && bluest(500..800) < 130);
}
