//! A picture's instances as bytes: reports, result pictures and label files.

mod coco;
mod counts;
mod frame;
pub mod geojson;
mod json;
pub mod masks;
mod mot;
pub mod picture;
mod report;
mod result;
mod rounding;
mod size;
pub mod yolo;

pub use coco::{CocoResult, Shape};
pub use counts::{COUNTS_SUFFIX, CountsReport, EVENTS_SUFFIX, EventReport, Legend, TRACKS_SUFFIX, as_text, csv};
pub use frame::{frame_line, recording_suffix, video_suffix};
pub use json::{AtMost, ErrorBody, JSON, WarningSchema, from_json, json_line, to_json};
pub use mot::Mot;
pub use report::{Dimensions, Report, detections};
pub use result::{
    Contents, Document, ResultFile, ResultWriter, Written, check_for_pictures, needs, place_files, suffix,
};
