//! Computes only what an answer needs of a YOLO model.
//!
//! The graph is cut into a trunk, which ends in feature maps and in scores for all their cells, and branches, which
//! give boxes, mask coefficients and prototypes. A branch is local: each of its cells depends only on the few around
//! it. So it is run on crops around the cells that pass, or under the boxes that survive, with the same result.
//! The graph's own decoding of boxes, which would go over all cells, is left out and done here for those that pass.

mod branch;
mod crops;
mod cut;
mod level;
mod model;
mod parts;
mod reach;
mod trial;

pub use cut::Cut;
pub use model::LazyModel;
