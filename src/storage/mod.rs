//! The inputs and outputs folders, and downloads. Calls on files block, so they belong off the HTTP threads.
//!
//! Files are opened through `cap_std`, relative to their folder, so neither `..` nor a symlink leads out of it.

mod downloads;
mod folders;
mod inputs;
mod label_studio;
mod model_location;
mod outputs;
mod pictures;
mod provenance;
mod relative_path;
mod uploads;
mod url_rules;
mod walk;

pub use downloads::{Downloads, parse_url};
pub use folders::{Folders, VideoDraft};
pub use inputs::Inputs;
pub use label_studio::LabelStudioFiles;
pub use model_location::ModelLocation;
pub use outputs::{BOXES_SUFFIX, Draft, Outputs, PNG_SUFFIX, ResultPair, write_whole};
pub use pictures::{has_picture_extension, has_video_extension};
pub use provenance::{Mark, is_set_aside, sha256};
pub use relative_path::RelativePath;
pub use uploads::Uploads;
pub use url_rules::{AllowedHost, UrlRules};
pub use walk::{FoundFile, walk};
