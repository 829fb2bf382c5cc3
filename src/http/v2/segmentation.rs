//! A segmentation model as the Open Inference Protocol sees it: a picture file in, detections out.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::{Value, json};

use crate::backend::message::Request;
use crate::backend::{Description, Reply};
use crate::error::{Code, Result};
use crate::http::Service;
use crate::http::document::to_json;
use crate::http::report::Rle;
use crate::pipeline::{Delivery, Format, Hold, Masks, Model, Options, Outcome, Profile, Source};
use crate::tensor::{DataType, Parameters, Tensor, TensorSpec};
use crate::vision::looks_like_picture;

const INPUT: &str = "image";
const MASKS: &str = "masks";
/// The request options that bear on these outputs.
const OPTIONS: [&str; 8] = ["conf", "class_conf", "iou", "mask_threshold", "max_det", "classes", "agnostic", "resize"];
/// What clients of other servers send by habit.
const IGNORED: [&str; 4] = ["priority", "timeout", "content_type", "headers"];

pub fn describe(profile: &Profile) -> Description {
    let mut outputs = vec![
        TensorSpec::new("boxes", DataType::Fp32, &[-1, 4]),
        TensorSpec::new("scores", DataType::Fp32, &[-1]),
        TensorSpec::new("class_ids", DataType::Int32, &[-1]),
        TensorSpec::new("class_names", DataType::Bytes, &[-1]),
    ];
    outputs.extend(profile.has_masks().then(|| TensorSpec::new(MASKS, DataType::Bytes, &[-1])));
    let (versions, inputs) =
        (profile.description.versions.clone(), vec![TensorSpec::new(INPUT, DataType::Bytes, &[1])]);
    Description { versions, platform: "seggate".into(), inputs, outputs, metadata: None }
}

/// The same in the form of Triton's configuration, from which its clients learn that there is no batch axis.
pub fn config(name: &str, Description { platform, inputs, outputs, .. }: &Description) -> Value {
    let entry = |spec: &TensorSpec| json!({"name": spec.name, "data_type": spec.data_type.triton_name(), "dims": spec.wire_shape()});
    let [input, output] = [inputs, outputs].map(|specs| specs.iter().map(entry).collect::<Value>());
    json!({"name": name, "platform": platform, "max_batch_size": 0, "input": input, "output": output})
}

pub async fn infer(
    service: &Service,
    model: &Model,
    version: Option<String>,
    request: Request,
    request_id: &str,
) -> Result<(Reply, Hold)> {
    let options = options(model, version, request.parameters)?;
    let offered = describe(&*model.profile(options.version.as_deref()).await?).outputs;
    let mut wanted: Vec<String> = request.outputs.into_iter().map(|output| output.name).collect();
    let offered: Vec<String> = offered.into_iter().map(|output| output.name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !offered.contains(name)) {
        return Err(Code::BadRequest.because(format!("there is no output {unknown:?}, only {}", offered.join(", "))));
    }
    if wanted.is_empty() {
        wanted = offered;
    }
    let masks = if wanted.iter().any(|name| name == MASKS) { Masks::Rle } else { Masks::None };

    let source = Source::Memory(picture(service, request.inputs)?);
    let (outcome, memory) = service.pipeline.run(source, &Options { masks, ..options }, request_id).await?;
    service.metrics.observe_stages(&outcome);
    let mut outputs = tensors(&outcome)?;
    outputs.retain(|tensor| wanted.iter().any(|name| name == tensor.name()));
    outputs.sort_by_key(|tensor| wanted.iter().position(|name| name == tensor.name()));
    let facts = [
        ("width", outcome.size.width.into()),
        ("height", outcome.size.height.into()),
        ("truncated", outcome.truncated.into()),
    ];
    let parameters = facts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    Ok((Reply { version: outcome.version, parameters, outputs }, memory))
}

fn options(model: &Model, version: Option<String>, mut parameters: Parameters) -> Result<Options> {
    parameters.retain(|name, value| !IGNORED.contains(&name.as_str()) && !value.is_null());
    if let Some(unknown) = parameters.keys().find(|name| !OPTIONS.contains(&name.as_str())) {
        return Err(Code::BadOption.because(format!("unknown parameter {unknown:?}; there are {}", OPTIONS.join(", "))));
    }
    let pairs = parameters.iter().map(|(name, value)| (name.clone(), as_typed(value)));
    let options = model.defaults.with(pairs.chain(version.map(|version| ("version".into(), version))))?;
    Ok(Options { model: Some(model.name.clone()), overlay: Delivery::None, format: Format::Json, ..options })
}

/// As it would stand in a query.
fn as_typed(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_typed).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn picture(service: &Service, inputs: Vec<Tensor>) -> Result<Bytes> {
    let file = match &inputs[..] {
        // After its length.
        [input] if input.name() == INPUT && input.strings().count() == 1 => input.bytes().slice(4..),
        _ => return Err(Code::BadRequest.because("the model takes one input: \"image\", BYTES, of shape [1]")),
    };
    if looks_like_picture(&file) {
        return Ok(file);
    }
    let mut hold = service.pipeline.admission.growing_hold();
    hold.grow_to(file.len() as u64)?;
    // The `base64` command breaks its lines.
    let text: Vec<u8> = file.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    Ok(BASE64_STANDARD.decode(text).map_or(file, |decoded| hold.around(decoded)))
}

fn tensors(Outcome { instances, size, .. }: &Outcome) -> Result<Vec<Tensor>> {
    let (count, each) = (instances.len(), || instances.iter());
    let corners = each().flat_map(|found| [found.rect.x1, found.rect.y1, found.rect.x2, found.rect.y2]);
    let masks = each().filter_map(|found| Some(to_json(&Rle::new(found.mask.as_ref()?.rle.clone(), *size))));
    let masks = masks.collect::<Result<Vec<_>>>()?;
    Ok(vec![
        Tensor::from_vec("boxes", vec![count, 4], corners.collect())?,
        Tensor::from_vec("scores", vec![count], each().map(|found| found.confidence).collect())?,
        Tensor::from_vec("class_ids", vec![count], each().map(|found| found.class_id as i32).collect())?,
        Tensor::from_strings("class_names", vec![count], each().map(|found| &found.class_name))?,
        Tensor::from_strings(MASKS, vec![masks.len()], masks)?,
    ])
}
