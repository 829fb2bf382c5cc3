//! Joins a raster's pieces as its rows of windows finish, and gives each object once no later window can add to it.

use super::index::InstanceIndex;
use super::merge::{Joined, join};
use super::object::Object;
use super::piece::{Piece, View};
use super::pyramid::Pyramid;
use crate::error::Result;
use crate::geometry::Window;
use crate::heads::Filter;
use crate::instance::Instance;

/// An object of so many pieces, such as a river, is given as far as it has come, and goes on as a new one. This bounds
/// the memory, and the work of joining its pieces again with each row.
const MAX_PIECES: usize = 1024;
/// An object that only the reduced level shows is kept if it is longer than this share of a tile. Smaller objects are
/// left to the tiles.
const MIN_COARSE_LENGTH: f32 = 0.5;

pub struct Joiner {
    pyramid: Pyramid,
    filter: Filter,
    /// The pieces of the objects that may still grow, and those of the reduced level that lie further down.
    pieces: Vec<Piece>,
}

impl Joiner {
    pub fn new(pyramid: Pyramid, filter: Filter) -> Self {
        Self { pyramid, filter, pieces: Vec::new() }
    }

    /// The instances are in source space, and were decoded with [`Filter::for_pieces`].
    pub fn add(&mut self, window: Window, is_coarse: bool, instances: Vec<Instance>) {
        let (view, picture) = (View { is_coarse, window }, self.pyramid.tiles.picture());
        self.pieces.extend(instances.into_iter().map(|instance| Piece::new(view, instance, picture, &self.filter)));
    }

    pub fn byte_size(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.instance.byte_size()).sum()
    }

    /// The objects that are final, given that no window to come starts above the row `frontier`.
    pub fn take_final(&mut self, frontier: u32, check_cancelled: &dyn Fn() -> Result<()>) -> Result<Vec<Instance>> {
        let frontier = frontier as f32;
        let mut reached: Vec<Piece> = self.pieces.extract_if(.., |piece| piece.instance.rect.y1 < frontier).collect();
        let Pyramid { tiles, coarse, .. } = self.pyramid;
        let Joined { objects, leftovers } = join(&mut reached, tiles, coarse, &self.filter, check_cancelled)?;

        let is_open = |piece: &Piece| piece.instance.rect.y2 > frontier;
        // A coarse piece is judged by all the objects in its box, so those objects wait until the piece is final.
        let open_coarse = reached.iter().filter(|piece| piece.view.is_coarse && piece.passes && is_open(piece));
        let open_coarse = InstanceIndex::new(open_coarse.map(|piece| &piece.instance), self.filter.agnostic)?;
        let may_grow = |group: &[usize]| group.iter().any(|&index| is_open(&reached[index]));
        let mut is_kept = vec![false; reached.len()];
        let mut keep = |group: &[usize]| group.iter().for_each(|&index| is_kept[index] = true);
        leftovers.iter().filter(|group| may_grow(group) && group.len() < MAX_PIECES).for_each(|group| keep(group));
        let mut finished = Vec::new();
        for Object { instance, pieces } in objects {
            let must_wait = may_grow(&pieces) || !open_coarse.overlapping(&instance).is_empty();
            if must_wait && pieces.len() < MAX_PIECES {
                keep(&pieces);
            } else if pieces.iter().any(|&index| !reached[index].view.is_coarse) || self.is_large(&instance) {
                finished.push(instance);
            }
        }
        self.pieces.extend(reached.into_iter().zip(is_kept).filter_map(|(piece, is_kept)| is_kept.then_some(piece)));
        Ok(finished)
    }

    fn is_large(&self, Instance { rect, .. }: &Instance) -> bool {
        let tile = self.pyramid.tiles.tile();
        rect.width() > MIN_COARSE_LENGTH * tile.width as f32 || rect.height() > MIN_COARSE_LENGTH * tile.height as f32
    }
}
