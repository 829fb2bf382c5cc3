//! The copies of a loaded model, as a backend. Each runs one picture at a time, and together they use all cores.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::lazy::LazyModel;
use super::session::Session;
use crate::backend::interface::{Backend, Call, Demand, Description, ModelId, Reply};
use crate::error::{Code, Result};
use crate::tensor::Tensor;

/// A file has no versions, so it is reported as version 1, like the first on a model server.
pub const VERSION: &str = "1";

pub enum Worker {
    Whole(Box<dyn Session>),
    Lazy(LazyModel),
}

impl Worker {
    fn run(&mut self, input: &Tensor, outputs: &[String], demand: Option<&dyn Demand>) -> anyhow::Result<Vec<Tensor>> {
        match self {
            Self::Whole(session) => session.run(input, outputs),
            Self::Lazy(model) => model.run(input, outputs, demand),
        }
    }
}

pub struct Pool {
    description: Description,
    idle: Arc<Mutex<Vec<Worker>>>,
    /// One permit for each worker.
    turns: Arc<Semaphore>,
}

impl Pool {
    pub fn new(description: Description, workers: Vec<Worker>) -> Self {
        Self { description, turns: Arc::new(Semaphore::new(workers.len())), idle: Arc::new(Mutex::new(workers)) }
    }
}

#[async_trait::async_trait]
impl Backend for Pool {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        match model.version.as_deref() {
            None | Some(VERSION) => Ok(self.description.clone()),
            Some(other) => {
                Err(Code::ModelNotFound.because(format!("no version {other:?}: a file is version {VERSION}")))
            }
        }
    }

    async fn infer(&self, call: Call) -> Result<Reply> {
        let Ok([input]) = <[Tensor; 1]>::try_from(call.inputs) else {
            return Err(Code::ModelRefused.because("a model in this process takes one input"));
        };
        let mut names: Vec<String> = call.outputs.into_iter().map(|wanted| wanted.name).collect();
        if names.is_empty() {
            names.extend(self.description.outputs.iter().map(|output| output.name.clone()));
        }
        let turn = Arc::clone(&self.turns).acquire_owned().await;
        let idle = Arc::clone(&self.idle);
        let run = move || {
            let _held_until_the_worker_is_back = turn;
            let mut worker = idle.lock().pop().context("no worker is idle")?;
            // The panic is caught, so that the worker returns to the pool and each permit still has one.
            let outputs = catch_unwind(AssertUnwindSafe(|| worker.run(&input, &names, call.demand.as_deref())));
            idle.lock().push(worker);
            outputs.ok().context("the engine panicked")?
        };
        let outputs = tokio::task::spawn_blocking(run).await?;
        let outputs = outputs.map_err(|cause| Code::BadBackendReply.because(format!("the model failed: {cause:#}")))?;
        Ok(Reply { version: VERSION.into(), outputs, ..Reply::default() })
    }
}
