//! A file's place under the inputs or the outputs folder.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Component, Path, PathBuf};

use seggate_vision::error::{Code, Result};

use super::location::Location;

/// A relative path that has a file name, and only ever goes down.
#[derive(Clone, Debug, PartialEq)]
pub struct RelativePath(PathBuf);

impl RelativePath {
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

    /// This name with `suffix` after it: `day1/a` and `-seg.png` give `day1/a-seg.png`.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        let mut path = self.0.clone().into_os_string();
        path.push(suffix);
        Self(path.into())
    }

    /// What the results of the picture at `file`, which goes by this name, are named after: `day1/a` for
    /// `day1/a.jpg`. The extension stays if another picture beside it has the same stem.
    pub async fn result_stem(&self, file: &Location) -> Self {
        match self.0.file_stem().and_then(|stem| Self::new(self.0.with_file_name(stem)).ok()) {
            Some(short) if !file.has_namesake().await => short,
            _ => self.clone(),
        }
    }

    /// The folders and then the file name.
    pub fn parts(&self) -> impl Iterator<Item = &OsStr> {
        self.0.iter()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for RelativePath {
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
            assert_eq!(RelativePath::new(path).unwrap_err().code, Code::BadOption, "{path:?}");
        }
        assert_eq!(RelativePath::new("./day 1//a..b.jpg").unwrap().path(), "day 1/a..b.jpg");
    }

    #[test]
    fn pictures_in_one_folder_never_share_a_result() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let stems = |files: &[&str]| -> Vec<String> {
            let folder = tempfile::tempdir().unwrap();
            files.iter().for_each(|file| std::fs::write(folder.path().join(file), "").unwrap());
            let stem = |file: &&str| {
                runtime.block_on(
                    RelativePath::new(file).unwrap().result_stem(&Location::on_disk(folder.path().join(file))),
                )
            };
            files.iter().map(|file| stem(file).path().display().to_string()).collect()
        };
        assert_eq!(stems(&["a.jpg", "a.txt", "b.dat", "...png"]), ["a", "a.txt", "b", "...png"]);
        assert_eq!(stems(&["a.jpg", "a.PNG", "b.png"]), ["a.jpg", "a.PNG", "b"]);

        let (mut rng, all) =
            (fastrand::Rng::with_seed(10), ["a", "a.jpg", "a.JPG", "a.Jpg", "a.png", "a.dat", "a.jpg.png"]);
        for _ in 0..200 {
            let files: Vec<&str> = all.into_iter().filter(|_| rng.bool()).collect();
            assert_eq!(
                stems(&files).into_iter().collect::<std::collections::HashSet<_>>().len(),
                files.len(),
                "{files:?}"
            );
        }
    }
}
