//! Where the tiles lie.

use std::fmt;

use crate::vision::geometry::{Size, Window};
use crate::warning::Warning;

/// Tiles that share less than this of their side show too little of an object to join its pieces.
const USEFUL_OVERLAP: f32 = 0.03;

/// Whether a picture is cut into tiles, and how large they are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tile {
    Off,
    /// Tiles have the size of the model's input, if the picture is larger than that.
    Auto,
    /// As `Auto`, where nobody has asked for tiles. So a picture that gets none has no warning either.
    QuietAuto,
    /// As `QuietAuto`, but no side is longer than this.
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
}

/// The tiles along one axis, in source pixels.
#[derive(Clone, Copy, Debug)]
struct Row {
    picture: u32,
    tile: u32,
    count: u32,
}

impl Tiling {
    /// Neighbours share at least `overlap` of a tile's side. `input` is the size of the model's input.
    pub fn new(picture: Size, input: Size, tile: Tile, overlap: f32) -> Self {
        let are_tiles_expected = matches!(tile, Tile::Auto | Tile::Side(_));
        let tile = match tile {
            Tile::Side(side) => Size::new(side, side),
            Tile::AtMost(side) => Size::new(side.min(input.width), side.min(input.height)),
            Tile::Auto | Tile::QuietAuto => input,
            Tile::Off => picture,
        };
        Self {
            across: Row::new(picture.width, tile.width, overlap),
            down: Row::new(picture.height, tile.height, overlap),
            are_tiles_expected,
        }
    }

    /// How many tiles there are besides the whole picture. A picture that fits in one tile has none.
    pub fn tiles(self) -> usize {
        let count = self.across.count as usize * self.down.count as usize;
        if count > 1 { count } else { 0 }
    }

    /// The whole picture, and then the tiles in reading order.
    pub fn windows(self) -> Vec<Window> {
        let Self { across, down, .. } = self;
        let size = Size::new(across.tile, down.tile);
        let tiles = down.starts().flat_map(|y| across.starts().map(move |x| Window { x, y, size }));
        let whole = Window::whole(Size::new(across.picture, down.picture));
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
        Self { picture, tile, count: (picture - tile).div_ceil(step) + 1 }
    }

    fn starts(self) -> impl Iterator<Item = u32> {
        let last_start = u64::from(self.picture - self.tile);
        let steps = u64::from(self.count - 1).max(1);
        (0..self.count).map(move |index| (u64::from(index) * last_start / steps) as u32)
    }

    fn barely_overlaps(self) -> bool {
        let step = self.starts().nth(1);
        step.is_some_and(|step| ((self.tile - step) as f32) < USEFUL_OVERLAP * self.tile as f32)
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Off => f.write_str("off"),
            Self::Auto | Self::QuietAuto => f.write_str("auto"),
            Self::Side(side) | Self::AtMost(side) => side.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INPUT: Size = Size::new(640, 640);

    #[test]
    fn only_a_picture_that_needs_more_than_one_tile_is_tiled() {
        let tiles = |width, height, tile| Tiling::new(Size::new(width, height), INPUT, tile, 0.2).tiles();
        for auto in [Tile::Auto, Tile::QuietAuto] {
            assert_eq!([tiles(640, 640, auto), tiles(641, 400, auto), tiles(1068, 580, auto)], [0, 2, 2]);
        }
        assert_eq!([tiles(900, 900, Tile::Side(900)), tiles(901, 900, Tile::Side(900))], [0, 2]);
        assert_eq!([tiles(4032, 3024, Tile::Off), tiles(4032, 3024, Tile::Auto)], [0, 48]);
    }

    #[test]
    fn only_someone_who_asked_for_tiles_is_told_that_there_are_none() {
        let code = |side, tile| Tiling::new(Size::new(side, side), INPUT, tile, 0.2).warning().map(|told| told.code);
        assert_eq!([code(640, Tile::Auto), code(900, Tile::Side(900))], [Some("not_tiled"); 2]);
        assert_eq!([code(640, Tile::QuietAuto), code(640, Tile::Off), code(641, Tile::Auto)], [None; 3]);
    }

    #[test]
    fn tiles_reach_both_edges_and_share_at_least_the_overlap() {
        let mut rng = fastrand::Rng::with_seed(41);
        for _ in 0..2000 {
            let overlap = rng.f32() * 0.9;
            let row = Row::new(rng.u32(1..20_000), rng.u32(32..2000), overlap);
            let starts: Vec<u32> = row.starts().collect();
            assert_eq!((starts[0], starts[starts.len() - 1] + row.tile), (0, row.picture));
            for pair in starts.windows(2) {
                let shared = pair[0] + row.tile - pair[1];
                assert!(pair[0] < pair[1] && shared as f32 >= overlap * row.tile as f32 - 0.5, "{row:?}");
            }
        }
    }
}
