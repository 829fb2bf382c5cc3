//! Scores a model's instances against labels, as COCO's own tools do. Nothing here runs a model.

mod class_map;
mod coco_truth;
mod comparison;
mod crowds;
mod curve;
mod errors;
mod matching;
mod page;
mod scoreboard;
mod scores;
mod summary;
mod table;
mod truth;
mod yolo_rows;
mod yolo_truth;

pub use class_map::ClassMap;
pub use coco_truth::read_coco;
pub use comparison::compare;
pub use crowds::Crowds;
pub use matching::{Matched, Matcher};
pub use page::{Overlay, Overlays, page, shown_pictures};
pub use scoreboard::Scoreboard;
pub use scores::{Goal, Scores, Threshold};
pub use summary::Trial;
pub use table::table;
pub use truth::Truth;
pub use yolo_truth::read_yolo;
