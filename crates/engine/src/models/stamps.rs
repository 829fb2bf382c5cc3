//! What shows that a model's files have changed, without reading them.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::SystemTime;

/// Each file's stamp, or `None` if the file is missing. Links are followed. The methods block.
#[derive(Clone, Default, PartialEq)]
pub struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

#[derive(Clone, PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// `cp -p` and `rsync` keep a file's time of modification, but cannot keep its inode's time of change.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamps {
    pub fn add(&mut self, path: PathBuf) {
        let stamp = path.metadata().ok().map(Stamp::from);
        self.0.push((path, stamp));
    }

    /// The stamps that the same paths have now.
    pub fn now(&self) -> Self {
        let mut now = Self::default();
        self.0.iter().for_each(|(path, _)| now.add(path.clone()));
        now
    }

    /// Whether some of the files have changed since, and others have not.
    pub fn is_partly_changed(&self) -> bool {
        let changed = self.0.iter().zip(&self.now().0).filter(|(then, now)| then != now).count();
        (1..self.0.len()).contains(&changed)
    }
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            length: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            inode: (file.ino(), file.ctime(), file.ctime_nsec()),
        }
    }
}
