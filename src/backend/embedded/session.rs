//! What each engine offers.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::tensor::{Tensor, TensorSpec};

#[derive(Clone, Copy)]
pub enum ModelFile<'a> {
    Path(&'a Path),
    InMemory(&'a [u8]),
}

impl ModelFile<'_> {
    pub(super) fn byte_size(self) -> std::io::Result<u64> {
        match self {
            Self::Path(path) => path.metadata().map(|metadata| metadata.len()),
            Self::InMemory(bytes) => Ok(bytes.len() as u64),
        }
    }

    pub(super) fn read(self) -> std::io::Result<Vec<u8>> {
        match self {
            Self::Path(path) => std::fs::read(path),
            Self::InMemory(bytes) => Ok(bytes.to_vec()),
        }
    }

    /// The file's SHA-256, in hexadecimal.
    pub fn digest(self) -> std::io::Result<String> {
        Ok(hex::encode(Sha256::digest(self.read()?)))
    }
}

impl fmt::Display for ModelFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => write!(f, "{path:?}"),
            Self::InMemory(_) => f.write_str("the built-in model"),
        }
    }
}

/// What a session's inputs are like, which decides how it keeps its buffers.
#[derive(Clone, Copy, PartialEq)]
pub enum Inputs {
    /// They have one size, or a few.
    Pictures,
    /// Nearly each has another size.
    Crops,
}

/// A model that an engine has loaded.
pub trait Session: Send {
    /// The inputs and the outputs.
    fn tensors(&self) -> (Vec<TensorSpec>, Vec<TensorSpec>);

    /// The keys and values that the exporter left in the file, in an order that is the same in every run.
    fn metadata(&self) -> BTreeMap<String, String>;

    fn run(&mut self, input: &Tensor, outputs: &[String]) -> anyhow::Result<Vec<Tensor>>;
}

/// The elements of a tensor that this process made, which is why they are aligned.
pub fn elements<T: bytemuck::Pod>(tensor: &Tensor) -> anyhow::Result<&[T]> {
    bytemuck::try_cast_slice(tensor.bytes()).map_err(anyhow::Error::msg)
}
