//! The folder that results are written to and served from.

use std::io::{self, ErrorKind};
use std::time::Duration;

use seggate_vision::error::{Code, Error, Result};
use seggate_vision::read_at::StoredFile;

use super::disk::Listed;
use super::draft::Draft;
use super::location::Location;
use super::relative_path::RelativePath;

/// What follows the stem in the names of a result picture and of its boxes.
pub const PNG_SUFFIX: &str = "-seg.png";
pub const BOXES_SUFFIX: &str = "-seg.txt";

#[derive(Clone)]
pub struct Outputs(Location);

impl Outputs {
    /// The folder is made when the first result is written.
    pub fn new(folder: Location) -> Self {
        Self(folder.confined())
    }

    pub async fn open(&self, name: &RelativePath) -> Result<StoredFile> {
        self.location_of(name).open().await.map_err(|cause| {
            let why = format!("there is no result {name}; those of uploads expire");
            Error::inside(&cause).unwrap_or_else(|| Code::FileNotFound.because(why).unless_out_of_files(&cause))
        })
    }

    pub fn folder(&self) -> &Location {
        &self.0
    }

    pub fn location_of(&self, name: &RelativePath) -> Location {
        self.0.join(name.path())
    }

    /// This blocks.
    pub fn draft(&self, name: &RelativePath) -> Result<Draft> {
        Draft::create(&self.location_of(name)).map_err(Self::unwritable)
    }

    /// A file that is gone already is no error.
    pub async fn remove(&self, name: &RelativePath) -> Result<()> {
        self.location_of(name).remove().await.map_err(Self::unwritable)
    }

    /// Deletes the files in one of its folders that are older than `max_age`, and whose names are `is_own`.
    pub async fn expire(&self, folder: &str, max_age: Duration, is_own: impl Fn(&str) -> bool) {
        let is_expired = |file: &Listed| is_own(&file.name) && file.modified.elapsed().is_ok_and(|age| age > max_age);
        let folder = self.0.join(folder);
        for file in folder.list().await.unwrap_or_default() {
            if is_expired(&file)
                && let Err(cause) = folder.join(&file.name).remove().await
            {
                tracing::warn!("an expired result cannot be deleted: {}", Self::unwritable(cause));
            }
        }
    }

    pub fn unwritable(cause: io::Error) -> Error {
        if let Some(own) = Error::inside(&cause) {
            return own;
        }
        if cause.kind() == ErrorKind::InvalidFilename {
            return Code::BadOption.because(format!("the result cannot be named so: {cause}"));
        }
        let why = format!(
            "the result cannot be written to the outputs folder (--outputs): {cause}; overlay=inline needs no disk"
        );
        Code::StorageFailed.because(why).unless_out_of_files(&cause)
    }
}
