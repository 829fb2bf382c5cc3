//! A file's place under the inputs or the outputs folder.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Component, Path, PathBuf};

use crate::error::{Code, Result};

/// A relative path that has a file name, and only ever goes down.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(PathBuf);

impl Name {
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let clean: PathBuf = path.components().filter(|&part| part != Component::CurDir).collect();
        let goes_down = clean.components().all(|part| matches!(part, Component::Normal(_)));
        if !goes_down || clean.file_name().is_none() || path.as_os_str().as_encoded_bytes().contains(&0) {
            let advice = "give a path inside the folder, such as test.png or day1/a.jpg";
            return Err(Code::BadOption.because(format!("{path:?} is not allowed: {advice}")));
        }
        Ok(Self(clean))
    }

    /// `day1/a.jpg` and `-seg.png` give `day1/a-seg.png`.
    pub fn result(&self, suffix: &str) -> Self {
        let mut file_name = self.0.file_stem().unwrap_or_default().to_owned();
        file_name.push(suffix);
        Self(self.0.with_file_name(file_name))
    }

    /// The folders and then the file name.
    pub fn parts(&self) -> impl Iterator<Item = &OsStr> {
        self.0.iter()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for Name {
    /// Quoted and escaped: this is a user's text on its way to a message or a log.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_only_goes_down() {
        for path in ["", ".", "..", "../a.png", "a/../../b.png", "/a.png", "a\0.png"] {
            assert_eq!(Name::new(path).unwrap_err().code, Code::BadOption, "{path:?}");
        }
        assert_eq!(Name::new("./day 1//a..b.jpg").unwrap().result("-seg.png").path(), "day 1/a..b-seg.png");
    }
}
