//! One machine's share of a folder, which it can work out alone.

use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::runs::picture_file::STANDARD_INPUT;
use crate::storage::FoundFile;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    /// This counts from 0.
    index: u32,
    count: u32,
}

impl Shard {
    /// It goes by the file's name below the folder alone. So machines may mount the folder at different places, and
    /// a file that comes or goes moves no other. Changing the hash would split a resumed run in another way.
    pub fn has(self, file: &FoundFile) -> bool {
        // Standard input is each machine's own.
        if file.location.path() == STANDARD_INPUT {
            return true;
        }
        let name = file.name.as_ref().map_or(file.location.path(), |name| name.path());
        let parts: Vec<&[u8]> = name.iter().map(|part| part.as_encoded_bytes()).collect();
        let [a, b, c, d, ..]: [u8; 32] = Sha256::digest(parts.join(&b'/')).into();
        u32::from_be_bytes([a, b, c, d]) % self.count == self.index
    }
}

/// People count from 1, and Kubernetes and Slurm from 0. `N/N` is `0/N`, so both ways cover each file once.
impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse::<u32>().ok();
        match text.split_once('/').and_then(|(index, count)| number(index).zip(number(count))) {
            Some((index, count)) if count > 0 && index <= count => Ok(Self { index: index % count, count }),
            _ => Err("a shard is like 2/8, for the second of eight machines"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::RelativePath;

    #[test]
    fn counting_from_zero_or_from_one_gives_each_file_to_one_shard() {
        let mut rng = fastrand::Rng::with_seed(43);
        for _ in 0..300 {
            let name = format!("day{}/{}.jpg", rng.u8(..), rng.u32(..));
            let file = FoundFile::new(
                crate::storage::Location::on_disk("anywhere"),
                Ok(RelativePath::new(name).unwrap()),
                false,
            );
            let count = rng.u32(1..20);
            let has = |index: &u32| format!("{index}/{count}").parse::<Shard>().unwrap().has(&file);
            assert_eq!([(0..count).filter(has).count(), (1..=count).filter(has).count()], [1, 1]);
        }
        assert!(["", "3", "0/0", "4/3", "-1/3", "1/2/3"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
