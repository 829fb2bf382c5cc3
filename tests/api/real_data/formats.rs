//! Other people's picture files, against what Pillow sees in them.

use std::fs;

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

#[test]
#[ignore = "needs Pillow and SEGGATE_TEST_DATA: run scripts/test"]
fn every_ordinary_picture_comes_out_as_pillow_sees_it() {
    let folder = data("formats");
    let gateway = Gateway::start(&["--inputs", folder.to_str().unwrap(), "--conf", "1", "--format", "png"]);
    let files = files_under(&folder).into_iter().filter(|name| !name.contains("LICENSE"));
    let (refused, decoded): (Vec<_>, Vec<_>) =
        files.partition(|name| name.starts_with("heic/") || name.ends_with(".avif"));
    assert!(refused.len() >= 3 && decoded.len() >= 50);
    for name in refused {
        gateway.by_file_id(&name).is_error(
            415,
            "unsupported_picture",
            if name.ends_with(".avif") { "AVIF" } else { "HEIC" },
        );
    }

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
