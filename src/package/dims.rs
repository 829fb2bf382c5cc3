//! The shapes of a model's outputs as Triton finds them.
//!
//! ONNX Runtime works out axes that the file leaves free, and Triton refuses a model whose `dims` differ from those.

use anyhow::ensure;
use seggate_engine::backend::{Engine, ModelFile, ModelId};
use seggate_engine::onnx::Onnx;
use seggate_vision::tensor::TensorSpec;

/// `model` is what `file` holds. Where ONNX Runtime cannot be asked, the file's own shapes stand.
pub async fn resolved_outputs(file: &ModelFile, model: &Onnx, engine: &Engine) -> Vec<TensorSpec> {
    let mut outputs = model.outputs();
    let has_free_batch_axis = model.inputs().iter().all(|input| input.shape.first() == Some(&None));
    let is_settled = |output: &TensorSpec| {
        output
            .shape
            .get(usize::from(has_free_batch_axis)..)
            .is_some_and(|axes| !axes.is_empty() && !axes.contains(&None))
    };
    if outputs.iter().all(is_settled) {
        return outputs;
    }
    match ask_onnx_runtime(file, engine).await {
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

async fn ask_onnx_runtime(file: &ModelFile, engine: &Engine) -> anyhow::Result<Vec<TensorSpec>> {
    ensure!(engine.is_onnx_runtime(), "ONNX Runtime is not here to ask; scripts/install-onnxruntime installs it");
    let backend = engine.load(file)?;
    Ok(backend.describe(&ModelId::default()).await?.outputs)
}
