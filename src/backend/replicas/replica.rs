//! One of several servers with the same models, and how it has been doing.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::backend::interface::{Backend, Call, Description, ModelId, Reply, TritonDocument};
use crate::error::{Code, Error, Result};

pub struct Replica {
    /// Its address, for messages.
    label: String,
    backend: Arc<dyn Backend>,
    /// How long it may stay silent before it counts as hung.
    timeout: Duration,
    /// The names of the models that it was last seen to serve.
    serving: Mutex<HashSet<String>>,
    in_flight: AtomicUsize,
    /// How many inferences it has answered.
    answered: AtomicU64,
    /// Told when it has gone silent, so that calls to it need not wait for their deadline.
    hung: Notify,
}

impl Replica {
    pub fn new(label: String, backend: Arc<dyn Backend>, timeout: Duration) -> Self {
        Self {
            label,
            backend,
            timeout,
            serving: Mutex::default(),
            in_flight: 0.into(),
            answered: 0.into(),
            hung: Notify::new(),
        }
    }

    pub fn serves(&self, model: &ModelId) -> bool {
        self.serving.lock().contains(&model.name)
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    pub fn set_serving(&self, model: &ModelId, serves: bool) {
        if serves {
            self.serving.lock().insert(model.name.clone())
        } else {
            self.serving.lock().remove(&model.name)
        };
    }

    pub async fn describe(&self, model: &ModelId) -> Result<Description> {
        let answered = self.answered.load(Relaxed);
        match timeout(self.timeout, self.backend.describe(model)).await {
            Ok(Err(error)) if error.code == Code::DeadlineExceeded => {}
            Ok(description) => return description,
            Err(_) => {}
        }
        self.backend.reconnect();
        if self.answered.load(Relaxed) > answered {
            return Err(Code::DeadlineExceeded.because(format!("the backend at {self} is too busy to answer")));
        }
        self.hung.notify_waiters();
        Err(self.silence())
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
        tokio::select! {
            reply = self.backend.infer(call) => reply.inspect(|_| _ = self.answered.fetch_add(1, Relaxed)),
            () = self.hung.notified() => Err(self.silence()),
        }
    }

    pub async fn triton_json(&self, model: &ModelId, document: TritonDocument) -> Result<serde_json::Value> {
        let late = |_| Err(Code::DeadlineExceeded.because("the backend gave no answer (--backend-timeout)"));
        timeout(self.timeout, self.backend.triton_json(model, document)).await.unwrap_or_else(late)
    }

    pub async fn close(&self) {
        _ = timeout(self.timeout, self.backend.close()).await;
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
