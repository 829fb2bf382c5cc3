//! The steps: calibrate, rank the layers, choose those that stay in float, and judge the result.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::ensure;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use seggate_vision::tensor::Tensor;
use seggate_vision::{InputFormat, Instance, Layout};

use super::agreement::{Agreement, LOWEST_CONFIDENCE};
use super::pictures::{self, PictureSets};
use super::runnable::{Runnable, call_with, load_quietly};
use crate::backend::{Device, Engine, Hardware};
use crate::models::{Overrides, ProfileError};
use crate::onnx::Onnx;
use crate::onnx::int8::{Calibration, Layer, Network, Statistics};
use crate::tasks::blocking;

/// The shares of the float network's time that may stay in float. The first that reaches [`GOOD_AGREEMENT`] is taken.
const FLOAT_BUDGETS: [f64; 4] = [0.02, 0.08, 0.2, 0.4];
const GOOD_AGREEMENT: f32 = 0.85;
const LEAST_AGREEMENT: f32 = 0.8;
/// Two timings of one model can differ by nearly this much.
const LEAST_SPEED_UP: f64 = 1.05;
/// With fewer objects in a set of pictures, agreement on them would say little.
const FEWEST_OBJECTS: usize = 5;

pub trait Progress: Sync {
    fn begin(&self, stage: &'static str, steps: usize);

    fn advance(&self);
}

pub struct Quantiser<'a> {
    /// It runs each picture on one core, as a busy server does.
    engine: Engine,
    overrides: Overrides,
    progress: &'a dyn Progress,
}

/// An int8 model, and how it compares with the float one on pictures that had no part in making it.
pub struct Quantised {
    pub model: Onnx,
    pub int8_layers: usize,
    pub float_layers: usize,
    pub checked_pictures: usize,
    /// From 0 to 1.
    pub agreement: f32,
    /// The mean time for a picture on one core.
    pub float_time: Duration,
    pub int8_time: Duration,
}

impl Quantised {
    pub fn speed_up(&self) -> f64 {
        self.float_time.div_duration_f64(self.int8_time)
    }

    /// Fails with the reason why the float model is the better one to serve.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.agreement >= LEAST_AGREEMENT,
            "the int8 model disagrees with the float model, and {:.0}% is the least agreement that is accepted",
            100.0 * LEAST_AGREEMENT
        );
        ensure!(self.speed_up() >= LEAST_SPEED_UP, "the int8 model is no faster on this machine");
        Ok(())
    }
}

/// A picture, and what the float model finds in it.
struct Reference {
    input: Tensor,
    found: Vec<Instance>,
}

impl<'a> Quantiser<'a> {
    pub fn new(onnxruntime: Option<&Path>, overrides: Overrides, progress: &'a dyn Progress) -> anyhow::Result<Self> {
        let hardware = Hardware { device: Device::Cpu, threads: Some(NonZeroUsize::MIN), is_half: false };
        Ok(Self { engine: Engine::onnx_runtime(onnxruntime, hardware)?, overrides, progress })
    }

    pub async fn run(&self, model: &Onnx, files: Vec<PathBuf>) -> anyhow::Result<Quantised> {
        let network = Network::of(model.clone());
        // A layout that is not covered is the first thing to know, since no other export would help.
        let float = match self.load_as_served(model).await {
            Err(why) if matches!(why.downcast_ref(), Some(ProfileError::Refused(_))) => return Err(why),
            float => float,
        };
        if let Ok(float) = &float {
            check_layout(float.profile.head.layout())?;
        }
        let (network, float) = (network?, float?);
        let input = float.profile.input.clone();
        ensure!(input.batch == 1, "it takes {} pictures at once; export it with a batch of 1", input.batch);
        let sets = blocking(move || PictureSets::deal(files, &input)).await??;

        let references = try_join_all(sets.ranking.iter().map(|file| reference(&float, file))).await?;
        check_objects(references.iter().map(|reference| reference.found.len()).sum(), references.len())?;
        let calibration = self.calibrate(network, &sets.calibration, &float.profile.input).await?;
        let ranked = self.rank(&calibration, &references).await?;
        let int8_layers = self.choose(&calibration, &ranked, &references).await?;
        let counts = [int8_layers.len(), ranked.len() - int8_layers.len()];
        self.judge(calibration.quantised(&int8_layers)?, counts, &float, &sets.check).await
    }

    async fn calibrate(&self, network: Network, files: &[PathBuf], input: &InputFormat) -> anyhow::Result<Calibration> {
        self.progress.begin("calibrating", files.len());
        let observer = network.observer();
        let backend = load_quietly(&self.engine.for_trials(), &observer).await?;
        let observe = async |file: &PathBuf| {
            let mut call = call_with(read(file, input).await?);
            call.outputs = observer.outputs().iter().map(Into::into).collect();
            anyhow::Ok(backend.infer(call).await?.outputs)
        };
        // All maps of one picture take hundreds of megabytes, so only the next is made while these are counted.
        let mut pictures = pin!(stream::iter(files).map(observe).buffered(2));
        let mut observed: HashMap<String, Statistics> = HashMap::new();
        while let Some(maps) = pictures.try_next().await? {
            maps.iter().try_for_each(|map| observed.entry(map.name().into()).or_default().add(map))?;
            self.progress.advance();
        }
        Ok(Calibration::new(network, observed))
    }

    /// Quantises each layer alone. The layers that lose most agreement for the time that they save come first.
    async fn rank(&self, calibration: &Calibration, references: &[Reference]) -> anyhow::Result<Vec<Layer>> {
        let layers = &calibration.network.layers;
        self.progress.begin("trying each layer", layers.len());
        let harm = async |&layer: &Layer| {
            let agreement = self.agreement(&calibration.quantised(&[layer])?, references).await?;
            self.progress.advance();
            anyhow::Ok((f64::from(1.0 - agreement) / calibration.cost(layer), layer))
        };
        // One model loads, which takes a single core, while the one before it runs.
        let mut harms: Vec<(f64, Layer)> = stream::iter(layers).map(harm).buffered(2).try_collect().await?;
        harms.sort_by(|one, other| other.0.total_cmp(&one.0));
        Ok(harms.into_iter().map(|(_, layer)| layer).collect())
    }

    /// The layers to quantise: all but as few of the worst as it takes.
    async fn choose(
        &self,
        calibration: &Calibration,
        ranked: &[Layer],
        references: &[Reference],
    ) -> anyhow::Result<Vec<Layer>> {
        self.progress.begin("choosing the layers that stay in float", FLOAT_BUDGETS.len());
        let whole_cost: f64 = ranked.iter().map(|&layer| calibration.cost(layer)).sum();
        let mut int8_layers = Vec::new();
        for budget in FLOAT_BUDGETS {
            let mut spent = 0.0;
            let is_over_budget = |&layer: &Layer| {
                spent += calibration.cost(layer);
                spent > budget * whole_cost
            };
            int8_layers = ranked.iter().copied().filter(is_over_budget).collect();
            let agreement = self.agreement(&calibration.quantised(&int8_layers)?, references).await?;
            tracing::debug!(
                "with {} layers in float, the agreement is {agreement:.3}",
                ranked.len() - int8_layers.len()
            );
            self.progress.advance();
            if agreement >= GOOD_AGREEMENT {
                break;
            }
        }
        Ok(int8_layers)
    }

    /// The two models take turns, so that a busy spell on the machine falls on both.
    async fn judge(
        &self,
        model: Onnx,
        [int8_layers, float_layers]: [usize; 2],
        float: &Runnable,
        files: &[PathBuf],
    ) -> anyhow::Result<Quantised> {
        self.progress.begin("checking the result", files.len());
        let int8 = self.load_as_served(&model).await?;
        let (mut agreements, mut objects) = (Vec::new(), 0);
        let [mut float_time, mut int8_time] = [Duration::ZERO; 2];
        for file in files {
            let Reference { input, found } = reference(float, file).await?;
            agreements.push(Agreement::between(&found, &int8.find(input.clone(), LOWEST_CONFIDENCE).await?));
            objects += found.len();
            float_time += float.time(&input).await?.div_f64(files.len() as f64);
            int8_time += int8.time(&input).await?.div_f64(files.len() as f64);
            self.progress.advance();
        }
        check_objects(objects, files.len())?;
        let agreement = agreements.into_iter().sum::<Agreement>().share();
        Ok(Quantised {
            model,
            int8_layers,
            float_layers,
            checked_pictures: files.len(),
            agreement,
            float_time,
            int8_time,
        })
    }

    async fn agreement(&self, model: &Onnx, references: &[Reference]) -> anyhow::Result<f32> {
        let runnable = self.load_as_served(model).await?;
        let compare = async |Reference { input, found }: &Reference| {
            anyhow::Ok(Agreement::between(found, &runnable.find(input.clone(), LOWEST_CONFIDENCE).await?))
        };
        Ok(try_join_all(references.iter().map(compare)).await?.into_iter().sum::<Agreement>().share())
    }

    async fn load_as_served(&self, model: &Onnx) -> anyhow::Result<Runnable> {
        Runnable::load(&self.engine.clone().rewriting_graphs(), model, &self.overrides).await
    }
}

fn check_layout(layout: Layout) -> anyhow::Result<()> {
    ensure!(layout != Layout::Compact, "it is a compact model; quantise its export, and then package the result");
    let is_yolo =
        matches!(layout, Layout::YoloV5 | Layout::YoloV7 | Layout::YoloV7EndToEnd | Layout::YoloV8 | Layout::EndToEnd);
    ensure!(is_yolo, "only YOLO models can be quantised, and its layout is {layout}");
    Ok(())
}

fn check_objects(objects: usize, pictures: usize) -> anyhow::Result<()> {
    ensure!(
        objects >= FEWEST_OBJECTS,
        "it finds {objects} objects in {pictures} of the pictures, which is too few to judge a result by; \
         give pictures like those that it will see"
    );
    Ok(())
}

async fn reference(float: &Runnable, file: &Path) -> anyhow::Result<Reference> {
    let input = read(file, &float.profile.input).await?;
    Ok(Reference { found: float.find(input.clone(), LOWEST_CONFIDENCE).await?, input })
}

async fn read(file: &Path, input: &InputFormat) -> anyhow::Result<Tensor> {
    let (file, input) = (file.to_owned(), input.clone());
    blocking(move || pictures::read(&file, &input)).await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_disagrees_or_is_no_faster_is_refused_with_that_cause() {
        let verdict = |agreement, int8_milliseconds| {
            let result = Quantised {
                model: Onnx::parse(include_bytes!("../../../../models/demo.onnx")[..].into()).unwrap(),
                int8_layers: 1,
                float_layers: 1,
                checked_pictures: 8,
                agreement,
                float_time: Duration::from_millis(100),
                int8_time: Duration::from_millis(int8_milliseconds),
            };
            result.check().map_err(|why| why.to_string())
        };
        assert_eq!(verdict(0.9, 60), Ok(()));
        assert!(verdict(0.7, 60).unwrap_err().contains("disagrees"));
        assert!(verdict(0.9, 99).unwrap_err().contains("no faster"));
    }
}
