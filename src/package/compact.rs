//! Wraps a model's graph so that little travels: bytes in; FP16 masks out, and of YOLO's candidates only the best.

use std::ops::Range;

use anyhow::{Context, bail, ensure};

use crate::models::{LAYOUT_KEY, Profile};
use crate::onnx::{Builder, OLDEST_OPSET, Onnx, value};
use crate::tensor::{DataType, TensorSpec};
use crate::vision::{COMPACT_CANDIDATES, COMPACT_SCORES, Head, InputFormat, Layout, Standardisation};

const IMAGE: &str = "compact_image";
const PROTOTYPES: &str = "compact_prototypes";
/// RF-DETR has a grid for each query, and no prototypes.
const MASKS: &str = "compact_masks";
/// The table with every class's score is so many times as long as the other. It serves low thresholds, and the graph
/// cannot know which classes a request wants, so the rows of the others need room too.
const SCORED_ROWS_FACTOR: usize = 3;

/// The form that a compact model gets.
pub struct Compact {
    /// How many candidates it gives, if it has to choose.
    pub top_k: usize,
    /// Whether the sides of its input stay free. Otherwise they become the profile's.
    pub has_free_sides: bool,
    pub mask_type: DataType,
    /// Whether it also gives its candidates' confidences for every class.
    pub keeps_scores: bool,
}

/// The columns of a table with one row for each candidate, which starts with `cx, cy, w, h`.
struct Columns {
    /// This is 5 if there is an objectness, else 4.
    first_class: usize,
    first_coefficient: usize,
    count: usize,
    /// Whether objectness alone is the confidence.
    ignores_class_score: bool,
}

impl Columns {
    fn classes(&self) -> Range<usize> {
        self.first_class..self.first_coefficient
    }
}

/// `profile` is that of `model`. A free batch axis stays free.
///
/// `--skip-unchanged` compares files, so the nodes and their order change only where users gain by a new version.
pub fn rewrite(model: &mut Onnx, profile: &Profile, form: &Compact) -> anyhow::Result<()> {
    let opset = model.opset();
    let [input] = &model.inputs()[..] else { bail!("--compact needs a model with one input") };
    ensure!(opset >= OLDEST_OPSET, "--compact needs opset {OLDEST_OPSET} or later, and this file has {opset}");
    ensure!(input.name != IMAGE, "this is compact already");
    let head = if form.has_free_sides { profile.any_size_head.as_deref() } else { Some(&*profile.head) };
    let head = head.context("--resize rect needs a YOLO model")?;

    let mut graph = Builder::new(opset, "/seggate");
    normalise(&mut graph, input, &profile.input);
    graph.nodes.append(&mut model.graph.nodes);
    let mut outputs = match head.layout() {
        Layout::YoloV5 | Layout::YoloV7 | Layout::YoloV8 => best_candidates(&mut graph, head, form)?,
        // These have chosen their rows themselves.
        Layout::EndToEnd | Layout::RtDetr | Layout::RfDetr => {
            model.set_metadata(LAYOUT_KEY, head.layout().to_string());
            head.box_outputs().iter().map(|output| with_declared_type(output, model)).collect()
        }
        other => bail!("--compact is not for the {other} layout"),
    };
    if let Some(masks) = head.mask_output() {
        let name = if head.layout() == Layout::RfDetr { MASKS } else { PROTOTYPES };
        graph.cast_into(&masks.name, &form.mask_type, name);
        outputs.push(TensorSpec { name: name.into(), data_type: form.mask_type.clone(), shape: masks.shape.clone() });
    }

    let InputFormat { size, channels, .. } = profile.input;
    if form.has_free_sides {
        // The new tensors show neither.
        model.set_metadata("imgsz", format!("[{}, {}]", size.height, size.width));
        model.set_metadata("stride", profile.stride.to_string());
    }
    let [height, width] = [size.height, size.width].map(|side| (!form.has_free_sides).then_some(side as usize));
    let shape = vec![Some(1), height, width, Some(channels)];
    let image = TensorSpec { name: IMAGE.into(), data_type: DataType::Uint8, shape };
    let with_batch_axis = |one_picture: &TensorSpec| {
        let shape = input.shape.iter().take(1).chain(one_picture.shape.iter().skip(1)).copied().collect();
        value(&TensorSpec { shape, ..one_picture.clone() })
    };
    model.graph.inputs = vec![with_batch_axis(&image)];
    model.graph.outputs = outputs.iter().map(with_batch_axis).collect();
    model.graph.nodes = graph.nodes;
    model.graph.constants.extend(graph.constants);
    Ok(())
}

/// An engine may have given FP32 in the trial run where the file has FP16.
fn with_declared_type(output: &TensorSpec, model: &Onnx) -> TensorSpec {
    let declared = model.outputs().into_iter().find(|declared| declared.name == output.name);
    TensorSpec { shape: output.shape.clone(), ..declared.unwrap_or_else(|| output.clone()) }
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

/// Adds the output [`COMPACT_CANDIDATES`] and perhaps [`COMPACT_SCORES`], and gives their shapes for one picture.
fn best_candidates(graph: &mut Builder, head: &dyn Head, form: &Compact) -> anyhow::Result<Vec<TensorSpec>> {
    let ([table], Some(classes)) = (head.box_outputs(), head.class_count()) else {
        bail!("--compact needs one table of boxes");
    };
    let first_class = if head.layout() == Layout::YoloV8 { 4 } else { 5 };
    let first_coefficient = first_class + classes;
    let count = first_coefficient + head.coefficient_count();
    let ignores_class_score = head.layout() == Layout::YoloV7;

    let mut rows = graph.cast(&table.name, &DataType::Fp32);
    let has_rows_first = table.shape[2] == Some(count);
    if !has_rows_first {
        rows = graph.transpose(&rows, &[0, 2, 1]);
    }
    let has_scores = form.keeps_scores && classes > 1;
    let most = if has_scores { form.top_k.saturating_mul(SCORED_ROWS_FACTOR) } else { form.top_k };
    let kept = |most: usize| table.shape[if has_rows_first { 1 } else { 2 }].map(|rows| rows.min(most));
    let columns = Columns { first_class, first_coefficient, count, ignores_class_score };
    let best = keep_best(graph, &rows, &columns, |graph| match kept(most) {
        Some(kept) => graph.integers(&[kept as i64]),
        // With free sides, a narrow picture may have fewer rows than are wanted.
        None => graph.row_count_up_to(&rows, most),
    });

    let width = 6 + head.coefficient_count();
    let output = |graph: &mut Builder, table: &str, name: &str, [rows, columns]: [usize; 2]| {
        graph.cast_into(table, &DataType::Fp32, name);
        TensorSpec { name: name.into(), data_type: DataType::Fp32, shape: vec![Some(1), kept(rows), Some(columns)] }
    };
    if !has_scores {
        return Ok(vec![output(graph, &best.candidates, COMPACT_CANDIDATES, [most, width])]);
    }
    let candidates = graph.first_rows(&best.candidates, form.top_k);
    let mut scores = graph.columns(&best.unchanged, columns.classes());
    if columns.first_class == 5 {
        let objectness = graph.columns(&best.unchanged, 4..5);
        scores = graph.apply("Mul", &[&scores, &objectness]);
    }
    let scored = graph.along(2, "Concat", &[&best.candidates, &scores]);
    Ok(vec![
        output(graph, &candidates, COMPACT_CANDIDATES, [form.top_k, width]),
        output(graph, &scored, COMPACT_SCORES, [most, width + classes]),
    ])
}

/// The names of two tensors that have a table's best rows, best first.
struct BestRows {
    unchanged: String,
    /// Its columns are `x1, y1, x2, y2, confidence, class, coefficients`.
    candidates: String,
}

/// `rows` is `[batch, rows, columns]`.
fn keep_best(
    graph: &mut Builder,
    rows: &str,
    columns: &Columns,
    top_k: impl FnOnce(&mut Builder) -> String,
) -> BestRows {
    let scores = graph.columns(rows, columns.classes());
    let mut confidences = graph.row_maxima(&scores);
    if columns.first_class == 5 {
        let objectness = graph.columns(rows, 4..5);
        confidences =
            if columns.ignores_class_score { objectness } else { graph.apply("Mul", &[&confidences, &objectness]) };
    }
    let top_k = top_k(graph);
    let [confidences, indices] = graph.top(&confidences, &top_k);
    let repeats = graph.integers(&[1, 1, columns.count as i64]);
    let indices = graph.apply("Tile", &[&indices, &repeats]);
    let best = graph.along(1, "GatherElements", &[rows, &indices]);

    let centres = graph.columns(&best, 0..2);
    let sides = graph.columns(&best, 2..4);
    let two = graph.number(2.0);
    let halves = graph.apply("Div", &[&sides, &two]);
    let [starts, ends] = ["Sub", "Add"].map(|operator| graph.apply(operator, &[&centres, &halves]));
    let scores = graph.columns(&best, columns.classes());
    let class_ids = graph.along(2, "ArgMax", &[&scores]);
    let mut parts = vec![starts, ends, confidences, graph.cast(&class_ids, &DataType::Fp32)];
    if columns.count > columns.first_coefficient {
        parts.push(graph.columns(&best, columns.first_coefficient..columns.count));
    }
    let candidates = graph.along(2, "Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>());
    BestRows { unchanged: best, candidates }
}
