//! `seggate predict`: a JSON line and a result for each picture and video, and datasets of the whole run.

mod addresses;
mod coco_dataset;
mod data_yaml;
mod long_runs;
mod picture;
mod results;
mod run;
mod search;
mod shard;
mod yolo_dataset;

pub use addresses::Addresses;
pub use coco_dataset::CocoMasks;
pub use long_runs::LIVE_NEEDS_FOLDER;
pub use run::Predict;
pub use shard::Shard;
