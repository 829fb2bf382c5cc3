//! Files from real writers, against what those writers' own libraries see in them.

use std::fs;

use image::{RgbImage, imageops};

use crate::support::{Gateway, TEST_PNG, files_under, in_repo, output_of, pixels, png, python};

struct Written {
    name: String,
    file: Vec<u8>,
    expected: RgbImage,
}

/// The sample picture in each form of one `kind`, at a size that is no multiple of any tile or block.
fn write(kind: &str) -> Vec<Written> {
    let folder = tempfile::tempdir().unwrap();
    let scene = imageops::thumbnail(&pixels(TEST_PNG), 450, 300);
    fs::write(folder.path().join("scene.png"), png(scene)).unwrap();
    output_of(python().args([&in_repo("tests/pictures/write.py"), kind, "scene.png"]).current_dir(&folder));
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    let names = files_under(folder.path()).into_iter().filter(|name| !name.ends_with(".png"));
    names.map(|name| Written { file: read(&name), expected: pixels(&read(&format!("{name}.png"))), name }).collect()
}

/// It answers with the pixels that it has read.
fn viewer() -> Gateway {
    Gateway::start(&["--conf", "1", "--format", "png"])
}

fn check_pixels(gateway: &Gateway, Written { name, file, expected }: &Written) {
    let reply = gateway.post("", file.clone());
    assert_eq!(reply.status, 200, "{name}: {}", String::from_utf8_lossy(&reply.body));
    assert_eq!(reply.headers.contains_key("x-seggate-warning"), name == "pages.tif", "{name}");
    let seen = pixels(&reply.body);
    assert_eq!(seen.dimensions(), expected.dimensions(), "{name}");
    let errors = seen.iter().zip(expected.iter()).map(|(a, b)| f64::from(a.abs_diff(*b)));
    let mean_error = errors.sum::<f64>() / seen.len() as f64;
    println!("{name}: {mean_error:.3}");
    // Decoders differ in how they round, and in how they enlarge chroma.
    assert!(mean_error <= if name.contains("lossy") { 1.0 } else { 0.0 }, "{name}: {mean_error}");
}

/// A cut file is refused, unless it has lost nothing that is shown.
fn check_cuts(gateway: &Gateway, Written { name, file, .. }: &Written) {
    let whole = gateway.post("", file.clone());
    for length in [40, file.len() / 2, file.len() * 9 / 10] {
        let reply = gateway.post("", file[..length].to_vec());
        let text = String::from_utf8_lossy(&reply.body);
        assert!(reply.status == 422 || reply.body == whole.body, "{name} at {length}: {} {text:.200}", reply.status);
    }
}

#[test]
#[ignore = "needs GDAL and Pillow: run scripts/test"]
fn tiffs_are_read_as_gdal_and_pillow_read_them() {
    let gateway = viewer();
    let files = write("tiff");
    assert_eq!(files.len(), 37);
    for written in &files {
        check_pixels(&gateway, written);
        check_cuts(&gateway, written);
    }
}

#[test]
#[ignore = "needs libheif and pillow-heif: run scripts/test"]
fn with_libheif_grids_turns_alpha_and_ten_bits_are_read() {
    let gateway = viewer();
    let files = write("heif");
    assert_eq!(files.len(), 7);
    for written in &files {
        assert_eq!(written.expected.dimensions(), (450, 300), "{}", written.name);
        check_pixels(&gateway, written);
        check_cuts(&gateway, written);
    }
}

#[test]
#[ignore = "needs libheif and pillow-heif: run scripts/test"]
fn with_libheif_any_damage_gives_a_picture_or_a_client_error() {
    let gateway = viewer();
    let mut rng = fastrand::Rng::with_seed(51);
    for Written { name, file, .. } in write("heif") {
        for _ in 0..30 {
            let mut damaged = file.clone();
            let reach = if rng.bool() { 600 } else { file.len() };
            damaged[rng.usize(..reach)] = rng.u8(..);
            let status = gateway.post("", damaged).status;
            assert!([200, 413, 415, 422].contains(&status), "{name}: {status}");
        }
    }
}

#[test]
#[ignore = "needs Pillow: run scripts/test"]
fn a_jpeg_of_any_coding_may_lack_its_end_marker_and_nothing_more() {
    let gateway = viewer();
    let files = write("jpeg");
    assert_eq!(files.len(), 6);
    for Written { name, file, .. } in files {
        let whole = gateway.post("", file.clone());
        let end = file.len() - 2;
        let between_scans = (20..end).filter(|&at| matches!(file[at..], [0xff, 0xc4 | 0xd0..=0xda, ..]));
        let cuts: Vec<usize> = (20..end - 1).rev().step_by(5).chain(between_scans).collect();
        for padding in [&[][..], &[0; 512]] {
            let first = |length: usize| gateway.post("", [&file[..length], padding].concat());
            assert!(first(end).body == whole.ok("image/png"), "{name}");
            for &length in &cuts {
                let reply = first(length);
                // Zeros after a cut in the last blocks may happen to make a whole file.
                let is_hidden = !padding.is_empty() && end - length < 16 && reply.status == 200;
                assert!(reply.status == 422 || is_hidden, "{name} at {length} of {end}: {}", reply.status);
            }
        }
    }
}
