//! The pictures and options of a POST, whichever way its body carries them.

use std::ops::Range;

use bytes::Bytes;
use seggate_vision::error::{Code, Result};

pub const MAX_PICTURES: usize = 64;
pub const MAX_FIELDS: usize = 100;
pub const MAX_FIELD_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Upload {
    pub pictures: Vec<UploadedPicture>,
    pub fields: Vec<(String, String)>,
}

pub struct UploadedPicture {
    /// The file's name, or `upload`.
    pub file_id: String,
    /// One picture of a batch may be bad while the others are good.
    pub file: Result<Bytes>,
}

/// An [`Upload`] as it is being read.
#[derive(Default)]
pub struct FormReader {
    /// All files end to end, so that one reservation counts them.
    files: Vec<u8>,
    /// Each picture's file name, and its place in `files`.
    pictures: Vec<(Option<String>, Result<Range<usize>>)>,
    fields: Vec<(String, String)>,
}

impl FormReader {
    pub fn add_picture(&mut self, file_name: Option<String>, file: Result<Vec<u8>>) -> Result<()> {
        if self.pictures.len() == MAX_PICTURES {
            return Err(Code::BadRequest.because(format!("a request takes {MAX_PICTURES} pictures at most")));
        }
        let place = file.map(|mut file| {
            let start = self.files.len();
            if start == 0 {
                self.files = file;
            } else {
                self.files.append(&mut file);
            }
            start..self.files.len()
        });
        self.pictures.push((file_name, place));
        Ok(())
    }

    pub fn add_field(&mut self, name: String, value: String) -> Result<()> {
        if value.len() > MAX_FIELD_BYTES || self.fields.len() == MAX_FIELDS {
            let why = format!("a form takes {MAX_FIELDS} options of {MAX_FIELD_BYTES} bytes at most");
            return Err(Code::BadRequest.because(why));
        }
        self.fields.push((name, value));
        Ok(())
    }

    /// `count` attaches the memory that has been reserved for the files.
    pub fn finish(self, count: impl FnOnce(Vec<u8>) -> Bytes) -> Upload {
        let files = count(self.files);
        let picture = |(file_name, place): (Option<String>, Result<Range<usize>>)| {
            UploadedPicture::new(file_name, place.map(|place| files.slice(place)))
        };
        Upload { pictures: self.pictures.into_iter().map(picture).collect(), fields: self.fields }
    }
}

impl UploadedPicture {
    pub fn new(file_name: Option<String>, file: Result<Bytes>) -> Self {
        Self { file_id: file_name.unwrap_or("upload".into()), file }
    }
}
