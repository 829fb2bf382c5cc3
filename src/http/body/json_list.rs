//! A reply that is a list of results, each of which is JSON already. Its memory is counted as it grows.

use bytes::Bytes;
use seggate_engine::pipeline::{Reservation, Segmenter, Sink};
use seggate_vision::error::{Error, Result};

use crate::formats::{ErrorBody, to_json};

pub struct JsonList {
    json: Vec<u8>,
    memory: Reservation,
    on_failure: OnFailure,
    pub failures: usize,
    pub first_failure: Option<Error>,
}

/// What becomes of a picture that has failed, or whose result finds no room.
#[derive(PartialEq)]
pub enum OnFailure {
    ListError,
    FailAll,
}

impl<S, T: Into<Bytes>> Sink<S, T> for JsonList {
    type Error = Error;

    async fn accept(&mut self, _: &S, result: Result<T>) -> Result<()> {
        let Err(error) = result.and_then(|item| self.push(&item.into())) else { return Ok(()) };
        if self.on_failure == OnFailure::FailAll {
            return Err(error);
        }
        self.append(&to_json(&ErrorBody::from(&error))?);
        self.failures += 1;
        self.first_failure.get_or_insert(error);
        Ok(())
    }
}

impl JsonList {
    pub fn new(segmenter: &Segmenter, on_failure: OnFailure) -> Result<Self> {
        Ok(Self {
            json: b"[".into(),
            memory: segmenter.reserve_scratch(0)?,
            on_failure,
            failures: 0,
            first_failure: None,
        })
    }

    fn push(&mut self, item: &[u8]) -> Result<()> {
        self.memory.grow_to((self.json.len() + item.len()) as u64)?;
        self.append(item);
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
