//! Pixels and tensors in, instances and pictures out. All is synchronous: the crate has no runtime,
//! no network and no inference engine, and reads files only through [`read_at::ReadAt`].
//!
//! Three coordinate spaces occur. *Source* is the upright original picture, *input* is the model's input tensor,
//! and *grid* is the model's coarse grid of mask logits. In each, pixel `i` covers `i..i + 1`.

// This is not `forbid`, because the calls into libheif need it, and so does the expansion of ndarray's `s!`.
#![deny(unsafe_code)]

pub mod codec;
pub mod digest;
pub mod error;
pub mod geo;
pub mod mosaic;
pub mod read_at;
pub mod setting;
pub mod tensor;
pub mod text;
pub mod warning;

mod camera;
mod column_mask;
mod counting;
mod frame_pixels;
mod geometry;
mod groups;
mod heads;
mod instance;
mod logits;
mod mask;
mod measure;
mod mirror;
mod picture;
mod pixel_aspect;
mod polygon;
mod preprocess;
mod render;
mod reshape;
mod rle;
mod samples;
mod tiles;
mod tracking;
mod validity;
mod yuv;

pub use camera::{CameraMotion, FigurePose, Point, Similarity, Steadier};
pub use column_mask::ColumnMask;
pub use counting::{
    CountedFrame, Counter, Counts, Dwell, Event, EventKind, Line, Observation, Progress, TrackRecord, Zone,
};
pub use frame_pixels::FramePixels;
pub use geometry::{Placement, Rect, Resize, Size, Window};
pub use groups::Groups;
pub use heads::{
    COMPACT_CANDIDATES, COMPACT_SCORES, Decoding, Filter, Head, Hints, Layout, MAX_CLASSES, MAX_MERGED,
    has_lost_scores, is_list_of_all_pictures, recognise, stride_of,
};
pub use instance::{Detections, Instance};
pub use mask::{Mask, Span};
pub use measure::{Measurement, PixelSize};
pub use picture::Picture;
pub use pixel_aspect::PixelAspect;
pub use polygon::{Polygon, joined, polygons};
pub use preprocess::{InputFormat, MAX_INPUT_SIDE, Standardisation};
pub use render::{ColorBy, Drawing, Figures, Fonts, Overview, Render, Style, class_colour, draw, draw_frame};
pub use rle::{coco_rle, coco_runs};
pub use samples::Lines;
pub use tiles::{Band, Joiner, Pyramid, Tile, Tiling, merge};
pub use tracking::{LiveCover, Looks, TrackBox, TrackBuffer, TrackRef, Tracker, cover, hindsight};
pub use validity::{signed_area, valid_polygons};
pub use yuv::{Yuv, YuvMatrix};
