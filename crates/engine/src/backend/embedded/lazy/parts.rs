//! The trunk and the branches of a cut graph, as ONNX files.

use anyhow::{Context, ensure};
use bytes::Bytes;

use super::cut::{BranchCut, Cut, Scores};
use super::level::OBJECTNESS;
use super::trial::Trial;
use crate::onnx::{Builder, Wiring};

pub struct Parts {
    pub trunk: Bytes,
    pub trunk_outputs: Vec<String>,
    /// There is one for each of the cut's levels.
    pub levels: Vec<LevelPart>,
    pub prototypes: Option<Bytes>,
}

pub struct LevelPart {
    pub branch: Bytes,
    /// The name of the trunk's output with its scores.
    pub scores: String,
    pub anchor_count: usize,
}

impl Parts {
    pub fn of(cut: &Cut, trial: &Trial) -> anyhow::Result<Self> {
        let columns = trial.table.ncols();
        let least_columns = OBJECTNESS + 1 + usize::from(cut.has_anchors()) + trial.coefficients();
        ensure!(columns >= least_columns, "its table has no scores");
        let mut model = cut.model.clone();
        if cut.input.shape[2..].iter().all(Option::is_some) {
            model.free_sides()?;
        }
        let wiring = Wiring::of(&model)?;
        let file_of = |branch: &BranchCut| wiring.part(&branch.input, &branch.outputs).to_file();

        let mut graph = Builder::new(model.opset(), "/seggate/objectness");
        let mut levels = Vec::new();
        for level in &cut.levels {
            let (scores, anchor_count) = match &level.scores {
                Scores::Classes(map) => (map.clone(), 0),
                Scores::Objectness { weights, biases, grid } => {
                    let channels = wiring.shape_of_weights(weights).and_then(|shape| shape.first().copied());
                    let channels = channels.context("its last convolutions have no weights")?;
                    let objectness: Vec<i64> = (OBJECTNESS as i64..channels).step_by(columns).collect();
                    let picked = graph.integers(&objectness);
                    let [weights, biases] = [weights, biases].map(|all| graph.apply("Gather", &[all, &picked]));
                    let mut scores = graph.pointwise_convolution(&level.branch.feature, &weights, &biases);
                    if let Some([scale, zero_point]) = grid {
                        let rounded = format!("{scores}/rounded");
                        graph.round_into(&scores, [scale, zero_point], &rounded);
                        scores = rounded;
                    }
                    (scores, objectness.len())
                }
            };
            levels.push(LevelPart { branch: file_of(&level.branch), scores, anchor_count });
        }
        model.graph.nodes.extend(graph.nodes);
        model.graph.constants.extend(graph.constants);

        let branches = cut.levels.iter().map(|level| &level.branch).chain(&cut.prototypes);
        let mut trunk_outputs: Vec<String> = branches.map(|branch| branch.feature.clone()).collect();
        trunk_outputs.extend(levels.iter().map(|level| level.scores.clone()));
        trunk_outputs.sort();
        trunk_outputs.dedup();
        let trunk = Wiring::of(&model)?.part(&cut.input.name, &trunk_outputs).to_file();
        Ok(Self { trunk, trunk_outputs, levels, prototypes: cut.prototypes.as_ref().map(file_of) })
    }
}
