//! The Open Inference Protocol's HTTP bodies: JSON, and with the binary extension raw tensors after it.
//! The same code reads and writes them towards a backend and towards a client.

mod bounded;
mod data;

use std::collections::HashMap;

use bytes::Bytes;
use seggate_vision::error::{Code, Result};
use seggate_vision::tensor::{DataType, Parameters, Tensor, TensorSpec};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::interface::{Call, Description, Reply, RequestedOutput};

/// The header that gives the JSON's length in a body that has raw tensors.
pub const JSON_LENGTH: &str = "inference-header-content-length";
const RAW_SIZE: &str = "binary_data_size";
/// Asks for one output raw, and for all of them.
const RAW_OUTPUT: &str = "binary_data";
const RAW_OUTPUTS: &str = "binary_data_output";

/// A body, in pieces that need not be copied together.
pub struct Body {
    pub json: Bytes,
    pub raw: Vec<Bytes>,
}

impl Body {
    /// Without a length, all of `bytes` is JSON.
    pub fn split(mut bytes: Bytes, json_length: Option<&[u8]>) -> Result<Self, String> {
        let parse = |text: &[u8]| std::str::from_utf8(text).ok()?.parse().ok();
        let length = json_length.map_or(Some(bytes.len()), parse).filter(|&length| length <= bytes.len());
        let length = length.ok_or("Inference-Header-Content-Length is not a length within the body")?;
        Ok(Self { json: bytes.split_to(length), raw: vec![bytes] })
    }

    /// The whole body in one buffer. JSON alone is not copied.
    pub fn into_bytes(self) -> Vec<u8> {
        if self.raw.is_empty() { self.json.into() } else { self.pieces().concat() }
    }

    pub fn pieces(self) -> Vec<Bytes> {
        std::iter::once(self.json).chain(self.raw).collect()
    }
}

/// A client's request.
pub struct ClientRequest {
    pub id: Option<String>,
    pub parameters: Parameters,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<RequestedOutput>,
    pub raw_outputs: RawOutputs,
}

/// Which outputs a client wants raw.
#[derive(Clone, Default)]
pub struct RawOutputs {
    all: bool,
    by_name: HashMap<String, bool>,
}

impl RawOutputs {
    /// Whether no output will be written as JSON.
    pub fn include_all(&self, requested: &[RequestedOutput]) -> bool {
        if requested.is_empty() { self.all } else { requested.iter().all(|output| self.include(&output.name)) }
    }

    fn include(&self, name: &str) -> bool {
        self.by_name.get(name).copied().unwrap_or(self.all)
    }
}

/// Requests, replies and descriptions differ only in which of these fields they have. Python servers write nulls.
#[derive(Deserialize)]
struct Incoming<'a> {
    id: Option<String>,
    model_version: Option<String>,
    #[serde(default, deserialize_with = "bounded::up_to_bytes::<1048576, _, _>")]
    versions: Option<Vec<String>>,
    platform: Option<String>,
    #[serde(default, deserialize_with = "bounded::up_to_bytes::<1048576, _, _>")]
    parameters: Option<Parameters>,
    #[serde(borrow, default, deserialize_with = "bounded::tensor_list")]
    inputs: Option<Vec<TensorJson<&'a RawValue>>>,
    #[serde(borrow, default, deserialize_with = "bounded::tensor_list")]
    outputs: Option<Vec<TensorJson<&'a RawValue>>>,
}

#[derive(Serialize)]
struct Outgoing<'a> {
    #[serde(flatten)]
    head: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<Vec<TensorJson<data::Elements<'a>>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Option<Vec<TensorJson<data::Elements<'a>>>>,
}

#[derive(Deserialize, Serialize)]
struct TensorJson<Data> {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    datatype: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "bounded::up_to_bytes::<2048, _, _>")]
    shape: Option<Vec<i64>>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "bounded::up_to_bytes::<2048, _, _>")]
    parameters: Option<Parameters>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Data>,
}

pub fn write_call(call: &Call, binary: bool) -> Result<Body> {
    let mut raw = Vec::new();
    let mut parameters = call.parameters.clone();
    if binary {
        parameters.insert(RAW_OUTPUTS.into(), true.into());
    }
    let output = |RequestedOutput { name, parameters, .. }: &RequestedOutput| {
        let mut parameters = parameters.clone();
        if binary {
            parameters.insert(RAW_OUTPUT.into(), true.into());
        }
        TensorJson { name: name.clone(), datatype: None, shape: None, parameters: unless_empty(parameters), data: None }
    };
    let message = Outgoing {
        head: json!({"id": call.id, "parameters": parameters}),
        inputs: Some(call.inputs.iter().map(|tensor| tensor_json(tensor, binary.then_some(&mut raw))).collect()),
        outputs: (!call.outputs.is_empty()).then(|| call.outputs.iter().map(output).collect()),
    };
    finish(&message, raw)
}

pub fn write_reply(model: &str, id: Option<&str>, reply: &Reply, wanted: &RawOutputs) -> Result<Body> {
    let mut head = json!({"model_name": model, "model_version": reply.version});
    if let Some(id) = id {
        head["id"] = id.into();
    }
    if !reply.parameters.is_empty() {
        head["parameters"] = reply.parameters.clone().into();
    }
    let mut raw = Vec::new();
    let outputs =
        reply.outputs.iter().map(|tensor| tensor_json(tensor, wanted.include(tensor.name()).then_some(&mut raw)));
    finish(&Outgoing { head, inputs: None, outputs: Some(outputs.collect()) }, raw)
}

pub fn write_description(model: &str, Description { versions, platform, inputs, outputs, .. }: &Description) -> Value {
    let list = |specs: &[TensorSpec]| -> Value {
        let one = |spec: &TensorSpec| json!({"name": spec.name, "datatype": spec.data_type.to_string(), "shape": spec.wire_shape()});
        specs.iter().map(one).collect()
    };
    json!({"name": model, "versions": versions, "platform": platform, "inputs": list(inputs), "outputs": list(outputs)})
}

/// The tensor's bytes go to `raw`, or else its elements into the JSON.
fn tensor_json<'a>(tensor: &'a Tensor, raw: Option<&mut Vec<Bytes>>) -> TensorJson<data::Elements<'a>> {
    let mut parameters = tensor.parameters.clone();
    let data = raw.is_none().then_some(data::Elements(tensor));
    if let Some(raw) = raw {
        parameters.insert(RAW_SIZE.into(), tensor.bytes().len().into());
        raw.push(tensor.bytes().clone());
    }
    let datatype = Some(tensor.data_type().to_string());
    let shape = Some(tensor.spec().wire_shape());
    TensorJson { name: tensor.name().to_owned(), datatype, shape, parameters: unless_empty(parameters), data }
}

fn unless_empty(parameters: Parameters) -> Option<Parameters> {
    (!parameters.is_empty()).then_some(parameters)
}

fn finish(message: &Outgoing, raw: Vec<Bytes>) -> Result<Body> {
    let json = serde_json::to_vec(message).map_err(|why| Code::BadRequest.because(why.to_string()))?;
    Ok(Body { json: json.into(), raw })
}

pub fn read_request(body: &Body) -> Result<ClientRequest, String> {
    let message = parse(body)?;
    let take_flag = |parameters: &mut Parameters, name| parameters.shift_remove(name).and_then(|flag| flag.as_bool());
    let mut parameters = message.parameters.unwrap_or_default();
    let mut raw_outputs =
        RawOutputs { all: take_flag(&mut parameters, RAW_OUTPUTS) == Some(true), by_name: HashMap::new() };
    let outputs = message.outputs.into_iter().flatten().map(|TensorJson { name, parameters, .. }| {
        let mut parameters = parameters.unwrap_or_default();
        raw_outputs.by_name.extend(take_flag(&mut parameters, RAW_OUTPUT).map(|raw| (name.clone(), raw)));
        RequestedOutput { name, parameters, byte_size: None }
    });
    let outputs = outputs.collect();
    let inputs = tensors(message.inputs.ok_or("it has no `inputs`")?, body)?;
    Ok(ClientRequest { id: message.id, parameters, inputs, outputs, raw_outputs })
}

pub fn read_reply(body: &Body) -> Result<Reply, String> {
    let message = parse(body)?;
    let outputs = tensors(message.outputs.ok_or("it has no `outputs`")?, body)?;
    let mut parameters = message.parameters.unwrap_or_default();
    parameters.retain(|_, value| !value.is_null());
    Ok(Reply { version: message.model_version.unwrap_or_default(), parameters, outputs })
}

pub fn read_description(body: &Body) -> Result<Description, String> {
    let message = parse(body)?;
    let specs = |entries: Option<Vec<TensorJson<_>>>| {
        let spec = |TensorJson { name, datatype, shape, .. }: TensorJson<_>| {
            TensorSpec::new(&name, DataType::named(&datatype.unwrap_or_default()), &shape.unwrap_or_default())
        };
        entries.into_iter().flatten().map(spec).collect()
    };
    Ok(Description {
        versions: message.versions.unwrap_or_default(),
        platform: message.platform.unwrap_or_default(),
        inputs: specs(message.inputs),
        outputs: specs(message.outputs),
        metadata: message.parameters.and_then(|parameters| Some(parameters.get("metadata")?.as_str()?.to_owned())),
        ..Description::default()
    })
}

fn parse(body: &Body) -> Result<Incoming<'_>, String> {
    serde_json::from_slice(&body.json).map_err(|why| why.to_string())
}

/// `body` is from [`Body::split`], so its raw part is in one piece.
fn tensors(entries: Vec<TensorJson<&RawValue>>, body: &Body) -> Result<Vec<Tensor>, String> {
    let mut raw = body.raw.first().cloned().unwrap_or_default();
    let tensor = |TensorJson { name, datatype, shape, parameters, data }: TensorJson<&RawValue>| {
        let refuse = |why: &str| format!("tensor {name:?} {why}");
        let data_type = DataType::named(&datatype.ok_or_else(|| refuse("has no `datatype`"))?);
        let shape = shape.and_then(|shape| shape.into_iter().map(|length| length.try_into().ok()).collect());
        let shape = shape.ok_or_else(|| refuse("needs a `shape` with no negative length"))?;
        let mut parameters = parameters.unwrap_or_default();
        parameters.retain(|_, value| !value.is_null());
        let bytes = match (parameters.shift_remove(RAW_SIZE), data) {
            (Some(size), _) => {
                let size = size.as_u64().filter(|&size| size <= raw.len() as u64);
                raw.split_to(size.ok_or_else(|| refuse("has a binary_data_size beyond the body"))? as usize)
            }
            (None, Some(data)) => {
                data::parse(data, &data_type).map_err(|why| refuse(&format!("has bad data: {why}")))?
            }
            (None, None) => return Err(refuse("has neither `data` nor a binary_data_size")),
        };
        let mut tensor = Tensor::new(&name, data_type, shape, bytes).map_err(|error| error.message)?;
        tensor.parameters = parameters;
        Ok(tensor)
    };
    entries.into_iter().map(tensor).collect()
}

#[cfg(test)]
mod tests;
