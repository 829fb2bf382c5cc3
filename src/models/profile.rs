//! What seggate has worked out about one version of a model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::classes::Classes;
use super::metadata::ExportMetadata;
use super::overrides::Overrides;
use crate::backend::{Backend, Call, Description, ModelId};
use crate::error::{Code, Error, Result};
use crate::options::{ClassConf, Options};
use crate::tensor::{DataType, Tensor, TensorSpec};
use crate::vision::{self, Filter, Head, Hints, InputFormat, Size};
use crate::warning::Warning;

/// A model's first run can be slow, and this may be it.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Profile {
    pub description: Arc<Description>,
    pub input: InputFormat,
    pub head: Box<dyn Head>,
    pub names: Classes,
    /// Doubts about the way in which the model is read. Every reply carries them.
    pub warnings: Vec<Warning>,
}

/// Why no profile could be worked out.
#[derive(Debug, thiserror::Error)]
pub enum Unlearned {
    /// The model or the operator's settings must change first.
    #[error(transparent)]
    Refused(#[from] Error),
    #[error(transparent)]
    TrialFailed(Error),
    /// The backend went away before its trial run.
    #[error(transparent)]
    NoAnswer(Error),
}

impl Profile {
    pub async fn learn(
        backend: &dyn Backend,
        model: ModelId,
        description: Description,
        overrides: &Overrides,
    ) -> Result<Self, Unlearned> {
        let description = Arc::new(description);
        let metadata = description.metadata.as_deref().map(ExportMetadata::read).unwrap_or_default();
        // Their outputs have a detector's shape, and their points and angles would be read as class scores.
        if let Some(task @ ("pose" | "obb")) = metadata.task.as_deref() {
            return Err(Code::UnsupportedModel
                .because(format!("the model's task is {task}, not detect or segment"))
                .into());
        }
        let input = input(&description.inputs, overrides.input_size, metadata.input_size)?;
        let outputs = output_shapes(backend, model, &description, &input).await?;

        let given_names = overrides.labels.as_ref().or(metadata.names.iter().flatten().next());
        let hints =
            Hints { layout: overrides.layout, end_to_end: metadata.end_to_end, class_count: given_names.map(Vec::len) };
        let head = vision::recognise(input.size, &outputs, hints).map_err(|expected| refuse(&outputs, &expected))?;
        let names = class_names(head.class_count(), overrides.labels.as_deref(), metadata.names)?;
        Ok(Self { description, input, head, names: Classes::new(names), warnings: Vec::new() })
    }

    pub fn has_masks(&self) -> bool {
        self.head.mask_output().is_some()
    }

    /// The outputs to ask for. Without masks, the prototypes are a fifth of the reply that need not travel.
    pub fn outputs(&self, with_masks: bool) -> impl Iterator<Item = &TensorSpec> {
        self.head.box_outputs().iter().chain(self.head.mask_output().filter(|_| with_masks))
    }

    /// The options in this model's class ids. Fails if they name a class that it lacks.
    pub fn filter(&self, options: &Options, with_masks: bool) -> Result<Filter> {
        let other_classes = if options.classes.is_empty() { options.conf } else { f32::INFINITY };
        let mut thresholds = Vec::new();
        let mut change = |ids: Vec<usize>, new: &dyn Fn(f32) -> f32| {
            for id in ids {
                thresholds.resize(thresholds.len().max(id + 1), other_classes);
                thresholds[id] = new(thresholds[id]);
            }
        };
        for class in &options.classes {
            change(self.names.ids_of(class, "classes")?, &|_| options.conf);
        }
        for ClassConf { class, conf } in &options.class_conf {
            // A class that `classes` leaves out stays out.
            change(self.names.ids_of(class, "class_conf")?, &|old| if old.is_finite() { *conf } else { old });
        }
        Ok(Filter {
            thresholds,
            other_classes,
            iou: options.iou,
            agnostic: options.agnostic,
            max_detections: options.max_det,
            mask_threshold: with_masks.then_some(options.mask_threshold),
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Size { width, height } = self.input.size;
        write!(f, "{}, {width}x{height}, classes: {}", self.head.name(), self.names.len())
    }
}

/// `asked` is the operator's size, which must hold, and `exported` the model's own.
fn input(listed: &[TensorSpec], asked: Option<Size>, exported: Option<Size>) -> Result<InputFormat> {
    // MLServer and KServe list only what their operator has declared. Every YOLO exporter uses this.
    let usual = [TensorSpec::new("images", DataType::Fp32, &[1, 3, -1, -1])];
    let input = InputFormat::recognise(if listed.is_empty() { &usual } else { listed }, asked.or(exported));
    let input = input.ok_or_else(|| refuse(listed, InputFormat::EXPECTED))?;
    match asked {
        Some(size) if size != input.size => {
            Err(refuse(listed, &format!("an input that takes {}x{} (--imgsz)", size.width, size.height)))
        }
        _ => Ok(input),
    }
}

/// The outputs for one picture. Where the description leaves an axis free, a trial run settles it.
async fn output_shapes(
    backend: &dyn Backend,
    model: ModelId,
    description: &Arc<Description>,
    input: &InputFormat,
) -> Result<Vec<TensorSpec>, Unlearned> {
    let mut outputs = description.outputs.clone();
    for batch in outputs.iter_mut().filter_map(|output| output.shape.first_mut()) {
        batch.get_or_insert(1);
    }
    if !outputs.is_empty() && outputs.iter().all(|output| !output.shape.is_empty() && !output.shape.contains(&None)) {
        return Ok(outputs);
    }
    let call = Call {
        expects: Some(Arc::clone(description)),
        inputs: vec![input.blank()?],
        outputs: outputs.iter().filter(|output| output.is_float() || output.is_integer()).map(Into::into).collect(),
        ..Call::new(model, "trial", Instant::now() + TRIAL_TIMEOUT)
    };
    let reply = backend.infer(call).await.map_err(|error| match error.code {
        Code::ModelRefused | Code::ModelFailed => {
            let Size { width, height } = input.size;
            let why = format!("a trial run at {width}x{height} (--imgsz) failed: {error}");
            Unlearned::TrialFailed(Code::UnsupportedModel.because(why))
        }
        Code::BackendUnavailable | Code::ModelNotFound => Unlearned::NoAnswer(error),
        _ => Unlearned::TrialFailed(error),
    })?;
    Ok(reply.outputs.iter().map(Tensor::spec).collect())
}

/// `count` is the number of classes, if the layout shows it.
fn class_names(
    count: Option<usize>,
    labels: Option<&[String]>,
    own: Option<Result<Vec<String>, String>>,
) -> Result<Vec<String>> {
    let fits = |names: &[String]| count.is_none_or(|count| count == names.len());
    let mismatch = |names: usize| format!("has {names} class names, but the model has {} classes", count.unwrap_or(0));
    match (labels, own) {
        (Some(labels), _) if fits(labels) => return Ok(labels.to_vec()),
        (Some(labels), _) => return Err(Code::UnsupportedModel.because(format!("--labels {}", mismatch(labels.len())))),
        (None, Some(Ok(names))) if fits(&names) => return Ok(names),
        (None, Some(Ok(names))) => tracing::warn!("the model's metadata {}; use --labels", mismatch(names.len())),
        (None, Some(Err(why))) => tracing::warn!("the model's metadata gives no class names: {why}; use --labels"),
        (None, None) => tracing::info!("the model has no class names, so ids stand in; --labels gives names"),
    }
    Ok((0..count.unwrap_or(0)).map(|id| id.to_string()).collect())
}

fn refuse(found: &[TensorSpec], expected: &str) -> Error {
    let found = found.iter().map(TensorSpec::to_string).collect::<Vec<_>>().join(", ");
    Code::UnsupportedModel.because(format!("the model does not fit: found {found}, but expected {expected}"))
}
