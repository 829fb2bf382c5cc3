//! A TIFF of any size, read window by window: in full detail, and reduced.

use std::sync::{Arc, OnceLock};

use super::chunk_cache::CachedMosaic;
use super::mosaic::Mosaic;
use super::pages::{companions, first_page};
use super::tags::Tags;
use super::whole::of_mask_file;
use crate::codec::decode::colour::Alpha;
use crate::codec::decode::file_format::{FileFormat, catch_panic};
use crate::codec::decode::levels::{Levels, Range};
use crate::codec::decode::patch::{Patch, ReducedRows, SLICE};
use crate::codec::decode::used_range::Subsample;
use crate::error::Result;
use crate::geo::PixelSidecars;
use crate::read_at::{Reader, StoredFile};
use crate::{Size, Window};

/// The range of values in a picture of over 8 bits is judged on so many of its chunks, and so many values of each.
pub const SAMPLED_CHUNKS: usize = 128;
pub const SAMPLED_VALUES: usize = 4096;
/// GDAL makes one overview for each halving.
const MAX_COMPANIONS: usize = 64;

pub struct WindowedTiff {
    full: Level,
    /// The smallest overview that has as much detail as the reduced picture.
    overview: Option<Level>,
    levels: Levels,
    used_range: OnceLock<Result<Option<Range>>>,
}

/// The picture at one size, with GDAL's mask for it.
struct Level {
    picture: CachedMosaic,
    mask: Option<CachedMosaic>,
}

impl WindowedTiff {
    /// `reach` is the size of the windows that are read at one time, side by side.
    pub fn open(
        file: StoredFile,
        sidecars: &PixelSidecars,
        reach: Size,
        reduction: u32,
        levels: Levels,
    ) -> Result<Self> {
        let reach = Size::new(reach.width.max(SLICE.width * reduction), reach.height.max(SLICE.height * reduction));
        let Pictures { full, overviews, mut masks } = Pictures::of(&file, sidecars)?;
        if let Some(mask_file) = &sidecars.mask {
            let external = Pictures::of(mask_file, &PixelSidecars::default()).map_err(of_mask_file)?;
            masks.extend(
                external.overviews.into_iter().chain([external.full]).map(|mask| (mask, Arc::clone(mask_file))),
            );
        }
        let size = full.storage.size;
        let has_mask = |picture: &Mosaic| masks.iter().any(|(mask, _)| mask.is_mask_of(picture.storage.size));
        let suits = |overview: &Mosaic| {
            let Size { width, height } = overview.storage.size;
            let has_detail = (size.width / reduction..size.width).contains(&width)
                && (size.height / reduction..size.height).contains(&height);
            has_detail
                && overview.storage.band_count == full.storage.band_count
                && has_mask(overview) == has_mask(&full)
        };
        let overview = overviews.into_iter().filter(suits).min_by_key(|overview| overview.storage.size.width).map(
            |mut overview| {
                // GDAL says on the page alone what its bands mean.
                overview.adopt_bands_of(&full);
                overview
            },
        );
        let mut level = |picture: Mosaic| {
            let mask = masks
                .iter()
                .position(|(mask, _)| mask.is_mask_of(picture.storage.size))
                .map(|index| masks.swap_remove(index));
            let mask = mask.map(|(mask, file)| CachedMosaic::new(mask, file, reach));
            Level { picture: CachedMosaic::new(picture, Arc::clone(&file), reach), mask }
        };
        Ok(Self { full: level(full), overview: overview.map(level), levels, used_range: OnceLock::new() })
    }

    /// The most memory that the chunk caches keep between reads.
    pub fn byte_size(&self) -> u64 {
        let levels = std::iter::once(&self.full).chain(&self.overview);
        levels
            .flat_map(|level| level.mask.iter().chain([&level.picture]))
            .map(CachedMosaic::byte_size)
            .fold(0, u64::saturating_add)
    }

    /// The size of the file's strips or tiles.
    pub fn chunk_size(&self) -> Size {
        self.full.picture.mosaic.storage.chunk_size
    }

    /// Whether a window may have data. Nothing is read, so the answer is false only where a sparse file leaves out all
    /// of the window's chunks.
    pub fn may_have_data(&self, window: Window) -> bool {
        self.full.picture.mosaic.has_chunks_in(window)
    }

    /// Gives `None` for a window with no data.
    pub fn read(&self, window: Window) -> Result<Option<Patch>> {
        self.read_level(&self.full, window)
    }

    pub fn read_reduced(&self, rows: &ReducedRows) -> Result<Patch> {
        let level = self.overview.as_ref().unwrap_or(&self.full);
        rows.read_from(level.size(), |window| self.read_level(level, window))
    }

    /// The TIFF as one file of a mosaic, whose `used_range` of values it shares. Its alpha marks the edge of its data,
    /// and its overviews are not read.
    pub fn into_member(mut self, used_range: Option<Range>) -> Self {
        let alpha = &mut self.full.picture.mosaic.channels.alpha;
        *alpha = alpha.map(|_| Alpha::NoData);
        Self { overview: None, used_range: Ok(used_range).into(), ..self }
    }

    /// The bits of each sample.
    pub fn bits(&self) -> u8 {
        self.full.picture.mosaic.storage.bits
    }

    /// Adds values from about so many `chunks` to a subsample, unless they have 8 bits.
    pub fn sample_into(&self, subsample: &mut Subsample, chunks: usize) -> Result<()> {
        catch_panic(FileFormat::Tiff, || self.full.sample_into(subsample, chunks))
    }

    /// The patch's data area is in the level's own coordinates.
    fn read_level(&self, Level { picture, mask }: &Level, window: Window) -> Result<Option<Patch>> {
        if !picture.mosaic.has_chunks_in(window) {
            return Ok(None);
        }
        catch_panic(FileFormat::Tiff, || {
            let raster = picture.read(window)?;
            let mut data_area = picture.mosaic.data_area(window, &raster);
            if let Some(mask) = mask {
                data_area = data_area.intersection(&mask.read(window)?.nonzero_pixels());
            }
            if data_area.spans().is_empty() {
                return Ok(None);
            }
            let used = self.used_range.get_or_init(|| self.full.used_range()).clone()?;
            let decoded = raster.with_used_range(used).into_picture(self.levels);
            let decoded = decoded.ok_or_else(|| FileFormat::Tiff.damaged("it has too few pixels for its size"))?;
            let picture = decoded.picture.black_outside(&data_area);
            let warnings = decoded.warnings.into_iter().chain(self.full.picture.mosaic.warning.clone()).collect();
            Ok(Some(Patch { picture, data_area: data_area.shifted(window.x, window.y), warnings }))
        })
    }
}

impl Level {
    fn size(&self) -> Size {
        self.picture.mosaic.storage.size
    }

    /// The range of values in the whole picture, from a sample of its chunks. All windows must be scaled to 8 bits
    /// alike, or an empty field would be stretched to look like rubble.
    fn used_range(&self) -> Result<Option<Range>> {
        let mut subsample = Subsample::default();
        self.sample_into(&mut subsample, SAMPLED_CHUNKS).map(|()| subsample.used_range())
    }

    fn sample_into(&self, subsample: &mut Subsample, chunks: usize) -> Result<()> {
        let storage = &self.picture.mosaic.storage;
        if storage.bits <= 8 && storage.sample_format == tiff::tags::SampleFormat::Uint {
            return Ok(());
        }
        let stored: Vec<usize> = (0..storage.chunks_per_plane()).filter(|&index| !storage.is_missing(index)).collect();
        // Chunks with no data are alike, and compress to the shortest length.
        let shortest = stored.iter().map(|&index| storage.chunks[index].length).min();
        let longer: Vec<usize> =
            stored.iter().copied().filter(|&index| Some(storage.chunks[index].length) > shortest).collect();
        let candidates = if longer.is_empty() { stored } else { longer };
        for &index in candidates.iter().step_by(candidates.len().div_ceil(chunks).max(1)) {
            subsample.add(&self.picture.read(storage.window_of(index))?.subsample(), SAMPLED_VALUES);
        }
        Ok(())
    }
}

/// A file's first page, and the pictures that go with it.
struct Pictures {
    full: Mosaic,
    overviews: Vec<Mosaic>,
    masks: Vec<(Mosaic, StoredFile)>,
}

impl Pictures {
    /// A file that is cut short is refused here, since its last windows would fail only after all the others' work.
    fn of(file: &StoredFile, sidecars: &PixelSidecars) -> Result<Self> {
        let no_sidecars = &PixelSidecars::default();
        let read = |offset, sidecars| {
            catch_panic(FileFormat::Tiff, || {
                let mosaic = Mosaic::new(&mut Tags::read(&**file, offset)?, sidecars)?;
                mosaic.storage.check_complete(file.length()).map(|()| mosaic)
            })
        };
        let page = first_page(Reader::new(&**file))?;
        let mut pictures = Self { full: read(page, sidecars)?, overviews: Vec::new(), masks: Vec::new() };
        for directory in companions(Reader::new(&**file), page).into_iter().take(MAX_COMPANIONS) {
            if directory.is_mask {
                pictures.masks.push((read(directory.offset, no_sidecars)?, Arc::clone(file)));
            } else {
                // An overview only saves time, so one that cannot be read is done without.
                pictures.overviews.extend(read(directory.offset, no_sidecars).ok());
            }
        }
        Ok(pictures)
    }
}
