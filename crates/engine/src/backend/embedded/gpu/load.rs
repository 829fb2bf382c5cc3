//! Opens a model's sessions on the GPUs: in the best form that works, and as many as the memory holds.

use std::sync::Arc;

use anyhow::Context;
use seggate_vision::tensor::Tensor;
use seggate_vision::{Head, InputFormat};

use super::batch_lane::BatchLane;
use super::plan::Plan;
use crate::backend::embedded::onnxruntime::{CudaSettings, Library};
use crate::backend::embedded::queue::Queue;
use crate::backend::embedded::runtime::{Runtime, describe};
use crate::backend::embedded::session::ModelFile;
use crate::backend::interface::{Backend, Description};

/// How many sessions each GPU has for full batches, besides its one session for a lone picture.
const BATCH_SESSIONS: usize = 3;
/// A session chooses its kernels in its first run, and lays out its memory in the second.
const WARM_UP_RUNS: usize = 2;

#[derive(Clone)]
pub struct Gpus {
    library: Library,
    numbers: Vec<u8>,
    is_half: bool,
}

impl Gpus {
    /// Trying each GPU now keeps its error from being reported as a fault of a model.
    pub fn open(library: &Library, numbers: &[u8], is_half: bool) -> anyhow::Result<Self> {
        numbers.iter().try_for_each(|&number| library.check_gpu(number))?;
        Ok(Self { library: library.clone(), numbers: numbers.into(), is_half })
    }

    pub fn count(&self) -> usize {
        self.numbers.len()
    }

    /// For a model whose clients choose its inputs' shapes: one session on each GPU.
    pub fn load_for_any_input(&self, file: &ModelFile) -> anyhow::Result<Arc<dyn Backend>> {
        let open = |&gpu: &u8| {
            self.library.open_on_gpu(file, CudaSettings { gpu, allows_cpu_nodes: true, prefers_channels_last: false })
        };
        let sessions = self.numbers.iter().map(open).collect::<anyhow::Result<Vec<_>>>()?;
        let description = describe(&**sessions.first().context("no GPU is named")?, file)?;
        let lanes = sessions.into_iter().map(|session| BatchLane::new(session, 1)).collect();
        Ok(Arc::new(Queue::new(description, lanes)?))
    }

    /// `description`, `input` and `head` are those of the file as it is. Without a `head`, its graph is not rewritten.
    pub fn load(
        &self,
        file: &ModelFile,
        description: &Description,
        input: &InputFormat,
        head: Option<&dyn Head>,
    ) -> anyhow::Result<Arc<dyn Backend>> {
        let unchanged = Plan::unchanged(file, description, input)?;
        let batched = head.context("its whole graph is asked for").and_then(|head| {
            let plan = unchanged.batched(&Runtime::OnnxRuntime(self.library.clone()), input, head)?;
            self.start_in_best_precision(file, &plan)
        });
        match batched {
            Ok((backend, sessions)) => {
                tracing::info!("{file} runs in batches, with a compact graph: {sessions}");
                Ok(backend)
            }
            Err(why) => {
                let (backend, sessions) = self.start_in_best_precision(file, &unchanged)?;
                tracing::info!("{file} runs as it is, because {why:#}: {sessions}");
                Ok(backend)
            }
        }
    }

    fn start_in_best_precision(&self, file: &ModelFile, plan: &Plan) -> anyhow::Result<(Arc<dyn Backend>, String)> {
        if self.is_half {
            match plan.in_half_precision().and_then(|half| self.start(file, &half)) {
                Ok(started) => return Ok(started),
                Err(why) => tracing::warn!("{file} keeps its own precision, because {why:#}"),
            }
        }
        self.start(file, plan)
    }

    /// The backend, with every session warmed up, and those sessions in words.
    fn start(&self, file: &ModelFile, plan: &Plan) -> anyhow::Result<(Arc<dyn Backend>, String)> {
        let (mut lanes, mut words, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for &gpu in &self.numbers {
            match self.lanes_on(gpu, file, plan) {
                Ok(opened) => {
                    let sizes: Vec<usize> = opened.iter().map(|lane| lane.rows).collect();
                    words.push(format!("GPU {gpu} has sessions for {sizes:?} pictures"));
                    lanes.extend(opened);
                }
                Err(why) => failures.push(format!("GPU {gpu} has no session: {why:#}")),
            }
        }
        anyhow::ensure!(!lanes.is_empty(), failures.join("; "));
        failures.iter().for_each(|failure| tracing::warn!("for {file}, {failure}"));

        let queue = Queue::new(plan.description.clone(), lanes)?;
        let backend: Arc<dyn Backend> = match &plan.shortlist {
            Some(shortlist) => Arc::new(shortlist.clone().before(queue)),
            None => Arc::new(queue),
        };
        Ok((backend, words.join(", and ") + if plan.is_half { ", in FP16" } else { "" }))
    }

    /// Only the first session is needed. When a later one fails, which is for lack of memory, smaller ones are tried.
    fn lanes_on(&self, gpu: u8, file: &ModelFile, plan: &Plan) -> anyhow::Result<Vec<BatchLane>> {
        let mut settings = CudaSettings { gpu, allows_cpu_nodes: false, prefers_channels_last: plan.is_half };
        let first = self.warm_lane(file, plan, 1, settings).or_else(|_| {
            settings.allows_cpu_nodes = true;
            self.warm_lane(file, plan, 1, settings)
        })?;
        if settings.allows_cpu_nodes {
            tracing::warn!(
                "some of the nodes of {file} run on the CPU and not on GPU {gpu}, which can be slow; \
                 an export in FP32 or FP16, and without NMS, does not need that"
            );
        }

        let (mut lanes, mut rows) = (vec![first], plan.max_batch);
        while lanes.len() <= BATCH_SESSIONS && rows > 0 {
            match self.warm_lane(file, plan, rows, CudaSettings { allows_cpu_nodes: true, ..settings }) {
                Ok(lane) => lanes.push(lane),
                Err(why) => {
                    tracing::warn!("GPU {gpu} gets no further session of {file} for {rows} pictures: {why:#}");
                    rows /= 2;
                }
            }
        }
        Ok(lanes)
    }

    fn warm_lane(
        &self,
        file: &ModelFile,
        plan: &Plan,
        rows: usize,
        settings: CudaSettings,
    ) -> anyhow::Result<BatchLane> {
        let batch = Tensor::batch_of(&vec![&plan.sample; rows])?;
        let fixed = plan.graph.as_ref().map(|graph| ModelFile::InMemory(graph.with_input(&batch.spec()).to_file()));
        let session = self.library.open_on_gpu(fixed.as_ref().unwrap_or(file), settings)?;
        let numeric = session.tensors().1.into_iter().filter(|output| output.is_float() || output.is_integer());
        let outputs: Vec<String> = numeric.map(|output| output.name).collect();
        for _ in 0..WARM_UP_RUNS {
            plan.check(&session.run(&batch, &outputs)?)?;
        }
        Ok(BatchLane::new(session, rows))
    }
}
