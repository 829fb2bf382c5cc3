//! One version of one model, run on the labelled pictures.

use std::fs::File;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Code, Result};
use crate::evaluation::{ClassMap, Exhibit, Judge, Scoreboard, Scores, Truth};
use crate::formats;
use crate::models::{Model, Profile};
use crate::options::Options;
use crate::pipeline::{Input, Job, Needs, Outcome, Patience, Pipeline, unreadable};
use crate::vision::Fonts;

/// COCO's tools count so many instances of each class in a picture.
const COCO_MOST_PER_CLASS: usize = 100;

pub struct Contender {
    pipeline: Arc<Pipeline>,
    pub options: Options,
    /// The model as it was when the run began.
    profile: Arc<Profile>,
    patience: Patience,
    truth: Arc<Truth>,
    judge: Judge,
}

impl Contender {
    pub async fn new(
        pipeline: &Arc<Pipeline>,
        model: &Model,
        options: Options,
        truth: &Arc<Truth>,
    ) -> anyhow::Result<Self> {
        let patience = Patience::new(pipeline.limits.backend_wait);
        patience.until_ready(model).await?;
        let profile = model.profile(options.version.as_deref()).await?;
        let filter = profile.filter(&options, false)?;
        let is_chosen = |class_id| filter.admits(class_id, f32::MAX);
        let classes = ClassMap::new(truth, &profile.names, (!options.classes.is_empty()).then_some(&is_chosen as _))?;
        let is_for_crowds = options.max_det > Options::default().max_det;
        let most_per_class = if is_for_crowds { options.max_det } else { COCO_MOST_PER_CLASS };
        if truth.most_of_one_class() > most_per_class {
            tracing::warn!(
                "a picture has over {most_per_class} labels of one class, and no more count; raise --max-det"
            );
        }
        let judge = Judge { classes, with_masks: profile.has_masks() && truth.has_masks(), most_per_class };
        let options = Options { model: Some(model.name.clone()), ..options };
        Ok(Self { pipeline: Arc::clone(pipeline), options, profile, patience, truth: Arc::clone(truth), judge })
    }

    /// A picture that fails is named in the log, and is left out of the scores.
    pub async fn scores(self: &Arc<Self>) -> anyhow::Result<Scores> {
        let job = Arc::new(Job::open(&self.pipeline, self.options.clone())?);
        let judge = |number: usize| {
            let (this, job) = (Arc::clone(self), Arc::clone(&job));
            tokio::spawn(async move {
                let needs = Needs { masks: this.judge.with_masks, pixels: false };
                let Outcome { segmentation: found, permit, .. } = this.run(&job, number, needs).await?;
                let verdicts = move |_: &_| {
                    let verdicts = this.judge.verdicts(
                        number as u32,
                        &this.truth.pictures[number],
                        found.size,
                        &found.instances,
                    )?;
                    Ok((verdicts, found.version.clone(), found.warnings.clone()))
                };
                permit.on_worker(verdicts).await
            })
        };
        let count = self.truth.pictures.len();
        let progress = ProgressBar::new(count as u64)
            .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} pictures, {eta} left")?);
        let mut results = stream::iter(0..count).map(judge).buffered(self.pipeline.limits.running).enumerate();
        let mut scoreboard = Scoreboard::new(&self.truth, &self.judge);
        let mut version = String::new();
        let mut warned = std::collections::HashSet::new();
        while let Some((number, result)) = results.next().await {
            match result? {
                Ok((verdicts, answered_by, warnings)) => {
                    scoreboard.add(number, verdicts);
                    version = answered_by;
                    for warning in warnings.into_iter().filter(|warning| warned.insert(warning.code)) {
                        tracing::warn!("{}", warning.message);
                    }
                }
                Err(error) => tracing::error!("{:?} is left out: {error}", self.truth.pictures[number].path),
            }
            progress.inc(1);
        }
        progress.finish_and_clear();
        Ok(scoreboard.scores(self.options.model.clone().unwrap_or_default(), version, self.options.conf))
    }

    /// The worst pictures are run again, because nothing of them has been kept.
    pub async fn exhibits(&self, scores: &Scores, fonts: &Arc<Fonts>) -> Result<Vec<Exhibit>> {
        let options = Options { conf: scores.overall.best.conf as f32, ..self.options.clone() };
        let job = Job::open(&self.pipeline, options)?;
        let mut exhibits = Vec::new();
        for &mistakes in &scores.worst {
            let outcome = self.run(&job, mistakes.picture, Needs { masks: true, pixels: true }).await?;
            let size = outcome.segmentation.size;
            exhibits.push(Exhibit { mistakes, size, jpeg: formats::small_overlay(outcome, Arc::clone(fonts)).await? });
        }
        Ok(exhibits)
    }

    async fn run(&self, job: &Job, number: usize, needs: Needs) -> Result<Outcome> {
        let attempt = || async {
            let file = File::open(&self.truth.pictures[number].path).map_err(unreadable)?;
            job.run(Input::File(file), needs, "eval").await
        };
        let outcome = self.patience.persist(attempt).await?;
        if outcome.segmentation.profile.description != self.profile.description {
            return Err(Code::UnsupportedModel.because("the backend has changed the model since the run began"));
        }
        Ok(outcome)
    }
}
