//! Bodies on their way in and out, within the limits on size, memory and pace.

pub mod base64;
pub mod form;
pub mod json_list;
mod json_upload;
pub mod large_upload;
mod multipart;
mod pace;
mod placeholders;
pub mod reply;
pub mod request;
pub mod transfer;
pub mod unread;
pub mod upload;
