//! Pixels and tensors in, detections and pictures out. Synchronous, with no I/O.
//!
//! Three coordinate spaces occur. *Source* is the upright original picture, *input* is the model's input tensor,
//! and *prototype* is the model's coarse mask grid. In each, pixel `i` covers `i..i + 1`.

mod decode;
mod detect;
mod encode;
mod geometry;
mod label;
mod layout;
mod mask;
mod nms;
mod overlay;
mod palette;
mod preprocess;
mod prototypes;
mod rle;

pub use decode::{Picture, decode};
pub use detect::{Detection, Filter, detect};
pub use encode::{Encoding, encode};
pub use geometry::{Placement, Rect, Resize, Size};
pub use layout::Layout;
pub use mask::Mask;
pub use overlay::Overlay;
pub use preprocess::Input;
pub use rle::coco_rle;
