//! The inputs and outputs folders, each on a disk or in a bucket. Calls on files block, so they belong off the HTTP threads.
//!
//! Files are opened through `cap_std`, relative to their folder, so neither `..` nor a symlink leads out of it.

mod bucket;
mod digest;
mod draft;
mod files;
mod folders;
mod inputs;
mod leftovers;
mod name_lock;
mod outputs;
mod pictures;
mod provenance;
mod relative_path;
mod sidecars;
mod spooled;
mod stored_file;
mod uploads;
mod walk;

pub use bucket::is_in_bucket;
pub use digest::sha256;
pub use draft::{Claim, Draft};
pub use files::{check_readable, check_writable, exists, open, sha256_of};
pub use folders::{Folders, VideoDraft};
pub use inputs::Inputs;
pub use outputs::{BOXES_SUFFIX, Outputs, PNG_SUFFIX};
pub use pictures::{has_picture_extension, has_video_extension, may_be_tiff, pictures_named};
pub use provenance::{Mark, have_same_bytes, is_set_aside, set_aside_name};
pub use relative_path::RelativePath;
pub use sidecars::{Sidecars, is_raster_sidecar};
pub use spooled::Spooled;
pub use stored_file::{ReadAt, Reader, StoredFile, pieces};
pub use uploads::Uploads;
pub use walk::{Download, FoundFile, walk};
