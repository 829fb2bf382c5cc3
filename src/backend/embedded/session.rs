//! What each engine offers.

use std::path::Path;

use crate::tensor::{Tensor, TensorSpec};

#[derive(Clone, Copy)]
pub enum ModelFile<'a> {
    Path(&'a Path),
    BuiltIn(&'static [u8]),
}

/// A model that an engine has loaded.
pub trait Session: Send {
    /// The inputs and the outputs.
    fn tensors(&self) -> (Vec<TensorSpec>, Vec<TensorSpec>);

    /// The keys and values that the exporter left in the file.
    fn metadata(&self) -> Vec<(String, String)>;

    fn run(&mut self, input: &Tensor, outputs: &[String]) -> anyhow::Result<Vec<Tensor>>;
}

/// The elements of a tensor that this process made, which is why they are aligned.
pub fn elements<T: bytemuck::Pod>(tensor: &Tensor) -> anyhow::Result<&[T]> {
    bytemuck::try_cast_slice(tensor.bytes()).map_err(anyhow::Error::msg)
}
