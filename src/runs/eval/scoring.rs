//! One version of one model, run on the labelled pictures.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, stream};
use seggate_engine::models::Profile;
use seggate_engine::options::Options;
use seggate_engine::pipeline::{Input, Needs, Outcome, Prepare, RetryPolicy, Runner, Segmenter, Sink, Source};
use seggate_vision::Fonts;
use seggate_vision::error::{Code, Result, unreadable};

use crate::evaluation::{ClassMap, Matched, Matcher, Overlay, Truth};
use crate::formats::picture::small_overlay;
use crate::runs::journal::Console;
use crate::storage::Location;

/// COCO's tools count so many instances of each class in a picture.
const COCO_MOST_PER_CLASS: usize = 100;

pub struct Scorer {
    runner: Arc<Runner>,
    pub options: Options,
    /// The model as it was when the run began.
    pub profile: Arc<Profile>,
    truth: Arc<Truth>,
    pub matcher: Matcher,
}

/// One of the truth's pictures, by its place among them.
pub struct Labelled {
    truth: Arc<Truth>,
    number: usize,
}

/// All of a model's matches.
pub struct Pass {
    /// There is one for each labelled picture, unless that has failed.
    pub matched: Vec<Option<Matched>>,
    pub version: String,
}

/// A picture that fails is named in the log, and is left out of the scores.
struct Scoring<'a> {
    pass: Pass,
    console: &'a dyn Console,
}

/// Makes a small overlay of a picture.
struct Illustrator(Arc<Fonts>);

/// Asks for all that the model finds, and makes nothing of it.
struct Discard {
    masks: bool,
}

impl Scorer {
    pub async fn new(segmenter: &Arc<Segmenter>, options: Options, truth: &Arc<Truth>) -> anyhow::Result<Arc<Self>> {
        let model = segmenter.catalog.find(options.model.as_deref())?;
        let retry = RetryPolicy::for_long_run(&segmenter.limits);
        let profile = retry.until_ready(model, options.version.as_deref()).await?;
        let filter = profile.filter(&options, false)?;
        let is_chosen = |class_id| filter.admits(class_id, f32::MAX);
        let classes = ClassMap::new(truth, &profile.names, (!options.classes.is_empty()).then_some(&is_chosen as _))?;
        let is_for_crowds = options.max_det.count() > Options::default().max_det.count();
        let most_per_class = if is_for_crowds { options.max_det.count() } else { COCO_MOST_PER_CLASS };
        if truth.most_of_one_class() > most_per_class {
            tracing::warn!(
                "a picture has over {most_per_class} labels of one class, and no more count; raise --max-det"
            );
        }
        let matcher = Matcher { classes, with_masks: profile.has_masks() && truth.has_masks(), most_per_class };
        let runner = Runner::open(segmenter, options.clone(), retry, "eval")?;
        Ok(Arc::new(Self { runner, options, profile, truth: Arc::clone(truth), matcher }))
    }

    /// Runs the model on all pictures, with this threshold.
    pub async fn pass(self: &Arc<Self>, conf: f32, console: &dyn Console) -> Result<Pass> {
        let count = self.truth.pictures.len();
        let pictures = stream::iter((0..count).map(|number| self.picture(number)));
        let mut scoring = Scoring { pass: Pass { matched: Vec::new(), version: String::new() }, console };
        console.begin_progress("pictures", std::future::ready(count).boxed());
        let Ok(()) = self.runner_at(conf)?.run_all(pictures, Arc::clone(self), &mut scoring).await;
        console.end_progress();
        Ok(scoring.pass)
    }

    /// How long each of these pictures takes alone at this threshold, from opening its file to its last mask.
    pub async fn time(&self, pictures: &[usize], conf: f32) -> Result<Vec<Duration>> {
        let runner = self.runner_at(conf)?;
        let discard = Arc::new(Discard { masks: self.profile.has_masks() });
        let mut times = Vec::new();
        // One run more comes first and does not count, because the caches still hold another model.
        for &picture in pictures.last().into_iter().chain(pictures) {
            let started = Instant::now();
            Arc::clone(&runner).run_one(self.picture(picture).into(), Arc::clone(&discard)).await?;
            times.push(started.elapsed());
        }
        Ok(times.into_iter().skip(1).collect())
    }

    /// The options that serve what was scored, at this threshold.
    pub fn serving(&self, conf: f32) -> Options {
        Options { conf, ..self.options.clone() }
    }

    /// The picture is run again, because nothing of it has been kept.
    pub async fn overlay(&self, picture: usize, conf: f32, fonts: &Arc<Fonts>) -> Result<Overlay> {
        self.runner_at(conf)?.run_one(self.picture(picture).into(), Illustrator(Arc::clone(fonts)).into()).await
    }

    fn runner_at(&self, conf: f32) -> Result<Arc<Runner>> {
        self.runner.with_options(self.serving(conf))
    }

    fn picture(&self, number: usize) -> Labelled {
        Labelled { truth: Arc::clone(&self.truth), number }
    }
}

impl Source for Labelled {
    fn name(&self) -> String {
        self.truth.pictures[self.number].path.display().to_string()
    }

    async fn open(&self) -> Result<Input> {
        Location::on_disk(&self.truth.pictures[self.number].path).open().await.map(Input::File).map_err(unreadable)
    }
}

impl Prepare<Labelled> for Scorer {
    /// With the version that has answered.
    type Output = (Matched, String);

    const WARNS_OF_TRUNCATION: bool = false;

    fn needs(&self) -> Needs {
        Needs { masks: self.matcher.with_masks, pixels: false }
    }

    async fn prepare(self: Arc<Self>, picture: Arc<Labelled>, outcome: Outcome) -> Result<Self::Output> {
        let Outcome { segmentation: found, permit, .. } = outcome;
        if found.profile.description != self.profile.description {
            return Err(Code::UnsupportedModel.because("the backend has changed the model since the run began"));
        }
        let matching = move |_: &_| {
            let labels = &self.truth.pictures[picture.number];
            let matches = self.matcher.matches(picture.number as u32, labels, found.size, &found.instances)?;
            Ok((matches, found.version.clone()))
        };
        permit.on_worker(matching).await
    }
}

impl Sink<Labelled, (Matched, String)> for Scoring<'_> {
    type Error = Infallible;

    async fn accept(&mut self, picture: &Labelled, result: Result<(Matched, String)>) -> Result<(), Infallible> {
        let result = result.inspect_err(|error| tracing::error!("{:?} is left out: {error}", picture.name()));
        let (matched, version) = result.ok().unzip();
        self.pass.matched.push(matched);
        if let Some(version) = version {
            self.pass.version = version;
        }
        self.console.advance();
        Ok(())
    }
}

impl Prepare<Labelled> for Discard {
    type Output = ();

    const WARNS_OF_TRUNCATION: bool = false;

    fn needs(&self) -> Needs {
        Needs { masks: self.masks, pixels: false }
    }

    async fn prepare(self: Arc<Self>, _: Arc<Labelled>, _: Outcome) -> Result<()> {
        Ok(())
    }
}

impl Prepare<Labelled> for Illustrator {
    type Output = Overlay;

    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: true }
    }

    async fn prepare(self: Arc<Self>, _: Arc<Labelled>, outcome: Outcome) -> Result<Self::Output> {
        let size = outcome.segmentation.size;
        Ok(Overlay { jpeg: small_overlay(outcome, Arc::clone(&self.0)).await?, size })
    }
}
