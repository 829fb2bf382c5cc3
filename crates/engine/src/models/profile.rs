//! What seggate has worked out about one version of a model.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use seggate_vision::digest::sha256;
use seggate_vision::error::{Code, Result};
use seggate_vision::setting::Setting;
use seggate_vision::tensor::{DataType, Tensor, TensorSpec};
use seggate_vision::{
    self, Filter, Head, Hints, InputFormat, Layout, MAX_MERGED, PixelAspect, Placement, Resize, Size, Standardisation,
    Window,
};

use super::classes::Classes;
use super::groups::Grouping;
use super::metadata::ExportMetadata;
use super::overrides::Overrides;
use super::trial::{self, ProfileError, Trial, TrialRun};
use crate::backend::{Backend, Description, ModelId, RequestedOutput};
use crate::options::{ClassConf, MaxDet, Options};

/// The strides to try if a model states none, and fails at the size that was asked for.
const USUAL_STRIDES: [u32; 2] = [32, 64];
/// Every model with free sides runs at this size.
const SMALL_INPUT: Size = Size::new(640, 640);

#[derive(Debug)]
pub struct Profile {
    pub description: Arc<Description>,
    /// Eight digits that change with the weights, as far as the backend shows it, and with the class names.
    pub revision: String,
    pub input: InputFormat,
    pub head: Box<dyn Head>,
    pub names: Classes,
    /// The sides of the model's input must be multiples of the stride.
    pub stride: u32,
    /// The head for replies with any number of rows and cells, if the layout allows those.
    pub any_size_head: Option<Box<dyn Head>>,
}

impl Profile {
    pub async fn learn(
        backend: &dyn Backend,
        model: ModelId,
        description: Description,
        overrides: &Overrides,
        trial_run: TrialRun,
    ) -> Result<Self, ProfileError> {
        let description = Arc::new(description);
        let metadata = description.metadata.as_deref().map(ExportMetadata::read).unwrap_or_default();
        metadata.check_task()?;
        let exported_count = metadata.names.iter().flatten().next().map(Vec::len);
        let hints = Hints {
            layout: description.layout.or(overrides.layout).or(metadata.layout),
            end_to_end: metadata.end_to_end,
            class_count: overrides.labels.as_ref().map(|labels| labels.count(exported_count)).or(exported_count),
            table_step: description.table_step,
        };

        let trial = Trial { backend, model, description: &description, run: trial_run };
        // A GPU has settled the size already, when it loaded the model.
        let asked_size = overrides.input_size.filter(|_| !description.is_on_gpu);
        let (first, others) = inputs(&description.inputs, asked_size, &metadata)?;
        if let Some(limit) = overrides.max_call_bytes.filter(|_| asked_size.is_some()) {
            check_memory(&trial, &first, hints, limit).await?;
        }
        let mut learned = find_head(&trial, first, hints).await;
        for input in others {
            if matches!(learned, Err(ProfileError::TrialFailed(_))) {
                learned = find_head(&trial, input, hints).await.or(learned);
            }
        }
        let (mut input, head) = learned?;
        if let Some(asked) = asked_size.filter(|&asked| asked != input.size) {
            tracing::warn!(
                "{} is rounded up to {}, a multiple of the model's stride",
                Setting("imgsz").with(asked),
                input.size
            );
        }
        input.standardisation =
            head.layout().is_standardised().then(|| metadata.standardisation.unwrap_or(Standardisation::IMAGENET));
        let names = Classes::of(&*head, overrides.labels.as_ref(), metadata.names)?;
        if head.layout() == Layout::Compact && head.score_output().is_none() && names.len() > 1 {
            tracing::warn!(
                "this compact model has only each box's best class, so multi_label and hiding find less; \
                 package it again"
            );
        }
        let stride = metadata.stride.unwrap_or_else(|| seggate_vision::stride_of(input.size, head.box_outputs()));
        let any_size_head = head.for_any_size();
        let revision = revision(&description, &names);
        Ok(Self { description, revision, input, head, names, stride, any_size_head })
    }

    /// Whether the model can be served with `resize=rect`.
    fn takes_rect(&self) -> bool {
        self.any_size_head.is_some() && (self.input.has_free_sides || self.description.takes_smaller_inputs)
    }

    pub fn has_masks(&self) -> bool {
        self.head.mask_output().is_some()
    }

    /// The outputs to fetch. If no masks are wanted, leaving the prototypes out saves a fifth of the reply.
    fn outputs(&self, with_masks: bool, with_scores: bool) -> impl Iterator<Item = &TensorSpec> {
        let masks = self.head.mask_output().filter(|_| with_masks);
        self.head.box_outputs().iter().chain(masks).chain(self.head.score_output().filter(|_| with_scores))
    }

    /// The most memory that one call's tensors take.
    pub fn call_bytes(&self, with_masks: bool) -> u64 {
        call_bytes(&self.input, self.outputs(with_masks, true))
    }

    /// The outputs to ask for in a call, in which they have the whole batch.
    pub fn requested_outputs(&self, filter: &Filter) -> Vec<RequestedOutput> {
        let request = |output: &TensorSpec| {
            let one_picture = RequestedOutput::from(output);
            let byte_size = one_picture.byte_size.and_then(|bytes| bytes.checked_mul(self.input.batch));
            RequestedOutput { byte_size, ..one_picture }
        };
        self.outputs(filter.mask_threshold.is_some(), filter.multi_label).map(request).collect()
    }

    /// The reply's first picture, without the blank ones that filled a fixed batch.
    pub fn first_picture(&self, reply: Vec<Tensor>) -> Vec<Tensor> {
        trial::first_picture(reply, &self.input)
    }

    pub fn placement(&self, window: Window, aspect: PixelAspect, options: &Options) -> Placement {
        let resize = self.resize(options);
        let placement = Placement::with_aspect(window, aspect, self.input.size, resize);
        if resize == Resize::Rect { placement.trimmed(self.stride) } else { placement }
    }

    /// The head that reads the reply for this placement.
    pub fn head_for(&self, placement: Placement) -> &dyn Head {
        let has_other_shapes = self.description.omits_rows || placement.input() != self.input.size;
        self.any_size_head.as_deref().filter(|_| has_other_shapes).unwrap_or(&*self.head)
    }

    fn resize(&self, options: &Options) -> Resize {
        match self.head.layout().resize().unwrap_or(options.resize) {
            // A GPU's sessions keep one shape, and another would cost far more than the padding that it saves.
            Resize::Rect if self.description.is_on_gpu => Resize::Letterbox,
            resize => resize,
        }
    }

    /// The options in this model's class ids. Fails if they name a class that it lacks, or do not suit its input.
    pub fn filter(&self, options: &Options, with_masks: bool) -> Result<Filter> {
        if self.resize(options) == Resize::Rect && !self.takes_rect() {
            return Err(Code::BadOption.because(format!(
                "resize: rect needs a model with free sides, and this one takes only {} (export it with dynamic=True, \
                or give --resize rect to `seggate package --compact`)",
                self.input.size
            )));
        }
        let grouping = Grouping::new(&self.names, &options.group)?;
        let other_classes = if options.classes.is_empty() { options.conf } else { f32::INFINITY };
        let mut thresholds = Vec::new();
        let mut change = |ids: Vec<usize>, new: &dyn Fn(f32) -> f32| {
            for id in ids {
                thresholds.resize(thresholds.len().max(id + 1), other_classes);
                thresholds[id] = new(thresholds[id]);
            }
        };
        for class in self.names.rejoin(&options.classes).into_iter().collect::<BTreeSet<_>>() {
            change(grouping.ids_of(&class, "classes")?, &|_| options.conf);
        }
        for ClassConf { class, conf } in &options.class_conf {
            // A class that `classes` leaves out stays out.
            change(grouping.ids_of(class, "class_conf")?, &|old| if old.is_finite() { *conf } else { old });
        }
        Ok(Filter {
            thresholds,
            other_classes,
            piece_threshold: None,
            iou: options.iou,
            agnostic: options.agnostic,
            multi_label: options.multi_label,
            refine: options.refine,
            max_detections: options.max_det.count(),
            max_merged: match options.max_det {
                MaxDet::EachWindow(_) => MAX_MERGED,
                MaxDet::InAll(count) => count,
            },
            hides: options.hides(),
            mask_threshold: with_masks.then_some(options.mask_threshold),
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {}, classes: {}", self.head.name(), self.input.size, self.names.len())
    }
}

fn revision(Description { digest, versions, metadata, .. }: &Description, names: &[String]) -> String {
    let facts = serde_json::json!([digest, versions, metadata, names]);
    format!("{:.8}", sha256(facts.to_string().as_bytes()).unwrap_or_default())
}

/// The model's input, and the same at the other sizes to try if it cannot run at that one.
fn inputs(
    listed: &[TensorSpec],
    asked: Option<Size>,
    metadata: &ExportMetadata,
) -> Result<(InputFormat, Vec<InputFormat>)> {
    // MLServer and KServe list only what their operator has declared. Every YOLO exporter uses this.
    let usual = [TensorSpec::new("images", DataType::Fp32, &[1, 3, -1, -1])];
    let at = |size: Option<Size>| InputFormat::recognise(if listed.is_empty() { &usual } else { listed }, size);
    let refuse = |expected: &str| {
        let found = listed.iter().map(TensorSpec::to_string).collect::<Vec<_>>().join(", ");
        Code::UnsupportedModel.because(format!("the model does not fit: found {found}, but expected {expected}"))
    };
    if listed.iter().any(|input| input.name == "orig_target_sizes") {
        return Err(Code::UnsupportedModel.because(
            "the model takes orig_target_sizes beside the picture, as D-FINE, DEIM and the original RT-DETR do; seggate \
             does not serve those, but serves RT-DETR as Ultralytics exports it, and RF-DETR",
        ));
    }
    let input = at(asked.or(metadata.input_size)).ok_or_else(|| refuse(InputFormat::EXPECTED))?;
    let Some(asked) = asked else { return Ok((input, Vec::new())) };
    if input.size != asked {
        return Err(refuse(&format!("an input that takes {asked} ({})", Setting("imgsz"))));
    }
    let rounded = |stride: u32| at(Some(asked.rounded_up(stride))).filter(|input| input.size != asked);
    Ok(match metadata.stride {
        Some(stride) => (rounded(stride).unwrap_or(input), Vec::new()),
        None => (input, USUAL_STRIDES.into_iter().filter_map(rounded).collect()),
    })
}

fn call_bytes<'a>(input: &InputFormat, outputs: impl Iterator<Item = &'a TensorSpec>) -> u64 {
    let elements = outputs.map(TensorSpec::elements).fold(3 * input.size.pixels(), u64::saturating_add);
    // Each element is counted as FP32, and twice, because it also lies in a transport buffer.
    elements.saturating_mul(8 * input.batch as u64)
}

/// Refuses a large input with which no request could ever be admitted. A trial run at that size would itself take
/// gigabytes, so one at a small size is scaled up.
async fn check_memory(trial: &Trial<'_>, input: &InputFormat, hints: Hints, limit: u64) -> Result<()> {
    let scale = input.size.pixels() as f64 / SMALL_INPUT.pixels() as f64;
    if scale < 4.0 {
        return Ok(());
    }
    let small =
        InputFormat::recognise(&trial.description.inputs, Some(SMALL_INPUT)).filter(|small| small.size == SMALL_INPUT);
    let Some(small) = small else { return Ok(()) };
    let Ok((small, head)) = find_head(trial, small, hints).await else { return Ok(()) };
    let needed = (call_bytes(&small, head.box_outputs().iter()) as f64 * scale) as u64;
    if needed <= limit {
        return Ok(());
    }
    Err(Code::UnsupportedModel.because(format!(
        "{} needs {} MiB for each picture where {} leaves {}; for large pictures use {}",
        Setting("imgsz").with(input.size),
        needed >> 20,
        Setting("max_memory_mib"),
        limit >> 20,
        Setting("tile").with("auto")
    )))
}

/// Models of poses and rotated boxes have a detector's shapes, so a trial run must show their values. A model with a
/// mask output cannot be one of those, and skips the trial.
async fn find_head(
    trial: &Trial<'_>,
    input: InputFormat,
    hints: Hints,
) -> Result<(InputFormat, Box<dyn Head>), ProfileError> {
    let by_shape =
        trial.described_outputs(&input).map(|outputs| seggate_vision::recognise(input.size, &outputs, hints, None));
    let head = match by_shape {
        Some(Ok(head)) if head.mask_output().is_some() && trial.run == TrialRun::IfNeeded => head,
        _ => match (trial.run(&input).await, by_shape) {
            (Ok(reply), _) => {
                let outputs: Vec<TensorSpec> = reply.iter().map(Tensor::spec).collect();
                seggate_vision::recognise(input.size, &outputs, hints, Some(&reply))?
            }
            // The shapes are known, so a model that cannot run just now is still served.
            (Err(ProfileError::TrialFailed(_)), Some(by_shape)) => by_shape?,
            (Err(why), _) => return Err(why),
        },
    };
    Ok((input, head))
}
