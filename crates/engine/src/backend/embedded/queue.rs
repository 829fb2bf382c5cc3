//! The one queue in front of a loaded model, and the threads that work it off.
//!
//! Each lane has a thread, and runs one batch at a time. An idle lane starts at once with whatever is waiting, so
//! batches grow only while all lanes are busy, and a lone picture never waits for company.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::anyhow;
use parking_lot::Mutex;
use seggate_vision::error::{Code, Result};
use seggate_vision::tensor::Tensor;
use tokio::sync::oneshot;

use super::session::OutOfMemory;
use crate::backend::interface::{Backend, Call, Description, ModelId, Reply};

/// A file has no versions, so it is reported as version 1, like the first on a model server.
pub const VERSION: &str = "1";

/// One way to run the model, such as a session on a GPU, or a core's share of a session on the CPU.
pub trait Lane: Send + 'static {
    /// The most calls in one batch.
    fn capacity(&self) -> usize {
        1
    }

    /// The outputs of each call, in the order of the calls. Each call has one input, and names its outputs.
    /// `load` counts the calls that are running or waiting in all lanes, these included.
    fn run(&mut self, calls: &[Call], load: usize) -> anyhow::Result<Vec<Vec<Tensor>>>;
}

pub struct Queue {
    description: Description,
    state: Arc<Mutex<State>>,
    threads: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Call, Answer)>,
    running: usize,
    /// By the lanes' numbers. A lane that has given up has no inbox, and its thread ends with that.
    inboxes: Vec<Option<mpsc::Sender<Batch>>>,
    /// The number and the capacity of each idle lane. The one that has been idle longest comes first.
    idle: Vec<(usize, usize)>,
}

type Answer = oneshot::Sender<Result<Vec<Tensor>>>;

struct Batch {
    calls: Vec<Call>,
    answers: Vec<Answer>,
    load: usize,
}

impl Queue {
    pub fn new(description: Description, lanes: Vec<impl Lane>) -> std::io::Result<Self> {
        let mut queue = Self { description, state: Arc::default(), threads: Vec::new() };
        for (number, lane) in lanes.into_iter().enumerate() {
            let (inbox, batches) = mpsc::channel();
            queue.state.lock().inboxes.push(Some(inbox));
            queue.state.lock().idle.push((number, lane.capacity()));
            let state = Arc::clone(&queue.state);
            let thread = std::thread::Builder::new().name("model".into());
            queue.threads.push(thread.spawn(move || work(number, lane, batches, &state))?);
        }
        Ok(queue)
    }
}

#[async_trait::async_trait]
impl Backend for Queue {
    async fn describe(&self, model: &ModelId) -> Result<Description> {
        match model.version.as_deref() {
            None | Some(VERSION) => Ok(self.description.clone()),
            Some(other) => {
                Err(Code::ModelNotFound.because(format!("no version {other:?}: a file is version {VERSION}")))
            }
        }
    }

    async fn infer(&self, mut call: Call) -> Result<Reply> {
        let [input] = &call.inputs[..] else {
            return Err(Code::ModelRefused.because("a model in this process takes one input"));
        };
        // Refused here, an odd input can neither change a session's shape nor fail the rest of a batch.
        if self.description.is_on_gpu && self.description.inputs != [input.spec()] {
            return Err(Code::ModelRefused.because(format!("the model was not loaded for {}", input.spec())));
        }
        if call.outputs.is_empty() {
            call.outputs.extend(self.description.outputs.iter().map(Into::into));
        }
        let (answer, answered) = oneshot::channel();
        {
            let mut state = self.state.lock();
            state.waiting.push_back((call, answer));
            state.dispatch();
        }
        let outputs = answered.await.map_err(|_| Code::DeadlineExceeded.because("the call was given up"))??;
        Ok(Reply { version: VERSION.into(), outputs, ..Reply::default() })
    }
}

impl Drop for Queue {
    /// Waits for the batches that are running: an engine crashes if the process ends under it.
    fn drop(&mut self) {
        self.state.lock().inboxes.fill(None);
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl State {
    /// Hands out batches until no call waits or no lane is idle. Calls whose callers have left are dropped.
    fn dispatch(&mut self) {
        self.waiting.retain(|(call, answer)| !call.abandoned.is_cancelled() && !answer.is_closed());
        while !self.waiting.is_empty() {
            let waiting = self.waiting.len();
            // The best lane leaves the fewest calls behind, and then has the fewest rows to pad.
            let misfit = |capacity: usize| (waiting.saturating_sub(capacity), capacity);
            let Some(best) = (0..self.idle.len()).min_by_key(|&index| misfit(self.idle[index].1)) else { return };
            let (lane, capacity) = self.idle.remove(best);
            let Some(inbox) = &self.inboxes[lane] else { continue };
            let load = self.running + waiting;
            let (calls, answers): (Vec<_>, _) = self.waiting.drain(..waiting.min(capacity)).unzip();
            self.running += calls.len();
            _ = inbox.send(Batch { calls, answers, load });
        }
    }
}

/// The life of one lane's thread.
fn work(number: usize, mut lane: impl Lane, batches: mpsc::Receiver<Batch>, state: &Mutex<State>) {
    for Batch { calls, answers, load } in batches {
        let outputs = catch_unwind(AssertUnwindSafe(|| lane.run(&calls, load)));
        let outputs = outputs.unwrap_or_else(|_| Err(anyhow!("the engine panicked")));

        let mut state = state.lock();
        state.running -= calls.len();
        let others = state.inboxes.iter().flatten().count().saturating_sub(1);
        if others > 0 && outputs.as_ref().is_err_and(|cause| cause.is::<OutOfMemory>()) {
            state.inboxes[number] = None;
            calls.into_iter().zip(answers).rev().for_each(|call| state.waiting.push_front(call));
            state.dispatch();
            drop(state);
            tracing::warn!("the GPU has run out of memory, so a session is closed; {others} go on");
            return;
        }
        state.idle.push((number, lane.capacity()));
        state.dispatch();
        drop(state);

        match outputs {
            Ok(outputs) => answers.into_iter().zip(outputs).for_each(|(answer, own)| _ = answer.send(Ok(own))),
            Err(cause) => {
                let error = Code::BadBackendReply.because(format!("the model failed: {cause:#}"));
                answers.into_iter().for_each(|answer| _ = answer.send(Err(error.clone())));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;
    use tokio::time::Instant;

    use super::*;

    /// Answers each call with its own input, once the test lets it.
    struct Echo {
        capacity: usize,
        gate: Arc<Mutex<()>>,
        /// The lane's capacity and the calls' numbers, for each batch.
        batches: mpsc::Sender<(usize, Vec<u8>)>,
    }

    impl Lane for Echo {
        fn capacity(&self) -> usize {
            self.capacity
        }

        fn run(&mut self, calls: &[Call], _: usize) -> anyhow::Result<Vec<Vec<Tensor>>> {
            drop(self.gate.lock());
            self.batches.send((self.capacity, calls.iter().map(|call| call.inputs[0].bytes()[0]).collect()))?;
            Ok(calls.iter().map(|call| call.inputs.clone()).collect())
        }
    }

    /// The batches in which calls with these numbers run, if all arrive before the first batch ends.
    fn batches(capacities: &[usize], count: u8, leaving: &[u8]) -> Vec<(usize, Vec<u8>)> {
        let (gate, (batches, seen)) = (Arc::new(Mutex::new(())), mpsc::channel());
        let lane = |&capacity| Echo { capacity, gate: Arc::clone(&gate), batches: batches.clone() };
        let queue = Queue::new(Description::default(), capacities.iter().map(lane).collect()).unwrap();
        let closed = gate.lock();
        let replies: Vec<_> = (0..count)
            .map(|number| {
                let mut call = Call::new(ModelId::default(), "", Instant::now());
                call.inputs.push(Tensor::from_vec("t", vec![1], vec![number]).unwrap());
                let abandoned = call.abandoned.clone();
                let mut reply = queue.infer(call);
                assert!((&mut reply).now_or_never().is_none());
                leaving.contains(&number).then(|| abandoned.cancel());
                reply
            })
            .collect();
        drop(closed);

        let replies = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(join_all(replies));
        for (number, reply) in (0..).zip(replies) {
            assert_eq!(
                reply.ok().map(|reply| reply.outputs[0].bytes()[0]),
                (!leaving.contains(&number)).then_some(number)
            );
        }
        let mut seen: Vec<_> = seen.try_iter().collect();
        seen.sort_by(|one, other| one.1.cmp(&other.1));
        seen
    }

    #[test]
    fn a_lone_call_takes_the_smallest_lane() {
        assert_eq!(batches(&[8, 1, 8], 1, &[]), [(1, vec![0])]);
    }

    #[test]
    fn no_call_waits_while_a_lane_is_idle() {
        assert_eq!(batches(&[4, 1, 4], 3, &[]), [(1, vec![0]), (4, vec![1]), (4, vec![2])]);
    }

    #[test]
    fn calls_that_had_to_wait_go_together() {
        assert_eq!(batches(&[4], 7, &[]), [(4, vec![0]), (4, vec![1, 2, 3, 4]), (4, vec![5, 6])]);
    }

    #[test]
    fn a_call_whose_caller_has_left_is_not_run() {
        assert_eq!(batches(&[4], 5, &[1, 4]), [(4, vec![0]), (4, vec![2, 3])]);
    }
}
