//! What every family of model has in common.

use std::fmt::Debug;
use std::ops::Range;

use super::filter::Filter;
use crate::error::{Code, Result};
use crate::geometry::{Placement, Resize};
use crate::instance::Instance;
use crate::tensor::{Tensor, TensorSpec};

/// The most classes that a model may have, which is more than any real one has. Shapes that a backend reports decide
/// the size of allocations, so they need a bound.
pub const MAX_CLASSES: usize = 1 << 16;

/// How a model arranges its outputs, as `--layout` names it.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(ascii_case_insensitive)]
pub enum Layout {
    #[strum(to_string = "yolov5")]
    YoloV5,
    #[strum(to_string = "yolov8", serialize = "yolov9", serialize = "yolo11")]
    YoloV8,
    #[strum(to_string = "end2end", serialize = "yolov10")]
    EndToEnd,
    #[strum(to_string = "efficientnms")]
    EfficientNms,
    /// What `seggate package --compact` writes.
    #[strum(to_string = "compact")]
    Compact,
    /// This differs from YOLOv5 only for a model with one class.
    #[strum(to_string = "yolov7")]
    YoloV7,
    #[strum(to_string = "yolov7-end2end")]
    YoloV7EndToEnd,
    #[strum(to_string = "rtdetr", serialize = "rt-detr")]
    RtDetr,
    #[strum(to_string = "rfdetr", serialize = "rf-detr")]
    RfDetr,
}

impl Layout {
    /// The only way of fitting a picture to the input that such a model is trained with, if there is just one.
    pub fn resize(self) -> Option<Resize> {
        matches!(self, Self::RtDetr | Self::RfDetr).then_some(Resize::Stretch)
    }

    /// Whether the model's input is scaled by a mean and a deviation, which are ImageNet's unless its exporter gives
    /// others.
    pub fn is_standardised(self) -> bool {
        self == Self::RfDetr
    }
}

/// Reads one model's outputs.
pub trait Head: Debug + Send + Sync {
    fn layout(&self) -> Layout;

    /// The number of classes, if the outputs' shapes show it.
    fn class_count(&self) -> Option<usize>;

    /// The outputs that hold the boxes, scores and classes.
    fn box_outputs(&self) -> &[TensorSpec];

    /// The output that only masks need. A model that only detects has none.
    fn mask_output(&self) -> Option<&TensorSpec>;

    /// The output that only `multi_label` needs. Most layouts have their class scores beside their boxes.
    fn score_output(&self) -> Option<&TensorSpec> {
        None
    }

    /// How many mask coefficients end each row of the model's table.
    fn coefficient_count(&self) -> usize {
        0
    }

    /// The same head for inputs of any size, in whose outputs the axes that follow the size are free.
    fn for_any_size(&self) -> Option<Box<dyn Head>> {
        None
    }

    /// The instances in `reply`, which is the model's answer for the window that `placement` maps.
    /// It fails with `UnsupportedModel` if the values are not those of this layout.
    fn decode<'a>(&'a self, reply: &'a [Tensor], placement: Placement, filter: &Filter) -> Result<Decoding<'a>>;

    /// The confidence that a row must exceed for this class to matter. [`Self::decode`] gives the same result without
    /// the rows that exceed it for no class.
    fn lowest_read(&self, _class_id: usize, _filter: &Filter) -> f32 {
        0.0
    }

    /// The rectangles of the prototypes that [`Self::decode`] reads, as `[down, across]`. The reply need hold only the
    /// box outputs.
    fn cells_read(
        &self,
        _reply: &[Tensor],
        grid: [usize; 2],
        _: Placement,
        _: &Filter,
    ) -> Result<Vec<[Range<usize>; 2]>> {
        Ok(vec![grid.map(|cells| 0..cells)])
    }

    /// The layout as `/models` gives it, such as `yolov5-seg`.
    fn name(&self) -> String {
        format!("{}{}", self.layout(), if self.mask_output().is_some() { "-seg" } else { "" })
    }
}

/// The instances of one reply, as they are decoded.
pub struct Decoding<'a> {
    /// The best comes first. Each mask is made as its instance is taken, so the caller can count memory or stop.
    pub instances: Box<dyn Iterator<Item = Instance> + 'a>,
    /// Whether a cap dropped instances that passed the threshold.
    pub truncated: bool,
}

pub(super) fn with_free_axes(spec: &TensorSpec, axes: &[usize]) -> TensorSpec {
    let shape = spec.shape.iter().enumerate().map(|(axis, length)| length.filter(|_| !axes.contains(&axis)));
    TensorSpec { shape: shape.collect(), ..spec.clone() }
}

/// Finds an output in a reply. Its shape is checked here, so that heads can index it freely.
pub(super) fn find_output<'a>(reply: &'a [Tensor], spec: &TensorSpec) -> Result<&'a Tensor> {
    let refuse = |why: String| Code::BadBackendReply.because(format!("expected the output {spec}, but {why}"));
    let tensor = reply.iter().find(|tensor| tensor.name() == spec.name);
    let tensor = tensor.ok_or_else(|| refuse("the backend did not send it".into()))?;
    let sent = tensor.spec();
    let has_same_kind = sent.is_float() == spec.is_float() && sent.is_integer() == spec.is_integer();
    let has_same_axes = sent.shape.len() == spec.shape.len()
        && sent.shape.iter().zip(&spec.shape).all(|(sent, expected)| expected.is_none() || sent == expected);
    if !has_same_axes || !has_same_kind {
        return Err(refuse(format!("the backend sent {sent}")));
    }
    Ok(tensor)
}
