//! From a model's output tensors to instances. Each family of model has a head that knows how to read it.

mod candidates;
mod checks;
mod compact;
mod diagnose;
mod efficient_nms;
mod end_to_end;
mod filter;
mod floats;
mod head;
mod nms;
mod prototypes;
mod reader;
mod recognise;
mod refine;
mod rf_detr;
mod rounding;
mod rt_detr;
mod yolo;
mod yolov5;
mod yolov7_end_to_end;
mod yolov8;

pub use compact::{COMPACT_CANDIDATES, COMPACT_SCORES};
pub use filter::{Filter, MAX_MERGED};
pub use head::{Decoding, Head, Layout, MAX_CLASSES};
pub use reader::stride_of;
pub use recognise::{Hints, recognise};
pub use rounding::has_lost_scores;
pub use yolov7_end_to_end::is_list_of_all_pictures;
