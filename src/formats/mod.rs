//! What is made of a picture's instances: reports, pictures, label files and tensors. Routes and commands share it.

pub mod base64;
mod coco;
mod coco_dataset;
mod json;
mod masks;
mod mot;
mod picture;
pub mod redaction;
mod report;
mod result;
pub mod v2;
mod video;
mod yolo;

pub use coco::CocoResult;
pub use coco_dataset::{CocoDataset, DatasetEntry};
pub use json::{ErrorBody, JSON, json_line, to_json};
pub use report::{Dimensions, Report};
pub use result::{Document, ResultFile, ResultWriter, Written, check_for_pictures, needs, suffix};
pub use video::{FrameText, VideoWriter, video_suffix};
