//! The one loop behind every way in: pictures from any source go through the model together, and reach a sink in order.

use std::pin::pin;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use seggate_vision::codec::Header;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::geo::Sidecars;
use seggate_vision::warning::{self, Warning};
use seggate_vision::{Instance, Size};
use tokio_util::task::AbortOnDropHandle;

use super::admission::QueueSlot;
use super::input::{Extent, Input, Kind, Loaded};
use super::memory::{Needs, drawing_bytes};
use super::outcome::Outcome;
use super::permit::Permit;
use super::request::ModelRequest;
use super::retry::RetryPolicy;
use super::segmenter::Segmenter;
use crate::models::{Profile, Revision, demo_note};
use crate::options::{Delivery, Format, Masks, Options};
use crate::tasks::{blocking, stopped};

/// Where one picture comes from: an upload, a file, an address or a video.
pub trait Source: Send + Sync + 'static {
    /// The picture's name for its user. The name may reach the log, so it holds no secret.
    fn name(&self) -> String;

    /// Opens the picture. Each retry opens it again.
    fn open(&self) -> impl Future<Output = Result<Input>> + Send;

    /// The sidecar files that georeference the picture, describe its bands and mask it.
    fn sidecars(&self) -> impl Future<Output = Result<Sidecars>> + Send {
        async { Ok(Sidecars::default()) }
    }
}

/// What is made of each picture while it has its permit. It runs for several pictures at once, and again on a retry.
pub trait Prepare<S>: Send + Sync + 'static {
    type Output: Send + 'static;

    /// Whether a picture that a cap has cut gets a warning. Thresholds that are low on purpose reach a cap as a rule.
    const WARNS_OF_TRUNCATION: bool = true;

    fn needs(&self) -> Needs;

    /// Runs before the source is opened. If it gives an output, the picture is neither read nor segmented.
    fn before(&self, _: &S) -> impl Future<Output = Result<Option<Self::Output>>> + Send {
        async { Ok(None) }
    }

    /// What an earlier run has made of this file, if that spares the model its work.
    fn existing(&self, _: &S, _: &Loaded) -> impl Future<Output = Result<Option<Self::Output>>> + Send {
        async { Ok(None) }
    }

    fn prepare(self: Arc<Self>, source: Arc<S>, outcome: Outcome) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Takes the results in the order of their sources. It holds no permit, so it may wait for a disk or a client.
pub trait Sink<S, T> {
    /// An error from the sink ends the run. A picture's error ends it only if the sink returns that error.
    type Error;

    async fn accept(&mut self, source: &S, result: Result<T>) -> Result<(), Self::Error>;
}

pub struct Runner {
    pub(super) request: ModelRequest,
    /// One request for each further model, whose instances are added to those of `request`.
    other_requests: Vec<ModelRequest>,
    pub(super) retry: RetryPolicy,
    /// The model whose classes every picture must have, if the results are added up.
    expected: OnceLock<Arc<Profile>>,
    /// The model that has answered the latest picture.
    answered_by: Mutex<Option<Arc<Profile>>>,
    /// The first warning of each kind so far.
    warnings: Arc<Mutex<Vec<Warning>>>,
}

impl Runner {
    /// Fails at once if the queue is full, unless the work is a job's.
    pub fn open(
        segmenter: &Arc<Segmenter>,
        options: Options,
        retry: RetryPolicy,
        request_id: &str,
    ) -> Result<Arc<Self>> {
        Self::with_other_models(segmenter, options, &[], retry, request_id)
    }

    /// Each picture also gets what `others` find. Their instances have no class names, so this is for hiding.
    pub fn with_other_models(
        segmenter: &Arc<Segmenter>,
        options: Options,
        others: &[Options],
        retry: RetryPolicy,
        request_id: &str,
    ) -> Result<Arc<Self>> {
        let open = |options: Options| {
            let slot = if retry.is_job { QueueSlot::Job.into() } else { segmenter.admission.join_queue()? };
            ModelRequest::in_slot(segmenter, slot, options, request_id)
        };
        let other_requests = others.iter().cloned().map(open).collect::<Result<_>>()?;
        Ok(Arc::new(Self {
            request: open(options)?,
            other_requests,
            retry,
            expected: OnceLock::new(),
            answered_by: Mutex::default(),
            warnings: Arc::default(),
        }))
    }

    /// For another pass of a command over the same pictures. It does not repeat this one's warnings.
    pub fn with_options(&self, options: Options) -> Result<Arc<Self>> {
        let request = ModelRequest::open(&self.request.segmenter, options, &self.request.request_id)?;
        let retry = RetryPolicy::for_long_run(&self.request.segmenter.limits);
        Ok(Arc::new(Self {
            request,
            other_requests: Vec::new(),
            retry,
            expected: OnceLock::new(),
            answered_by: Mutex::default(),
            warnings: Arc::clone(&self.warnings),
        }))
    }

    /// Makes a picture fail if the backend has meanwhile swapped this model for one with other classes. Datasets, maps
    /// and counts would otherwise get the wrong names.
    pub fn expect_classes_of(&self, profile: &Arc<Profile>) {
        _ = self.expected.set(Arc::clone(profile));
    }

    /// Has this revision of a model's file answer, in place of the one that is there at the first picture.
    pub fn keep(&self, revision: Revision) {
        self.request.keep(revision);
    }

    /// The name of the revision that has answered the latest picture. Only a model server may use several for one run.
    pub fn revision(&self) -> Option<String> {
        self.answered_by.lock().as_ref().map(|profile| profile.revision.clone())
    }

    /// Dropping the future abandons the pictures that are under way.
    pub async fn run_all<S: Source, P: Prepare<S>, K: Sink<S, P::Output>>(
        self: &Arc<Self>,
        sources: impl Stream<Item = S>,
        prepare: Arc<P>,
        sink: &mut K,
    ) -> Result<(), K::Error> {
        self.run_at_most(self.request.segmenter.limits.pictures_in_flight(), sources, prepare, sink).await
    }

    pub(super) async fn run_at_most<S: Source, P: Prepare<S>, K: Sink<S, P::Output>>(
        self: &Arc<Self>,
        in_flight: usize,
        sources: impl Stream<Item = S>,
        prepare: Arc<P>,
        sink: &mut K,
    ) -> Result<(), K::Error> {
        let mut results = pin!(Arc::clone(self).results(in_flight, sources, prepare));
        while let Some((source, result)) = results.next().await {
            sink.accept(&source, result).await?;
        }
        Ok(())
    }

    /// Each source with its result, in order. Up to `in_flight` pictures are under way at once.
    pub(super) fn results<S: Source, P: Prepare<S>>(
        self: Arc<Self>,
        in_flight: usize,
        sources: impl Stream<Item = S>,
        prepare: Arc<P>,
    ) -> impl Stream<Item = (Arc<S>, Result<P::Output>)> {
        let start = move |source: S| {
            let source = Arc::new(source);
            let picture = Arc::clone(&self).run_one(Arc::clone(&source), Arc::clone(&prepare));
            // As a task of its own, a picture goes on while the sink waits.
            let task = AbortOnDropHandle::new(self.request.segmenter.spawn(picture));
            async { (source, task.await.unwrap_or_else(|cause| Err(stopped(cause)))) }
        };
        sources.map(start).buffered(in_flight)
    }

    pub async fn run_one<S: Source, P: Prepare<S>>(
        self: Arc<Self>,
        source: Arc<S>,
        prepare: Arc<P>,
    ) -> Result<P::Output> {
        self.retry.retry(|| self.attempt(&source, &prepare)).await
    }

    /// A permit to draw on a picture of this size, which has given its own permit back.
    pub async fn drawing_permit(&self, size: Size) -> Result<Arc<Permit>> {
        self.retry.retry(|| self.request.admit(drawing_bytes(size))).await
    }

    /// The first warning of each kind that its pictures have had, for a result with no place for each picture's own.
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.lock().clone()
    }

    async fn attempt<S: Source, P: Prepare<S>>(&self, source: &Arc<S>, prepare: &Arc<P>) -> Result<P::Output> {
        if let Some(output) = prepare.before(source).await? {
            return Ok(output);
        }
        // Load the file first, so that a bad file is reported at once, even if the queue is long or the backend is away.
        let file = self.load(&**source, prepare.needs()).await?;
        if let Some(output) = prepare.existing(source, &file).await? {
            return Ok(output);
        }
        let mut outcome = self.segment(&file, prepare.needs()).await?;
        if self.expected.get().is_some_and(|expected| *expected.names != *outcome.segmentation.profile.names) {
            let why = "the model's classes have changed since the run began, and its results have one list of them";
            return Err(Code::UnsupportedModel.because(why));
        }
        *self.answered_by.lock() = Some(Arc::clone(&outcome.segmentation.profile));
        if P::WARNS_OF_TRUNCATION {
            Arc::make_mut(&mut outcome.segmentation).warn_if_truncated();
        }
        if self.request.options.hides() && self.request.model.is_demo {
            let message = format!("Nothing real has been hidden. {}", demo_note());
            Arc::make_mut(&mut outcome.segmentation).warnings.push(Warning { code: "demo_model", message });
        }
        self.note_warnings(&**source, outcome.segmentation.warnings.clone());
        Arc::clone(prepare).prepare(Arc::clone(source), outcome).await
    }

    async fn load(&self, source: &impl Source, needs: Needs) -> Result<Loaded> {
        let segmenter = &self.request.segmenter;
        let with_advice = |error| with_advice_for_rasters(error, &self.request.options);
        let input = source.open().await?;
        if let Input::File(file) = &input
            && segmenter.limits.check_body(file.length()).is_err()
        {
            let file = Arc::clone(file);
            if let Some(extent) = blocking(move || Extent::of_raster(&*file)).await? {
                self.refuse_if_too_large(extent, Kind::Picture, needs).await.map_err(with_advice)?;
            }
        }
        let mut file = input.load(segmenter).await?;
        let keeps_place = self.request.options.keeps_place();
        if keeps_place || file.is_tiff() {
            file = file.with_sidecars(source.sidecars().await?, keeps_place, segmenter).await?;
        }
        if matches!(Kind::of(&file), Kind::Picture | Kind::Map) {
            let checked = self.refuse_if_too_large(file.extent(), Kind::of(&file), needs).await;
            let is_raster = || Header::of_raster(&file.bytes()).is_some();
            checked.map_err(|error| if is_raster() { with_advice(error) } else { error })?;
        }
        Ok(file)
    }

    /// The model is asked only for a picture that is refused anyway, so that the refusal can name all its reasons.
    async fn refuse_if_too_large(&self, extent: Extent, kind: Kind, needs: Needs) -> Result<()> {
        if self.request.planner().check_limits(extent, kind, needs, None).is_ok() {
            return Ok(());
        }
        self.request.planner().check_limits(extent, kind, needs, self.request.profile().await.ok().as_deref())
    }

    /// The models take turns, because a picture that held one permit while it waited for another could deadlock.
    async fn segment(&self, file: &Loaded, needs: Needs) -> Result<Outcome> {
        let mut by_others = Vec::new();
        for request in &self.other_requests {
            by_others.push(request.run(file, Needs { pixels: false, ..needs }).await?.segmentation);
        }
        let mut counts = None;
        if let Some(counting) = self.request.for_counting().filter(|request| !request.options.zone.is_empty()) {
            counts = counting.run(file, Needs { masks: false, pixels: false }).await?.segmentation.counts.clone();
        }
        let mut outcome = self.request.run(file, needs).await?;
        if counts.is_some() {
            Arc::make_mut(&mut outcome.segmentation).counts = counts;
        }
        for (found, place) in by_others.into_iter().zip(1..) {
            outcome.permit.count_mask(found.instances.iter().map(Instance::byte_size).sum())?;
            Arc::make_mut(&mut outcome.segmentation).add_from(place, Arc::unwrap_or_clone(found));
        }
        Ok(outcome)
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &ModelRequest> {
        std::iter::once(&self.request).chain(&self.other_requests)
    }

    pub(super) fn note_warnings(&self, source: &impl Source, warnings: impl IntoIterator<Item = Warning>) {
        for Warning { code, message } in warning::add_new(&mut self.warnings.lock(), warnings) {
            tracing::warn!(request_id = self.request.request_id, code, "{:?}: {message}", source.name());
        }
    }
}

impl Options {
    /// How these options must change to suit a raster, which is never whole in memory, and nor are its masks.
    pub fn changes_for_rasters(&self) -> Vec<String> {
        let has_format = matches!((self.format, self.masks), (Format::Geojson, _) | (Format::Json, Masks::None));
        let changes = [
            (!has_format).then(|| "with format=geojson".into()),
            self.render.redacts().then(|| format!("without render={}", self.render)),
            (!self.zone.is_empty()).then(|| "without a zone".into()),
            (self.overlay == Delivery::Inline).then(|| "without overlay=inline".into()),
        ];
        changes.into_iter().flatten().collect()
    }
}

fn with_advice_for_rasters(error: Error, options: &Options) -> Error {
    let changes = options.changes_for_rasters();
    let condition = if changes.is_empty() { String::new() } else { changes.join(" and ") + ", " };
    error.code.because(format!("{error}; {condition}`seggate predict` and /jobs take a TIFF of any size"))
}

impl Source for Bytes {
    fn name(&self) -> String {
        "a picture".into()
    }

    async fn open(&self) -> Result<Input> {
        Ok(Input::Bytes(self.clone()))
    }
}
