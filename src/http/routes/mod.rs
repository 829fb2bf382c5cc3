//! The handlers of seggate's own routes.

mod answer;
pub mod batch;
pub mod cameras;
pub mod events;
pub mod inference;
pub mod jobs;
pub mod live;
pub mod outputs;
pub mod page;
pub mod status;
pub mod swagger;
pub mod totals;
pub mod video;
