//! What Label Studio sends to an ML backend, and the predictions that it takes.

mod brush;
mod config;
mod prediction;
mod request;
mod routes;

pub use routes::routes;
