//! The inputs and outputs folders. Calls block, so they belong off the HTTP threads.
//!
//! Files are opened through `cap_std`, relative to their folder, so neither `..` nor a symlink leads out of it.

mod inputs;
mod name;
mod outputs;
mod pictures;
mod uploads;

pub use inputs::Inputs;
pub use name::Name;
pub use outputs::{Outputs, write_whole};
pub use pictures::{Found, has_picture_extension, walk};
pub use uploads::Uploads;
