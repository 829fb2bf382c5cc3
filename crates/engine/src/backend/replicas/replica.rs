//! One of several servers with the same models, and how it has been doing.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::setting::Setting;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use crate::backend::interface::{Backend, Call, Description, ModelId, Reply, TritonDocument};
use crate::backend::versions;

/// How many versions of models a replica's state is kept for.
const MAX_CHECKS: usize = 1024;
/// A server that answers no checks while it works may stay silent for this many timeouts: 30 s by default.
const BUSY_TIMEOUTS: u32 = 10;

pub enum Health {
    Healthy,
    /// The replica is tried only after the healthy ones.
    Suspect,
    /// The replica is never tried, because of this error.
    Unhealthy(Error),
}

/// What a replica last said about one version of a model.
struct Check {
    answer: Result<Description>,
    /// Whether a call has found the model unavailable since the last check.
    has_failed_since: bool,
    at: Instant,
}

pub struct Replica {
    /// The replica's address, for messages.
    label: String,
    backend: Arc<dyn Backend>,
    /// How long the replica may stay silent before it counts as hung.
    timeout: Duration,
    /// Each version of each model has its own state.
    checks: Mutex<HashMap<ModelId, Check>>,
    in_flight: AtomicUsize,
    /// How many inferences the replica has answered.
    answered: AtomicU64,
    /// When the replica last answered a check or an inference.
    last_heard: Mutex<Instant>,
    /// Wakes the calls in flight when the replica stops answering, so that they need not wait for their deadline.
    hung: Notify,
}

impl Replica {
    pub fn new(label: String, backend: Arc<dyn Backend>, timeout: Duration) -> Self {
        Self {
            label,
            backend,
            timeout,
            checks: Mutex::default(),
            in_flight: 0.into(),
            answered: 0.into(),
            last_heard: Mutex::new(Instant::now()),
            hung: Notify::new(),
        }
    }

    /// Whether the replica can take a call, by what it last said about that version of the model.
    pub fn health(&self, call: &Call) -> Health {
        let Some(expected) = &call.expects else {
            return if self.described(&call.model).is_some() { Health::Healthy } else { Health::Suspect };
        };
        match self.checks.lock().get(&call.model) {
            Some(Check { answer: Ok(own), has_failed_since, .. }) if own.is_alike(expected) => {
                if *has_failed_since {
                    Health::Suspect
                } else {
                    Health::Healthy
                }
            }
            Some(Check { answer: Err(error), .. }) => Health::Unhealthy(error.clone()),
            _ => Health::Unhealthy(self.wrong_model_error()),
        }
    }

    /// The model's description at the last check, if the replica had the model then.
    pub fn described(&self, model: &ModelId) -> Option<Description> {
        self.checks.lock().get(model)?.answer.clone().ok()
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    /// Asks the replica about the model, and remembers the answer unless the replica was too busy to give one.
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
        Err(self.hung_error())
    }

    /// Whether the replica may be silent only because it is busy, perhaps with another gateway's calls.
    fn may_be_working(&self) -> bool {
        let longest_silence = self.timeout.saturating_mul(BUSY_TIMEOUTS);
        self.backend.is_silent_while_busy() && self.last_heard.lock().elapsed() < longest_silence
    }

    fn remember(&self, model: &ModelId, answer: Result<Description>) {
        let mut checks = self.checks.lock();
        // A client can name any number of versions, so only versions that the replica has served are kept.
        if answer.is_err() && !checks.contains_key(model) {
            return;
        }
        checks.insert(model.clone(), Check { answer, has_failed_since: false, at: Instant::now() });
        if checks.len() > MAX_CHECKS {
            let oldest = checks.values().map(|check| check.at).min();
            checks.retain(|_, check| Some(check.at) != oldest);
        }
    }

    pub async fn infer(&self, call: Call) -> Result<Reply> {
        /// Lowers the count when the call ends, even if the caller drops it.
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
            () = self.hung.notified() => Err(self.hung_error()),
        };
        match &reply {
            Ok(reply) => {
                self.answered.fetch_add(1, Relaxed);
                *self.last_heard.lock() = Instant::now();
                self.check_version(&call, &reply.version).await?;
            }
            Err(error) if error.code == Code::BackendUnavailable => {
                self.checks.lock().entry(call.model).and_modify(|check| check.has_failed_since = true);
            }
            Err(_) => {}
        }
        reply
    }

    /// Fails if the version that answered is not the model that the call expected. Versions come and go during a call,
    /// and two may have the same tensors but other class names.
    async fn check_version(&self, call: &Call, version: &str) -> Result<()> {
        let (Some(expected), Some(known)) = (&call.expects, self.described(&call.model)) else { return Ok(()) };
        if version.is_empty() || known.versions.is_empty() {
            return Ok(());
        }
        let is_predicted = match versions::answering(&call.model, &known.versions) {
            Some(predicted) => version.parse() == Ok(predicted),
            None => known.versions.iter().any(|listed| listed == version),
        };
        let current = if is_predicted { known } else { self.describe(&call.model).await? };
        if current.is_alike(expected) {
            Ok(())
        } else {
            Err(Code::BadBackendReply.because(self.wrong_model_error().message))
        }
    }

    pub async fn triton_json(&self, model: &ModelId, document: TritonDocument) -> Result<serde_json::Value> {
        let late = |_| {
            Err(Code::DeadlineExceeded.because(format!("the backend gave no answer ({})", Setting("backend_timeout"))))
        };
        timeout(self.timeout, self.backend.triton_json(model, document)).await.unwrap_or_else(late)
    }

    pub async fn close(&self) {
        _ = timeout(self.timeout, self.backend.close()).await;
    }

    fn wrong_model_error(&self) -> Error {
        Code::BackendUnavailable.because(format!("the backend at {self} has another model under this name"))
    }

    fn hung_error(&self) -> Error {
        Code::BackendUnavailable
            .because(format!("the backend at {self} has stopped answering ({})", Setting("backend_timeout")))
    }
}

impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.label)
    }
}
