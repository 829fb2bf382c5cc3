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

    /// Whether some of the files have changed since and others have not, or weights have been written in place. The first
    /// file is the graph.
    pub fn may_be_partly_changed(&self) -> bool {
        let now = self.now();
        let stamps = || self.0.iter().zip(&now.0).map(|((_, then), (_, now))| (then.as_ref(), now.as_ref()));
        let changed = stamps().filter(|(then, now)| then != now).count();
        let mut weights = stamps().skip(1).filter_map(|(then, now)| then.zip(now));
        (1..self.0.len()).contains(&changed) || weights.any(|(then, now)| then != now && then.is_same_file(now))
    }
}

impl Stamp {
    fn is_same_file(&self, other: &Self) -> bool {
        #[cfg(unix)]
        return self.inode.0 == other.inode.0;
        #[cfg(not(unix))]
        true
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
