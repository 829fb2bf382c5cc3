//! What the operator wants a model to run on.

use std::num::NonZeroUsize;
use std::str::FromStr;

/// What ONNX Runtime runs on. It is parsed from text such as `cpu` or `cuda:0,1`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Device {
    /// The first NVIDIA GPU if ONNX Runtime can use it, and otherwise the CPU.
    #[default]
    Auto,
    Cpu,
    /// NVIDIA GPUs, by their numbers.
    Cuda(Vec<u8>),
}

#[derive(Clone, Debug, Default)]
pub struct Hardware {
    pub device: Device,
    /// The CPU's threads for one picture. With `None` they follow the load.
    pub threads: Option<NonZeroUsize>,
    /// Whether a GPU runs the network in FP16.
    pub is_half: bool,
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |gpu: &str| gpu.trim().trim_start_matches("cuda:").parse().ok();
        let are_distinct = |gpus: &Vec<u8>| (1..gpus.len()).all(|index| !gpus[..index].contains(&gpus[index]));
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(vec![0])),
            list => list.split(',').map(number).collect::<Option<_>>().filter(are_distinct).map(Self::Cuda),
        }
        .ok_or("a device is auto, cpu, cuda, cuda:1 for the second GPU, or cuda:0,1 for both")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_listed_as_users_type_them() {
        for text in ["cuda:0,1", "CUDA:0, 1", "cuda:0,cuda:1", "0,1"] {
            assert_eq!(text.parse(), Ok(Device::Cuda(vec![0, 1])), "{text}");
        }
        for text in ["", "gpu", "cuda:", "cuda:0,", "cuda:0,0", "cuda:-1", "cpu,cuda"] {
            assert!(text.parse::<Device>().is_err(), "{text}");
        }
    }
}
