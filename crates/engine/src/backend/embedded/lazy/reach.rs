//! Finds the local operators at the end of a graph, and how far around a cell they look.

use std::collections::{BTreeSet, HashMap};

use crate::onnx::{Node, Wiring};

/// The operators that compute each cell from the same cell of their inputs.
const POINTWISE: [&str; 16] = [
    "Add",
    "BatchNormalization",
    "Clip",
    "DequantizeLinear",
    "Div",
    "HardSigmoid",
    "HardSwish",
    "Identity",
    "LeakyRelu",
    "Mish",
    "Mul",
    "QuantizeLinear",
    "Relu",
    "Sigmoid",
    "Softplus",
    "Tanh",
];
/// No branch enlarges its map more, so that sizes which follow from a strange file stay small.
const LARGEST_SCALE: usize = 16;

/// How the cells of a branch's output depend on those of its feature map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach {
    /// The output's cells for each of the feature map's, along each side.
    pub scale: usize,
    /// How many of the output's cells go wrong at the edge of a crop, where padding stands in for their neighbours.
    spoiled: usize,
}

impl Reach {
    /// The reach of a branch that looks at one cell only.
    pub const NONE: Self = Self { scale: 1, spoiled: 0 };

    /// The feature map's cells that a crop needs around those that must come out right.
    pub fn halo(self) -> usize {
        self.spoiled.div_ceil(self.scale)
    }

    fn then(self, next: Self) -> Option<Self> {
        let spoiled = self.spoiled.checked_mul(next.scale)?.checked_add(next.spoiled)?;
        Some(Self { scale: self.scale * next.scale, spoiled }).filter(|both| both.scale <= LARGEST_SCALE)
    }

    /// `None` for an operator that is not local.
    pub fn of(node: &Node, wiring: &Wiring) -> Option<Self> {
        let pads = node.attribute("pads").ints;
        let strides = node.attribute("strides").ints;
        let is_undilated = node.attribute("dilations").ints.iter().all(|&dilation| dilation == 1);
        let kernel_side = || match *wiring.shape_of_weights(node.input(1))? {
            [_, _, height, width] if height == width && is_undilated => Some(height),
            _ => None,
        };
        let enlarging = |scale: usize| (1..=LARGEST_SCALE).contains(&scale).then_some(Self { scale, spoiled: 0 });
        match node.operator.as_str() {
            "Conv" => {
                let side = kernel_side()?;
                let keeps_size = strides.iter().all(|&stride| stride == 1) && side % 2 == 1;
                let is_padded = pads == [side / 2; 4] || (side == 1 && pads.is_empty());
                let spoiled = u8::try_from(side / 2).ok()?.into();
                (keeps_size && is_padded).then_some(Self { scale: 1, spoiled })
            }
            "ConvTranspose" => {
                let side = kernel_side().filter(|&side| strides == [side; 2] && pads.iter().all(|&pad| pad == 0))?;
                enlarging(side.try_into().ok()?)
            }
            "Resize" if node.attribute("mode").text == "nearest" => {
                match wiring.constant(node.input(2))?.to_floats()[..] {
                    [1.0, 1.0, down, across] if down == across && down.fract() == 0.0 => enlarging(down as usize),
                    _ => None,
                }
            }
            operator => POINTWISE.contains(&operator).then_some(Self::NONE),
        }
    }
}

/// The longest run of local operators that leads from a single map to `output`, and serves nothing else.
/// Gives that map and the run's reach, or `None` if there is no such run.
pub fn branch_to<'a>(output: &'a str, wiring: &'a Wiring) -> Option<(&'a str, Reach)> {
    let mut readers_outside: HashMap<&str, usize> = HashMap::new();
    for input in wiring.nodes().iter().flat_map(|node| wiring.varying_inputs(node)) {
        *readers_outside.entry(input).or_default() += 1;
    }
    // Going backwards, `open` has the maps that the nodes taken so far read, and that none of them makes.
    let mut open = BTreeSet::from([output]);
    let mut reach = Reach::NONE;
    let mut longest = None;
    for node in wiring.nodes().iter().rev() {
        let Some(made) = node.outputs.iter().find(|made| open.contains(made.as_str())) else { continue };
        let is_shared = made != output && readers_outside.get(made.as_str()) != Some(&0);
        // Parallel paths are counted as if one followed the other, which can only widen the halo.
        let Some(wider) = Reach::of(node, wiring).filter(|_| !is_shared).and_then(|own| own.then(reach)) else { break };
        if open.len() > 1 && wider.scale != reach.scale {
            break;
        }
        reach = wider;
        open.remove(made.as_str());
        for input in wiring.varying_inputs(node) {
            readers_outside.entry(input).and_modify(|readers| *readers -= 1);
            open.insert(input);
        }
        // What `DequantizeLinear` reads is integers, and a branch takes floats.
        if open.len() == 1 && node.operator != "DequantizeLinear" {
            longest = open.first().map(|&feature| (feature, reach));
        }
    }
    longest
}
