//! `seggate predict`: a JSON line and a result for each picture and video, and datasets of the whole run.

mod addresses;
mod area_file;
mod coco_dataset;
mod data_yaml;
mod drops;
mod live_stream;
mod long_runs;
mod neighbours;
mod picture;
mod rasters;
mod results;
mod run;
mod search;
mod shard;
mod yolo_dataset;

pub use addresses::Addresses;
pub use area_file::AreaFile;
pub use coco_dataset::CocoMasks;
pub use live_stream::LIVE_NEEDS_FOLDER;
pub use run::Predict;
pub use search::{Find, Search};
pub use shard::Shard;
