//! A segmentation model as the Open Inference Protocol sees it: a picture file in, detections out.

use bytes::Bytes;
use seggate_engine::backend::{Description, Reply, RequestedOutput};
use seggate_engine::models::{Model, Profile};
use seggate_engine::options::{Group, Options, SETTINGS, as_query_text};
use seggate_engine::pipeline::{Needs, Permit, Segmentation, Segmenter};
use seggate_vision::codec::looks_like_picture;
use seggate_vision::error::{Code, Result};
use seggate_vision::tensor::{DataType, Parameters, Tensor, TensorSpec};
use serde_json::{Value, json};

use crate::formats::{masks, to_json};
use crate::http::body::base64;

const INPUT: &str = "image";
const MASKS: &str = "masks";
const BAD_DATA_URL: &str = "a data URL must start as \"data:image/png;base64,\" does, and go on in base64";
/// Clients of other servers send these parameters by habit.
const IGNORED: [&str; 4] = ["priority", "timeout", "content_type", "headers"];

pub fn describe(profile: &Profile) -> Description {
    let mut outputs = vec![
        TensorSpec::new("boxes", DataType::Fp32, &[-1, 4]),
        TensorSpec::new("scores", DataType::Fp32, &[-1]),
        TensorSpec::new("class_ids", DataType::Int32, &[-1]),
        TensorSpec::new("class_names", DataType::Bytes, &[-1]),
    ];
    outputs.extend(profile.has_masks().then(|| TensorSpec::new(MASKS, DataType::Bytes, &[-1])));
    let inputs = vec![TensorSpec::new(INPUT, DataType::Bytes, &[1])];
    let versions = profile.description.versions.clone();
    Description { versions, platform: "seggate".into(), inputs, outputs, ..Description::default() }
}

/// A description in the form of Triton's configuration, from which its clients learn that there is no batch axis.
pub fn config(name: &str, Description { platform, inputs, outputs, .. }: &Description) -> Value {
    let entry = |spec: &TensorSpec| json!({"name": spec.name, "data_type": spec.data_type.triton_name(), "dims": spec.wire_shape()});
    let [input, output] = [inputs, outputs].map(|specs| specs.iter().map(entry).collect::<Value>());
    json!({"name": name, "platform": platform, "max_batch_size": 0, "input": input, "output": output})
}

/// The options that a request's parameters give, over the model's defaults.
pub fn options(model: &Model, version: Option<String>, mut parameters: Parameters) -> Result<Options> {
    parameters.retain(|name, value| !IGNORED.contains(&name.as_str()) && !value.is_null());
    let known = SETTINGS.iter().filter(|setting| setting.group == Group::Detection);
    let known: Vec<&str> = known.map(|setting| setting.name).collect();
    if let Some(unknown) = parameters.keys().find(|name| !known.contains(&name.as_str())) {
        return Err(Code::BadOption.because(format!("unknown parameter {unknown:?}; there are {}", known.join(", "))));
    }
    let pairs = parameters.iter().map(|(name, value)| (name.clone(), as_query_text(value)));
    model.options(&pairs.chain(version.map(|version| ("version".into(), version))).collect())
}

/// The picture file in a request's one input, where it may be base64 or a data URL.
pub async fn picture(segmenter: &Segmenter, inputs: Vec<Tensor>) -> Result<Bytes> {
    let file = match &inputs[..] {
        // The one string comes after its length.
        [input] if input.name() == INPUT && input.strings().count() == 1 => input.bytes().slice(4..),
        _ => return Err(Code::BadRequest.because("the model takes one input: \"image\", BYTES, of shape [1]")),
    };
    if looks_like_picture(&file) {
        return Ok(file);
    }
    let reservation = segmenter.reserve_scratch(file.len() as u64)?;
    let decode = move || {
        match base64::decode(&file) {
            Some(decoded) => Ok(reservation.attach(decoded)),
            None if file.starts_with(b"data:") => Err(Code::BadRequest.because(BAD_DATA_URL)),
            // The decoder says what the file is, if it can tell.
            None => Ok(file),
        }
    };
    segmenter.on_worker(decode).await
}

/// The names of the outputs that a request asks for, in its order.
pub struct Selection(Vec<String>);

impl Selection {
    /// A request that names none gets all that the model offers.
    pub fn new(requested: Vec<RequestedOutput>, profile: &Profile) -> Result<Self> {
        let offered: Vec<String> = describe(profile).outputs.into_iter().map(|output| output.name).collect();
        let names: Vec<String> = requested.into_iter().map(|output| output.name).collect();
        if let Some(unknown) = names.iter().find(|name| !offered.contains(name)) {
            let offered = offered.join(", ");
            return Err(Code::BadRequest.because(format!("there is no output {unknown:?}, only {offered}")));
        }
        Ok(Self(if names.is_empty() { offered } else { names }))
    }

    pub fn needs(&self) -> Needs {
        Needs { masks: self.position(MASKS).is_some(), pixels: false }
    }

    pub fn reply(&self, found: &Segmentation, permit: &Permit) -> Result<Reply> {
        let mut outputs = tensors(found, permit)?;
        outputs.retain(|tensor| self.position(tensor.name()).is_some());
        outputs.sort_by_key(|tensor| self.position(tensor.name()));
        let mut parameters = Parameters::from_iter([
            ("width".into(), found.size.width.into()),
            ("height".into(), found.size.height.into()),
            ("truncated".into(), found.truncated.into()),
        ]);
        if found.tiles > 0 {
            parameters.insert("tiles".into(), found.tiles.into());
        }
        if !found.warnings.is_empty() {
            // A parameter cannot be a list, so this is the list's JSON as text.
            parameters.insert("warnings".into(), json!(found.warnings).to_string().into());
        }
        Ok(Reply { version: found.version.clone(), parameters, outputs })
    }

    fn position(&self, output: &str) -> Option<usize> {
        self.0.iter().position(|name| name == output)
    }
}

fn tensors(Segmentation { instances, size, profile, .. }: &Segmentation, permit: &Permit) -> Result<Vec<Tensor>> {
    let count = instances.len();
    let corners = instances.iter().flat_map(|found| [found.rect.x1, found.rect.y1, found.rect.x2, found.rect.y2]);
    let scores = instances.iter().map(|found| found.confidence);
    let class_ids = instances.iter().map(|found| found.class_id as i32);
    let class_names = instances.iter().map(|found| found.class_name(&profile.names));
    let masks = instances.iter().filter_map(|found| found.mask.as_ref());
    let masks = masks.map(|mask| to_json(&masks::rle(mask, *size, permit)?)).collect::<Result<Vec<_>>>()?;
    Ok(vec![
        Tensor::from_vec("boxes", vec![count, 4], corners.collect())?,
        Tensor::from_vec("scores", vec![count], scores.collect())?,
        Tensor::from_vec("class_ids", vec![count], class_ids.collect())?,
        Tensor::from_strings("class_names", vec![count], class_names)?,
        Tensor::from_strings(MASKS, vec![masks.len()], masks)?,
    ])
}
