//! Wraps a model's graph so that little travels to it and back: bytes in; FP16 masks out, and of YOLO's candidates
//! only the best. `seggate package --compact` stores such a graph, and a GPU gets one when a model is loaded.

use anyhow::{bail, ensure};
use seggate_vision::tensor::{DataType, TensorSpec};
use seggate_vision::{Head, InputFormat, Layout, Standardisation};

use super::best_rows::{Table, packaged_tables, shortlist};
use super::builder::{Builder, OLDEST_OPSET};
use super::file::{Onnx, value};

const IMAGE: &str = "compact_image";
const PROTOTYPES: &str = "compact_prototypes";
/// RF-DETR has a grid for each query, and no prototypes.
const MASKS: &str = "compact_masks";

/// The form that a compact model gets.
pub struct Compact {
    /// How many of a YOLO table's rows are kept.
    pub top_k: usize,
    pub candidates: Candidates,
    /// Whether the sides of the input stay free. Otherwise they become those of the [`InputFormat`].
    pub has_free_sides: bool,
    pub mask_type: DataType,
}

/// The outputs in which the best rows of a YOLO table leave the graph.
#[derive(Clone, Copy, PartialEq)]
pub enum Candidates {
    /// The `compact` layout's table, which has each row's best class.
    BestClass,
    /// The `compact` layout's table, and a longer one with a confidence for every class.
    AllScores,
    /// The rows as they are, beside the whole table, for a caller that falls back on the whole table.
    Shortlist,
}

impl Onnx {
    /// `format` and `head` are this model's. A free batch axis stays free.
    ///
    /// `--skip-unchanged` compares files, so the nodes and their order change only where users gain by a new version.
    pub fn compact(&mut self, format: &InputFormat, head: &dyn Head, form: &Compact) -> anyhow::Result<()> {
        let opset = self.opset();
        let [input] = &self.inputs()[..] else { bail!("a compact model needs a graph with one input") };
        ensure!(
            opset >= OLDEST_OPSET,
            "a compact model needs opset {OLDEST_OPSET} or later, and this file has {opset}"
        );
        ensure!(input.name != IMAGE, "this is compact already");

        let mut graph = Builder::new(opset, "/seggate");
        normalise(&mut graph, input, format);
        graph.nodes.append(&mut self.graph.nodes);
        let box_outputs = head.box_outputs().iter().map(|output| self.with_declared_type(output));
        let mut outputs: Vec<TensorSpec> = match (head.layout(), form.candidates) {
            (Layout::YoloV5 | Layout::YoloV7 | Layout::YoloV8, Candidates::Shortlist) => {
                box_outputs.chain(shortlist(&mut graph, &Table::of(head)?, form.top_k)).collect()
            }
            (Layout::YoloV5 | Layout::YoloV7 | Layout::YoloV8, packaged) => {
                packaged_tables(&mut graph, &Table::of(head)?, form.top_k, packaged == Candidates::AllScores)
            }
            // These layouts have chosen their rows themselves.
            (Layout::EndToEnd | Layout::RtDetr | Layout::RfDetr, _) => box_outputs.collect(),
            (other, _) => bail!("the {other} layout cannot be made compact"),
        };
        if let Some(masks) = head.mask_output() {
            let name = if head.layout() == Layout::RfDetr { MASKS } else { PROTOTYPES };
            graph.cast_into(&masks.name, &form.mask_type, name);
            outputs.push(TensorSpec {
                name: name.into(),
                data_type: form.mask_type.clone(),
                shape: masks.shape.clone(),
            });
        }

        let InputFormat { size, channels, .. } = *format;
        let [height, width] = [size.height, size.width].map(|side| (!form.has_free_sides).then_some(side as usize));
        let shape = vec![Some(1), height, width, Some(channels)];
        let image = TensorSpec { name: IMAGE.into(), data_type: DataType::Uint8, shape };
        let with_batch_axis = |one_picture: &TensorSpec| {
            let shape = input.shape.iter().take(1).chain(one_picture.shape.iter().skip(1)).copied().collect();
            value(&TensorSpec { shape, ..one_picture.clone() })
        };
        self.graph.inputs = vec![with_batch_axis(&image)];
        self.graph.outputs = outputs.iter().map(with_batch_axis).collect();
        self.graph.nodes = graph.nodes;
        self.graph.constants.extend(graph.constants);
        Ok(())
    }

    /// Whether [`Self::compact`] wrote this graph.
    pub fn is_compact(&self) -> bool {
        self.graph.inputs.iter().any(|input| input.name == IMAGE)
    }

    /// An engine may have given FP32 in the trial run where the file has FP16.
    fn with_declared_type(&self, output: &TensorSpec) -> TensorSpec {
        let declared = self.outputs().into_iter().find(|declared| declared.name == output.name);
        TensorSpec { shape: output.shape.clone(), ..declared.unwrap_or_else(|| output.clone()) }
    }
}

/// From [`IMAGE`] to what was the model's input. The cast comes first: TensorRT takes UINT8 nowhere else.
fn normalise(graph: &mut Builder, input: &TensorSpec, format: &InputFormat) {
    let mut pixels = graph.cast(IMAGE, &DataType::Fp32);
    if !format.channels_last {
        pixels = graph.transpose(&pixels, &[0, 3, 1, 2]);
    }
    if input.is_float() {
        let white = graph.number(255.0);
        pixels = graph.apply("Div", &[&pixels, &white]);
    }
    if let Some(Standardisation { mean, deviation }) = format.standardisation.filter(|_| input.is_float()) {
        for (operator, values) in [("Sub", mean), ("Div", deviation)] {
            let values = graph.per_channel(&values[..format.channels], format.channels_last);
            pixels = graph.apply(operator, &[&pixels, &values]);
        }
    }
    graph.cast_into(&pixels, &input.data_type, &input.name);
}
