//! `--device cuda` on a CPU. tests/fake_cuda/lib.rs has the stand-in's variables.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use super::onnxruntime;

const LOG: &str = "gpu-runs.jsonl";

/// One call of a CUDA session.
#[derive(Debug, Deserialize, PartialEq)]
pub struct Run {
    /// Sessions are numbered from 0 in the order of their creation.
    pub session: usize,
    pub gpu: usize,
    /// The input's shape, with the batch first.
    pub shape: Vec<usize>,
    /// The input's element type, by ONNX's numbers: 1 is FP32, 2 is UINT8 and 10 is FP16.
    #[serde(rename = "type")]
    pub element_type: i32,
    pub outputs: Vec<String>,
    /// Whether the stand-in failed the call, for a second shape or for lack of memory.
    pub refused: bool,
}

/// Gives the command the stand-in for onnxruntime-gpu, which logs its runs in the command's working folder.
pub fn on_fake_gpu(command: &mut Command) {
    let examples = Path::new(env!("CARGO_BIN_EXE_seggate")).with_file_name("examples");
    let library = examples.join(format!("{DLL_PREFIX}fake_cuda{DLL_SUFFIX}"));
    assert!(library.is_file(), "there is no {}: run `cargo build --example fake_cuda`", library.display());
    command.env("SEGGATE_ONNXRUNTIME", library).env("FAKE_CUDA_LIBRARY", onnxruntime()).env("FAKE_CUDA_LOG", LOG);
}

/// The runs so far of the commands that have worked in `folder`, in the order in which they began.
pub fn runs(folder: &Path) -> Vec<Run> {
    let log = std::fs::read_to_string(folder.join(LOG)).unwrap_or_default();
    let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}
