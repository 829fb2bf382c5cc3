//! A reply's FP32 or FP16 tensor as an array, read in place.
//!
//! Bytes from the network sit at any alignment, and copying YOLOv5's 12 MB table would cost more than scanning it.
//! So the elements stay arrays of bytes, which need no alignment, and only the parts that are used are converted.

use half::f16;
use half::slice::HalfFloatSliceExt;
use ndarray::{Array, ArrayView, Axis, Dimension, IxDyn, RemoveAxis, SliceArg};

use crate::error::{Code, Result};
use crate::tensor::{DataType, Tensor};

#[derive(Clone, Debug)]
pub enum Floats<'a, D: Dimension> {
    Single(ArrayView<'a, [u8; 4], D>),
    Half(ArrayView<'a, [u8; 2], D>),
}

/// Applies one operation on views to either width.
macro_rules! map_view {
    ($floats:expr, |$view:ident| $operation:expr) => {
        match $floats.clone() {
            Floats::Single($view) => Floats::Single($operation),
            Floats::Half($view) => Floats::Half($operation),
        }
    };
}

impl<'a> Floats<'a, IxDyn> {
    /// A tensor with all of its axes.
    pub fn whole(tensor: &'a Tensor) -> Result<Self> {
        Self::with_shape(tensor, Some(tensor.shape()))
    }
}

impl<'a, D: Dimension> Floats<'a, D> {
    /// A tensor of one picture, `[1, ...]`, without its batch axis.
    pub fn of(tensor: &'a Tensor) -> Result<Self> {
        Self::with_shape(tensor, tensor.shape().strip_prefix(&[1]))
    }

    fn with_shape(tensor: &'a Tensor, shape: Option<&[usize]>) -> Result<Self> {
        fn view<'a, const N: usize, D: Dimension>(
            bytes: &'a [u8],
            shape: &[usize],
        ) -> Option<ArrayView<'a, [u8; N], D>> {
            ArrayView::from_shape(IxDyn(shape), bytes.as_chunks().0).ok()?.into_dimensionality().ok()
        }
        let floats = shape.and_then(|shape| match tensor.data_type() {
            DataType::Fp32 => view(tensor.bytes(), shape).map(Self::Single),
            DataType::Fp16 => view(tensor.bytes(), shape).map(Self::Half),
            _ => None,
        });
        floats.ok_or_else(|| Code::BadBackendReply.because(format!("{} has the wrong type or rank", tensor.spec())))
    }

    pub fn dim(&self) -> D::Pattern {
        match self {
            Self::Single(view) => view.dim(),
            Self::Half(view) => view.dim(),
        }
    }

    pub fn slice<I: SliceArg<D>>(&self, part: I) -> Floats<'a, I::OutDim> {
        map_view!(self, |view| view.slice_move(part))
    }

    /// The part at `index` along the first axis: a table's row, or a stack's plane.
    pub fn at(&self, index: usize) -> Floats<'a, D::Smaller>
    where
        D: RemoveAxis,
    {
        map_view!(self, |view| view.index_axis_move(Axis(0), index))
    }

    pub fn reversed_axes(&self) -> Self {
        map_view!(self, |view| view.reversed_axes())
    }

    pub fn permuted_axes(&self, order: D) -> Self {
        map_view!(self, |view| view.permuted_axes(order))
    }

    /// Whether any element passes. The search stops at the first that does.
    pub fn any(&self, passes: impl Fn(f32) -> bool) -> bool {
        match self {
            Self::Single(view) => view.iter().any(|&raw| passes(f32::from_le_bytes(raw))),
            Self::Half(view) => view.iter().any(|&raw| passes(f16::from_le_bytes(raw).to_f32())),
        }
    }

    /// The elements in reading order.
    pub fn to_vec(&self) -> Vec<f32> {
        match self {
            Self::Single(view) => gather(view, f32::from_le_bytes),
            // By way of an aligned buffer, so that the CPU converts many at once.
            Self::Half(view) => gather(view, f16::from_le_bytes).to_f32_vec(),
        }
    }

    pub fn to_array(&self) -> Array<f32, D> {
        Array::from_shape_vec(self.dim(), self.to_vec()).expect("there is a value for each element")
    }
}

/// Row by row, because the compiler uses vectors for a slice and not for a view's iterator.
fn gather<Raw: Copy, T, D: Dimension>(view: &ArrayView<Raw, D>, convert: impl Fn(Raw) -> T) -> Vec<T> {
    let mut values = Vec::with_capacity(view.len());
    for row in view.rows() {
        match row.as_slice() {
            Some(adjacent) => values.extend(adjacent.iter().map(|&raw| convert(raw))),
            None => row.iter().for_each(|&raw| values.push(convert(raw))),
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use ndarray::{Array2, Ix2, s};

    use super::*;

    #[test]
    fn any_part_reads_the_same_at_any_alignment_and_in_both_widths() {
        let mut rng = fastrand::Rng::with_seed(28);
        for _ in 0..300 {
            let expected = Array2::from_shape_fn((rng.usize(1..9), rng.usize(1..40)), |_| f32::from(rng.i8(..)));
            let (data_type, bytes): (_, Vec<u8>) = if rng.bool() {
                (DataType::Fp32, expected.iter().flat_map(|value| value.to_le_bytes()).collect())
            } else {
                (DataType::Fp16, expected.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect())
            };
            let offset = rng.usize(..4);
            let bytes = Bytes::from([vec![0; offset], bytes].concat()).slice(offset..);
            let tensor = Tensor::new("t", data_type, [&[1], expected.shape()].concat(), bytes).unwrap();

            let table = Floats::<Ix2>::of(&tensor).unwrap();
            let (row, column) = (rng.usize(..expected.nrows()), rng.usize(..expected.ncols()));
            assert_eq!(table.slice(s![row.., column..]).to_array(), expected.slice(s![row.., column..]));
            assert_eq!(table.reversed_axes().at(column).to_array(), expected.column(column));
        }
    }

    #[test]
    fn another_rank_type_or_batch_is_refused() {
        let floats = [vec![1, 4], vec![2, 1, 2]].map(|shape| Tensor::from_vec("t", shape, vec![0f32; 4]));
        for tensor in floats.into_iter().chain([Tensor::from_vec("t", vec![1, 2, 2], vec![0i32; 4])]) {
            assert_eq!(Floats::<Ix2>::of(&tensor.unwrap()).unwrap_err().code, Code::BadBackendReply);
        }
    }
}
