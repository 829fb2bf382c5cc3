//! What seggate has worked out about one version of a model.

use std::time::Duration;

use super::exported::Exported;
use super::options::ClassConf;
use super::{Options, names};
use crate::backend::{Backend, Call, Description, ModelId};
use crate::error::{Code, Result};
use crate::tensor::{DataType, Parameters, Tensor, TensorSpec};
use crate::vision::{Family, Filter, Hints, Input, Layout, MAX_CLASSES, Size};

/// A model's first run can be slow, and this may be it.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

/// What the operator says in place of what would be worked out.
#[derive(Clone)]
pub struct Overrides {
    pub labels: Option<Vec<String>>,
    pub family: Option<Family>,
    pub input_size: Option<Size>,
}

#[derive(Debug)]
pub struct Profile {
    pub description: Description,
    pub input: Input,
    pub layout: Layout,
    /// By class id: one for every class, if the layout shows how many there are.
    pub names: Vec<String>,
}

impl Profile {
    pub async fn learn(
        backend: &dyn Backend,
        model: ModelId,
        description: Description,
        overrides: &Overrides,
    ) -> Result<Self> {
        let metadata = description.metadata.as_deref();
        let (exported, own_names) =
            (metadata.map(Exported::read).unwrap_or_default(), metadata.map(names::from_metadata));
        // Their outputs have a detector's shape, and their points and angles would be read as class scores.
        if let Some(task @ ("pose" | "obb")) = exported.task.as_deref() {
            return Err(Code::UnsupportedModel.because(format!("the model's task is {task}, not detect or segment")));
        }
        let input = input(&description.inputs, overrides.input_size, exported.input_size)?;
        let outputs = output_shapes(backend, model, &description, &input).await?;

        let given_names = overrides.labels.as_ref().or(own_names.as_ref().and_then(|names| names.as_ref().ok()));
        let hints =
            Hints { family: overrides.family, end_to_end: exported.end_to_end, class_count: given_names.map(Vec::len) };
        let layout = Layout::recognise(input.size, &outputs, hints).map_err(|expected| refuse(&outputs, &expected))?;
        let names = class_names(layout.class_count(), overrides.labels.as_deref(), own_names)?;
        Ok(Self { description, input, layout, names })
    }

    pub fn has_masks(&self) -> bool {
        self.layout.prototypes.is_some()
    }

    pub fn filter(&self, options: &Options) -> Result<Filter> {
        let other_classes = if options.classes.is_empty() { options.conf } else { f32::INFINITY };
        let mut thresholds = Vec::new();
        let mut change = |ids: Vec<usize>, new: &dyn Fn(f32) -> f32| {
            for id in ids {
                thresholds.resize(thresholds.len().max(id + 1), other_classes);
                thresholds[id] = new(thresholds[id]);
            }
        };
        for class in &options.classes {
            change(self.ids_of(class, "classes")?, &|_| options.conf);
        }
        for ClassConf { class, conf } in &options.class_conf {
            // A class that `classes` leaves out stays out.
            change(self.ids_of(class, "class_conf")?, &|old| if old.is_finite() { *conf } else { old });
        }
        let (iou, agnostic) = (options.iou, options.agnostic);
        Ok(Filter { thresholds, other_classes, iou, agnostic, max_detections: options.max_det })
    }

    /// A name may stand for several ids. It wins over an id, for models whose classes are digits.
    fn ids_of(&self, class: &str, option: &str) -> Result<Vec<usize>> {
        let ids_where = |matches: &dyn Fn(usize, &str) -> bool| {
            let ids: Vec<usize> = (0..self.names.len()).filter(|&id| matches(id, &self.names[id])).collect();
            (!ids.is_empty()).then_some(ids)
        };
        let (lowercase, count) =
            (class.to_lowercase(), if self.names.is_empty() { MAX_CLASSES } else { self.names.len() });
        ids_where(&|_, name| name == class)
            .or_else(|| ids_where(&|_, name| name.to_lowercase() == lowercase))
            .or_else(|| class.parse().ok().filter(|&id| id < count).map(|id| vec![id]))
            .ok_or_else(|| {
                let advice = format!("ids go from 0 to {}, and /models lists the names", count - 1);
                Code::BadOption.because(format!("{option}: the model has no class {class:?}; {advice}"))
            })
    }
}

/// `asked` is the operator's size, which must hold, and `exported` the model's own.
fn input(listed: &[TensorSpec], asked: Option<Size>, exported: Option<Size>) -> Result<Input> {
    // MLServer and KServe list only what their operator has declared. Every YOLO exporter uses this.
    let usual = [TensorSpec::new("images", DataType::Fp32, &[1, 3, -1, -1])];
    let input = Input::recognise(if listed.is_empty() { &usual } else { listed }, asked.or(exported));
    let input = input.ok_or_else(|| refuse(listed, Input::EXPECTED))?;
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
    description: &Description,
    input: &Input,
) -> Result<Vec<TensorSpec>> {
    let mut outputs = description.outputs.clone();
    for batch in outputs.iter_mut().filter_map(|output| output.shape.first_mut()) {
        batch.get_or_insert(1);
    }
    if !outputs.is_empty() && outputs.iter().all(|output| !output.shape.is_empty() && !output.shape.contains(&None)) {
        return Ok(outputs);
    }
    let call = Call {
        model,
        id: "trial".into(),
        parameters: Parameters::new(),
        inputs: vec![input.blank()?],
        outputs: outputs.iter().filter(|output| output.is_float() || output.is_integer()).map(Into::into).collect(),
        deadline: tokio::time::Instant::now() + TRIAL_TIMEOUT,
    };
    let reply = backend.infer(call).await.map_err(|error| match error.code {
        Code::ModelRefused | Code::ModelFailed => {
            let Size { width, height } = input.size;
            Code::UnsupportedModel.because(format!("a trial run at {width}x{height} (--imgsz) failed: {error}"))
        }
        _ => error,
    })?;
    Ok(reply.outputs.iter().map(Tensor::spec).collect())
}

/// `count` is the number of classes, if the layout shows it.
fn class_names(
    count: Option<usize>,
    labels: Option<&[String]>,
    own: Option<anyhow::Result<Vec<String>>>,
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

fn refuse(found: &[TensorSpec], expected: &str) -> crate::error::Error {
    let found = found.iter().map(TensorSpec::to_string).collect::<Vec<_>>().join(", ");
    Code::UnsupportedModel.because(format!("the model does not fit: found {found}, but expected {expected}"))
}
