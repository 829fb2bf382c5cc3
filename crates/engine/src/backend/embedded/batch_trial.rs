//! Gives a graph a batch axis, and proves that each picture of a batch gets the answer that it gets alone.

use anyhow::{Context, ensure};
use seggate_vision::tensor::{DataType, Tensor};
use seggate_vision::{InputFormat, Size};

use super::runtime::Runtime;
use super::session::{Inputs, ModelFile};
use crate::onnx::Onnx;

/// The trial runs on the CPU, where only a wrong graph can make the answers differ. `size` settles free sides.
pub fn with_batch_axis(runtime: &Runtime, model: &Onnx, size: Size) -> anyhow::Result<Onnx> {
    ensure!(model.external_files().is_empty(), "its weights lie in another file");
    let mut batched = model.clone();
    batched.free_batch_axis()?;

    let cores = std::thread::available_parallelism()?.get();
    let open = |model: &Onnx| runtime.open(&ModelFile::InMemory(model.to_file()), cores, Inputs::Pictures);
    let original = open(model)?;
    let (inputs, outputs) = original.tensors();
    let names: Vec<String> = outputs.into_iter().map(|output| output.name).collect();
    let format = InputFormat::recognise(&inputs, Some(size)).context("it takes no picture")?;
    let first = format.test_pattern()?.picture(0)?;
    let pictures = [rolled(&first)?, first];
    let run_alone = |picture: &Tensor| original.run(&Tensor::batch_of(&vec![picture; format.batch])?, &names);
    let alone = pictures.iter().map(run_alone).collect::<anyhow::Result<Vec<_>>>()?;
    drop(original);

    let batch = Tensor::batch_of(&pictures.each_ref())?;
    let together = open(&batched).and_then(|session| session.run(&batch, &names)).ok();
    let together = together.context("its graph cannot run a batch")?;
    for (index, alone) in alone.iter().enumerate() {
        for (together, alone) in together.iter().zip(alone) {
            let has_batch_axis = together.shape().first() == Some(&pictures.len());
            ensure!(
                has_batch_axis && are_close(&together.picture(index)?, &alone.picture(0)?),
                "its answers differ in a batch"
            );
        }
    }
    Ok(batched)
}

/// Another picture: the same elements, moved on by about a fifth of their number.
fn rolled(picture: &Tensor) -> anyhow::Result<Tensor> {
    let mut bytes = picture.bytes().to_vec();
    let distance = bytes.len() / 5 / size_of::<f32>() * size_of::<f32>();
    bytes.rotate_left(distance);
    Ok(Tensor::new(picture.name(), picture.data_type().clone(), picture.shape().into(), bytes.into())?)
}

/// Sums in another order round differently, so floats may differ by a little.
fn are_close(found: &Tensor, expected: &Tensor) -> bool {
    let tolerance = if *found.data_type() == DataType::Fp16 { 1e-2 } else { 1e-3 };
    let is_close =
        |(found, expected): (f32, f32)| (found - expected).abs() <= tolerance * (1.0 + expected.abs() / 10.0);
    found.spec() == expected.spec()
        && found.integers() == expected.integers()
        && found.floats().into_iter().zip(expected.floats()).all(is_close)
}
