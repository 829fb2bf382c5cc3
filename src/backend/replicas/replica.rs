//! One of several servers with the same models, and how it has been doing.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use crate::backend::interface::{Backend, Call, Description, ModelId, Reply, TritonDocument};
use crate::backend::versions;
use crate::error::{Code, Error, Result};

/// How many versions of models a replica's state is kept for.
const MAX_SIGHTINGS: usize = 1024;
/// A server that is silent while it works may be so for this many timeouts. By default that is a request's deadline.
const BUSY_TIMEOUTS: u32 = 10;

pub enum Fitness {
    Fit,
    /// It is tried only after the fit ones.
    Doubtful,
    /// It is never tried, for this reason.
    Unfit(Error),
}

/// What a replica last said about one version of a model.
struct Sighting {
    answer: Result<Description>,
    /// Whether a call has found it unavailable since then.
    has_failed_since: bool,
    at: Instant,
}

pub struct Replica {
    /// Its address, for messages.
    label: String,
    backend: Arc<dyn Backend>,
    /// How long it may stay silent before it counts as hung.
    timeout: Duration,
    /// Each version of each model has its own state.
    sightings: Mutex<HashMap<ModelId, Sighting>>,
    in_flight: AtomicUsize,
    /// How many inferences it has answered.
    answered: AtomicU64,
    /// When it last answered a check or an inference.
    last_heard: Mutex<Instant>,
    /// Told when it has gone silent, so that calls to it need not wait for their deadline.
    hung: Notify,
}

impl Replica {
    pub fn new(label: String, backend: Arc<dyn Backend>, timeout: Duration) -> Self {
        Self {
            label,
            backend,
            timeout,
            sightings: Mutex::default(),
            in_flight: 0.into(),
            answered: 0.into(),
            last_heard: Mutex::new(Instant::now()),
            hung: Notify::new(),
        }
    }

    /// Whether it can take a call, by what it last said about that version of the model.
    pub fn fitness(&self, call: &Call) -> Fitness {
        let Some(expected) = &call.expects else {
            return if self.described(&call.model).is_some() { Fitness::Fit } else { Fitness::Doubtful };
        };
        match self.sightings.lock().get(&call.model) {
            Some(Sighting { answer: Ok(own), has_failed_since, .. }) if own.is_alike(expected) => {
                if *has_failed_since {
                    Fitness::Doubtful
                } else {
                    Fitness::Fit
                }
            }
            Some(Sighting { answer: Err(error), .. }) => Fitness::Unfit(error.clone()),
            _ => Fitness::Unfit(self.has_another_model()),
        }
    }

    /// What it said at its last check, if it had the model then.
    pub fn described(&self, model: &ModelId) -> Option<Description> {
        self.sightings.lock().get(model)?.answer.clone().ok()
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    /// Asks it about the model, and remembers the answer unless it was too busy to give one.
    pub async fn describe(&self, model: &ModelId) -> Result<Description> {
        let mut answer = self.ask(model).await;
        // One failed call must not take a model that was there out of service until the next check.
        if matches!(answer, Ok(Err(_))) && self.described(model).is_some() {
            answer = self.ask(model).await;
        }
        let answer = answer.flatten();
        if !answer.as_ref().is_err_and(|error| error.code == Code::DeadlineExceeded) {
            self.remember(model, answer.clone());
        }
        answer
    }

    /// The inner result is the server's answer. The outer error is for a server that gave none in time.
    async fn ask(&self, model: &ModelId) -> Result<Result<Description>> {
        let answered = self.answered.load(Relaxed);
        match timeout(self.timeout, self.backend.describe(model)).await {
            Ok(Err(error)) if error.code == Code::DeadlineExceeded => {}
            Ok(answer) => {
                *self.last_heard.lock() = Instant::now();
                return Ok(answer);
            }
            Err(_) => {}
        }
        self.backend.reconnect();
        if self.answered.load(Relaxed) > answered || self.may_be_working() {
            return Err(Code::DeadlineExceeded.because(format!("the backend at {self} is too busy to answer")));
        }
        self.hung.notify_waiters();
        Err(self.silence())
    }

    /// Its work may be another gateway's, so the calls in flight from here do not tell.
    fn may_be_working(&self) -> bool {
        let patience = self.timeout.saturating_mul(BUSY_TIMEOUTS);
        self.backend.is_silent_while_busy() && self.last_heard.lock().elapsed() < patience
    }

    fn remember(&self, model: &ModelId, answer: Result<Description>) {
        let mut sightings = self.sightings.lock();
        // A client can name any number of versions, so only those that have been there are kept.
        if answer.is_err() && !sightings.contains_key(model) {
            return;
        }
        sightings.insert(model.clone(), Sighting { answer, has_failed_since: false, at: Instant::now() });
        if sightings.len() > MAX_SIGHTINGS {
            let oldest = sightings.values().map(|sighting| sighting.at).min();
            sightings.retain(|_, sighting| Some(sighting.at) != oldest);
        }
    }

    pub async fn infer(&self, call: Call) -> Result<Reply> {
        /// It also counts down when the caller gives up.
        struct InFlight<'a>(&'a AtomicUsize);
        impl Drop for InFlight<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Relaxed);
            }
        }
        self.in_flight.fetch_add(1, Relaxed);
        let _counted = InFlight(&self.in_flight);
        let reply = tokio::select! {
            reply = self.backend.infer(call.clone()) => reply,
            () = self.hung.notified() => Err(self.silence()),
        };
        match &reply {
            Ok(reply) => {
                self.answered.fetch_add(1, Relaxed);
                *self.last_heard.lock() = Instant::now();
                self.check_version(&call, &reply.version).await?;
            }
            Err(error) if error.code == Code::BackendUnavailable => {
                self.sightings.lock().entry(call.model).and_modify(|sighting| sighting.has_failed_since = true);
            }
            Err(_) => {}
        }
        reply
    }

    /// A version that has come or gone since the call was made leaves one that may have other class names behind the
    /// same tensors.
    async fn check_version(&self, call: &Call, version: &str) -> Result<()> {
        let (Some(expected), Some(known)) = (&call.expects, self.described(&call.model)) else { return Ok(()) };
        if version.is_empty() || known.versions.is_empty() {
            return Ok(());
        }
        let is_foreseen = match versions::answering(&call.model, &known.versions) {
            Some(foreseen) => version.parse() == Ok(foreseen),
            None => known.versions.iter().any(|listed| listed == version),
        };
        let current = if is_foreseen { known } else { self.describe(&call.model).await? };
        if current.is_alike(expected) {
            Ok(())
        } else {
            Err(Code::BadBackendReply.because(self.has_another_model().message))
        }
    }

    pub async fn triton_json(&self, model: &ModelId, document: TritonDocument) -> Result<serde_json::Value> {
        let late = |_| Err(Code::DeadlineExceeded.because("the backend gave no answer (--backend-timeout)"));
        timeout(self.timeout, self.backend.triton_json(model, document)).await.unwrap_or_else(late)
    }

    pub async fn close(&self) {
        _ = timeout(self.timeout, self.backend.close()).await;
    }

    fn has_another_model(&self) -> Error {
        Code::BackendUnavailable.because(format!("the backend at {self} has another model under this name"))
    }

    fn silence(&self) -> Error {
        Code::BackendUnavailable.because(format!("the backend at {self} has stopped answering (--backend-timeout)"))
    }
}

impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.label)
    }
}
