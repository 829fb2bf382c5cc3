//! Named tensors: what `vision` makes and reads, and what `backend` carries.

use std::fmt;

use bytes::Bytes;
use half::f16;

use crate::error::{Code, Result};

/// An element type, spelled as the Open Inference Protocol spells it.
#[derive(Clone, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE")]
pub enum DataType {
    Fp32,
    Fp16,
    /// A type that a model may list but that seggate never reads or writes.
    #[strum(default)]
    Other(String),
}

impl DataType {
    pub fn named(name: &str) -> Self {
        name.parse().unwrap_or_else(|_| Self::Other(name.to_owned()))
    }
}

/// What a model says about one of its tensors.
#[derive(Clone, Debug, PartialEq)]
pub struct TensorSpec {
    pub name: String,
    pub data_type: DataType,
    /// `None` is an axis of any length.
    pub shape: Vec<Option<usize>>,
}

impl TensorSpec {
    /// Negative lengths mark free axes, as they do in ONNX Runtime and on the wire.
    pub fn new(name: &str, data_type: DataType, shape: &[i64]) -> Self {
        let shape = shape.iter().map(|&length| usize::try_from(length).ok()).collect();
        Self { name: name.to_owned(), data_type, shape }
    }

    /// A free axis counts as 1.
    pub fn elements(&self) -> u64 {
        self.shape.iter().flatten().fold(1, |count, &length| count.saturating_mul(length as u64))
    }

    pub fn is_float(&self) -> bool {
        matches!(self.data_type, DataType::Fp32 | DataType::Fp16)
    }
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shape: Vec<i64> = self.shape.iter().map(|axis| axis.map_or(-1, |length| length as i64)).collect();
        write!(f, "{} {} {shape:?}", self.name, self.data_type)
    }
}

/// Little-endian, row-major floats. There are always exactly as many as the shape calls for.
#[derive(Clone, Debug)]
pub struct Tensor {
    name: String,
    data_type: DataType,
    shape: Vec<usize>,
    bytes: Bytes,
}

impl Tensor {
    pub fn new(name: &str, data_type: DataType, shape: Vec<usize>, bytes: Bytes) -> Result<Self> {
        let refuse = |why: String| Code::BadBackendReply.because(format!("tensor {name:?} {why}"));
        let width = match data_type {
            DataType::Fp32 => 4,
            DataType::Fp16 => 2,
            DataType::Other(other) => return Err(refuse(format!("is {other}, where FP32 or FP16 was expected"))),
        };
        if shape.iter().try_fold(width, |size: usize, &length| size.checked_mul(length)) != Some(bytes.len()) {
            return Err(refuse(format!("has {} bytes, which does not fit {data_type} {shape:?}", bytes.len())));
        }
        Ok(Self { name: name.to_owned(), data_type, shape, bytes })
    }

    /// Takes over `values` without copying them.
    pub fn from_vec<T: Element>(name: &str, shape: Vec<usize>, values: Vec<T>) -> Result<Self> {
        struct Owner<T>(Vec<T>);
        impl<T: Element> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        Self::new(name, T::TYPE, shape, Bytes::from_owner(Owner(values)))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn spec(&self) -> TensorSpec {
        let shape = self.shape.iter().copied().map(Some).collect();
        TensorSpec { name: self.name.clone(), data_type: self.data_type.clone(), shape }
    }

    /// Fills `out` with the elements from the flat index `start` on.
    ///
    /// Bytes from the network sit at any alignment, so they are read in place, never cast or copied whole.
    pub fn read(&self, start: usize, out: &mut [f32]) {
        if self.data_type == DataType::Fp16 {
            let elements = &self.bytes.as_chunks().0[start..][..out.len()];
            out.iter_mut().zip(elements).for_each(|(out, &bytes)| *out = f16::from_le_bytes(bytes).to_f32());
        } else {
            let elements = &self.bytes.as_chunks().0[start..][..out.len()];
            out.iter_mut().zip(elements).for_each(|(out, &bytes)| *out = f32::from_le_bytes(bytes));
        }
    }

    pub fn get(&self, index: usize) -> f32 {
        let mut value = [0.0];
        self.read(index, &mut value);
        value[0]
    }
}

/// A Rust type that a tensor can hold.
pub trait Element: bytemuck::Pod + Send {
    const TYPE: DataType;
    fn from_f32(value: f32) -> Self;
}

impl Element for f32 {
    const TYPE: DataType = DataType::Fp32;
    fn from_f32(value: f32) -> Self {
        value
    }
}

impl Element for f16 {
    const TYPE: DataType = DataType::Fp16;
    fn from_f32(value: f32) -> Self {
        f16::from_f32(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_must_fit_the_shape() {
        let make = |shape, length| Tensor::new("t", DataType::Fp32, shape, Bytes::from(vec![0; length]));
        assert!(make(vec![2, 3], 24).is_ok());
        for (shape, length) in [(vec![2, 3], 23), (vec![2, 3], 28), (vec![usize::MAX, 4], 0)] {
            assert_eq!(make(shape, length).unwrap_err().code, Code::BadBackendReply);
        }
    }

    #[test]
    fn floats_are_read_at_any_alignment_and_in_both_widths() {
        for offset in 0..4 {
            let bytes = Bytes::from([&vec![0; offset][..], &1.5f32.to_le_bytes(), &(-2f32).to_le_bytes()].concat());
            let tensor = Tensor::new("t", DataType::Fp32, vec![2], bytes.slice(offset..)).unwrap();
            assert_eq!([tensor.get(0), tensor.get(1)], [1.5, -2.0]);
        }
        let halves = Tensor::from_vec("t", vec![2], vec![f16::ONE, f16::from_f32(0.25)]).unwrap();
        assert_eq!(halves.get(1), 0.25);
    }
}
