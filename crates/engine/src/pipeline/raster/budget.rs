//! The memory that a raster holds from its start to its end, and how many windows in flight fit in it.

use seggate_vision::codec::{Levels, RasterReader, ReadSettings};
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::setting::Setting;
use seggate_vision::{Overview, Pyramid, Size};

use super::files::RasterFiles;
use super::windows::NEEDS;
use crate::models::Profile;
use crate::pipeline::limits::{Limits, MIB};
use crate::pipeline::memory;

pub struct Budget {
    pyramid: Pyramid,
    most_in_flight: usize,
    /// One video's share of the memory, as far as that leaves room for the work on one window.
    available_bytes: u64,
}

/// A raster's reader, and what it may hold.
pub struct Fitted {
    pub reader: RasterReader,
    pub windows_in_flight: usize,
    pub bytes: u64,
}

impl Budget {
    pub fn new(pyramid: Pyramid, profile: &Profile, limits: &Limits) -> Self {
        let one_call = memory::plan(pyramid.coarse.window(0, 0).size, 0, profile, NEEDS, 0, limits).bytes;
        let room = limits.room_for_long_run();
        let available_bytes = limits.video_share().min(room.saturating_sub(one_call));
        Self { pyramid, most_in_flight: limits.pictures_in_flight(), available_bytes }
    }

    /// Opens the raster for as many windows in flight as fit. It is refused only if not even one does. This blocks.
    pub fn open(&self, raster: &RasterFiles, levels: Levels) -> Result<Fitted> {
        let tile = self.pyramid.tiles.tile();
        let fits = |&in_flight: &usize| self.pixel_bytes(in_flight) <= self.available_bytes;
        let mut windows_in_flight = (1..=self.most_in_flight).rfind(fits).unwrap_or(1);
        loop {
            let reach =
                Size::new(tile.width.saturating_mul(windows_in_flight as u32).min(raster.size.width), tile.height);
            let settings = ReadSettings { reach, reduction: self.pyramid.reduction, levels };
            let pixel_bytes = self.pixel_bytes(windows_in_flight);
            let spare_bytes = self.available_bytes.saturating_sub(pixel_bytes);
            let reader = RasterReader::open(&raster.members, raster.size, settings, spare_bytes)?;
            let bytes = reader.byte_size().saturating_add(pixel_bytes);
            if bytes <= self.available_bytes {
                return Ok(Fitted { reader, windows_in_flight, bytes });
            }
            if windows_in_flight == 1 {
                return Err(self.refusal(bytes, reader.chunk_size()));
            }
            windows_in_flight = windows_in_flight * 2 / 3;
        }
    }

    /// All that the raster holds besides its reader.
    fn pixel_bytes(&self, in_flight: usize) -> u64 {
        let Pyramid { tiles, reduction, .. } = self.pyramid;
        let (size, tile, in_flight) = (tiles.picture(), tiles.tile(), in_flight as u64);
        // The windows in flight may belong to two coarse bands.
        let reduced_rows = 2 * 3 * u64::from(size.width.div_ceil(reduction)) * u64::from(tile.height);
        // A window is held as samples of up to 32 bits in four bands while it is read, and then as RGB.
        let windows = (3 * in_flight + 16 * in_flight.min(2)) * tile.pixels();
        reduced_rows + windows + Overview::byte_size(size, reduction)
    }

    /// The file is blamed only if a COG would have smaller pieces.
    fn refusal(&self, bytes: u64, chunk: Size) -> Error {
        let (size, tile) = (self.pyramid.tiles.picture(), self.pyramid.tiles.tile());
        let (needed, left) = (bytes.div_ceil(MIB), self.available_bytes / MIB);
        let why = format!("to read it by windows takes {needed} MiB where {} leaves {left}", Setting("max_memory_mib"));
        let has_large_chunks = chunk.width > tile.width || chunk.height > tile.height;
        Code::MemoryExceeded.because(if has_large_chunks && self.pixel_bytes(1) < self.available_bytes {
            let advice = "convert it first, as with `gdal_translate -of COG -co BIGTIFF=YES INPUT output.tif`";
            format!("the raster is stored in pieces of {chunk}, which are too large: {why}; {advice}")
        } else {
            format!("a raster of {size} with tiles of {tile} is too large: {why}; give a smaller tile")
        })
    }
}
