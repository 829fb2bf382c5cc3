//! What holds for every format that is built in.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};

use super::{FaintAlpha, Header, Levels};
use crate::Picture;
use crate::error::{Code, Result};

const FORMATS: [ImageFormat; 6] =
    [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP, ImageFormat::Tiff, ImageFormat::Bmp, ImageFormat::Gif];

fn noise(format: ImageFormat, rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    RgbImage::from_fn(40, 24, |_, _| Rgb([rng.u8(..4) * 80, rng.u8(..4) * 80, 9])).write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn decode(file: &[u8]) -> Result<Picture> {
    let header = Header::read(file)?;
    if header.decoding_bytes > 32 << 20 {
        return Err(Code::PictureTooLarge.because(""));
    }
    Ok(header.decode(file, &Default::default(), Levels::Full, FaintAlpha::Kept)?.picture)
}

#[test]
fn a_file_cut_anywhere_is_called_truncated_or_still_has_every_pixel() {
    for format in FORMATS {
        let file = noise(format, &mut fastrand::Rng::with_seed(11));
        let whole = decode(&file).unwrap();
        for length in (16..file.len()).step_by(7) {
            match decode(&file[..length]) {
                Ok(picture) => assert!(picture.0 == whole.0, "{format:?} at {length} of {}", file.len()),
                Err(error) => assert!(error.message.contains("truncated"), "{format:?} at {length}: {error}"),
            }
        }
    }
}

#[test]
fn a_thumbnails_end_marker_is_not_the_pictures() {
    let jpeg = noise(ImageFormat::Jpeg, &mut fastrand::Rng::with_seed(12));
    let file = [&jpeg[..2], &[0xff, 0xe5, 0, 6, 0xff, 0xda, 0xff, 0xd9], &jpeg[2..]].concat();
    assert!(decode(&[&file[..], b"a motion photo's video"].concat()).is_ok());
    assert!(decode(&file[..file.len() - 50]).unwrap_err().message.starts_with("the JPEG is truncated;"));
}

#[test]
fn any_damage_gives_a_picture_or_a_client_error() {
    let mut rng = fastrand::Rng::with_seed(13);
    for format in FORMATS {
        let file = noise(format, &mut rng);
        let mut decoded = 0;
        for _ in 0..400 {
            let mut damaged = file.clone();
            for _ in 0..rng.usize(1..5) {
                let reach = if rng.bool() { 64 } else { file.len() };
                damaged[rng.usize(..reach)] = rng.u8(..);
            }
            match decode(&damaged) {
                Ok(picture) => {
                    // The pixels are those that the header promised, and so those that were reserved.
                    assert_eq!(picture.size().pixels(), Header::read(&damaged).unwrap().size.pixels());
                    decoded += 1;
                }
                Err(error) => assert!(matches!(
                    error.code,
                    Code::DamagedPicture | Code::UnsupportedPicture | Code::PictureTooLarge
                )),
            }
        }
        assert!(decoded < 400, "no damage to a {format:?} was noticed");
    }
}
