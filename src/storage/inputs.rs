//! The folder that `file_id` reads from.

use std::io::ErrorKind;

use seggate_vision::error::{Code, Error, Result};
use seggate_vision::read_at::StoredFile;

use super::location::Location;
use super::relative_path::RelativePath;

#[derive(Clone)]
pub struct Inputs(Location);

impl Inputs {
    /// The folder need not exist: a gateway that only takes uploads has none.
    pub fn new(folder: Location) -> Self {
        Self(folder.confined())
    }

    pub fn location_of(&self, name: &RelativePath) -> Location {
        self.0.join(name.path())
    }

    pub async fn open(&self, name: &RelativePath) -> Result<StoredFile> {
        self.location_of(name).open().await.map_err(|cause| {
            if let Some(own) = Error::inside(&cause) {
                return own;
            }
            let why = match cause.kind() {
                ErrorKind::NotFound if self.0.is_missing_folder() => {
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
