//! ONNX Runtime, loaded from its shared library at start-up.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use half::f16;
use ort::environment::Environment;
use ort::session::builder::SessionBuilder;
use ort::session::{OutputSelector, RunOptions, SessionInputValue};
use ort::value::{DynValue, Outlet, TensorElementType, TensorRef};

use super::hardware::{Device, Hardware};
use super::library_path;
use super::session::{Inputs, ModelFile, Session, elements};
use crate::tensor::{DataType, Tensor, TensorSpec};

#[derive(Clone)]
pub struct Library {
    environment: Arc<Environment>,
    pub(super) hardware: Hardware,
}

impl Library {
    pub fn open(path: Option<&Path>, hardware: Hardware) -> anyhow::Result<Self> {
        let path =
            path.map(Path::to_owned).or_else(library_path::usual).context("there is no home folder to look in")?;
        ensure!(path.is_file(), "there is no {}; scripts/install-onnxruntime installs it", path.display());
        let builder = ort::init_from(std::path::absolute(path)?)?;
        let library = Self { environment: Arc::new(builder.with_telemetry(false).build()?), hardware };
        // Trying the device now keeps its error from being reported as a fault of the model.
        library.builder(1).map(|_| library.clone())
    }

    pub(super) fn load(&self, file: ModelFile, threads: usize, inputs: Inputs) -> anyhow::Result<Box<dyn Session>> {
        let mut builder = self.builder(threads)?;
        if inputs == Inputs::Crops {
            // It would keep a plan for each size, and the memory of the largest crop.
            let without_arena = ort::ep::CPU::default().with_arena_allocator(false).build();
            builder = builder.with_memory_pattern(false).map_err(<ort::Error>::from)?;
            builder = builder.with_execution_providers([without_arena]).map_err(<ort::Error>::from)?;
        }
        Ok(Box::new(match file {
            ModelFile::Path(path) => builder.commit_from_file(path)?,
            ModelFile::InMemory(bytes) => builder.commit_from_memory(bytes)?,
        }))
    }

    fn builder(&self, threads: usize) -> anyhow::Result<SessionBuilder> {
        // It would otherwise count the host's cores, not the container's, and spin on them between runs.
        let builder = ort::session::Session::builder(&self.environment)?
            .with_intra_threads(threads)
            .map_err(<ort::Error>::from)?
            .with_intra_op_spinning(false)
            .map_err(<ort::Error>::from)?;
        let Device::Cuda(number) = self.hardware.device else { return Ok(builder) };
        let cuda = ort::ep::CUDA::default().with_device_id(number.into()).build().error_on_failure();
        builder.with_execution_providers([cuda]).map_err(<ort::Error>::from).context(
            "--device cuda needs an NVIDIA GPU, CUDA, cuDNN, and the library of onnxruntime-gpu in place of onnxruntime",
        )
    }
}

impl Session for ort::session::Session {
    fn tensors(&self) -> (Vec<TensorSpec>, Vec<TensorSpec>) {
        (self.inputs().iter().map(spec).collect(), self.outputs().iter().map(spec).collect())
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        let Ok(metadata) = self.metadata() else { return BTreeMap::new() };
        let keys = metadata.custom_keys().unwrap_or_default();
        keys.into_iter().filter_map(|key| metadata.custom(&key).map(|value| (key, value))).collect()
    }

    fn run(&mut self, input: &Tensor, outputs: &[String]) -> anyhow::Result<Vec<Tensor>> {
        let shape = input.shape().to_vec();
        let view: SessionInputValue = match input.data_type() {
            DataType::Fp16 => TensorRef::from_array_view((shape, elements::<f16>(input)?))?.into(),
            DataType::Uint8 => TensorRef::from_array_view((shape, elements::<u8>(input)?))?.into(),
            _ => TensorRef::from_array_view((shape, elements::<f32>(input)?))?.into(),
        };
        let wanted = outputs.iter().fold(OutputSelector::no_default(), |wanted, name| wanted.with(name));
        let options = RunOptions::new()?.with_outputs(wanted);
        let values = self.run_with_options(vec![(input.name(), view)], &options)?;
        values.into_iter().map(|(name, value)| adopt(name, value)).collect()
    }
}

fn spec(outlet: &Outlet) -> TensorSpec {
    let kind = outlet.dtype();
    let data_type = match kind.tensor_type() {
        Some(TensorElementType::Float32) => DataType::Fp32,
        Some(TensorElementType::Float16) => DataType::Fp16,
        Some(TensorElementType::Uint8) => DataType::Uint8,
        Some(TensorElementType::Int32) => DataType::Int32,
        Some(TensorElementType::Int64) => DataType::Int64,
        other => DataType::Other(other.map_or_else(|| kind.to_string(), |element| element.to_string())),
    };
    TensorSpec::new(outlet.name(), data_type, kind.tensor_shape().map_or(&[], |shape| &shape[..]))
}

/// Wraps the engine's own buffer, which is freed with the tensor.
fn adopt(name: &str, value: DynValue) -> anyhow::Result<Tensor> {
    struct Owner(DynValue);
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            let singles = self.0.try_extract_tensor::<f32>().map(|(_, values)| bytemuck::cast_slice(values));
            let halves = |_| self.0.try_extract_tensor::<f16>().map(|(_, values)| bytemuck::cast_slice(values));
            let integers = |_| self.0.try_extract_tensor::<i32>().map(|(_, values)| bytemuck::cast_slice(values));
            let longs = |_| self.0.try_extract_tensor::<i64>().map(|(_, values)| bytemuck::cast_slice(values));
            singles.or_else(halves).or_else(integers).or_else(longs).unwrap_or_default()
        }
    }
    let TensorSpec { data_type, shape, .. } = spec(&Outlet::new(name, value.dtype().clone()));
    let Some(shape) = shape.into_iter().collect() else { bail!("output {name:?} has no shape") };
    Ok(Tensor::new(name, data_type, shape, bytes::Bytes::from_owner(Owner(value)))?)
}
