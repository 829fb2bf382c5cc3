//! What each engine offers.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use seggate_vision::digest::sha256;
use seggate_vision::tensor::{Tensor, TensorSpec};

use super::snapshot::Snapshot;

#[derive(Clone)]
pub enum ModelFile {
    Path(PathBuf),
    InMemory(Bytes),
    Snapshot(Arc<Snapshot>),
}

impl ModelFile {
    pub(super) fn read(&self) -> std::io::Result<Bytes> {
        match self {
            Self::Path(path) => std::fs::read(path).map(Bytes::from),
            Self::InMemory(bytes) => Ok(bytes.clone()),
            Self::Snapshot(snapshot) => Ok(snapshot.graph.clone()),
        }
    }

    /// Where an engine must load the model from, so that it finds weights in other files.
    pub(super) fn path(&self) -> Option<PathBuf> {
        match self {
            Self::Path(path) => Some(path.clone()),
            Self::InMemory(_) => None,
            Self::Snapshot(snapshot) => snapshot.copied_graph(),
        }
    }

    /// A SHA-256, in hexadecimal. Only a snapshot's covers weights in other files.
    pub fn digest(&self) -> std::io::Result<String> {
        match self {
            Self::Snapshot(snapshot) => Ok(snapshot.digest.clone()),
            Self::Path(_) | Self::InMemory(_) => sha256(&self.read()?[..]),
        }
    }
}

impl fmt::Display for ModelFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => write!(f, "{path:?}"),
            Self::Snapshot(snapshot) => write!(f, "{:?}", snapshot.original),
            Self::InMemory(_) => f.write_str("the built-in model"),
        }
    }
}

/// What a CPU session's inputs are like, which decides how it keeps its buffers.
#[derive(Clone, Copy, PartialEq)]
pub enum Inputs {
    /// Whole pictures, which have one size or a few.
    Pictures,
    /// Crops, nearly all of which differ in size.
    Crops,
}

/// A model that an engine has loaded. Runs on several threads at once share its weights.
pub trait Session: Send + Sync {
    /// The inputs and the outputs.
    fn tensors(&self) -> (Vec<TensorSpec>, Vec<TensorSpec>);

    /// The keys and values that the exporter left in the file, in an order that is the same in every run.
    fn metadata(&self) -> BTreeMap<String, String>;

    fn run(&self, input: &Tensor, outputs: &[String]) -> anyhow::Result<Vec<Tensor>>;
}

/// The context of an error that a session on a GPU gives for lack of memory.
#[derive(Debug, thiserror::Error)]
#[error("the GPU is out of memory")]
pub struct OutOfMemory;

/// The elements of a tensor that this process made, which is why they are aligned.
pub fn elements<T: bytemuck::Pod>(tensor: &Tensor) -> anyhow::Result<&[T]> {
    bytemuck::try_cast_slice(tensor.bytes()).map_err(anyhow::Error::msg)
}
