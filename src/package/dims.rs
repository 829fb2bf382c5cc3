//! The shapes of a model's outputs as Triton finds them.
//!
//! ONNX Runtime works out axes that the file leaves free, and Triton refuses a model whose `dims` differ from those.

use std::path::Path;

use anyhow::ensure;

use crate::backend::{Engine, ModelFile, ModelId};
use crate::onnx::Onnx;
use crate::tensor::TensorSpec;

/// `model` is the file at `path`. Where ONNX Runtime cannot be asked, the file's own shapes stand.
pub async fn resolved_outputs(path: &Path, model: &Onnx, engine: &Engine) -> Vec<TensorSpec> {
    let mut outputs = model.outputs();
    if outputs.iter().all(|output| !output.shape.is_empty() && !output.shape.contains(&None)) {
        return outputs;
    }
    match ask_onnx_runtime(path, engine).await {
        Ok(resolved) => {
            for output in &mut outputs {
                if let Some(found) = resolved.iter().find(|found| found.name == output.name) {
                    output.shape.clone_from(&found.shape);
                }
            }
        }
        Err(why) => tracing::warn!(
            "the outputs' dims are the file's, and Triton refuses them if its ONNX Runtime works out more: {why:#}"
        ),
    }
    outputs
}

async fn ask_onnx_runtime(path: &Path, engine: &Engine) -> anyhow::Result<Vec<TensorSpec>> {
    ensure!(engine.is_onnx_runtime(), "ONNX Runtime is not here to ask; scripts/install-onnxruntime installs it");
    let backend = engine.load(ModelFile::Path(path))?;
    Ok(backend.describe(&ModelId { name: String::new(), version: None }).await?.outputs)
}
