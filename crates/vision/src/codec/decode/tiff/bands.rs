//! Which of a TIFF's bands make the picture, and what they mean.

use tiff::tags::{CompressionMethod, PhotometricInterpretation, SampleFormat, Tag};

use super::storage::Storage;
use super::tags::{RPC_COEFFICIENTS, Tags};
use crate::codec::decode::colour::{Alpha, Channels, ColourModel};
use crate::codec::decode::file_format::FileFormat;
use crate::error::Result;

const INK_SET: Tag = Tag::Unknown(332);
const GDAL_METADATA: Tag = Tag::Unknown(42112);
/// Each of these places a picture on the earth.
const GEOREFERENCES: [Tag; 4] =
    [Tag::GeoKeyDirectoryTag, Tag::ModelTiepointTag, Tag::ModelTransformationTag, RPC_COEFFICIENTS];
const ASSOCIATED_ALPHA: u16 = 1;
const UNASSOCIATED_ALPHA: u16 = 2;
const CMYK_INKS: u16 = 1;

pub struct Bands {
    pub channels: Channels,
    /// The file's band for each channel. Any other band, such as near infrared, is left out.
    pub sources: Vec<usize>,
}

impl Bands {
    pub fn read(tags: &mut Tags, storage: &Storage) -> Result<Self> {
        // In DNG, NEF and their like, the first picture is marked as a reduced copy of one in a subdirectory.
        if tags.has(Tag::SubIfd) && tags.number_or(Tag::NewSubfileType, 0u32)? & 1 == 1 {
            return Err(FileFormat::Tiff.unsupported("its first picture is only a preview, as in a camera's raw file"));
        }
        let alpha = alpha_band(tags, storage.band_count)?;
        let colour_bands = alpha.map_or(storage.band_count, |(band, _)| band);
        let model = colour_model(tags, storage, colour_bands)?;
        if colour_bands < model.channel_count() {
            return Err(FileFormat::Tiff.damaged("it has too few bands for its colours"));
        }
        let named = if model == ColourModel::Rgb { named_rgb(&tags.text(GDAL_METADATA), colour_bands) } else { None };
        let mut sources = named.unwrap_or_else(|| (0..model.channel_count()).collect());
        sources.extend(alpha.map(|(band, _)| band));
        Ok(Self { channels: Channels { model, alpha: alpha.map(|(_, kind)| kind) }, sources })
    }
}

fn alpha_band(tags: &mut Tags, band_count: usize) -> Result<Option<(usize, Alpha)>> {
    let extras: Vec<u16> = tags.numbers(Tag::ExtraSamples)?;
    // GDAL marks any fourth 8-bit band as alpha, near infrared too. On a map, real alpha only marks the edge of the
    // data.
    let straight = if GEOREFERENCES.into_iter().any(|tag| tags.has(tag)) { Alpha::NoData } else { Alpha::Straight };
    // Old writers leave the tag out of RGBA, and libtiff then takes the fourth band for alpha too.
    if extras.is_empty() && band_count == 4 && photometric(tags)? == Some(PhotometricInterpretation::RGB) {
        return Ok(Some((3, straight)));
    }
    // The tag describes the last bands.
    let mut described = (band_count.saturating_sub(extras.len())..band_count).zip(extras);
    Ok(described.find_map(|(band, meaning)| match meaning {
        ASSOCIATED_ALPHA => Some((band, Alpha::Premultiplied)),
        UNASSOCIATED_ALPHA => Some((band, straight)),
        _ => None,
    }))
}

fn photometric(tags: &mut Tags) -> Result<Option<PhotometricInterpretation>> {
    tags.number_or(Tag::PhotometricInterpretation, 1).map(PhotometricInterpretation::from_u16)
}

fn colour_model(tags: &mut Tags, storage: &Storage, colour_bands: usize) -> Result<ColourModel> {
    use PhotometricInterpretation as Stated;
    let refuse = |cause: &str| Err(FileFormat::Tiff.unsupported(cause));
    match photometric(tags)? {
        // GDAL calls three bands of over 8 bits grey with two extras, unless it is told otherwise.
        Some(Stated::BlackIsZero) if colour_bands >= 3 => Ok(ColourModel::Rgb),
        Some(Stated::BlackIsZero | Stated::TransparencyMask) => Ok(ColourModel::Grey),
        Some(Stated::WhiteIsZero) => Ok(ColourModel::InvertedGrey),
        Some(Stated::RGB) => Ok(ColourModel::Rgb),
        Some(Stated::RGBPalette) if storage.bits <= 8 && storage.sample_format == SampleFormat::Uint => {
            palette(&tags.numbers(Tag::ColorMap)?, storage.bits)
        }
        Some(Stated::RGBPalette) => refuse("a palette of over 256 colours"),
        Some(Stated::CMYK) if tags.number_or(INK_SET, CMYK_INKS)? == CMYK_INKS => Ok(ColourModel::Cmyk),
        Some(Stated::CMYK) => refuse("inks other than CMYK"),
        Some(Stated::YCbCr) if storage.compression == CompressionMethod::ModernJPEG && !storage.planar => {
            Ok(ColourModel::YCbCr)
        }
        Some(Stated::YCbCr) => refuse("YCbCr that is planar, or not compressed as JPEG"),
        Some(Stated::CIELab | Stated::IccLab | Stated::ItuLab) => refuse("Lab colours"),
        _ => refuse("its samples are not colours"),
    }
}

/// `map` holds all reds, then all greens, then all blues. The palette is for indices that were scaled to 8 bits.
fn palette(map: &[u16], bits: u8) -> Result<ColourModel> {
    let count = 1 << bits;
    if map.len() < 3 * count {
        return Err(FileFormat::Tiff.damaged("its palette is incomplete"));
    }
    // The entries should have 16 bits, but some writers give 8.
    let shift = if map.iter().all(|&entry| entry < 256) { 0 } else { 8 };
    let colour = |level: usize| {
        let index = (level * (count - 1) + 127) / 255;
        [0, 1, 2].map(|channel| (map[channel * (map.len() / 3) + index] >> shift) as u8)
    };
    Ok(ColourModel::Palette(Box::new(std::array::from_fn(colour))))
}

/// The bands that GDAL's metadata calls red, green and blue. Satellites' files often start with blue.
fn named_rgb(metadata: &str, band_count: usize) -> Option<Vec<usize>> {
    let band_of = |colour: &str| {
        // An item reads `<Item name="COLORINTERP" sample="2" role="colorinterp">Red</Item>`.
        let (before, _) = metadata.split_once(&format!("\" role=\"colorinterp\">{colour}<"))?;
        let (_, number) = before.rsplit_once("sample=\"")?;
        number.parse().ok().filter(|&band| band < band_count)
    };
    ["Red", "Green", "Blue"].into_iter().map(band_of).collect()
}
