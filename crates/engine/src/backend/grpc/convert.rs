//! Between the backend's own types and gRPC's messages.

use std::collections::{HashMap, HashSet};

use anyhow::Context;
use bytes::Bytes;
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};
use seggate_vision::error::{Code, Result};
use seggate_vision::tensor::{DataType, Parameters, Tensor, TensorSpec, push_string};
use serde_json::Value;

use crate::backend::interface::{Call, Reply, RequestedOutput};
use crate::wire::inference::{self as wire, parameter};

pub fn spec(tensor: &wire::Tensor) -> TensorSpec {
    TensorSpec::new(&tensor.name, DataType::named(&tensor.datatype), &tensor.shape)
}

pub fn request(call: &Call) -> wire::InferRequest {
    let input = |tensor: &Tensor| wire::Tensor {
        name: tensor.name().to_owned(),
        datatype: tensor.data_type().to_string(),
        shape: tensor.spec().wire_shape(),
        parameters: to_wire(&tensor.parameters),
        contents: None,
    };
    let output = |wanted: &RequestedOutput| wire::WantedOutput {
        name: wanted.name.clone(),
        parameters: to_wire(&wanted.parameters),
    };
    wire::InferRequest {
        model_name: call.model.name.clone(),
        model_version: call.model.version.clone().unwrap_or_default(),
        id: call.id.clone(),
        parameters: to_wire(&call.parameters),
        inputs: call.inputs.iter().map(input).collect(),
        outputs: call.outputs.iter().map(output).collect(),
        raw_inputs: call.inputs.iter().map(|tensor| tensor.bytes().clone()).collect(),
    }
}

/// An output that was not asked for is dropped unread.
pub fn reply(reply: wire::InferReply, wanted: &[RequestedOutput]) -> Result<Reply> {
    let mut raw = reply.raw_outputs.into_iter();
    let tensors = reply.outputs.into_iter().map(|tensor| (tensor, raw.next()));
    let wanted: HashSet<&str> = wanted.iter().map(|output| output.name.as_str()).collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.contains(name);
    let outputs = tensors.filter(|(tensor, _)| is_wanted(&tensor.name)).map(|(output, raw)| {
        let shape = output.shape.iter().map(|&length| usize::try_from(length).unwrap_or(usize::MAX)).collect();
        let data_type = DataType::named(&output.datatype);
        let bytes = raw.unwrap_or_else(|| typed_as_raw(output.contents.unwrap_or_default(), &data_type));
        let mut tensor = Tensor::new(&output.name, data_type, shape, bytes)?;
        tensor.parameters = from_wire(output.parameters);
        Ok(tensor)
    });
    let outputs = outputs.collect::<Result<_>>()?;
    Ok(Reply { version: reply.model_version, parameters: from_wire(reply.parameters), outputs })
}

fn typed_as_raw(typed: wire::TypedContents, data_type: &DataType) -> Bytes {
    use DataType::*;

    let narrowed = |values: &[[u8; 4]]| {
        values.iter().flat_map(|value| &value[..data_type.width().unwrap_or(4)]).copied().collect::<Vec<u8>>()
    };
    let bytes: Vec<u8> = match data_type {
        Bool => typed.bools.into_iter().map(u8::from).collect(),
        Int8 | Int16 | Int32 => narrowed(bytemuck::cast_slice(&typed.int32s)),
        Uint8 | Uint16 | Uint32 => narrowed(bytemuck::cast_slice(&typed.uint32s)),
        Int64 => bytemuck::pod_collect_to_vec(&typed.int64s),
        Uint64 => bytemuck::pod_collect_to_vec(&typed.uint64s),
        Fp32 => bytemuck::pod_collect_to_vec(&typed.fp32),
        Fp64 => bytemuck::pod_collect_to_vec(&typed.fp64),
        Bytes => typed.strings.iter().fold(Vec::new(), |mut bytes, string| {
            push_string(&mut bytes, string);
            bytes
        }),
        Fp16 | Bf16 | Other(_) => Vec::new(),
    };
    bytes.into()
}

fn to_wire(parameters: &Parameters) -> HashMap<String, wire::Parameter> {
    let entry = |(name, value): (&String, &Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Bool(flag) => parameter::Value::Flag(*flag),
            Value::String(text) => parameter::Value::Text(text.clone()),
            _ if value.is_i64() => parameter::Value::Signed(value.as_i64()?),
            _ if value.is_u64() => parameter::Value::Unsigned(value.as_u64()?),
            _ => value.as_f64().map_or_else(|| parameter::Value::Text(value.to_string()), parameter::Value::Real),
        };
        Some((name.clone(), wire::Parameter { value: Some(value) }))
    };
    parameters.iter().filter_map(entry).collect()
}

fn from_wire(parameters: HashMap<String, wire::Parameter>) -> Parameters {
    let entry = |(name, parameter): (String, wire::Parameter)| {
        let value: Value = match parameter.value? {
            parameter::Value::Flag(flag) => flag.into(),
            parameter::Value::Signed(number) => number.into(),
            parameter::Value::Text(text) => text.into(),
            parameter::Value::Real(number) => number.into(),
            parameter::Value::Unsigned(number) => number.into(),
        };
        Some((name, value))
    };
    parameters.into_iter().filter_map(entry).collect()
}

/// As Triton's REST interface writes the message of this `name`.
pub fn json(name: &str, message: &impl prost::Message) -> Result<Value> {
    let convert = || {
        let pool = DescriptorPool::decode(&include_bytes!(concat!(env!("OUT_DIR"), "/descriptors"))[..])?;
        let mut dynamic = DynamicMessage::new(pool.get_message_by_name(name).context("no such message")?);
        dynamic.transcode_from(message)?;
        let style = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
        anyhow::Ok(
            dynamic.serialize_with_options(serde_json::value::Serializer, &style.stringify_64_bit_integers(false))?,
        )
    };
    convert().map_err(|cause| Code::Internal.because(format!("{name} cannot be written as JSON: {cause}")))
}
