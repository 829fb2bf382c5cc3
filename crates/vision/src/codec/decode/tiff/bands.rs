//! Which of a TIFF's bands make the picture, and what they mean.

use tiff::tags::{CompressionMethod, PhotometricInterpretation, SampleFormat, Tag};

use super::storage::Storage;
use super::tags::{RPC_COEFFICIENTS, Tags};
use crate::codec::decode::colour::{Alpha, Channels, ColourModel};
use crate::codec::decode::file_format::FileFormat;
use crate::error::Result;
use crate::geo::BandMetadata;
use crate::warning::Warning;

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
    /// Says which bands were taken, if nothing tells which are the right ones.
    pub warning: Option<Warning>,
}

impl Bands {
    /// `sidecar` is what an `.aux.xml` says.
    pub fn read(tags: &mut Tags, storage: &Storage, sidecar: &BandMetadata) -> Result<Self> {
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
        let own = BandMetadata::of_tiff_tag(&tags.text(GDAL_METADATA));
        let fits = |rgb: &[usize; 3]| model == ColourModel::Rgb && rgb.iter().all(|&band| band < storage.band_count);
        let named = [sidecar, &own].into_iter().filter_map(BandMetadata::rgb).find(fits);
        let is_guess =
            named.is_none() && colour_bands > 3 && photometric(tags)? == Some(PhotometricInterpretation::BlackIsZero);
        let mut sources = named.map_or_else(|| (0..model.channel_count()).collect(), Vec::from);
        // GDAL marks a fourth band as alpha even if it is described as a colour.
        let alpha = alpha.filter(|(band, _)| !sources.contains(band));
        sources.extend(alpha.map(|(band, _)| band));
        let channels = Channels { model, alpha: alpha.map(|(_, kind)| kind) };
        Ok(Self { channels, sources, warning: is_guess.then(|| unnamed_bands(storage.band_count)) })
    }
}

/// Whether the TIFF's own tags place it on the earth.
pub fn is_map(tags: &mut Tags) -> bool {
    GEOREFERENCES.into_iter().any(|tag| tags.has(tag))
}

fn unnamed_bands(count: usize) -> Warning {
    let message = format!(
        "nothing says which of the TIFF's {count} bands are red, green and blue, so bands 1, 2 and 3 were taken; \
         to choose others, name them, as with `gdal_edit.py -colorinterp_3 red -colorinterp_2 green -colorinterp_1 blue`"
    );
    Warning { code: "unnamed_bands", message }
}

fn alpha_band(tags: &mut Tags, band_count: usize) -> Result<Option<(usize, Alpha)>> {
    let extras: Vec<u16> = tags.numbers(Tag::ExtraSamples)?;
    // GDAL marks any fourth 8-bit band as alpha, near infrared too. On a map, real alpha only marks the edge of the
    // data.
    let straight = if is_map(tags) { Alpha::NoData } else { Alpha::Straight };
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
