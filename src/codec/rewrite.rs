//! A redacted picture in its original's format. Of the original's metadata, only the colour profile is carried over.

use std::io::Cursor;

use image::codecs::png::PngEncoder;
use image::codecs::tiff::TiffEncoder;
use image::codecs::webp::WebPEncoder;
use image::{DynamicImage, GenericImage, GenericImageView, ImageEncoder, ImageFormat, Pixel, Rgba};

use super::decode::{FileFormat, Header};
use super::encode::{encoding_error, jpeg};
use super::libheif::{Codec, Libheif};
use crate::error::{Code, Result};
use crate::vision::{Instance, Picture};

/// A picture on which `instances` have been painted over, each with this `margin`.
pub struct Redacted<'a> {
    pub picture: Picture,
    pub instances: &'a [Instance],
    pub margin: f32,
}

/// `quality` is for the formats that lose detail, from 1 to 100.
pub fn rewrite(original: &[u8], redacted: Redacted, quality: u8) -> Result<Vec<u8>> {
    let header = Header::read(original)?;
    if header.has_more_pictures(original) {
        let advice = "make a video of it, or a file of each";
        return Err(Code::UnsupportedPicture.because(format!("it is an animation, or has several pages; {advice}")));
    }
    let profile = header.icc_profile(original);
    let is_for = |profile: &Vec<u8>, space: &[u8]| profile.get(16..20) == Some(space);
    let image = match header.native_pixels(original)? {
        Some(own) => patched(own, &redacted),
        None if header.format == FileFormat::Tiff && profile.as_ref().is_some_and(|icc| is_for(icc, b"GRAY")) => {
            DynamicImage::from(redacted.picture.0).into_luma8().into()
        }
        None => redacted.picture.0.into(),
    };
    // The pixels of a CMYK picture have been converted, and its profile no longer describes them.
    let profile = profile.filter(|icc| is_for(icc, if image.color().has_color() { b"RGB " } else { b"GRAY" }));

    let mut file = Cursor::new(Vec::new());
    match header.format {
        FileFormat::Common(ImageFormat::Jpeg) => return jpeg(image, quality, profile.as_deref()),
        FileFormat::Heic => return heif(image, Codec::Hevc, quality, profile.as_deref()),
        FileFormat::Avif => return heif(image, Codec::Av1, quality, profile.as_deref()),
        FileFormat::Common(ImageFormat::Png) => write(&image, PngEncoder::new(&mut file), profile)?,
        FileFormat::Common(ImageFormat::WebP) => write(&image, WebPEncoder::new_lossless(&mut file), profile)?,
        FileFormat::Tiff => write(&image, TiffEncoder::new(&mut file), profile)?,
        FileFormat::Common(format) => image.write_to(&mut file, format).map_err(encoding_error)?,
    }
    Ok(file.into_inner())
}

/// The original in its own kind of pixel, with the painted parts laid over it.
fn patched(mut own: DynamicImage, Redacted { picture, instances, margin }: &Redacted) -> DynamicImage {
    // A transparent pixel may keep a colour that neither a viewer nor the model has seen.
    let (width, height) = own.dimensions();
    for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
        if own.get_pixel(x, y)[3] == 0 {
            own.put_pixel(x, y, Rgba([0; 4]));
        }
    }
    for instance in *instances {
        let region = instance.region_with_margin(*margin, picture.size());
        for (x, y) in region.spans().iter().flat_map(|span| (span.x1..span.x2).map(|x| (x, span.y))) {
            if let Some(paint) = picture.0.get_pixel_checked(x, y).filter(|_| own.in_bounds(x, y)) {
                own.put_pixel(x, y, paint.to_rgba());
            }
        }
    }
    own
}

fn write(image: &DynamicImage, mut encoder: impl ImageEncoder, icc_profile: Option<Vec<u8>>) -> Result<()> {
    if let Some(profile) = icc_profile {
        encoder.set_icc_profile(profile).map_err(encoding_error)?;
    }
    image.write_with_encoder(encoder).map_err(encoding_error)
}

fn heif(image: DynamicImage, codec: Codec, quality: u8, icc_profile: Option<&[u8]>) -> Result<Vec<u8>> {
    let libheif = Libheif::get().ok_or_else(|| encoding_error("libheif is missing"))?;
    libheif.encode(&image.into_rgb8(), codec, quality, icc_profile).map_err(|failure| {
        let advice = "libheif needs its encoders (`apt install libheif-plugin-x265 libheif-plugin-aomenc`)";
        Code::UnsupportedPicture.because(format!("the result cannot be written: {}; {advice}", failure.message))
    })
}
