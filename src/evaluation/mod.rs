//! Scores a model's instances against labels, as COCO's own tools do. Nothing here runs a model.

mod class_map;
mod coco_truth;
mod matching;
mod page;
mod scoreboard;
mod scores;
mod table;
mod truth;
mod yolo_rows;
mod yolo_truth;

pub use class_map::ClassMap;
pub use coco_truth::read_coco;
pub use matching::{Match, Matcher};
pub use page::{WorstPicture, page};
pub use scoreboard::Scoreboard;
pub use scores::Scores;
pub use table::table;
pub use truth::Truth;
pub use yolo_truth::read_yolo;
