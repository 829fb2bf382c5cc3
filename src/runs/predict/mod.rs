//! `seggate predict`: a JSON line and a result for each picture and video, and datasets of the whole run.

mod addresses;
mod coco_dataset;
mod data_yaml;
mod picture;
mod raster;
mod results;
mod run;
mod search;
mod shard;
mod video;
mod yolo_dataset;

pub use addresses::Addresses;
pub use coco_dataset::CocoMasks;
pub use run::Predict;
pub use shard::Shard;
