//! Other tools' clients.

mod cvat;
mod generated;
mod label_studio;
mod roboflow;
