//! What seggate has worked out about one version of a model.

use std::time::Duration;

use super::options::ClassConf;
use super::{Options, names};
use crate::backend::{Backend, Call, Description};
use crate::error::{Code, Result};
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::{Filter, Input, Layout};

/// A model's first run can be slow, and this may be it.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Profile {
    pub description: Description,
    pub input: Input,
    pub layout: Box<dyn Layout>,
    /// By class id; one for every class.
    pub names: Vec<String>,
}

impl Profile {
    pub async fn learn(
        backend: &dyn Backend,
        version: Option<&str>,
        description: Description,
        labels: Option<&[String]>,
    ) -> Result<Self> {
        let input =
            Input::recognise(&description.inputs).ok_or_else(|| refuse(&description.inputs, Input::EXPECTED))?;
        let outputs = output_shapes(backend, version, &description, &input).await?;
        let layout = <dyn Layout>::recognise(input.size, &outputs);
        let layout = layout.ok_or_else(|| refuse(&outputs, &<dyn Layout>::expected()))?;
        let names = class_names(layout.class_count(), labels, description.metadata.as_deref())?;
        Ok(Self { description, input, layout, names })
    }

    pub fn filter(&self, options: &Options) -> Result<Filter> {
        let unlisted = if options.classes.is_empty() { options.conf } else { f32::INFINITY };
        let mut thresholds = vec![unlisted; self.names.len()];
        for class in &options.classes {
            self.ids_of(class, "classes")?.into_iter().for_each(|id| thresholds[id] = options.conf);
        }
        for ClassConf { class, conf } in &options.class_conf {
            // A class that `classes` leaves out stays out.
            self.ids_of(class, "class_conf")?.into_iter().for_each(|id| {
                if thresholds[id].is_finite() {
                    thresholds[id] = *conf
                }
            });
        }
        Ok(Filter { thresholds, iou: options.iou, agnostic: options.agnostic, max_detections: options.max_det })
    }

    /// A name may stand for several ids. It wins over an id, for models whose classes are digits.
    fn ids_of(&self, class: &str, option: &str) -> Result<Vec<usize>> {
        let ids_where = |matches: &dyn Fn(usize, &str) -> bool| {
            let ids: Vec<usize> = (0..self.names.len()).filter(|&id| matches(id, &self.names[id])).collect();
            (!ids.is_empty()).then_some(ids)
        };
        let lowercase = class.to_lowercase();
        ids_where(&|_, name| name == class)
            .or_else(|| ids_where(&|_, name| name.to_lowercase() == lowercase))
            .or_else(|| ids_where(&|id, _| class.parse() == Ok(id)))
            .ok_or_else(|| {
                let advice = format!("ids go from 0 to {}, and /models lists the names", self.names.len() - 1);
                Code::BadOption.because(format!("{option}: the model has no class {class:?}; {advice}"))
            })
    }
}

/// The outputs for one picture. Where the description leaves an axis free, a trial run settles it.
async fn output_shapes(
    backend: &dyn Backend,
    version: Option<&str>,
    description: &Description,
    input: &Input,
) -> Result<Vec<TensorSpec>> {
    let mut outputs = description.outputs.clone();
    for batch in outputs.iter_mut().filter_map(|output| output.shape.first_mut()) {
        batch.get_or_insert(1);
    }
    if outputs.iter().all(|output| !output.shape.is_empty() && !output.shape.contains(&None)) {
        return Ok(outputs);
    }
    let outputs = outputs.into_iter().filter(TensorSpec::is_float).map(|output| output.name).collect();
    let deadline = tokio::time::Instant::now() + TRIAL_TIMEOUT;
    let call =
        Call { id: "trial".into(), version: version.map(str::to_owned), input: input.blank()?, outputs, deadline };
    Ok(backend.infer(call).await?.outputs.iter().map(Tensor::spec).collect())
}

fn class_names(count: usize, labels: Option<&[String]>, metadata: Option<&str>) -> Result<Vec<String>> {
    let mismatch = |names: usize| format!("has {names} class names, but the model has {count} classes");
    match (labels, metadata.map(names::from_metadata)) {
        (Some(labels), _) if labels.len() == count => return Ok(labels.to_vec()),
        (Some(labels), _) => return Err(Code::UnsupportedModel.because(format!("--labels {}", mismatch(labels.len())))),
        (None, Some(Ok(names))) if names.len() == count => return Ok(names),
        (None, Some(Ok(names))) => tracing::warn!("the model's metadata {}; use --labels", mismatch(names.len())),
        (None, Some(Err(why))) => tracing::warn!("the model's metadata gives no class names: {why}; use --labels"),
        (None, None) => tracing::info!("the model has no class names, so ids stand in; --labels gives names"),
    }
    Ok((0..count).map(|id| id.to_string()).collect())
}

fn refuse(found: &[TensorSpec], expected: &str) -> crate::error::Error {
    let found = found.iter().map(TensorSpec::to_string).collect::<Vec<_>>().join(", ");
    Code::UnsupportedModel.because(format!("the model does not fit: expected {expected}, but found {found}"))
}
