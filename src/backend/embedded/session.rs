//! What each engine offers.

use std::collections::BTreeMap;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::tensor::{Tensor, TensorSpec};

#[derive(Clone, Copy)]
pub enum ModelFile<'a> {
    Path(&'a Path),
    BuiltIn(&'static [u8]),
}

impl ModelFile<'_> {
    pub(super) fn byte_size(self) -> std::io::Result<u64> {
        match self {
            Self::Path(path) => path.metadata().map(|metadata| metadata.len()),
            Self::BuiltIn(bytes) => Ok(bytes.len() as u64),
        }
    }

    /// The file's SHA-256, in hexadecimal.
    pub fn digest(self) -> std::io::Result<String> {
        Ok(hex::encode(match self {
            Self::Path(path) => Sha256::digest(std::fs::read(path)?),
            Self::BuiltIn(bytes) => Sha256::digest(bytes),
        }))
    }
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
