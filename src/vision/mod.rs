//! Pixels and tensors in, detections and pictures out. Synchronous, with no I/O.
//!
//! Three coordinate spaces occur. *Source* is the upright original picture, *input* is the model's input tensor,
//! and *prototype* is the model's coarse mask grid. In each, pixel `i` covers `i..i + 1`.

mod decode;
mod detect;
mod encode;
mod file_format;
mod geometry;
mod layout;
mod mask;
mod nms;
mod photo_png;
mod polygon;
mod preprocess;
mod prototypes;
mod render;
mod rle;

pub use decode::{Header, Picture};
pub use detect::{Detection, Filter, detect};
pub use encode::{Encoding, encode};
pub use file_format::looks_like_picture;
pub use geometry::{Placement, Rect, Resize, Size};
pub use layout::{COMPACT_CANDIDATES, Family, Hints, Layout, MAX_CLASSES};
pub use mask::Mask;
pub use polygon::{Polygon, joined, polygons};
pub use preprocess::{Input, MAX_INPUT_SIDE};
pub use render::{Canvas, Drawing, Fonts, Render, Style, class_colour};
pub use rle::coco_rle;
