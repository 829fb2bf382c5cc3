//! Nodes that pick the most confident rows of a YOLO table, before NMS.

use std::ops::Range;

use anyhow::bail;
use seggate_vision::tensor::{DataType, TensorSpec};
use seggate_vision::{COMPACT_CANDIDATES, COMPACT_SCORES, Head, Layout};

use super::builder::Builder;

/// The output with a table's best rows, best first, in the table's own columns and order of axes.
pub const SHORTLIST: &str = "shortlist";
/// The output with the highest confidence of each of those rows, as `[batch, rows, 1]`.
pub const SHORTLIST_CONFIDENCES: &str = "shortlist_confidences";

/// How many times longer the table of all scores is than the compact one. It serves low thresholds, and the graph
/// cannot know which classes a request wants, so rows of unwanted classes need room too.
const SCORED_ROWS_FACTOR: usize = 3;

/// A model's output with one row for each candidate, which starts with `cx, cy, w, h`.
pub struct Table {
    name: String,
    /// Whether the axes are `[batch, rows, columns]`, and not `[batch, columns, rows]`.
    has_rows_first: bool,
    /// With free sides, the number of rows follows the picture.
    rows: Option<usize>,
    columns: usize,
    /// The columns of the class scores. They start at 5 if there is an objectness, and else at 4.
    classes: Range<usize>,
    /// Whether objectness alone is the confidence.
    ignores_class_score: bool,
}

/// The names of two tensors about a table's best rows, best first.
struct BestRows {
    /// `[batch, rows, columns]`
    rows: String,
    /// `[batch, rows, 1]`
    confidences: String,
}

impl Table {
    pub fn of(head: &dyn Head) -> anyhow::Result<Self> {
        let ([output], Some(class_count)) = (head.box_outputs(), head.class_count()) else {
            bail!("a compact model needs one table of boxes");
        };
        let first_class = if head.layout() == Layout::YoloV8 { 4 } else { 5 };
        let classes = first_class..first_class + class_count;
        let columns = classes.end + head.coefficient_count();
        let has_rows_first = output.shape[2] == Some(columns);
        Ok(Self {
            name: output.name.clone(),
            has_rows_first,
            rows: output.shape[if has_rows_first { 1 } else { 2 }],
            columns,
            classes,
            ignores_class_score: head.layout() == Layout::YoloV7,
        })
    }

    fn has_objectness(&self) -> bool {
        self.classes.start == 5
    }

    fn rows_up_to(&self, most: usize) -> Option<usize> {
        self.rows.map(|rows| rows.min(most))
    }

    fn best_rows(&self, graph: &mut Builder, most: usize) -> BestRows {
        let mut rows = graph.cast(&self.name, &DataType::Fp32);
        if !self.has_rows_first {
            rows = graph.transpose(&rows, &[0, 2, 1]);
        }
        let scores = graph.columns(&rows, self.classes.clone());
        let mut confidences = graph.row_maxima(&scores);
        if self.has_objectness() {
            let objectness = graph.columns(&rows, 4..5);
            confidences =
                if self.ignores_class_score { objectness } else { graph.apply("Mul", &[&confidences, &objectness]) };
        }
        let count = match self.rows_up_to(most) {
            Some(count) => graph.integers(&[count as i64]),
            // With free sides, a narrow picture may have fewer rows than are wanted.
            None => graph.row_count_up_to(&rows, most),
        };
        let [confidences, indices] = graph.top(&confidences, &count);
        let repeats = graph.integers(&[1, 1, self.columns as i64]);
        let indices = graph.apply("Tile", &[&indices, &repeats]);
        BestRows { rows: graph.along(1, "GatherElements", &[&rows, &indices]), confidences }
    }

    /// The rows in the columns `x1, y1, x2, y2, confidence, class, coefficients`.
    fn with_best_class(&self, graph: &mut Builder, BestRows { rows, confidences }: &BestRows) -> String {
        let centres = graph.columns(rows, 0..2);
        let sides = graph.columns(rows, 2..4);
        let two = graph.number(2.0);
        let halves = graph.apply("Div", &[&sides, &two]);
        let [starts, ends] = ["Sub", "Add"].map(|operator| graph.apply(operator, &[&centres, &halves]));
        let scores = graph.columns(rows, self.classes.clone());
        let class_ids = graph.along(2, "ArgMax", &[&scores]);
        let mut parts = vec![starts, ends, confidences.clone(), graph.cast(&class_ids, &DataType::Fp32)];
        if self.columns > self.classes.end {
            parts.push(graph.columns(rows, self.classes.end..self.columns));
        }
        graph.along(2, "Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

/// Adds the outputs [`SHORTLIST`] and [`SHORTLIST_CONFIDENCES`], and gives their shapes for one picture.
pub fn shortlist(graph: &mut Builder, table: &Table, top_k: usize) -> [TensorSpec; 2] {
    let BestRows { mut rows, confidences } = table.best_rows(graph, top_k);
    let count = table.rows_up_to(top_k);
    let mut shape = [count, Some(table.columns)];
    if !table.has_rows_first {
        rows = graph.transpose(&rows, &[0, 2, 1]);
        shape.reverse();
    }
    [output(graph, &rows, SHORTLIST, shape), output(graph, &confidences, SHORTLIST_CONFIDENCES, [count, Some(1)])]
}

/// Adds the output [`COMPACT_CANDIDATES`] and perhaps [`COMPACT_SCORES`], and gives their shapes for one picture.
pub fn packaged_tables(graph: &mut Builder, table: &Table, top_k: usize, keeps_scores: bool) -> Vec<TensorSpec> {
    let has_scores = keeps_scores && table.classes.len() > 1;
    let most = if has_scores { top_k.saturating_mul(SCORED_ROWS_FACTOR) } else { top_k };
    let best = table.best_rows(graph, most);
    let candidates = table.with_best_class(graph, &best);
    let width = 6 + table.columns - table.classes.end;
    let short_shape = [table.rows_up_to(top_k), Some(width)];
    if !has_scores {
        return vec![output(graph, &candidates, COMPACT_CANDIDATES, short_shape)];
    }
    let first_candidates = graph.first_rows(&candidates, top_k);
    let mut scores = graph.columns(&best.rows, table.classes.clone());
    if table.has_objectness() {
        let objectness = graph.columns(&best.rows, 4..5);
        scores = graph.apply("Mul", &[&scores, &objectness]);
    }
    let scored = graph.along(2, "Concat", &[&candidates, &scores]);
    vec![
        output(graph, &first_candidates, COMPACT_CANDIDATES, short_shape),
        output(graph, &scored, COMPACT_SCORES, [table.rows_up_to(most), Some(width + table.classes.len())]),
    ]
}

fn output(graph: &mut Builder, tensor: &str, name: &str, [first, second]: [Option<usize>; 2]) -> TensorSpec {
    graph.cast_into(tensor, &DataType::Fp32, name);
    TensorSpec { name: name.into(), data_type: DataType::Fp32, shape: vec![Some(1), first, second] }
}
