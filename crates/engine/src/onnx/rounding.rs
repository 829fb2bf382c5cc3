//! How coarsely a quantised graph rounds its table of boxes and scores.

use std::collections::HashMap;

use super::file::Onnx;
use super::wiring::Wiring;

impl Onnx {
    /// Each value of the outputs with three axes has been rounded to a step of at least this size. It is 0 if any of
    /// them is in float, as when a quantiser has left the head alone.
    pub fn table_step(&self) -> f32 {
        let Ok(wiring) = Wiring::of(self) else { return 0.0 };
        let mut steps: HashMap<&str, f32> = HashMap::new();
        for node in wiring.nodes() {
            let step_of = |tensor: &str| steps.get(tensor).copied().unwrap_or(0.0);
            let step = match node.operator.as_str() {
                "DequantizeLinear" => {
                    let scales = wiring.constant(node.input(1)).map(|scales| scales.to_floats()).unwrap_or_default();
                    finest(scales.into_iter()).max(step_of(node.input(0)))
                }
                "Concat" => finest(node.inputs.iter().map(|input| step_of(input))),
                // These move or round values, and bring back none that was lost.
                "QuantizeLinear" | "Reshape" | "Transpose" | "Squeeze" | "Unsqueeze" | "Identity" | "Cast"
                | "Split" | "Slice" | "Gather" | "GatherElements" => step_of(node.input(0)),
                _ => continue,
            };
            steps.extend(node.outputs.iter().map(|output| (output.as_str(), step)));
        }
        // An output whose shape is not stated has no axes here.
        let tables = self.outputs().into_iter().filter(|output| matches!(output.shape.len(), 0 | 3));
        finest(tables.map(|table| steps.get(table.name.as_str()).copied().unwrap_or(0.0)))
    }
}

fn finest(steps: impl Iterator<Item = f32>) -> f32 {
    steps.filter(|step| step.is_finite()).reduce(f32::min).unwrap_or(0.0)
}
