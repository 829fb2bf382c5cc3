//! TIFFs of several pages.

use std::fs;
use std::io::Cursor;

use image::{RgbImage, imageops};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::RGB8;

use crate::predict::{folder, predict};
use crate::support::{Gateway, TEST_PNG, class_names, files_under, in_repo, pixels, seggate};

/// The sample, a blank page, and the sample upside down at another size.
fn pages() -> [RgbImage; 3] {
    let sample = |width, height| imageops::thumbnail(&pixels(TEST_PNG), width, height);
    [sample(480, 320), RgbImage::from_pixel(64, 64, [255; 3].into()), imageops::rotate180(&sample(420, 280))]
}

fn document() -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    pages().iter().for_each(|page| encoder.write_image::<RGB8>(page.width(), page.height(), page).unwrap());
    file.into_inner()
}

#[test]
fn a_route_reads_the_first_page_and_says_how_many_it_left() {
    let report = Gateway::start(&["--overlay=none"]).post("", document()).json();
    assert!(report["image"]["width"] == 480 && report["warnings"][0]["code"] == "more_pictures", "{report}");
    assert!(report["warnings"][0]["message"].as_str().unwrap().contains("2 of the TIFF's 3 pages"));
}

#[test]
fn predict_gives_each_page_its_own_line_files_and_place_in_a_dataset() {
    let folder = folder(&[]);
    fs::write(folder.path().join("scan.tif"), document()).unwrap();
    let (succeeded, lines) = predict(&folder, &["scan.tif", "--outputs=out", "--format=yolo", "--coco=set.json"]);
    assert!(succeeded && lines.len() == 3);
    for ((line, page), number) in lines.iter().zip(pages()).zip(1..) {
        assert_eq!(line["request_info"]["file_id"], format!("scan.tif#page={number}"));
        assert!(line["image"]["width"] == page.width() && line.get("warnings").is_none(), "{line}");
        assert_eq!(class_names(line).is_empty(), number == 2);
    }
    assert_eq!(files_under(&folder.path().join("out")), [1, 2, 3].map(|number| format!("scan.tif-page-{number}.txt")));
    let set: serde_json::Value = serde_json::from_slice(&fs::read(folder.path().join("set.json")).unwrap()).unwrap();
    let names: Vec<_> = set["images"].as_array().unwrap().iter().map(|image| &image["file_name"]).collect();
    assert_eq!(names, ["scan.tif", "scan.tif#page=2", "scan.tif#page=3"]);
}

#[test]
fn a_redacted_copy_has_every_page_hidden_or_is_not_made() {
    let folder = folder(&[]);
    let redact = |name: &str, file: &[u8]| {
        fs::write(folder.path().join(name), file).unwrap();
        let flags = ["redact", name, "--outputs=out", "--render=fill", "--model", &in_repo("models/demo.onnx")];
        seggate(folder.path()).args(flags).output().unwrap()
    };
    let output = redact("scan.tif", &document());
    assert!(output.status.success() && output.stdout.iter().filter(|&&byte| byte == b'\n').count() == 1);

    let mut copy = Decoder::new(Cursor::new(fs::read(folder.path().join("out/scan.tif")).unwrap())).unwrap();
    for (index, page) in pages().into_iter().enumerate() {
        copy.seek_to_image(index).unwrap();
        let Ok(DecodingResult::U8(samples)) = copy.read_image() else { panic!("page {index} cannot be read") };
        assert_eq!(copy.dimensions().unwrap(), page.dimensions());
        // Each page is as it would be if it were a file of its own.
        let name = format!("{index}.png");
        assert!(redact(&name, &crate::support::png(page)).status.success());
        let alone = pixels(&fs::read(folder.path().join("out").join(name)).unwrap());
        let is_blank = index == 1;
        assert!(if is_blank {
            samples == [255; 64 * 64]
        } else {
            samples == *alone && alone.pixels().any(|pixel| pixel.0 == [0; 3])
        });
    }
    assert!(!copy.more_images());

    let output = redact("cut.tif", &document()[..document().len() - 5000]);
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && log.contains("on page 3"), "{log}");
    assert_eq!(files_under(&folder.path().join("out")), ["0.png", "1.png", "2.png", "scan.tif"]);
}
