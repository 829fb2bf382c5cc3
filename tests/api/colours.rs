//! Wide-gamut and HDR pictures: what the model sees, and the colours of the results.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{ImageDecoder, ImageEncoder, ImageReader, RgbImage};
use moxcms::{ColorProfile, Layout, TransformOptions};
use tempfile::TempDir;

use crate::support::{Gateway, data, in_repo, output_of, pixels, png, python, seggate};

fn icc_profile(file: &[u8]) -> Option<Vec<u8>> {
    ImageReader::new(Cursor::new(file)).with_guessed_format().unwrap().into_decoder().unwrap().icc_profile().unwrap()
}

fn converted(mut picture: RgbImage, from: &ColorProfile, to: &ColorProfile) -> RgbImage {
    let transform = from.create_transform_8bit(Layout::Rgb, to, Layout::Rgb, TransformOptions::default()).unwrap();
    transform.transform(&picture.clone(), &mut picture).unwrap();
    picture
}

/// The mean error, in sRGB levels, of a file as a viewer shows it.
fn error_of(file: &[u8], expected: &RgbImage) -> f64 {
    let profile = icc_profile(file).map(|icc| ColorProfile::new_from_slice(&icc).unwrap());
    let shown = profile.map_or(pixels(file), |profile| converted(pixels(file), &profile, &ColorProfile::new_srgb()));
    assert_eq!(shown.dimensions(), expected.dimensions());
    shown.iter().zip(expected.iter()).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / shown.len() as f64
}

/// Smooth and saturated, so that a wrong colour space shows and compression does not.
fn rainbow() -> RgbImage {
    RgbImage::from_fn(200, 120, |x, y| [(40 + x) as u8, (240 - x) as u8, (30 + y) as u8].into())
}

/// Redacts a file in which nothing is found.
fn redacted(original: &Path, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let model = in_repo("models/demo.onnx");
    let common = ["--model", &model, "--outputs=out", "--conf=1", "--tile=off"];
    output_of(seggate(folder.path()).arg("redact").arg(original).args(common).args(flags));
    fs::read(fs::read_dir(folder.path().join("out")).unwrap().next().unwrap().unwrap().path()).unwrap()
}

fn heifs() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scene.png"), png(rainbow())).unwrap();
    output_of(python().args([&in_repo("tests/pictures/write.py"), "colours", "scene.png"]).current_dir(&folder));
    folder
}

#[test]
fn results_have_the_colours_of_a_photo_with_a_profile() {
    let gateway = Gateway::start(&["--conf", "1", "--quality", "100"]);
    for (profile, is_carried) in [
        (ColorProfile::new_srgb(), false),
        (ColorProfile::new_display_p3(), true),
        (ColorProfile::new_adobe_rgb(), true),
        (ColorProfile::new_pro_photo_rgb(), false),
    ] {
        let mut photo = Vec::new();
        let mut encoder = JpegEncoder::new_with_quality(&mut photo, 100);
        encoder.set_icc_profile(profile.encode().unwrap()).unwrap();
        converted(rainbow(), &ColorProfile::new_srgb(), &profile).write_with_encoder(encoder).unwrap();
        fs::write(gateway.path("photo.jpg"), &photo).unwrap();

        let served = ["format=png", "format=jpeg"].map(|query| gateway.post(query, photo.clone()).body);
        for result in &served {
            assert_eq!(icc_profile(result).is_some(), is_carried, "{:?}", profile.description);
            assert!(error_of(result, &rainbow()) < 2.0, "{:?}", profile.description);
        }
        assert!(error_of(&redacted(&gateway.path("photo.jpg"), &["--quality=100"]), &rainbow()) < 2.0);
        assert_eq!(icc_profile(&gateway.post("format=png&render=mask", photo).body), None);
    }
}

#[test]
#[ignore = "needs libheif and pillow-heif: run scripts/test"]
fn with_libheif_code_points_for_p3_and_hdr_hold_in_results_and_in_redacted_copies() {
    let folder = heifs();
    let gateway = Gateway::start(&["--conf", "1", "--format", "png"]);
    for name in ["p3.heic", "pq.heic", "hlg.heic"] {
        let path = folder.path().join(name);
        let served = |file: Vec<u8>| gateway.post("", file).ok("image/png").to_vec();
        for (way, result) in [
            ("served", served(fs::read(&path).unwrap())),
            ("as a PNG", redacted(&path, &["--format=png"])),
            ("as a JPEG", redacted(&path, &["--format=jpeg"])),
            ("in its own format", served(redacted(&path, &[]))),
        ] {
            let error = error_of(&result, &rainbow());
            assert!(error < 3.0, "{name} {way}: {error}");
        }
    }
}

/// pillow-heif brings a libheif that is new enough to give this warning.
#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs pillow-heif: run scripts/test"]
fn a_heic_whose_container_and_codec_disagree_on_its_colours_is_read() {
    let folder = heifs();
    let library = fs::read_link(folder.path().join("libheif.so.1")).unwrap();
    let search_path = std::env::join_paths([folder.path(), library.parent().unwrap()]).unwrap();
    let gateway = Gateway::start_with(|command, _| _ = command.env("LD_LIBRARY_PATH", &search_path));
    for name in ["mismatch.heic", "pq.heic"] {
        let reply = gateway.post("conf=1&format=png", fs::read(folder.path().join(name)).unwrap());
        let error = error_of(reply.ok("image/png"), &rainbow());
        assert!(error < 3.0, "{name}: {error}");
    }
}

#[test]
#[ignore = "needs libheif and SEGGATE_TEST_DATA: run scripts/test"]
fn with_libheif_a_real_grid_whose_tiles_are_not_hidden_is_one_still_picture() {
    let path = data("phone-photos/sofa_grid1x5_420.avif");
    let reply = Gateway::start(&[]).post("conf=1&format=png", fs::read(&path).unwrap());
    assert!(!reply.headers.contains_key("x-seggate-warning"));
    assert_eq!(error_of(&redacted(&path, &["--format=png"]), &pixels(&reply.body)), 0.0);
}
