//! Where the tiles lie.

use std::fmt;
use std::ops::Range;

use crate::geometry::{Rect, Size, Window};
use crate::pixel_aspect::PixelAspect;
use crate::warning::Warning;

/// Tiles that share less than this of their side show too little of an object to join its pieces.
const USEFUL_OVERLAP: f32 = 0.03;

/// Whether a picture is cut into tiles, and how large they are.
#[derive(Clone, Copy, PartialEq)]
pub enum Tile {
    Off,
    /// Tiles have the size of the model's input, if the picture is larger than that.
    Auto {
        /// Whether a picture that gets no tiles has a warning, as it should if the user has asked for tiles.
        warn: bool,
    },
    /// As `Auto` with no warning for a georeferenced picture, and else as `Off`.
    ForMaps,
    /// As `Auto` with no warning, but no side is longer than this.
    AtMost(u32),
    /// The side of a square tile, in source pixels.
    Side(u32),
}

/// The tiles of one picture. They have one size, and are spread evenly from edge to edge.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    across: Row,
    down: Row,
    are_tiles_expected: bool,
    pub aspect: PixelAspect,
}

/// The tiles along one axis.
#[derive(Clone, Copy, Debug)]
struct Row {
    /// These two are in pixels of the level that is tiled, each of which is `unit` source pixels long.
    picture: u32,
    tile: u32,
    unit: u32,
    /// The picture's side in source pixels.
    source: u32,
    count: u32,
}

impl Tiling {
    /// Neighbours share at least `overlap` of a tile's side. `input` is the size of the model's input.
    pub fn new(picture: Size, input: Size, tile: Tile, overlap: f32) -> Self {
        Self::with_aspect(picture, PixelAspect::SQUARE, input, tile, overlap)
    }

    /// As [`Self::new`], for pixels of any shape. A tile has more pixels along the finer axis, so that it keeps its
    /// shape on the ground.
    pub fn with_aspect(picture: Size, aspect: PixelAspect, input: Size, tile: Tile, overlap: f32) -> Self {
        let are_tiles_expected = matches!(tile, Tile::Auto { warn: true } | Tile::Side(_));
        let tile = match tile {
            Tile::Side(side) => aspect.to_source(Size::new(side, side)),
            Tile::AtMost(side) => aspect.to_source(Size::new(side.min(input.width), side.min(input.height))),
            Tile::Auto { .. } => aspect.to_source(input),
            Tile::Off | Tile::ForMaps => picture,
        };
        Self {
            across: Row::new(picture.width, tile.width, overlap),
            down: Row::new(picture.height, tile.height, overlap),
            are_tiles_expected,
            aspect,
        }
    }

    /// The tiles of the same picture reduced by this factor, in source pixels. They start on whole reduced pixels.
    pub fn coarser(self, factor: u32, overlap: f32) -> Self {
        let row = |fine: Row| Row {
            unit: factor,
            source: fine.source,
            ..Row::new(fine.source.div_ceil(factor), fine.tile, overlap)
        };
        Self { across: row(self.across), down: row(self.down), are_tiles_expected: false, ..self }
    }

    /// The one window that is the whole picture.
    pub(super) fn undivided(self) -> Self {
        Self::new(self.picture(), self.picture(), Tile::Off, 0.0)
    }

    pub fn picture(self) -> Size {
        Size::new(self.across.source, self.down.source)
    }

    /// In the pixels of the level that is tiled.
    pub fn tile(self) -> Size {
        Size::new(self.across.tile, self.down.tile)
    }

    pub fn rows(self) -> u32 {
        self.down.count
    }

    /// The tiles of one row, from the left.
    pub fn row(self, index: u32) -> impl Iterator<Item = Window> {
        (0..self.across.count).map(move |column| self.window(column, index))
    }

    pub fn window(self, column: u32, row: u32) -> Window {
        let (columns, rows) = (self.across.pixels(column), self.down.pixels(row));
        Window { x: columns.start, y: rows.start, size: Size::new(columns.len() as u32, rows.len() as u32) }
    }

    /// The tiles that hold all of a box.
    pub(super) fn holding(self, rect: Rect) -> impl Iterator<Item = Window> {
        let rows = self.down.holding(rect.y1, rect.y2);
        rows.flat_map(move |row| self.across.holding(rect.x1, rect.x2).map(move |column| self.window(column, row)))
    }

    /// How many tiles there are besides the whole picture. A picture that fits in one tile has none.
    pub fn tiles(self) -> usize {
        let count = self.across.count as usize * self.down.count as usize;
        if count > 1 { count } else { 0 }
    }

    /// The whole picture, and then the tiles in reading order.
    pub fn windows(self) -> Vec<Window> {
        let tiles = (0..self.rows()).flat_map(|index| self.row(index));
        let whole = Window::whole(self.picture());
        std::iter::once(whole).chain(tiles.take(self.tiles())).collect()
    }

    pub fn warning(self) -> Option<Warning> {
        if self.are_tiles_expected && self.tiles() == 0 {
            let message = "the picture fits in one tile, so it was not tiled; to enlarge it, give tile a shorter side";
            return Some(Warning { code: "not_tiled", message: message.into() });
        }
        (self.across.barely_overlaps() || self.down.barely_overlaps()).then(|| Warning {
            code: "tiles_barely_overlap",
            message: "objects on a seam may come back in pieces; raise tile_overlap".into(),
        })
    }
}

impl Row {
    fn new(picture: u32, tile: u32, overlap: f32) -> Self {
        let tile = tile.min(picture);
        let step = tile.saturating_sub((tile as f32 * overlap).round() as u32).max(1);
        Self { picture, tile, unit: 1, source: picture, count: (picture - tile).div_ceil(step) + 1 }
    }

    fn start(self, index: u32) -> u32 {
        let steps = u64::from(self.count - 1).max(1);
        (u64::from(index) * u64::from(self.picture - self.tile) / steps) as u32
    }

    /// In source pixels.
    fn pixels(self, index: u32) -> Range<u32> {
        self.start(index) * self.unit..((self.start(index) + self.tile) * self.unit).min(self.source)
    }

    /// The indices of the tiles that reach from `from` to `to`.
    fn holding(self, from: f32, to: f32) -> impl Iterator<Item = u32> {
        // No later tile starts early enough.
        let share = f64::from(from / self.unit as f32 + 1.0) / f64::from((self.picture - self.tile).max(1));
        let latest = ((share * f64::from(self.count - 1)) as u32).min(self.count - 1);
        let reaching = (0..=latest).rev().take_while(move |&index| self.pixels(index).end as f32 >= to);
        reaching.filter(move |&index| self.pixels(index).start as f32 <= from)
    }

    fn barely_overlaps(self) -> bool {
        let step = (self.count > 1).then(|| self.start(1));
        step.is_some_and(|step| ((self.tile - step) as f32) < USEFUL_OVERLAP * self.tile as f32)
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Off | Self::ForMaps => f.write_str("off"),
            Self::Auto { .. } => f.write_str("auto"),
            Self::Side(side) | Self::AtMost(side) => side.fmt(f),
        }
    }
}

/// The recipes of users' stored results hold this text, so a change to it would make those results look outdated.
impl fmt::Debug for Tile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Off => f.write_str("Off"),
            Self::Auto { warn: true } => f.write_str("Auto"),
            Self::Auto { warn: false } => f.write_str("QuietAuto"),
            Self::ForMaps => f.write_str("ForMaps"),
            Self::AtMost(side) => write!(f, "AtMost({side})"),
            Self::Side(side) => write!(f, "Side({side})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INPUT: Size = Size::new(640, 640);

    #[test]
    fn a_tile_is_written_as_stored_recipes_have_it() {
        let auto = |warn| Tile::Auto { warn };
        let tiles = [Tile::Off, auto(true), auto(false), Tile::ForMaps, Tile::AtMost(64), Tile::Side(32)];
        assert_eq!(format!("{tiles:?}"), "[Off, Auto, QuietAuto, ForMaps, AtMost(64), Side(32)]");
    }

    #[test]
    fn only_a_picture_that_needs_more_than_one_tile_is_tiled() {
        let tiles = |width, height, tile| Tiling::new(Size::new(width, height), INPUT, tile, 0.2).tiles();
        for auto in [Tile::Auto { warn: true }, Tile::Auto { warn: false }] {
            assert_eq!([tiles(640, 640, auto), tiles(641, 400, auto), tiles(1068, 580, auto)], [0, 2, 2]);
        }
        assert_eq!([tiles(900, 900, Tile::Side(900)), tiles(901, 900, Tile::Side(900))], [0, 2]);
        assert_eq!([tiles(4032, 3024, Tile::Off), tiles(4032, 3024, Tile::Auto { warn: true })], [0, 48]);
    }

    #[test]
    fn only_someone_who_asked_for_tiles_is_told_that_there_are_none() {
        let code = |side, tile| Tiling::new(Size::new(side, side), INPUT, tile, 0.2).warning().map(|told| told.code);
        assert_eq!([code(640, Tile::Auto { warn: true }), code(900, Tile::Side(900))], [Some("not_tiled"); 2]);
        assert_eq!(
            [code(640, Tile::Auto { warn: false }), code(640, Tile::Off), code(641, Tile::Auto { warn: true })],
            [None; 3]
        );
    }

    #[test]
    fn tiles_reach_both_edges_and_share_at_least_the_overlap() {
        let mut rng = fastrand::Rng::with_seed(41);
        for _ in 0..2000 {
            let overlap = rng.f32() * 0.9;
            let row = Row::new(rng.u32(1..20_000), rng.u32(32..2000), overlap);
            let starts: Vec<u32> = (0..row.count).map(|index| row.start(index)).collect();
            assert_eq!((starts[0], starts[starts.len() - 1] + row.tile), (0, row.picture));
            for pair in starts.windows(2) {
                let shared = pair[0] + row.tile - pair[1];
                assert!(pair[0] < pair[1] && shared as f32 >= overlap * row.tile as f32 - 0.5, "{row:?}");
            }
        }
    }
}
