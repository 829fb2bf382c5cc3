//! One of several servers with the same models, and how it has been doing.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::Peer;
use super::address::Protocol;
use crate::backend::grpc::Grpc;
use crate::backend::rest::Rest;
use crate::backend::torchserve::TorchServe;
use crate::backend::{Backend, Call, Description, ModelId, Reply};
use crate::error::{Code, Error, Result};

pub struct Replica {
    pub peer: Peer,
    pub backend: Box<dyn Backend>,
    /// The names of the models that it was last seen to serve.
    serving: Mutex<HashSet<String>>,
    in_flight: AtomicUsize,
    /// How many inferences it has answered.
    answered: AtomicU64,
    /// Told when it has gone silent, so that calls to it need not wait for their deadline.
    hung: Notify,
}

impl Replica {
    pub fn new(peer: Peer) -> anyhow::Result<Self> {
        let backend: Box<dyn Backend> = match peer.address.protocol {
            Protocol::Grpc => Box::new(Grpc::new(peer.clone())?),
            Protocol::Rest => Box::new(Rest::new(peer.clone())?),
            Protocol::TorchServe => Box::new(TorchServe::new(peer.clone())?),
        };
        Ok(Self {
            peer,
            backend,
            serving: Mutex::default(),
            in_flight: 0.into(),
            answered: 0.into(),
            hung: Notify::new(),
        })
    }

    pub fn serves(&self, model: &ModelId) -> bool {
        self.serving().contains(&model.name)
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    /// Whether that is news.
    pub fn set_serving(&self, model: &ModelId, serves: bool) -> bool {
        if serves { self.serving().insert(model.name.clone()) } else { self.serving().remove(&model.name) }
    }

    pub async fn describe(&self, model: &ModelId) -> Result<Description> {
        let answered = self.answered.load(Relaxed);
        match tokio::time::timeout(self.peer.connection.timeout, self.backend.describe(model)).await {
            Ok(Err(error)) if error.code == Code::DeadlineExceeded => {}
            Ok(description) => return description,
            Err(_) => {}
        }
        self.backend.reconnect();
        if self.answered.load(Relaxed) > answered {
            return Err(Code::DeadlineExceeded.because(format!("the backend at {} is too busy to answer", self.peer)));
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

    fn silence(&self) -> Error {
        Code::BackendUnavailable
            .because(format!("the backend at {} has stopped answering (--backend-timeout)", self.peer))
    }

    fn serving(&self) -> MutexGuard<'_, HashSet<String>> {
        self.serving.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
