//! Polygons, renders and label formats all show the same masks.

use image::{GenericImageView, RgbImage};
use serde_json::{Value, json};

use crate::support::{Gateway, TEST_PNG, TIGHT_MASKS, centre_of, class_names, corners, detections, masks, pixels};

/// The gateway, its report with RLE, and for each pixel (column by column) 1 plus the index of its detection, or 0.
fn start() -> (Gateway, Value, Vec<u8>) {
    let gateway = Gateway::start(&[]);
    let report = gateway.post("masks=rle&overlay=none", TEST_PNG).json();
    let mut ids = vec![0; 960 * 640];
    for (index, found) in detections(&report).iter().enumerate().rev() {
        ids.iter_mut()
            .zip(masks::from_rle(&found["mask"]["rle"]))
            .filter(|(_, on)| *on)
            .for_each(|(id, _)| *id = index as u8 + 1);
    }
    (gateway, report, ids)
}

fn by_column() -> impl Iterator<Item = (u32, u32)> {
    (0..960).flat_map(|x| (0..640).map(move |y| (x, y)))
}

fn area(ring: &[[f64; 2]]) -> f64 {
    ring.iter().zip(ring.iter().cycle().skip(1)).map(|(a, b)| a[0] * b[1] - b[0] * a[1]).sum::<f64>() / 2.0
}

#[test]
fn polygons_and_yolo_lines_enclose_the_masks() {
    let (gateway, report, _) = start();
    let [exact, rough] =
        ["0", "2"].map(|tolerance| gateway.post(&format!("masks=polygon&simplify={tolerance}"), TEST_PNG).json());
    let lines = gateway.post("format=yolo", TEST_PNG).text("text/plain");
    assert_eq!(lines.lines().count(), 6);
    for (index, (found, line)) in detections(&report).iter().zip(lines.lines()).enumerate() {
        let rings = |report: &Value| {
            let mask = &report["detections"][index]["mask"];
            assert!(mask.get("rle").is_none());
            serde_json::from_value::<Vec<Vec<Vec<[f64; 2]>>>>(mask["polygons"].clone()).unwrap().concat()
        };
        let (exact, rough, pixels) = (rings(&exact), rings(&rough), found["mask"]["area"].as_f64().unwrap());
        assert_eq!(exact.iter().map(|ring| area(ring)).sum::<f64>(), pixels);
        assert_eq!(exact.iter().any(|ring| area(ring) < 0.0), found["class_name"] == "ring");
        assert!(rough.concat().len() * 5 < exact.concat().len());

        let numbers: Vec<f64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        let points: Vec<_> =
            numbers[1..].chunks(2).map(|point| [(point[0] * 960.0).round(), (point[1] * 640.0).round()]).collect();
        assert_eq!((numbers[0], area(&points)), (found["class_id"].as_f64().unwrap(), pixels));
    }
    let boxes_only = gateway.post("format=yolo&mask_threshold=1", TEST_PNG).text("text/plain");
    assert_eq!(boxes_only.lines().map(|line| line.split(' ').count()).collect::<Vec<_>>(), [9; 6]);
}

#[test]
fn coco_results_carry_the_same_masks() {
    let (gateway, report, _) = start();
    gateway.write("inputs/000000000139.png", TEST_PNG);
    let results = gateway.get("/inference?file_id=000000000139.png&format=coco").json();
    assert_eq!(results.as_array().unwrap().len(), 6);
    for (result, found) in results.as_array().unwrap().iter().zip(detections(&report)) {
        assert_eq!(
            [&result["image_id"], &result["segmentation"], &result["score"]],
            [&json!(139), &found["mask"]["rle"], &found["confidence"]]
        );
        assert_eq!(result["category_id"], found["class_id"].as_u64().unwrap() + 1);
        let [x, y, width, height]: [f64; 4] = serde_json::from_value(result["bbox"].clone()).unwrap();
        assert!([x, y, x + width, y + height].iter().zip(corners(found)).all(|(a, b)| (a - b).abs() < 0.001));
    }
    assert_eq!(gateway.post("format=coco&image_id=7", TEST_PNG).json()[0]["image_id"], 7);
    assert_eq!(gateway.outputs(), [""; 0]);
}

#[test]
fn each_render_changes_exactly_the_masked_pixels() {
    let (gateway, _, ids) = start();
    let render = |query: &str| {
        image::load_from_memory(gateway.post(&format!("format=png&{query}"), TEST_PNG).ok("image/png")).unwrap()
    };
    let (source, mask, cutout) =
        (image::load_from_memory(TEST_PNG).unwrap(), render("render=mask"), render("render=cutout"));
    assert!(by_column().map(|(x, y)| mask.as_luma8().unwrap()[(x, y)][0]).eq(ids.iter().copied()));
    let kept = |((x, y), &id): ((u32, u32), &u8)| {
        cutout.get_pixel(x, y).0 == if id > 0 { source.get_pixel(x, y).0 } else { [0; 4] }
    };
    assert!(by_column().zip(&ids).all(kept));
    assert_eq!(pixels(gateway.post("render=cutout&format=jpeg", TEST_PNG).ok("image/jpeg"))[(0, 0)].0, [255; 3]);

    for query in ["render=blur", "render=pixelate", "boxes=false&labels=false"] {
        let picture = render(&format!("{query}&{TIGHT_MASKS}"));
        let changed: Vec<u8> = by_column()
            .zip(&ids)
            .filter(|&((x, y), _)| picture.get_pixel(x, y) != source.get_pixel(x, y))
            .map(|(_, &id)| id)
            .collect();
        assert!(!changed.contains(&0) && (1..=6).all(|id| changed.contains(&id)), "{query}");
    }
}

#[test]
fn boxes_labels_and_opacity_can_be_set() {
    let gateway = Gateway::start(&["--boxes=false", "--draw-labels=false", "--opacity", "0"]);
    let render = |query: &str| pixels(gateway.post(&format!("format=png&{query}"), TEST_PNG).ok("image/png"));
    let source = pixels(TEST_PNG);
    assert!(render("") == source && render("boxes=true") != source && render("labels=true") != source);
    let circle = centre_of(&gateway.post("overlay=none", TEST_PNG).json(), "circle");
    assert_eq!(render("opacity=1")[circle].0, [0x2f, 0x7b, 0xff]);
}

#[test]
fn a_class_can_have_its_own_threshold() {
    let gateway = Gateway::start(&[]);
    let names = |query| class_names(&gateway.post(query, TEST_PNG).json());
    assert_eq!(names("class_conf=Circle:1,star:1"), ["ring", "triangle"]);
    assert_eq!(names("conf=1&class_conf=3:0.5"), ["ring"]);
    assert_eq!(names("classes=star&class_conf=ring:0.5"), ["star"; 2]);
    gateway.post("class_conf=cat:0.5", TEST_PNG).is_error(400, "bad_option", "class_conf: the model has no class");
}

#[test]
#[ignore = "needs fontconfig and a Korean font: run scripts/test"]
fn a_font_draws_names_in_other_scripts() {
    let listed =
        crate::support::output_of(std::process::Command::new("fc-list").args([":lang=ko", "--format=%{file}\n"]));
    let render = |name: &str, flags: &[&str]| -> RgbImage {
        let gateway = Gateway::start_with(|command, folder| {
            std::fs::write(folder.join("labels.txt"), format!("{name}\n삼각형\n별\n고리\n")).unwrap();
            command.args(["--labels", "labels.txt"]).args(flags);
        });
        pixels(gateway.post("format=png", TEST_PNG).ok("image/png"))
    };
    let font = ["--font", listed.lines().next().expect("no Korean font is installed")];
    assert!(render("원", &font) != render("공", &font));
    assert!(render("원", &[]) == render("0", &[]));
}

#[test]
fn truncation_is_told_in_every_format() {
    let gateway = Gateway::start(&[]);
    for format in ["png", "jpeg", "yolo", "coco"] {
        let warnings = |max_det| gateway.post(&format!("format={format}&max_det={max_det}"), TEST_PNG).warnings();
        assert_eq!([warnings(2), warnings(6)], [vec!["truncated"], vec![]], "{format}");
    }
}
