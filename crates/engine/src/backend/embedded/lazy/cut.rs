//! Finds where a YOLO graph can be cut. It goes by structure, since the names of nodes differ between exporters.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use seggate_vision::tensor::{DataType, TensorSpec};

use super::reach::{Reach, branch_to};
use crate::backend::embedded::session::ModelFile;
use crate::onnx::{Onnx, Wiring};

const NOT_YOLO: &str = "its graph does not end as YOLOv5's or YOLOv8's does";

pub struct Cut {
    pub model: Onnx,
    pub input: TensorSpec,
    /// The name of the output with a row for each candidate.
    pub table: String,
    /// The pyramid's levels, in the order of their rows in the table.
    pub levels: Vec<LevelCut>,
    pub prototypes: Option<BranchCut>,
}

/// Local operators that lead from one of the trunk's maps to others.
#[derive(Clone)]
pub struct BranchCut {
    /// The map's name in the trunk.
    pub feature: String,
    /// The map's name in the branch. In an int8 graph the branch rounds it again, which changes no value, but lets the
    /// engine run the first convolution on integers.
    pub input: String,
    pub outputs: Vec<String>,
    pub reach: Reach,
}

pub struct LevelCut {
    pub branch: BranchCut,
    pub scores: Scores,
}

/// Where a level's scores come from, which show the cells that are worth more work.
pub enum Scores {
    /// YOLOv8's branch for scores ends in this map. The other two branches give boxes and coefficients.
    Classes(String),
    /// YOLOv5 has one 1x1 convolution for everything. A few of its output channels are the objectness.
    /// `grid` names the scale and the zero point, if the convolution's output is rounded.
    Objectness { weights: String, biases: String, grid: Option<[String; 2]> },
}

impl BranchCut {
    fn new(feature: &str, outputs: Vec<String>, reach: Reach, wiring: &Wiring) -> Self {
        Self { feature: feature.into(), input: wiring.source(feature).into(), outputs, reach }
    }
}

impl Cut {
    /// Fails with the reason why the model must run whole.
    pub fn find(file: &ModelFile) -> anyhow::Result<Self> {
        let model = Onnx::parse(file.read()?).ok().context("it is not in ONNX's format")?;
        ensure!(model.external_files().is_empty(), "its weights lie in another file");
        let [input] = <[_; 1]>::try_from(model.inputs()).ok().context("it has several inputs")?;
        let is_one_picture = matches!(input.shape[..], [None | Some(1), Some(1 | 3), _, _]);
        ensure!(is_one_picture && input.data_type == DataType::Fp32, "its input is not one picture in FP32");

        let mut outputs = model.outputs();
        outputs.sort_by_key(|output| output.shape.len());
        let ranks: Vec<usize> = outputs.iter().map(|output| output.shape.len()).collect();
        ensure!(matches!(ranks[..], [3] | [3, 4]), NOT_YOLO);

        let wiring = Wiring::of(&model)?;
        let table = outputs[0].name.clone();
        let ends = last_maps(&table, &wiring)?;
        let levels = anchor_free_levels(&ends, &wiring).or_else(|| anchored_levels(&ends, &wiring));
        let levels = levels.filter(|levels| !levels.is_empty()).context(NOT_YOLO)?;
        let prototypes = outputs.get(1).map(|output| {
            let (feature, reach) = branch_to(&output.name, &wiring).context("its prototypes have no local branch")?;
            anyhow::Ok(BranchCut::new(feature, vec![output.name.clone()], reach, &wiring))
        });
        Ok(Self { prototypes: prototypes.transpose()?, model, input, table, levels })
    }
}

/// The convolutions' outputs that are decoded into the table, in the order in which they enter it.
fn last_maps<'a>(table: &'a str, wiring: &'a Wiring) -> anyhow::Result<Vec<&'a str>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut waiting = vec![table];
    while let Some(tensor) = waiting.pop() {
        let Some(node) = wiring.maker(wiring.source(tensor)).filter(|_| seen.insert(tensor)) else { continue };
        match node.operator.as_str() {
            "Conv" if !wiring.decodes_boxes(node) => found.push(tensor),
            "TopK" | "NonMaxSuppression" => bail!("it chooses its own boxes"),
            "ConvInteger" | "QLinearConv" => bail!("it is quantised, but not in the static QDQ form"),
            "Shape" => {}
            _ => waiting.extend(wiring.varying_inputs(node).rev()),
        }
    }
    Ok(found)
}

/// In YOLOv8 and its successors, each feature map has a branch for boxes, one for classes, and perhaps one for
/// mask coefficients.
fn anchor_free_levels(ends: &[&str], wiring: &Wiring) -> Option<Vec<LevelCut>> {
    let mut by_feature: Vec<(&str, Vec<(&str, Reach)>)> = Vec::new();
    for &output in ends {
        let (feature, reach) = branch_to(output, wiring)?;
        match by_feature.iter_mut().find(|(known, _)| *known == feature) {
            Some((_, branches)) => branches.push((output, reach)),
            None => by_feature.push((feature, vec![(output, reach)])),
        }
    }
    let level = |(feature, mut branches): (&str, Vec<(&str, Reach)>)| {
        let (classes, _) = matches!(branches.len(), 2 | 3).then(|| branches.remove(1))?;
        let reach = branches.iter().map(|&(_, reach)| reach).max_by_key(|reach| reach.halo())?;
        let outputs = branches.iter().map(|&(output, _)| output.into()).collect();
        let branch = BranchCut::new(feature, outputs, reach, wiring);
        let keeps_size = branches.iter().all(|(_, reach)| reach.scale == 1);
        keeps_size.then(|| LevelCut { branch, scores: Scores::Classes(classes.into()) })
    };
    by_feature.into_iter().map(level).collect()
}

fn anchored_levels(ends: &[&str], wiring: &Wiring) -> Option<Vec<LevelCut>> {
    let level = |&output: &&str| {
        let convolution = wiring.maker(wiring.source(output))?;
        let [feature, weights, biases] = <[String; 3]>::try_from(convolution.inputs.clone()).ok()?;
        let reach = Reach::of(convolution, wiring).filter(|&reach| reach == Reach::NONE)?;
        let rounding = wiring.maker(output).filter(|maker| maker.operator == "DequantizeLinear");
        let grid = rounding.map(|rounding| [1, 2].map(|index| rounding.input(index).into()));
        let branch = BranchCut::new(&feature, vec![output.into()], reach, wiring);
        Some(LevelCut { branch, scores: Scores::Objectness { weights, biases, grid } })
    };
    ends.iter().map(level).collect()
}
