//! The inputs and outputs folders, and downloads. Calls on files block, so they belong off the HTTP threads.
//!
//! Files are opened through `cap_std`, relative to their folder, so neither `..` nor a symlink leads out of it.

mod downloads;
mod inputs;
mod model_source;
mod name;
mod outputs;
mod pictures;
mod text;
mod uploads;
mod url_rules;
mod walk;

pub use downloads::Downloads;
pub use inputs::Inputs;
pub use model_source::ModelSource;
pub use name::Name;
pub use outputs::{Outputs, write_whole};
pub use pictures::has_picture_extension;
pub use text::read_text;
pub use uploads::Uploads;
pub use url_rules::{AllowedHost, UrlRules};
pub use walk::{Found, walk};
