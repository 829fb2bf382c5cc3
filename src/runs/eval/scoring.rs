//! One version of one model, run on the labelled pictures.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::stream;

use crate::error::{Code, Result, unreadable};
use crate::evaluation::{ClassMap, Match, Matcher, Scoreboard, Scores, Truth, WorstPicture};
use crate::formats::picture::small_overlay;
use crate::models::Profile;
use crate::options::Options;
use crate::pipeline::{Input, Needs, Outcome, Pipeline, Prepare, RetryPolicy, Runner, Sink, Source};
use crate::runs::journal::Console;
use crate::storage;
use crate::vision::{Fonts, Size};

/// COCO's tools count so many instances of each class in a picture.
const COCO_MOST_PER_CLASS: usize = 100;

pub struct Scorer {
    pipeline: Arc<Pipeline>,
    pub options: Options,
    /// The model as it was when the run began.
    profile: Arc<Profile>,
    truth: Arc<Truth>,
    matcher: Matcher,
}

/// One of the truth's pictures, by its place among them.
pub struct Labelled {
    truth: Arc<Truth>,
    number: usize,
}

pub struct Matched {
    /// Each has its class among the labels.
    matches: Vec<(usize, Match)>,
    version: String,
}

/// A picture that fails is named in the log, and is left out of the scores.
struct Scoring<'a> {
    scoreboard: Scoreboard<'a>,
    version: String,
    console: &'a dyn Console,
}

/// Makes a small overlay of a picture, and gives the picture's own size with it.
struct Illustrator(Arc<Fonts>);

impl Scorer {
    pub async fn new(pipeline: &Arc<Pipeline>, options: Options, truth: &Arc<Truth>) -> anyhow::Result<Arc<Self>> {
        let model = pipeline.catalog.find(options.model.as_deref())?;
        let retry = RetryPolicy::for_long_run(&pipeline.limits);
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
        Ok(Arc::new(Self { pipeline: Arc::clone(pipeline), options, profile, truth: Arc::clone(truth), matcher }))
    }

    pub async fn scores(self: &Arc<Self>, console: &dyn Console) -> Result<Scores> {
        let count = self.truth.pictures.len();
        let pictures = stream::iter((0..count).map(|number| self.picture(number)));
        let scoreboard = Scoreboard::new(&self.truth, &self.matcher);
        let mut scoring = Scoring { scoreboard, version: String::new(), console };
        console.begin_progress("pictures", Box::new(move || count));
        let Ok(()) = self.runner(self.options.clone())?.run_all(pictures, Arc::clone(self), &mut scoring).await;
        console.end_progress();
        Ok(scoring.scoreboard.scores(
            self.options.model.clone().unwrap_or_default(),
            scoring.version,
            self.options.conf,
        ))
    }

    /// They are run again, because nothing of them has been kept.
    pub async fn worst_pictures(&self, scores: &Scores, fonts: &Arc<Fonts>) -> Result<Vec<WorstPicture>> {
        let runner = self.runner(Options { conf: scores.overall.best.conf as f32, ..self.options.clone() })?;
        let illustrator = Arc::new(Illustrator(Arc::clone(fonts)));
        let mut worst = Vec::new();
        for &mistakes in &scores.worst {
            let picture = Arc::new(self.picture(mistakes.picture));
            let (jpeg, size) = Arc::clone(&runner).run_one(picture, Arc::clone(&illustrator)).await?;
            worst.push(WorstPicture { mistakes, size, jpeg });
        }
        Ok(worst)
    }

    fn runner(&self, options: Options) -> Result<Arc<Runner>> {
        Runner::open(&self.pipeline, options, RetryPolicy::for_long_run(&self.pipeline.limits), "eval")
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
        storage::open(&self.truth.pictures[self.number].path).map(Input::File).map_err(unreadable)
    }
}

impl Prepare<Labelled> for Scorer {
    type Output = Matched;

    const WARNS_OF_TRUNCATION: bool = false;

    fn needs(&self) -> Needs {
        Needs { masks: self.matcher.with_masks, pixels: false }
    }

    async fn prepare(self: Arc<Self>, picture: Arc<Labelled>, outcome: Outcome) -> Result<Matched> {
        let Outcome { segmentation: found, permit, .. } = outcome;
        if found.profile.description != self.profile.description {
            return Err(Code::UnsupportedModel.because("the backend has changed the model since the run began"));
        }
        let matching = move |_: &_| {
            let labels = &self.truth.pictures[picture.number];
            let matches = self.matcher.matches(picture.number as u32, labels, found.size, &found.instances)?;
            Ok(Matched { matches, version: found.version.clone() })
        };
        permit.on_worker(matching).await
    }
}

impl Sink<Labelled, Matched> for Scoring<'_> {
    type Error = Infallible;

    async fn accept(&mut self, picture: &Labelled, result: Result<Matched>) -> Result<(), Infallible> {
        match result {
            Ok(Matched { matches, version }) => {
                self.scoreboard.add(picture.number, matches);
                self.version = version;
            }
            Err(error) => tracing::error!("{:?} is left out: {error}", picture.name()),
        }
        self.console.advance();
        Ok(())
    }
}

impl Prepare<Labelled> for Illustrator {
    type Output = (Vec<u8>, Size);

    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: true }
    }

    async fn prepare(self: Arc<Self>, _: Arc<Labelled>, outcome: Outcome) -> Result<Self::Output> {
        let size = outcome.segmentation.size;
        Ok((small_overlay(outcome, Arc::clone(&self.0)).await?, size))
    }
}
