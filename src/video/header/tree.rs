//! A file of nested elements, each with an id and a length. Only what is asked for is read.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

/// No more elements are visited in one file. A day of Matroska has about a tenth as many clusters.
const MAX_VISITS: u32 = 1_000_000;
/// No element has more bytes before its body.
const MAX_HEAD_BYTES: usize = 16;

/// Where an element's body lies in the file.
pub type Body = Range<u64>;

/// What comes before an element's body.
pub struct Head {
    pub id: u32,
    pub bytes: u64,
    /// A body that runs to its parent's end has `u64::MAX`.
    pub body_bytes: u64,
}

pub struct Tree<File> {
    file: File,
    read_head: fn(&[u8]) -> Option<Head>,
    visits: u32,
}

impl<File: Read + Seek> Tree<File> {
    pub fn new(file: File, read_head: fn(&[u8]) -> Option<Head>) -> Self {
        Self { file, read_head, visits: 0 }
    }

    /// The next child with this id. `rest` is what is left of its parent's body, and moves past it.
    pub fn next(&mut self, rest: &mut Body, id: u32) -> Option<Body> {
        while !rest.is_empty() && self.visits < MAX_VISITS {
            self.visits += 1;
            let head = (self.read_head)(&self.bytes(rest, MAX_HEAD_BYTES))?;
            let start = rest.start + head.bytes;
            rest.start = start.saturating_add(head.body_bytes).min(rest.end);
            if head.id == id {
                return Some(start..rest.start);
            }
        }
        None
    }

    /// Goes down from `parent`, to the first child with each id in turn.
    pub fn find(&mut self, parent: &Body, path: &[u32]) -> Option<Body> {
        path.iter().try_fold(parent.clone(), |mut parent, &id| self.next(&mut parent, id))
    }

    /// The start of a body; less if the file ends, or cannot be read.
    pub fn bytes(&mut self, body: &Body, at_most: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(at_most);
        if self.file.seek(SeekFrom::Start(body.start)).is_ok() {
            let length = body.end.saturating_sub(body.start).min(at_most as u64);
            _ = (&mut self.file).take(length).read_to_end(&mut bytes);
        }
        bytes
    }
}

/// An unsigned number of up to eight bytes.
pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
