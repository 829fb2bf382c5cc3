//! Roboflow's `inference-sdk`.

mod messages;
mod routes;

pub use routes::routes;
