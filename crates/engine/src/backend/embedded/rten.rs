//! The pure-Rust engine. It computes FP16 models in FP32.

use std::collections::BTreeMap;

use rten::{DataType as RtenType, Dimension, Model, NodeId, Value, ValueType, ValueView};
use rten_tensor::Layout;
use seggate_vision::tensor::{DataType, Tensor, TensorSpec};

use super::session::{ModelFile, Session, elements};

pub fn load(file: &ModelFile) -> anyhow::Result<Box<dyn Session>> {
    if !matches!(file, ModelFile::InMemory(_)) {
        check_quantised(file)?;
    }
    Ok(Box::new(match file.path() {
        Some(path) => Model::load_file(path)?,
        None => Model::load(file.read()?.into())?,
    }))
}

/// Without VNNI, rten's sums of 8-bit products saturate, and such a model gives confident but wrong answers.
fn check_quantised(file: &ModelFile) -> anyhow::Result<()> {
    #[cfg(target_arch = "x86_64")]
    let saturates = !is_x86_feature_detected!("avx512vnni");
    #[cfg(not(target_arch = "x86_64"))]
    let saturates = false;
    let is_wrong = saturates && memchr::memmem::find(&file.read()?, b"ConvInteger").is_some();
    anyhow::ensure!(!is_wrong, "on this CPU an int8 model needs ONNX Runtime; scripts/install-onnxruntime installs it");
    Ok(())
}

impl Session for Model {
    fn tensors(&self) -> (Vec<TensorSpec>, Vec<TensorSpec>) {
        let specs = |ids: &[NodeId]| ids.iter().filter_map(|&id| spec(self, id)).collect();
        (specs(self.input_ids()), specs(self.output_ids()))
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        self.metadata().fields().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    fn run(&self, input: &Tensor, outputs: &[String]) -> anyhow::Result<Vec<Tensor>> {
        let view = match input.data_type() {
            DataType::Uint8 => ValueView::from_shape(input.shape(), elements::<u8>(input)?)?,
            _ => ValueView::from_shape(input.shape(), elements::<f32>(input)?)?,
        };
        let wanted = outputs.iter().map(|name| self.node_id(name)).collect::<Result<Vec<_>, _>>()?;
        let values = Model::run(self, vec![(self.node_id(input.name())?, view.into())], &wanted, None)?;
        let tensors = outputs.iter().zip(values).map(|(name, value)| match value {
            Value::FloatTensor(tensor) => Ok(Tensor::from_vec(name, tensor.shape().to_vec(), tensor.into_data())?),
            Value::Int32Tensor(tensor) => Ok(Tensor::from_vec(name, tensor.shape().to_vec(), tensor.into_data())?),
            _ => anyhow::bail!("output {name:?} holds neither floats nor integers"),
        });
        tensors.collect()
    }
}

fn spec(model: &Model, id: NodeId) -> Option<TensorSpec> {
    let node = model.node_info(id)?;
    let data_type = match node.dtype() {
        None | Some(ValueType::Tensor(RtenType::Float)) => DataType::Fp32,
        Some(ValueType::Tensor(RtenType::UInt8)) => DataType::Uint8,
        Some(ValueType::Tensor(RtenType::Int32)) => DataType::Int32,
        Some(other) => DataType::Other(other.to_string()),
    };
    let length = |axis| if let Dimension::Fixed(length) = axis { Some(length) } else { None };
    let shape = node.shape().unwrap_or_default().into_iter().map(length).collect();
    Some(TensorSpec { name: node.name()?.to_owned(), data_type, shape })
}
