//! How a picture will be tiled, what memory it will take, and whether that is within the limits.

use seggate_vision::error::Result;
use seggate_vision::{Tile, Tiling};

use super::input::{Extent, Kind};
use super::limits::{Limits, all_of};
use super::memory::{self, Needs, Plan};
use crate::models::Profile;
use crate::options::Options;

pub struct Planner<'a> {
    pub limits: &'a Limits,
    pub options: &'a Options,
}

impl Planner<'_> {
    /// Whether a TIFF is too large to be a picture, so that it must be read window by window.
    pub fn is_past_limits(&self, extent: Extent, needs: Needs, profile: &Profile) -> bool {
        self.check_limits(extent, Kind::Map, needs, Some(profile)).is_err()
    }

    /// Refuses a picture that is too large, and names every limit that it passes. Tiles and memory need a `profile`.
    pub(super) fn check_limits(
        &self,
        extent: Extent,
        kind: Kind,
        needs: Needs,
        profile: Option<&Profile>,
    ) -> Result<()> {
        let limits = self.limits;
        let planned = profile.map(|profile| self.plan(extent, kind, needs, profile));
        let with_model = planned.into_iter().flat_map(|(tiling, _, plan)| self.checks(tiling, &plan));
        all_of([limits.check_body(extent.file_bytes), limits.check_pixels(extent.size)].into_iter().chain(with_model))
    }

    pub(super) fn checks(&self, tiling: Tiling, plan: &Plan) -> [Result<()>; 2] {
        [self.limits.check_tiles(tiling.tiles()), self.limits.check_memory(plan.bytes)]
    }

    pub(super) fn plan(&self, extent: Extent, kind: Kind, needs: Needs, profile: &Profile) -> (Tiling, Needs, Plan) {
        let Extent { size, aspect, decoding_bytes, .. } = extent;
        let tiling = Tiling::with_aspect(size, aspect, profile.input.size, self.tile(kind), self.options.tile_overlap);
        // Tiles and `refine` both go by the masks. The answer must not depend on whether those were asked for.
        let masks = needs.masks || tiling.tiles() > 0 || self.options.refine;
        let needs = Needs { masks, pixels: needs.pixels || self.looks_in_mirror(kind) };
        (tiling, needs, memory::plan(size, decoding_bytes, profile, needs, tiling.tiles(), self.limits))
    }

    /// A still picture that is to be hidden is also shown to the model mirrored. A video has its other frames instead.
    /// With no margin, the user has asked for exactly the masks that an overlay shows.
    pub(super) fn looks_in_mirror(&self, kind: Kind) -> bool {
        self.options.hides() && self.options.margin > 0.0 && matches!(kind, Kind::Picture | Kind::Map)
    }

    pub(super) fn tile(&self, kind: Kind) -> Tile {
        match (kind, self.options.tile) {
            // Tiles cost a video many times its work, and its tracks already cover what single frames miss.
            (Kind::Frame, Tile::Auto { warn: false }) | (Kind::Window, _) => Tile::Off,
            (Kind::Map, Tile::ForMaps) => Tile::Auto { warn: false },
            (_, tile) => tile,
        }
    }
}
