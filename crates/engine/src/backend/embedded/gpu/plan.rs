//! The forms in which a model may run on a GPU.

use anyhow::{Context, ensure};
use seggate_vision::tensor::{DataType, Tensor, TensorSpec};
use seggate_vision::{Head, InputFormat, Size};

use super::shortlist::Shortlist;
use crate::backend::embedded::batch_trial::with_batch_axis;
use crate::backend::embedded::runtime::Runtime;
use crate::backend::embedded::session::ModelFile;
use crate::backend::interface::Description;
use crate::onnx::{Candidates, Compact, Onnx, SHORTLIST, SHORTLIST_CONFIDENCES};

/// An object takes about ten rows, so a shortlist of this length holds all that pass in nearly any picture.
const SHORTLIST_ROWS: usize = 1024;
/// A batch has this many pixels at most: eight pictures at the usual size. Larger ones gain little, and wait longer.
const BATCH_PIXELS: u64 = MAX_BATCH * Size::new(640, 640).pixels();
const MAX_BATCH: u64 = 8;

#[derive(Clone)]
pub struct Plan {
    /// With `None`, the graph cannot be changed in memory, and is loaded from its file.
    pub graph: Option<Onnx>,
    /// The model as its callers see it, for one picture.
    pub description: Description,
    /// An input as a caller sends it.
    pub sample: Tensor,
    /// The most calls in one batch.
    pub max_batch: usize,
    pub shortlist: Option<Shortlist>,
    pub is_half: bool,
}

impl Plan {
    /// The graph as its exporter wrote it, for one call at a time.
    pub fn unchanged(file: &ModelFile, description: &Description, input: &InputFormat) -> anyhow::Result<Self> {
        let graph = Onnx::parse(file.read()?).ok().filter(|graph| graph.external_files().is_empty());
        let sample = input.test_pattern()?;
        let description = Description { inputs: vec![sample.spec()], is_on_gpu: true, ..description.clone() };
        Ok(Self { graph, description, sample, max_batch: 1, shortlist: None, is_half: false })
    }

    /// The same model with a batch axis, bytes in, and little out. It fails with the reason why that cannot be.
    pub fn batched(&self, runtime: &Runtime, input: &InputFormat, head: &dyn Head) -> anyhow::Result<Self> {
        let mut graph = with_batch_axis(runtime, self.graph()?, input.size)?;
        if !graph.is_compact() {
            let candidates = Candidates::Shortlist;
            let form = Compact { top_k: SHORTLIST_ROWS, candidates, has_free_sides: false, mask_type: DataType::Fp16 };
            graph.compact(input, head, &form)?;
        }
        let bytes = InputFormat::recognise(&graph.inputs(), Some(input.size)).context("it takes no picture")?;
        let sample = bytes.test_pattern()?;

        let is_shortlist = |output: &TensorSpec| [SHORTLIST, SHORTLIST_CONFIDENCES].contains(&output.name.as_str());
        let (shortlist, outputs): (Vec<_>, _) = graph.outputs().into_iter().partition(is_shortlist);
        let shortlist = Shortlist::of(head).filter(|_| !shortlist.is_empty());
        let description = Description {
            inputs: vec![sample.spec()],
            outputs,
            layout: Some(head.layout()),
            omits_rows: shortlist.is_some(),
            ..self.description.clone()
        };
        let max_batch = (BATCH_PIXELS / input.size.pixels()).clamp(1, MAX_BATCH) as usize;
        Ok(Self { graph: Some(graph), description, sample, max_batch, shortlist, is_half: false })
    }

    pub fn in_half_precision(&self) -> anyhow::Result<Self> {
        Ok(Self { graph: Some(self.graph()?.in_half_precision()?), is_half: true, ..self.clone() })
    }

    /// Fails if the network has overflowed FP16 in its answer to the sample.
    pub fn check(&self, outputs: &[Tensor]) -> anyhow::Result<()> {
        let is_finite = |output: &Tensor| output.floats().into_iter().all(f32::is_finite);
        ensure!(!self.is_half || outputs.iter().all(is_finite), "its values are too large for FP16");
        Ok(())
    }

    fn graph(&self) -> anyhow::Result<&Onnx> {
        self.graph.as_ref().context("its weights lie in another file")
    }
}
