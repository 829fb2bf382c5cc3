//! Other people's picture files, against what Pillow and libheif see in them.

use std::fs;
use std::process::Command;

use crate::support::{Gateway, data, files_under, output_of, pixels, python};

/// Saves each file as Pillow shows it upright, with 16-bit grey scaled and transparency over white.
const PILLOW: &str = "
import sys, numpy
from PIL import Image, ImageOps
for index, path in enumerate(sys.argv[1:]):
    picture = ImageOps.exif_transpose(Image.open(path))
    if picture.mode.startswith('I'):
        picture = Image.fromarray((numpy.asarray(picture) / 257).round().astype('uint8'))
    Image.alpha_composite(Image.new('RGBA', picture.size, 'white'), picture.convert('RGBA')).save(f'{index}.bmp')
";

fn is_heif(name: &str) -> bool {
    [".heic", ".heif", ".avif"].iter().any(|extension| name.to_lowercase().ends_with(extension))
}

#[test]
#[ignore = "needs Pillow and SEGGATE_TEST_DATA: run scripts/test"]
fn every_ordinary_picture_comes_out_as_pillow_sees_it() {
    let folder = data("formats");
    let gateway = Gateway::start(&["--inputs", folder.to_str().unwrap(), "--conf", "1", "--format", "png"]);
    let files = files_under(&folder).into_iter().filter(|name| !name.contains("LICENSE"));
    let decoded: Vec<_> = files.filter(|name| !is_heif(name)).collect();
    assert!(decoded.len() >= 50);

    output_of(
        python().args(["-c", PILLOW]).args(decoded.iter().map(|name| folder.join(name))).current_dir(gateway.path("")),
    );
    for (index, name) in decoded.iter().enumerate() {
        let reply = gateway.by_file_id(name);
        assert!(reply.body == gateway.post("", fs::read(folder.join(name)).unwrap()).ok("image/png"), "{name}");
        let (ours, theirs) = (pixels(&reply.body), pixels(&fs::read(gateway.path(&format!("{index}.bmp"))).unwrap()));
        assert_eq!(ours.dimensions(), theirs.dimensions(), "{name}");
        // From 16 bits, Pillow cuts where seggate rounds.
        assert!(ours.iter().zip(theirs.iter()).all(|(a, b)| a.abs_diff(*b) <= 1), "{name}");
    }
    println!("{} files match", decoded.len());
}

#[test]
#[ignore = "needs libheif's heif-convert and SEGGATE_TEST_DATA: run scripts/test"]
fn with_libheif_phone_photos_come_out_as_its_own_program_decodes_them() {
    let gateway = Gateway::start(&["--conf", "1", "--format", "png"]);
    let in_folder =
        |folder: &str| files_under(&data(folder)).into_iter().map(|name| format!("{folder}/{name}")).collect();
    let names: Vec<String> = ["phone-photos", "formats"].into_iter().flat_map::<Vec<_>, _>(in_folder).collect();
    let names: Vec<&String> = names.iter().filter(|name| is_heif(name)).collect();
    assert!(names.len() >= 7);
    for name in names {
        let folder = tempfile::tempdir().unwrap();
        output_of(Command::new("heif-convert").arg(data(name)).arg("photo.png").current_dir(&folder));
        // The program numbers the pictures of a file that has several. In these files the primary one is first.
        let converted = ["photo.png", "photo-1.png"].map(|converted| fs::read(folder.path().join(converted)));
        let theirs = pixels(&converted.into_iter().flatten().next().unwrap());
        let file = fs::read(data(name)).unwrap();
        let ours = pixels(gateway.post("", file.clone()).ok("image/png"));
        assert_eq!(ours.dimensions(), theirs.dimensions(), "{name}");
        assert!(ours == theirs, "{name}");
        gateway.post("", file[..file.len() / 3].to_vec()).is_error(422, "damaged_picture", "truncated");
    }
}
