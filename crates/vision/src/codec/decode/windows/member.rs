//! One file of a raster, which can be closed and opened again, and must not change meanwhile.

use std::sync::Arc;

use image::metadata::Orientation;
use image::{ImageFormat, imageops};

use super::colour_bands;
use crate::codec::decode::colour::Alpha;
use crate::codec::decode::common;
use crate::codec::decode::file_format::{FileFormat, catch_panic};
use crate::codec::decode::header::Header;
use crate::codec::decode::levels::{Levels, Range};
use crate::codec::decode::patch::Patch;
use crate::codec::decode::raster::Page;
use crate::codec::decode::tiff::{SAMPLED_VALUES, WindowedTiff, read_mask_file};
use crate::codec::decode::used_range::Subsample;
use crate::error::{Code, Error, Result, unreadable};
use crate::geo::{ColourBands, Georeference, PixelSidecars, Sidecars};
use crate::read_at::{ReadAt, StoredFile};
use crate::{Picture, Size, Window};

/// The size of a PNG or a JPEG is stated within its first so many bytes, unless it has very much metadata.
const HEADER_BYTES: u64 = 256 << 10;
/// A PNG's header has the bits of each sample at this offset.
const PNG_DEPTH_OFFSET: u64 = 24;

/// A file, and where it lies in a raster.
#[derive(Clone)]
pub struct Member {
    pub file: Arc<MemberFile>,
    /// The part of the file that is shown, in the file's own pixels.
    pub part: Window,
    /// Where that part lies in the raster. It has the same size.
    pub place: Window,
}

/// All calls block.
pub struct MemberFile {
    /// The file's name, for messages.
    pub name: String,
    pub size: Size,
    pub bands: ColourBands,
    /// The [`ReadAt::revision`] of the file and its mask when they were first opened.
    revision: String,
    pub(super) header: Header,
    /// These lack the mask, which is closed and opened with the file.
    sidecars: PixelSidecars,
    open: Box<dyn Fn() -> Result<OpenFiles> + Send + Sync>,
}

pub struct OpenFiles {
    pub picture: StoredFile,
    /// GDAL's `.msk`.
    pub mask: Option<StoredFile>,
}

#[derive(Clone, Copy)]
pub struct ReadSettings {
    /// The size of the windows that are read at one time, side by side.
    pub reach: Size,
    /// The downscale factor from the full raster to its reduced level.
    pub reduction: u32,
    pub levels: Levels,
}

/// What a mosaic must know of a member before the work begins.
pub(super) struct Survey {
    /// The bits of each sample, counting fewer than 8 as 8.
    pub bits: u8,
    /// The most memory that the member takes while it is open.
    pub byte_size: u64,
    pub chunk_size: Size,
}

pub(super) enum MemberReader {
    Tiff(Box<WindowedTiff>),
    /// A PNG or a JPEG can only be decoded whole.
    Decoded(Patch),
}

impl MemberFile {
    /// Reads the size and the place of a `picture`, which `open` opens again. A picture that is no TIFF is held in memory,
    /// so its length must pass `check_length`.
    pub fn read(
        name: String,
        picture: StoredFile,
        sidecars: &Sidecars,
        check_length: impl FnOnce(u64) -> Result<()>,
        open: impl Fn() -> Result<OpenFiles> + Send + Sync + 'static,
    ) -> Result<(Self, Option<Georeference>)> {
        let files = OpenFiles { picture, mask: sidecars.mask.clone() };
        let file = &*files.picture;
        let start = file.range(0, HEADER_BYTES).map_err(unreadable)?;
        let pixel_sidecars = PixelSidecars { mask: None, ..PixelSidecars::of(sidecars) };
        let (header, bands) = match FileFormat::identify(&start)? {
            FileFormat::Tiff => {
                let header = Header::of_raster(file).ok_or_else(|| {
                    Code::UnsupportedPicture.because("the TIFF is damaged, or has more than one page")
                })?;
                (header, colour_bands::of_tiff(file, header.directory, &pixel_sidecars.bands)?)
            }
            FileFormat::Common(format) => {
                check_length(file.length())?;
                let read =
                    |bytes: &[u8]| Ok::<_, Error>((Header::read(bytes)?, colour_bands::of_common(bytes, format)?));
                read(&start).or_else(|_| read(&contents(file)?))?
            }
            other => return Err(other.unsupported("it is read only as a picture of its own")),
        };
        let georeference = Georeference::read(&header.geo_tags(file)?, sidecars)?;
        let (size, revision) = (header.size, files.revision());
        Ok((Self { name, size, bands, revision, header, sidecars: pixel_sidecars, open: Box::new(open) }, georeference))
    }

    /// A `no_data` value replaces the file's own.
    pub fn with_no_data(mut self, no_data: Option<f32>) -> Self {
        self.sidecars.bands.no_data_of_all = no_data;
        self
    }

    /// A text that changes whenever the pixels do, and only then. All of a file on a disk is read for it.
    pub fn fingerprint(&self) -> Result<String> {
        let (file, sidecars) = self.reopen()?;
        sidecars.fingerprint().and_then(|of_sidecars| Ok(of_sidecars + &file.fingerprint()?)).map_err(unreadable)
    }

    /// A text that changes whenever the file is written to. Nothing is read for it.
    pub fn revision(&self) -> Result<String> {
        Ok(self.sidecars.fingerprint().map_err(unreadable)? + &self.revision)
    }

    /// Fails with [`Code::DamagedPicture`] if the file has been written to since it was first opened.
    pub fn reopen(&self) -> Result<(StoredFile, PixelSidecars)> {
        let files = (self.open)()?;
        if files.revision() != self.revision {
            return Err(
                Code::DamagedPicture.because("the file has changed during the run; run again once it is written")
            );
        }
        Ok((files.picture, PixelSidecars { mask: files.mask, ..self.sidecars.clone() }))
    }

    /// Adds this file's name to one of its errors.
    pub fn blame(&self, error: Error) -> Error {
        error.code.because(format!("{:?}: {error}", self.name))
    }

    pub(super) fn open_tiff(&self, ReadSettings { reach, reduction, levels }: ReadSettings) -> Result<WindowedTiff> {
        let (file, sidecars) = self.reopen()?;
        WindowedTiff::open(file, &sidecars, reach, reduction, levels)
    }

    /// If the file has over 8 bits, values from about so many `chunks` are added to the `subsample`.
    pub(super) fn survey(&self, settings: ReadSettings, subsample: &mut Subsample, chunks: usize) -> Result<Survey> {
        if self.header.is_tiff() {
            let tiff = self.open_tiff(settings)?.into_member(None);
            tiff.sample_into(subsample, chunks)?;
            return Ok(Survey { bits: tiff.bits().max(8), byte_size: tiff.byte_size(), chunk_size: tiff.chunk_size() });
        }
        let (file, _) = self.reopen()?;
        let is_png = self.header.format == FileFormat::Common(ImageFormat::Png);
        let bits = if is_png && file.range(PNG_DEPTH_OFFSET, 1).map_err(unreadable)? == [16] { 16 } else { 8 };
        if bits > 8 {
            subsample.add(&self.decode()?.raster.subsample(), chunks * SAMPLED_VALUES);
        }
        Ok(Survey { bits, byte_size: self.decoding_bytes(&*file), chunk_size: self.size })
    }

    /// `used_range` is the range of values in the whole mosaic.
    pub(super) fn open_member(&self, settings: ReadSettings, used_range: Range) -> Result<MemberReader> {
        if self.header.is_tiff() {
            return Ok(MemberReader::Tiff(self.open_tiff(settings)?.into_member(Some(used_range)).into()));
        }
        let Page { raster, data_area, .. } = self.decode()?;
        let opaque = raster.measured_pixels(None, raster.channels.alpha.is_some());
        let data_area = data_area.iter().fold(opaque, |opaque, measured| opaque.intersection(measured));
        let decoded = raster.with_used_range(Some(used_range)).into_picture(settings.levels);
        let decoded = decoded.ok_or_else(|| self.header.format.damaged("it has too few pixels for its size"))?;
        Ok(MemberReader::Decoded(Patch { picture: decoded.picture, data_area, warnings: decoded.warnings }))
    }

    /// A file that is no TIFF. A map places its pixels as they are stored, and its alpha marks the edge of the data.
    fn decode(&self) -> Result<Page> {
        let (format, (file, sidecars)) = (self.header.format, self.reopen()?);
        let FileFormat::Common(common) = format else { return Err(format.damaged("it is read by windows")) };
        catch_panic(format, || {
            let mut raster = common::read(&contents(&*file)?, common, self.size, self.decoding_bytes(&*file))?;
            raster.orientation = Orientation::NoTransforms;
            raster.channels.alpha = raster.channels.alpha.map(|_| Alpha::NoData);
            let page = Page::new(raster, &sidecars);
            let unmasked = sidecars.mask.as_deref().map(|mask| read_mask_file(mask, self.size)).transpose()?;
            let areas = page.data_area.into_iter().chain(unmasked.flatten());
            Ok(Page { data_area: areas.reduce(|one, other| one.intersection(&other)), ..page })
        })
    }

    /// The header may have been read from the file's start alone, and then does not count the rest.
    fn decoding_bytes(&self, file: &dyn ReadAt) -> u64 {
        self.header.decoding_bytes.saturating_add(2 * file.length())
    }
}

impl OpenFiles {
    fn revision(&self) -> String {
        self.mask.iter().chain([&self.picture]).map(|file| file.revision()).collect()
    }
}

impl MemberReader {
    /// The window and the patch's data area are in the file's own pixels. Pixels outside that area have any colour.
    pub fn read(&self, window: Window) -> Result<Option<Patch>> {
        let Patch { picture, data_area, warnings } = match self {
            Self::Tiff(tiff) => return tiff.read(window),
            Self::Decoded(whole) => whole,
        };
        let Window { x, y, size } = window;
        Ok(Some(Patch {
            picture: Picture(imageops::crop_imm(&picture.0, x, y, size.width, size.height).to_image()),
            data_area: data_area.within(window),
            warnings: warnings.clone(),
        }))
    }
}

fn contents(file: &dyn ReadAt) -> Result<Vec<u8>> {
    file.range(0, file.length()).map_err(unreadable)
}
