//! A picture's format, from its bytes alone, and whether all of them arrived.

use image::ImageFormat;

use crate::error::{Code, Result};

pub(super) const CONVERT: &str = "convert it first, as with `magick INPUT output.jpg`";

/// Whether a file starts as the pictures do that can be decoded.
pub fn looks_like_picture(start: &[u8]) -> bool {
    identify(start).is_ok()
}

pub(super) fn identify(file: &[u8]) -> Result<ImageFormat> {
    let refuse = |name: &str| Err(Code::UnsupportedPicture.because(format!("{name} is not supported; {CONVERT}")));
    // The first box of a HEIF container lists brands of four letters each.
    let brands = file.get(8..file.len().min(32)).filter(|_| &file[4..8] == b"ftyp").unwrap_or_default();
    let has_brand = |names: &[&[u8; 4]]| brands.as_chunks().0.iter().any(|brand| names.contains(&brand));
    match image::guess_format(file) {
        _ if file.is_empty() => Err(Code::DamagedPicture.because("the file is empty")),
        _ if has_brand(&[b"avif", b"avis"]) => refuse("AVIF"),
        _ if has_brand(&[b"heic", b"heix", b"hevc", b"mif1", b"msf1"]) => refuse("HEIC (HEIF)"),
        // BigTIFF, which `image` reads but does not recognise.
        _ if file.starts_with(b"II+\0") || file.starts_with(b"MM\0+") => Ok(ImageFormat::Tiff),
        Ok(format) if format.reading_enabled() => Ok(format),
        Ok(format) => refuse(&name(format)),
        Err(_) => {
            Err(Code::UnsupportedPicture
                .because("this is not a supported picture; send JPEG, PNG, WebP, TIFF, BMP or GIF"))
        }
    }
}

pub(super) fn name(format: ImageFormat) -> String {
    format!("{format:?}").to_uppercase()
}

/// The JPEG and WebP decoders make up what is missing, and a model would then find nothing there.
pub(super) fn check_complete(file: &[u8], format: ImageFormat) -> Result<()> {
    let complete = match format {
        ImageFormat::Jpeg => jpeg_scans(file).is_none_or(|scans| memchr::memmem::find(scans, &[0xff, 0xd9]).is_some()),
        // The length after "RIFF" counts from the ninth byte, and may include a byte of padding.
        ImageFormat::WebP => {
            file.as_chunks().0.get(1).is_some_and(|&length| u32::from_le_bytes(length) as usize + 7 <= file.len())
        }
        _ => true,
    };
    if complete { Ok(()) } else { Err(Code::DamagedPicture.because(format!("the {} is truncated", name(format)))) }
}

/// From the first scan on. Before it, a thumbnail may have an end marker of its own.
fn jpeg_scans(file: &[u8]) -> Option<&[u8]> {
    let mut rest = file.get(2..)?;
    loop {
        rest = match *rest {
            [0xff, 0xda, ..] => return Some(rest),
            [0xff, 0xc0..=0xfe, high, low, ..] => rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?,
            _ => rest.get(1..)?,
        };
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use image::{Rgb, RgbImage};

    use super::*;
    use crate::vision::{Header, Picture};

    const FORMATS: [ImageFormat; 6] =
        [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP, ImageFormat::Tiff, ImageFormat::Bmp, ImageFormat::Gif];

    fn noise(format: ImageFormat, rng: &mut fastrand::Rng) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        RgbImage::from_fn(40, 24, |_, _| Rgb([rng.u8(..4) * 80, rng.u8(..4) * 80, 9]))
            .write_to(&mut file, format)
            .unwrap();
        file.into_inner()
    }

    fn decode(file: &[u8]) -> Result<Picture> {
        let header = Header::read(file)?;
        if header.size.pixels() > 1 << 20 { Err(Code::PictureTooLarge.because("")) } else { header.decode(file) }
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
        assert_eq!(decode(&file[..file.len() - 50]).unwrap_err().message, "the JPEG is truncated");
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
}
