//! Named tensors, which this crate makes and reads, and which a backend carries to and from a model.

use std::fmt;

use bytes::Bytes;
use half::f16;

use crate::error::{Code, Result};

/// An element type, spelled as the Open Inference Protocol spells it.
#[derive(Clone, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE")]
pub enum DataType {
    Bool,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int8,
    Int16,
    Int32,
    Int64,
    Fp16,
    Bf16,
    Fp32,
    Fp64,
    /// Strings of bytes, each after its length as a `u32`.
    Bytes,
    /// A type that a model may list but that no tensor can have.
    #[strum(default)]
    Other(String),
}

impl DataType {
    pub fn named(name: &str) -> Self {
        name.parse().unwrap_or_else(|_| Self::Other(name.to_owned()))
    }

    /// The name in Triton's configuration.
    pub fn triton_name(&self) -> Option<String> {
        match self {
            Self::Bytes => Some("TYPE_STRING".into()),
            Self::Other(_) => None,
            known => Some(format!("TYPE_{known}")),
        }
    }

    /// The bytes in an element, if every element has the same number.
    pub fn width(&self) -> Option<usize> {
        match self {
            Self::Bool | Self::Uint8 | Self::Int8 => Some(1),
            Self::Uint16 | Self::Int16 | Self::Fp16 | Self::Bf16 => Some(2),
            Self::Uint32 | Self::Int32 | Self::Fp32 => Some(4),
            Self::Uint64 | Self::Int64 | Self::Fp64 => Some(8),
            Self::Bytes | Self::Other(_) => None,
        }
    }
}

/// What a request, a reply or a tensor may carry besides its data: numbers, strings and booleans by name.
pub type Parameters = serde_json::Map<String, serde_json::Value>;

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

    /// The same tensor with this length of its first axis.
    pub fn with_batch(&self, batch: Option<usize>) -> Self {
        let shape = std::iter::once(batch).chain(self.shape.iter().skip(1).copied()).collect();
        Self { shape, ..self.clone() }
    }

    /// The number of elements, where a free axis counts as 1.
    pub fn elements(&self) -> u64 {
        self.shape.iter().flatten().fold(1, |count, &length| count.saturating_mul(length as u64))
    }

    pub fn is_float(&self) -> bool {
        matches!(self.data_type, DataType::Fp32 | DataType::Fp16)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.data_type, DataType::Int32 | DataType::Int64)
    }

    /// The shape with -1 for a free axis.
    pub fn wire_shape(&self) -> Vec<i64> {
        self.shape.iter().map(|axis| axis.map_or(-1, |length| length as i64)).collect()
    }
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {:?}", self.name, self.data_type, self.wire_shape())
    }
}

/// Little-endian, row-major elements. There are always exactly as many as the shape calls for.
#[derive(Clone, Debug)]
pub struct Tensor {
    name: String,
    data_type: DataType,
    shape: Vec<usize>,
    bytes: Bytes,
    pub parameters: Parameters,
}

impl Tensor {
    pub fn new(name: &str, data_type: DataType, shape: Vec<usize>, bytes: Bytes) -> Result<Self> {
        let refuse = |why: String| Code::BadBackendReply.because(format!("tensor {name:?} {why}"));
        let count = shape.iter().try_fold(1, |count: usize, &length| count.checked_mul(length));
        let fits = match (&data_type, data_type.width()) {
            (_, Some(width)) => count.and_then(|count| count.checked_mul(width)) == Some(bytes.len()),
            (DataType::Bytes, _) => {
                let (found, length) = split_strings(&bytes)
                    .fold((0, 0), |(found, length), string| (found + 1, length + 4 + string.len()));
                count == Some(found) && length == bytes.len()
            }
            _ => return Err(refuse(format!("has the unknown type {data_type}"))),
        };
        if !fits {
            return Err(refuse(format!("has {} bytes, which does not fit {data_type} {shape:?}", bytes.len())));
        }
        Ok(Self { name: name.to_owned(), data_type, shape, bytes, parameters: Parameters::new() })
    }

    pub fn from_strings(name: &str, shape: Vec<usize>, strings: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Self> {
        let mut bytes = Vec::new();
        strings.into_iter().for_each(|string| push_string(&mut bytes, string.as_ref()));
        Self::new(name, DataType::Bytes, shape, bytes.into())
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

    pub fn renamed(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Tensors of one type and shape, joined along their first axis.
    pub fn batch_of(parts: &[&Self]) -> Result<Self> {
        let first = parts.first().ok_or_else(|| Code::Internal.because("a batch is empty"))?;
        let shape =
            first.shape.iter().enumerate().map(|(axis, &length)| length * if axis == 0 { parts.len() } else { 1 });
        let bytes = parts.iter().map(|part| &part.bytes[..]).collect::<Vec<_>>().concat();
        Self::new(&first.name, first.data_type.clone(), shape.collect(), bytes.into())
    }

    /// One entry along the first axis, which keeps that axis with a length of 1. It copies nothing.
    pub fn picture(&self, index: usize) -> Result<Self> {
        let Some((&batch, rest)) = self.shape.split_first().filter(|&(&batch, _)| index < batch) else {
            return Err(Code::BadBackendReply.because(format!("{} has no picture {index}", self.spec())));
        };
        let length = self.bytes.len() / batch;
        let bytes = self.bytes.slice(index * length..(index + 1) * length);
        Self::new(&self.name, self.data_type.clone(), [&[1], rest].concat(), bytes)
    }

    /// The elements of an FP32 or FP16 tensor; none for any other.
    pub fn floats(&self) -> Vec<f32> {
        match self.data_type {
            DataType::Fp32 => self.bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            DataType::Fp16 => self.bytes.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).into()).collect(),
            _ => Vec::new(),
        }
    }

    /// The elements of a BYTES tensor; none for any other.
    pub fn strings(&self) -> impl Iterator<Item = &[u8]> {
        split_strings(if self.data_type == DataType::Bytes { &self.bytes } else { &[] })
    }

    /// The elements of an INT32 or INT64 tensor; none for any other.
    pub fn integers(&self) -> Vec<i64> {
        match self.data_type {
            DataType::Int32 => self.bytes.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes).into()).collect(),
            DataType::Int64 => self.bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect(),
            _ => Vec::new(),
        }
    }
}

/// Appends one element of a BYTES tensor.
pub fn push_string(bytes: &mut Vec<u8>, string: &[u8]) {
    bytes.extend((string.len() as u32).to_le_bytes());
    bytes.extend_from_slice(string);
}

/// The elements of a BYTES tensor. The iterator stops before a string that is cut short.
fn split_strings(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let string;
        (string, bytes) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(string)
    })
}

/// A Rust type that a tensor can hold.
pub trait Element: bytemuck::Pod + Send {
    const TYPE: DataType;
}

impl Element for f32 {
    const TYPE: DataType = DataType::Fp32;
}

impl Element for f16 {
    const TYPE: DataType = DataType::Fp16;
}

impl Element for u8 {
    const TYPE: DataType = DataType::Uint8;
}

impl Element for i32 {
    const TYPE: DataType = DataType::Int32;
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
    fn strings_must_fill_the_shape_and_the_bytes() {
        let tensor = Tensor::from_strings("t", vec![2], ["ab", ""]).unwrap();
        assert_eq!(tensor.strings().collect::<Vec<_>>(), [&b"ab"[..], b""]);
        for (count, length) in [(1, 10), (3, 10), (2, 9), (1, 7)] {
            assert!(Tensor::new("t", DataType::Bytes, vec![count], tensor.bytes().slice(..length)).is_err());
        }
    }
}
