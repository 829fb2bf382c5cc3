//! Notices maps that are run one by one although they are parts of one survey.

use std::collections::VecDeque;

use parking_lot::Mutex;
use seggate_vision::Size;
use seggate_vision::geo::Georeference;
use seggate_vision::mosaic::Footprint;

/// Each map is compared with so many before it. A survey's files are named in order, so neighbours come soon.
const REMEMBERED: usize = 1024;

/// It holds `None` once it has warned.
pub struct Neighbours(Mutex<Option<VecDeque<Footprint>>>);

impl Neighbours {
    pub fn new() -> Self {
        Self(Mutex::new(Some(VecDeque::new())))
    }

    /// Warns of the first map that touches or overlaps an earlier one.
    pub fn note(&self, name: String, size: Size, georeference: Option<&Georeference>) {
        let mut watch = self.0.lock();
        let Some((earlier, georeference)) = watch.as_mut().zip(georeference) else { return };
        let map = Footprint { name, size, georeference: georeference.clone() };
        // A picture that is tried again meets itself.
        if let Some(other) = earlier.iter().find(|other| other.name != map.name && other.touches(&map)) {
            tracing::warn!(
                "{:?} and {:?} touch or overlap, so objects there may be cut, lost or counted twice; --mosaic reads \
                 the files as one raster",
                other.name,
                map.name
            );
            *watch = None;
            return;
        }
        if earlier.len() == REMEMBERED {
            earlier.pop_front();
        }
        earlier.push_back(map);
    }
}
