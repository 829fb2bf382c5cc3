//! From a float YOLO model and some pictures to a static int8 model that finds the same objects.

mod agreement;
mod pictures;
mod run;
mod runnable;

pub use run::{Progress, Quantised, Quantiser};
