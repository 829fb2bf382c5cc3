//! A reply that is a list of results, each of which is JSON already. Its memory is counted as it grows.

use bytes::Bytes;

use crate::error::Result;
use crate::formats::{ErrorBody, to_json};
use crate::pipeline::{Pipeline, Reservation};

pub struct JsonList {
    json: Vec<u8>,
    memory: Reservation,
}

impl JsonList {
    pub fn new(pipeline: &Pipeline) -> Result<Self> {
        Ok(Self { json: b"[".into(), memory: pipeline.reserve_scratch(0)? })
    }

    pub fn push(&mut self, item: &[u8]) -> Result<()> {
        self.memory.grow_to((self.json.len() + item.len()) as u64)?;
        self.append(item);
        Ok(())
    }

    /// An error takes the place of an item that has failed, or that finds no room.
    pub fn push_or_error(&mut self, item: Result<Bytes>) -> Result<()> {
        if let Err(error) = item.and_then(|item| self.push(&item)) {
            self.append(&to_json(&ErrorBody::from(&error))?);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Bytes {
        self.json.push(b']');
        self.memory.attach(self.json)
    }

    /// The list as the one member of an object.
    pub fn finish_as_results(mut self) -> Bytes {
        self.json.splice(..0, *br#"{"results":"#);
        self.json.extend_from_slice(b"]}");
        self.memory.attach(self.json)
    }

    fn append(&mut self, item: &[u8]) {
        if self.json.len() > 1 {
            self.json.push(b',');
        }
        self.json.extend_from_slice(item);
    }
}
