//! One picture of a TIFF that stays in its file, with the chunks that neighbouring windows have in common.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::chunk;
use super::mosaic::{Chunk, Mosaic};
use crate::codec::decode::raster::Raster;
use crate::error::Result;
use crate::read_at::StoredFile;
use crate::{Size, Window};

pub struct CachedMosaic {
    pub mosaic: Mosaic,
    file: StoredFile,
    capacity: usize,
    cache: Mutex<Cache>,
}

/// Windows come in reading order, so the oldest chunk goes first.
#[derive(Default)]
struct Cache {
    chunks: HashMap<usize, Arc<OnceLock<Result<Chunk>>>>,
    order: VecDeque<usize>,
}

impl CachedMosaic {
    /// The cache keeps as many chunks as a window of the size `reach` touches. Strips are as wide as the whole picture.
    pub fn new(mosaic: Mosaic, file: StoredFile, reach: Size) -> Self {
        let storage = &mosaic.storage;
        let touched = |reach: u32, side: u32, step: u32| (reach.div_ceil(step) + 1).min(side.div_ceil(step)) as usize;
        let across = touched(reach.width, storage.size.width, storage.chunk_size.width);
        let down = touched(reach.height, storage.size.height, storage.chunk_size.height);
        let capacity = across * down * storage.planes().min(mosaic.channels.count());
        Self { mosaic, file, capacity, cache: Mutex::default() }
    }

    /// The most memory that the cache and its decoder take, in bytes.
    pub fn byte_size(&self) -> u64 {
        let storage = &self.mosaic.storage;
        let longest = self.mosaic.stored_lengths(&*self.file).max().unwrap_or(0);
        let cached = storage.chunk_bytes().saturating_mul(self.capacity as u64);
        cached
            .saturating_add(chunk::working_bytes(storage, longest))
            .saturating_add(size_of_val(&storage.chunks[..]) as u64)
    }

    pub fn read(&self, window: Window) -> Result<Raster> {
        self.mosaic
            .read(window, &|index| self.entry(index).get_or_init(|| self.mosaic.decompress(&*self.file, index)).clone())
    }

    fn entry(&self, index: usize) -> Arc<OnceLock<Result<Chunk>>> {
        let Cache { chunks, order } = &mut *self.cache.lock();
        if !chunks.contains_key(&index) {
            if order.len() == self.capacity {
                order.pop_front().map(|oldest| chunks.remove(&oldest));
            }
            order.push_back(index);
        }
        Arc::clone(chunks.entry(index).or_default())
    }
}
