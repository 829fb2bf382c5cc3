//! Pictures of every kind and size.

use std::io::Cursor;

use image::codecs::gif::GifEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::{DynamicImage, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, Rgba, imageops};

use crate::support::fake::{self, Row};
use crate::support::{
    Gateway, TEST_PNG, TEST_SHAPES, class_names, corners, detections, output_of, pixels, png, python,
};

fn as_seen(gateway: &Gateway, file: Vec<u8>) -> RgbImage {
    pixels(gateway.post("conf=1&format=png", file).ok("image/png"))
}

fn encoded(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

#[test]
fn results_are_in_the_upright_frame() {
    /// The sample on its side, with orientation 6: turn it clockwise to view it.
    fn sideways(mut encoder: impl ImageEncoder, prefix: &[u8]) {
        let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        encoder.set_exif_metadata([prefix, exif].concat()).unwrap();
        imageops::rotate270(&pixels(TEST_PNG)).write_with_encoder(encoder).unwrap();
    }
    let mut files: [Vec<u8>; 5] = Default::default();
    sideways(JpegEncoder::new_with_quality(&mut files[0], 98), b"");
    sideways(PngEncoder::new(&mut files[1]), b"");
    sideways(PngEncoder::new(&mut files[2]), b"Exif\0\0");
    sideways(WebPEncoder::new_lossless(&mut files[3]), b"");
    sideways(WebPEncoder::new_lossless(&mut files[4]), b"Exif\0\0");
    let gateway = Gateway::start(&["--classes", "ring"]);
    let upright = corners(&gateway.post("", TEST_PNG).json()["detections"][0]);
    for file in files {
        let report = gateway.post("", file).json();
        assert_eq!(report["image"], serde_json::json!({"width": 960, "height": 640}));
        assert!(corners(&report["detections"][0]).iter().zip(upright).all(|(a, b)| (a - b).abs() < 10.0), "{report}");
    }
}

#[test]
fn transparency_lies_over_white_and_sixteen_bits_are_scaled() {
    let gateway = Gateway::start(&[]);
    let faded = image::RgbaImage::from_fn(3, 1, |x, _| Rgba([200, 0, 0, [255, 51, 0][x as usize]]));
    assert_eq!(*as_seen(&gateway, png(faded)), [200, 0, 0, 244, 204, 204, 255, 255, 255]);
    assert_eq!(*as_seen(&gateway, png(ImageBuffer::from_pixel(1, 1, Luma([0x4040u16])))), [0x40; 3]);
}

#[test]
fn what_cannot_be_decoded_is_named() {
    let gateway = Gateway::start(&[]);
    gateway.post("", "").is_error(422, "damaged_picture", "empty");
    gateway.post("", &TEST_PNG[..3000]).is_error(422, "damaged_picture", "truncated");
    let reply = gateway.post("", "qoif");
    reply.is_error(415, "unsupported_picture", "QOI");
    reply.is_error(415, "unsupported_picture", "magick");
}

#[test]
#[cfg(target_os = "linux")]
fn without_libheif_the_refusal_says_what_to_install() {
    // The loader stops at the first file of that name, and cannot load this one.
    let gateway = Gateway::start_with(|command, folder| {
        std::fs::write(folder.join("libheif.so.1"), "").unwrap();
        command.env("LD_LIBRARY_PATH", folder);
    });
    for (start, name) in
        [(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"), (b"\0\0\0\x18ftypmif1\0\0\0\0mif1avif", "AVIF")]
    {
        let reply = gateway.post("", &start[..]);
        for words in [name, "apt install libheif1", "magick"] {
            reply.is_error(415, "unsupported_picture", words);
        }
    }
    gateway.post("", TEST_PNG).json();
}

#[test]
fn twelve_bits_in_sixteen_are_stretched_unless_full_levels_are_asked_for() {
    let gateway = Gateway::start(&["--overlay", "none"]);
    let sample = pixels(TEST_PNG);
    let dim = ImageBuffer::from_fn(960, 640, |x, y| Rgb(sample[(x, y)].0.map(|level| u16::from(level) * 16)));
    for format in [ImageFormat::Tiff, ImageFormat::Png] {
        let file = encoded(dim.clone(), format);
        let warnings = &gateway.post("levels=full", file.clone()).json()["warnings"];
        assert_eq!(warnings[0]["code"], "narrow_range");
        assert!(warnings[0]["message"].as_str().unwrap().contains("levels=auto"), "{warnings}");
        assert_eq!(gateway.post("levels=full&format=yolo", file.clone()).headers["x-seggate-warning"], "narrow_range");

        for query in ["", "levels=auto"] {
            let stretched = gateway.post(query, file.clone()).json();
            assert_eq!(class_names(&stretched), TEST_SHAPES);
            assert_eq!(stretched.get("warnings"), None);
        }
    }
    assert!(pixels(gateway.post("levels=auto&conf=1&format=png", TEST_PNG).ok("image/png")) == sample);
}

#[test]
fn a_route_says_that_it_left_out_an_animations_other_frames() {
    let gateway = Gateway::start(&["--overlay", "none"]);
    for frames in [1, 2] {
        let (mut gif, mut apng) = (Vec::new(), Vec::new());
        GifEncoder::new(&mut gif).encode_frames(vec![image::Frame::new(image::RgbaImage::new(9, 9)); frames]).unwrap();
        let mut encoder = png::Encoder::new(&mut apng, 9, 9);
        encoder.set_animated(frames as u32, 0).unwrap();
        let mut writer = encoder.write_header().unwrap();
        (0..frames).for_each(|_| writer.write_image_data(&[0; 81]).unwrap());
        writer.finish().unwrap();
        for file in [gif, apng] {
            assert_eq!(gateway.post("", file).json()["warnings"][0]["code"] == "more_pictures", frames > 1);
        }
    }
}

#[test]
fn floats_may_go_up_to_1_or_to_255() {
    let gateway = Gateway::start(&[]);
    let sample = pixels(TEST_PNG);
    for white in [1.0, 255.0] {
        let floats =
            ImageBuffer::from_fn(960, 640, |x, y| Rgb(sample[(x, y)].0.map(|level| f32::from(level) / 255.0 * white)));
        assert!(as_seen(&gateway, encoded(floats, ImageFormat::Tiff)) == sample, "{white}");
    }
}

#[test]
fn a_jpeg_may_lack_its_end_marker_but_not_its_last_block() {
    let gateway = Gateway::start(&[]);
    let jpeg = encoded(pixels(TEST_PNG), ImageFormat::Jpeg);
    let padded = |lost: usize| [&jpeg[..jpeg.len() - lost], &[0; 512]].concat();
    assert!(as_seen(&gateway, padded(2)) == as_seen(&gateway, jpeg.clone()));
    gateway.post("", padded(6)).is_error(422, "damaged_picture", "the JPEG is truncated");
}

#[test]
fn the_pixel_limit_is_read_from_the_header() {
    let gateway = Gateway::start(&[]);
    let mut bmp = Cursor::new(Vec::new());
    RgbImage::new(1, 1).write_to(&mut bmp, ImageFormat::Bmp).unwrap();
    bmp.get_mut()[18..26].copy_from_slice(&[30_000u32.to_le_bytes(); 2].concat());
    gateway.post("", bmp.into_inner()).is_error(
        413,
        "picture_too_large",
        "30000x30000 is over the limit of 120 megapixels",
    );
    gateway.post("resize=stretch", png(image::GrayImage::new(1, 65_536))).is_error(413, "picture_too_large", "65535");
    for (width, height) in [(1, 1), (1, 65_535), (65_535, 1)] {
        assert_eq!(as_seen(&gateway, png(image::GrayImage::new(width, height))).dimensions(), (width, height));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn three_hundred_masks_on_a_phone_photo_stay_below_200_mib() {
    let row = |index: usize| -> Row { [170.0 + index as f32, 320.0, 300.0, 400.0, 1.0, 0.9, 1.0] };
    let reply = fake::reply(&(0..300).map(row).collect::<Vec<_>>());
    let gateway = fake::gateway(&["--deadline", "100"], move |_| Ok(reply.clone()));
    let (mut rng, mut photo) = (fastrand::Rng::with_seed(16), Vec::new());
    let noise = RgbImage::from_fn(4000, 3000, |_, _| Rgb([(); 3].map(|()| rng.u8(90..160))));
    noise.write_with_encoder(JpegEncoder::new_with_quality(&mut photo, 92)).unwrap();
    assert!(photo.len() > 10_000_000, "{}", photo.len());

    let report = gateway.post("iou=1&masks=rle", photo).json();
    assert!(
        detections(&report).len() == 300
            && detections(&report).iter().all(|found| found["mask"]["area"] == 1875 * 2500)
    );
    let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.process.id())).unwrap();
    let peak_kib: u64 = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib < 200 * 1024, "{peak_kib} KiB");
}

#[test]
#[ignore = "needs Pillow: run scripts/test"]
fn a_big_tiff_is_a_tiff() {
    let gateway = Gateway::start(&[]);
    let save = "from PIL import Image; Image.open('inputs/test.png').save('big.tif', big_tiff=True)";
    output_of(python().args(["-c", save]).current_dir(gateway.path("")));
    assert!(as_seen(&gateway, std::fs::read(gateway.path("big.tif")).unwrap()) == pixels(TEST_PNG));
}
