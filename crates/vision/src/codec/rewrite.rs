//! A redacted picture as a file. Of the original's metadata, only what describes its colours is carried over.

use std::io::Cursor;

use image::codecs::webp::WebPEncoder;
use image::{DynamicImage, GenericImage, GenericImageView, ImageEncoder, ImageFormat, Pixel, Rgba};

use super::colour_space::{ColourSpace, ColourTags};
use super::decode::{FaintAlpha, FileFormat, Header};
use super::encode::{Encoding, describes, encode, encoding_error};
use super::libheif::{Codec, Libheif};
use super::tiff_writer::{TiffPage, TiffWriter};
use crate::error::{Code, Result};
use crate::setting::Setting;
use crate::{Drawing, Instance, Picture};

/// A picture on which `instances` have been painted over, each with this `margin`.
pub struct Redacted<'a> {
    pub original: &'a [u8],
    /// That of the page which was decoded.
    pub header: Header,
    pub picture: Picture,
    pub instances: &'a [Instance],
    pub margin: f32,
}

/// Pixels that are ready for an encoder, and what they mean.
struct Pixels {
    image: DynamicImage,
    /// The original's, as far as they still hold.
    tags: ColourTags,
    /// The same for a format that has no code points.
    icc_profile: Option<Vec<u8>>,
}

impl Redacted<'_> {
    /// `quality` is for the formats that lose detail, from 1 to 100.
    pub fn in_own_format(self, quality: u8) -> Result<Vec<u8>> {
        let mut file = Cursor::new(Vec::new());
        match self.header.format {
            FileFormat::Common(ImageFormat::Jpeg) => return self.encoded(Encoding::Jpeg(quality)),
            FileFormat::Common(ImageFormat::Png) => return self.encoded(Encoding::Png),
            FileFormat::Heic => return heif(self.pixels()?, Codec::Hevc, quality),
            FileFormat::Avif => return heif(self.pixels()?, Codec::Av1, quality),
            FileFormat::Tiff => TiffWriter::new(&mut file)?.add(&self.tiff_page()?)?,
            FileFormat::Common(ImageFormat::WebP) => webp(self.pixels()?, &mut file)?,
            FileFormat::Common(format) => self.pixels()?.image.write_to(&mut file, format).map_err(encoding_error)?,
        }
        Ok(file.into_inner())
    }

    /// As a JPEG or a PNG, whatever the original's format.
    pub fn encoded(self, encoding: Encoding) -> Result<Vec<u8>> {
        let Pixels { image, icc_profile, .. } = self.pixels()?;
        encode(Drawing(image), encoding, icc_profile.as_deref())
    }

    /// The original must be a TIFF.
    pub fn tiff_page(self) -> Result<TiffPage> {
        let Pixels { image, icc_profile, .. } = self.pixels()?;
        TiffPage::new(&image, icc_profile)
    }

    fn pixels(self) -> Result<Pixels> {
        let Self { original, header, .. } = self;
        if header.has_more_pictures(original) {
            let advice = "make a video of it, or a file of each";
            return Err(Code::UnsupportedPicture.because(format!("it is an animation, or several pictures; {advice}")));
        }
        let mut tags = header.colour_tags(original)?;
        let near_srgb = match tags.space() {
            // The picture has been converted to sRGB, and the original's own pixels no longer match it.
            ColourSpace::Other(_) => {
                return Ok(Pixels { image: self.picture.0.into(), tags: ColourTags::default(), icc_profile: None });
            }
            ColourSpace::NearSrgb(profile) => Some(profile.to_vec()),
            ColourSpace::Srgb => None,
        };
        let has_rgb_profile = tags.icc.as_ref().is_some_and(|icc| describes(icc, b"RGB "));
        let is_grey = || self.picture.0.pixels().all(|pixel| pixel.0 == [pixel[0]; 3]);
        let image = match header.native_pixels(original)? {
            Some(native) => patched(native, &self),
            None if header.format == FileFormat::Tiff && !has_rgb_profile && is_grey() => {
                DynamicImage::from(self.picture.0).into_luma8().into()
            }
            None => self.picture.0.into(),
        };
        // The pixels of a CMYK picture have been converted, and its profile no longer describes them.
        tags.icc = tags.icc.filter(|icc| describes(icc, if image.color().has_color() { b"RGB " } else { b"GRAY" }));
        Ok(Pixels { image, icc_profile: tags.icc.clone().or(near_srgb), tags })
    }
}

/// The original in its own kind of pixel, with the painted parts laid over it.
fn patched(mut own: DynamicImage, Redacted { picture, instances, margin, .. }: &Redacted) -> DynamicImage {
    // The model has seen the picture on white. The colour and the alpha of a pixel that is not opaque may hold far more
    // than showed there, so a transparent or faint pixel loses its colour, and any other becomes what the model saw.
    for (x, y, seen) in picture.0.enumerate_pixels() {
        match own.in_bounds(x, y).then(|| own.get_pixel(x, y)[3]) {
            None | Some(u8::MAX) => {}
            Some(alpha) if FaintAlpha::Cleared.apply(alpha) == 0 && seen.0 == [u8::MAX; 3] => {
                own.put_pixel(x, y, Rgba([0; 4]))
            }
            Some(_) => own.put_pixel(x, y, seen.to_rgba()),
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

fn webp(Pixels { image, icc_profile, .. }: Pixels, file: &mut Cursor<Vec<u8>>) -> Result<()> {
    let mut encoder = WebPEncoder::new_lossless(file);
    if let Some(profile) = icc_profile {
        encoder.set_icc_profile(profile).map_err(encoding_error)?;
    }
    image.write_with_encoder(encoder).map_err(encoding_error)
}

fn heif(Pixels { image, tags, .. }: Pixels, codec: Codec, quality: u8) -> Result<Vec<u8>> {
    let libheif = Libheif::get().ok_or_else(|| encoding_error("libheif is missing"))?;
    libheif.encode(&image.into_rgb8(), codec, quality, &tags).map_err(|failure| {
        let install = "install libheif's encoders (`apt install libheif-plugin-x265 libheif-plugin-aomenc`)";
        let advice = format!("give {}, or {install}", Setting("format").with("jpeg"));
        Code::UnsupportedPicture.because(format!("the result cannot be written: {}; {advice}", failure.message))
    })
}
