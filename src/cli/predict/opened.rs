//! A picture of a run once it is open. It can be read again, and its digest says which picture it is.

use std::fs::File;
use std::io::{self, Read, Seek};

use bytes::Bytes;

use super::item::Item;
use crate::codec::Header;
use crate::error::Result;
use crate::pipeline::{Input, Limits, unreadable};
use crate::storage::{FoundFile, RelativePath, sha256};

pub struct OpenedItem {
    contents: Contents,
    pub sha256: String,
    /// Its place in the input tree.
    pub name: RelativePath,
    /// What its results are named after.
    pub stem: RelativePath,
}

enum Contents {
    File(File),
    /// A pipe can be read only once.
    Piped(Bytes),
}

impl OpenedItem {
    /// This blocks.
    pub fn open(item: Item, limits: Limits) -> Result<Self> {
        let Item::File(FoundFile { path, name, .. }) = item else {
            let name = RelativePath::new("stdin")?;
            return Self::piped(io::stdin(), name.clone(), name, limits);
        };
        let name = name.map_err(unreadable)?;
        let stem = name.result_stem(&path);
        let file = File::open(&path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Self::piped(file, name, stem, limits);
        }
        limits.check_body(metadata.len())?;
        Ok(Self { sha256: sha256(&file).map_err(unreadable)?, contents: Contents::File(file), name, stem })
    }

    fn piped(pipe: impl Read, name: RelativePath, stem: RelativePath, limits: Limits) -> Result<Self> {
        let mut bytes = Vec::new();
        pipe.take(limits.body_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        limits.check_body(bytes.len() as u64)?;
        Ok(Self {
            sha256: sha256(&bytes[..]).map_err(unreadable)?,
            contents: Contents::Piped(bytes.into()),
            name,
            stem,
        })
    }

    /// Whether more pictures came through the pipe than the one that is read. It has been decoded once.
    pub fn has_more_piped(&self) -> bool {
        let Contents::Piped(bytes) = &self.contents else { return false };
        Header::read(bytes).is_ok_and(|header| header.has_more_pictures(bytes))
    }

    /// The whole file, if it is a JPEG. This blocks.
    pub fn jpeg(&self) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        match &self.contents {
            Contents::Piped(piped) => bytes.extend_from_slice(piped),
            Contents::File(file) => {
                let mut file = file;
                file.rewind()?;
                file.read_to_end(&mut bytes)?;
            }
        }
        Ok(bytes.starts_with(b"\xff\xd8\xff").then_some(bytes))
    }

    /// The picture from its start.
    pub fn input(&self) -> Result<Input> {
        match &self.contents {
            Contents::Piped(bytes) => Ok(Input::Bytes(bytes.clone())),
            Contents::File(file) => {
                let mut file = file.try_clone().map_err(unreadable)?;
                file.rewind().map_err(unreadable)?;
                Ok(Input::File(file))
            }
        }
    }
}
