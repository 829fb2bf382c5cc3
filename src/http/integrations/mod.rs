//! Other tools' protocols. Each folder has the tool's messages, and the routes that its client calls.

pub mod cvat;
pub mod label_studio;
pub mod roboflow;
mod translation;
pub mod v2;
