//! What is made of a picture's instances: reports, pictures, label files and tensors. Routes and commands share it.

pub mod base64;
mod coco;
mod coco_dataset;
pub mod cvat;
mod json;
pub mod label_studio;
mod masks;
mod mot;
mod picture;
pub mod redaction;
mod report;
mod result;
pub mod roboflow;
pub mod v2;
mod video;
mod yolo;
mod yolo_dataset;

pub use coco::CocoResult;
pub use coco_dataset::{CocoDataset, CocoMasks, DatasetEntry};
pub use json::{AtMost, ErrorBody, JSON, json_line, to_json};
pub use masks::editing_tolerance;
pub use picture::small_overlay;
pub use report::{Dimensions, Report};
pub use result::{Document, ResultFile, ResultWriter, Written, check_for_pictures, needs, suffix};
pub use video::{FrameText, VideoWriter, video_suffix};
pub use yolo_dataset::{Sample, YoloDataset};
