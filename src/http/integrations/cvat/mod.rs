//! CVAT, for which seggate stands in for nuclio.

mod messages;
mod routes;

pub use routes::routes;
