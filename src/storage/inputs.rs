//! The folder that `file_id` reads from.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::bucket::is_in_bucket;
use super::files;
use super::relative_path::RelativePath;
use super::sidecars::Sidecars;
use super::stored_file::{StoredFile, on_disk};
use crate::error::{Code, Error, Result};

#[derive(Clone)]
pub struct Inputs(PathBuf);

impl Inputs {
    /// The folder need not exist: a gateway that only takes uploads has none.
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn result_stem(&self, name: &RelativePath) -> RelativePath {
        name.result_stem(&self.0.join(name.path()))
    }

    /// The path of a file that [`Self::open`] would open.
    pub fn locate(&self, name: &RelativePath) -> Result<PathBuf> {
        self.open(name).map(|_| self.0.join(name.path()))
    }

    /// This blocks.
    pub fn sidecars(&self, name: &RelativePath) -> io::Result<Sidecars> {
        Sidecars::of(name.path(), &|path| self.open_beside(path))
    }

    /// Opens a file that lies beside an input, by its path under the folder. This blocks.
    pub fn open_beside(&self, path: &Path) -> io::Result<StoredFile> {
        open_inside(&self.0, &RelativePath::new(path).map_err(io::Error::other)?)
    }

    pub fn open(&self, name: &RelativePath) -> Result<StoredFile> {
        open_inside(&self.0, name).map_err(|cause| {
            if let Some(own) = Error::inside(&cause) {
                return own;
            }
            let why = match cause.kind() {
                ErrorKind::NotFound if !self.0.is_dir() && !is_in_bucket(&self.0) => {
                    format!("there is no {name}, because there is no inputs folder (--inputs); POST uploads a file")
                }
                ErrorKind::NotFound => {
                    format!("there is no {name} in the inputs folder (--inputs); POST uploads one")
                }
                _ => format!("{name} cannot be read from the inputs folder: {cause}"),
            };
            Code::FileNotFound.because(why).unless_out_of_files(&cause)
        })
    }
}

/// Opens a regular file. Anything else counts as missing: opening a named pipe would block for good.
pub(super) fn open_inside(folder: &Path, name: &RelativePath) -> io::Result<StoredFile> {
    if is_in_bucket(folder) {
        return files::open(&folder.join(name.path()));
    }
    let folder = Dir::open_ambient_dir(folder, ambient_authority())?;
    if !folder.metadata(name.path())?.is_file() {
        return Err(ErrorKind::NotFound.into());
    }
    on_disk(folder.open(name.path())?.into_std())
}
