//! The routes, and the one table from errors to statuses.

mod access;
mod batch;
mod cvat;
mod error;
mod form;
mod inference;
mod json_list;
mod json_upload;
mod label_studio;
mod metrics;
mod multipart;
mod outputs;
mod page;
mod prefix;
mod reply_body;
mod request_body;
mod roboflow;
mod server;
mod service;
mod spec;
mod spec_v2;
mod status;
mod swagger;
mod trace;
mod transfer;
mod unread_body;
mod upload;
mod v2;
mod video;
mod video_upload;

pub use access::Access;
pub use metrics::Metrics;
pub use prefix::parse_prefix;
pub use server::server;
pub use service::Service;
pub use transfer::Transfers;
