//! Wraps a YOLO graph so that little travels: bytes in; the best candidates and FP16 prototypes out.

use anyhow::{bail, ensure};

use super::builder::{Builder, OLDEST_OPSET};
use super::onnx::{Onnx, value};
use crate::models::Profile;
use crate::tensor::{DataType, TensorSpec};
use crate::vision::{COMPACT_CANDIDATES, Layout};

const IMAGE: &str = "compact_image";
const PROTOTYPES: &str = "compact_prototypes";

/// The columns of a table with one row for each candidate, which starts with `cx, cy, w, h`.
struct Columns {
    /// This is 5 if there is an objectness, else 4.
    first_class: usize,
    first_coefficient: usize,
    count: usize,
    /// Whether objectness alone is the confidence.
    ignores_class_score: bool,
}

/// `profile` is that of `model`. A free batch axis stays free, and a free size becomes the profile's.
pub fn rewrite(model: &mut Onnx, profile: &Profile, top_k: usize) -> anyhow::Result<()> {
    let head = &profile.head;
    let opset = model.opset();
    let inputs = model.inputs();
    ensure!(opset >= OLDEST_OPSET, "--compact needs opset {OLDEST_OPSET} or later, and this file has {opset}");
    let first_class = match head.layout() {
        Layout::YoloV5 | Layout::YoloV7 => 5,
        Layout::YoloV8 => 4,
        other => {
            bail!(
                "--compact is for the yolov5, yolov7 and yolov8 layouts; this is {other}, whose outputs are few already"
            )
        }
    };
    let ([input], [table], Some(classes)) = (&inputs[..], head.box_outputs(), head.class_count()) else {
        bail!("--compact needs one input and one table of boxes");
    };
    let fixed = |spec: &TensorSpec, axis: usize| spec.shape.get(axis).copied().flatten().unwrap_or(0);
    let coefficients = head.coefficient_count();
    let first_coefficient = first_class + classes;
    let ignores_class_score = head.layout() == Layout::YoloV7;
    let columns =
        Columns { first_class, first_coefficient, count: first_coefficient + coefficients, ignores_class_score };
    let has_rows_first = fixed(table, 2) == columns.count;
    let top_k = top_k.min(fixed(table, if has_rows_first { 1 } else { 2 }));
    let spec = |name: &str, data_type, axes: &[usize]| {
        let shape = input.shape.iter().take(1).copied().chain(axes.iter().copied().map(Some)).collect();
        TensorSpec { name: name.into(), data_type, shape }
    };

    let mut graph = Builder::new(opset);
    normalise(&mut graph, input, profile.input.channels_last);
    graph.nodes.append(&mut model.graph.nodes);
    let mut rows = graph.cast(&table.name, &DataType::Fp32);
    if !has_rows_first {
        rows = graph.transpose(&rows, &[0, 2, 1]);
    }
    keep_best(&mut graph, &rows, &columns, top_k);
    let mut outputs = vec![spec(COMPACT_CANDIDATES, DataType::Fp32, &[top_k, 6 + coefficients])];
    if let Some(prototypes) = head.mask_output() {
        graph.cast_into(&prototypes.name, &DataType::Fp16, PROTOTYPES);
        outputs.push(spec(PROTOTYPES, DataType::Fp16, &[1, 2, 3].map(|axis| fixed(prototypes, axis))));
    }

    let size = profile.input.size;
    model.graph.inputs = vec![value(&spec(
        IMAGE,
        DataType::Uint8,
        &[size.height as usize, size.width as usize, profile.input.channels],
    ))];
    model.graph.outputs = outputs.iter().map(value).collect();
    model.graph.nodes = graph.nodes;
    model.graph.constants.extend(graph.constants);
    Ok(())
}

/// From [`IMAGE`] to what was the model's input. The cast comes first: TensorRT takes UINT8 nowhere else.
fn normalise(graph: &mut Builder, input: &TensorSpec, channels_last: bool) {
    let mut pixels = graph.cast(IMAGE, &DataType::Fp32);
    if !channels_last {
        pixels = graph.transpose(&pixels, &[0, 3, 1, 2]);
    }
    if input.is_float() {
        let white = graph.number(255.0);
        pixels = graph.apply("Div", &[&pixels, &white]);
    }
    graph.cast_into(&pixels, &input.data_type, &input.name);
}

/// From `[batch, rows, columns]` to `[batch, top_k, 6 + M]`: `x1, y1, x2, y2, confidence, class, coefficients`.
fn keep_best(graph: &mut Builder, rows: &str, columns: &Columns, top_k: usize) {
    let classes = columns.first_class..columns.first_coefficient;
    let scores = graph.columns(rows, classes.clone());
    let mut confidences = graph.row_maxima(&scores);
    if columns.first_class == 5 {
        let objectness = graph.columns(rows, 4..5);
        confidences =
            if columns.ignores_class_score { objectness } else { graph.apply("Mul", &[&confidences, &objectness]) };
    }
    let [confidences, indices] = graph.top(&confidences, top_k);
    let repeats = graph.integers(&[1, 1, columns.count as i64]);
    let indices = graph.apply("Tile", &[&indices, &repeats]);
    let best = graph.along(1, "GatherElements", &[rows, &indices]);

    let centres = graph.columns(&best, 0..2);
    let sides = graph.columns(&best, 2..4);
    let two = graph.number(2.0);
    let halves = graph.apply("Div", &[&sides, &two]);
    let [starts, ends] = ["Sub", "Add"].map(|operator| graph.apply(operator, &[&centres, &halves]));
    let scores = graph.columns(&best, classes);
    let class_ids = graph.along(2, "ArgMax", &[&scores]);
    let mut parts = vec![starts, ends, confidences, graph.cast(&class_ids, &DataType::Fp32)];
    if columns.count > columns.first_coefficient {
        parts.push(graph.columns(&best, columns.first_coefficient..columns.count));
    }
    let table = graph.along(2, "Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>());
    graph.cast_into(&table, &DataType::Fp32, COMPACT_CANDIDATES);
}
