//! Files on disks and in buckets: finding them, reading them, and writing results without losing anything.
//!
//! A [`Location`] is of either kind, and only this folder knows which. Results are written through a [`ResultStore`].

mod bucket;
mod deadline;
mod disk;
mod draft;
mod expiring;
mod folders;
mod inputs;
mod leftovers;
mod location;
mod mark;
mod name_lock;
mod outputs;
mod pictures;
mod pieces;
mod relative_path;
mod results;
mod spooled;
mod walk;

pub use deadline::answered_by;
pub use disk::Listed;
pub use draft::{Claim, Draft};
pub use expiring::{ExpiringResults, Promise, UploadsBudget};
pub use folders::Folders;
pub use inputs::Inputs;
pub use location::Location;
pub use mark::{Mark, is_set_aside, set_aside_name};
pub use outputs::{BOXES_SUFFIX, Outputs, PNG_SUFFIX};
pub use pictures::{has_picture_extension, has_video_extension, may_be_tiff, pictures_named};
pub use pieces::pieces;
pub use relative_path::RelativePath;
pub use results::{NewFile, ResultStore, Role, Stored};
pub use spooled::Spooled;
pub use walk::{Download, FoundFile, files_on_disk, walk};
