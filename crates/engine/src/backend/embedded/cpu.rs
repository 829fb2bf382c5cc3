//! A model on the CPU: cut up where that gives the same answers, and else whole.
//!
//! Threads are best spent on one picture each, but a lone picture is answered soonest by all cores. So the model is
//! loaded twice, with a pool of threads and without, and the load decides which copy runs a picture. All pictures
//! that run at once on a copy share its weights.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Context;
use seggate_vision::tensor::Tensor;

use super::lazy::{Cut, LazyModel};
use super::queue::{Lane, Queue};
use super::runtime::{Runtime, describe};
use super::session::{Inputs, ModelFile, Session};
use crate::backend::interface::Call;

enum Graph {
    Whole(Box<dyn Session>),
    Lazy(LazyModel),
}

/// How the cores are shared between pictures.
#[derive(Debug, PartialEq)]
struct Sharing {
    /// How many pictures run at once.
    lanes: usize,
    /// The size of each copy's pool of threads, counting one caller. The last copy is for a heavy load.
    pools: Vec<usize>,
}

#[derive(Clone)]
struct CpuLane {
    copies: Arc<[Graph]>,
    cores: usize,
}

/// With `threads`, each picture gets that many at any load.
pub fn load(
    runtime: &Runtime,
    file: &ModelFile,
    threads: Option<NonZeroUsize>,
    is_lazy: bool,
) -> anyhow::Result<Queue> {
    let cores = std::thread::available_parallelism()?.get();
    let Sharing { lanes, pools } = match runtime {
        Runtime::Rten => Sharing { lanes: cores, pools: vec![cores] },
        Runtime::OnnxRuntime(_) => Sharing::new(cores, threads),
    };
    let open_whole = |&threads: &usize| runtime.open(file, threads, Inputs::Pictures);
    let first = open_whole(&pools[0])?;
    let mut description = describe(&*first, file)?;

    let mut unused = Some(first);
    let mut load_lazily = || {
        let cut = Cut::find(file)?;
        // The whole graph's memory is given back before the parts take theirs.
        let trial = cut.run_whole(unused.take().context("it is not loaded")?)?;
        LazyModel::load(&cut, &trial, runtime, &pools)
    };
    let copies: Arc<[Graph]> = match is_lazy.then(&mut load_lazily) {
        Some(Ok(models)) => {
            tracing::info!("{file} runs lazily: boxes and masks are computed only where they are needed");
            description.omits_rows = true;
            description.takes_smaller_inputs = models.iter().all(|model| model.takes_smaller_inputs);
            models.into_iter().map(Graph::Lazy).collect()
        }
        refused => {
            if let Some(Err(why)) = refused {
                tracing::info!("{file} runs whole, because {why:#}");
            }
            let whole = |threads| unused.take().map_or_else(|| open_whole(threads), Ok).map(Graph::Whole);
            pools.iter().map(whole).collect::<anyhow::Result<_>>()?
        }
    };
    Ok(Queue::new(description, vec![CpuLane { copies, cores }; lanes])?)
}

impl Sharing {
    fn new(cores: usize, threads: Option<NonZeroUsize>) -> Self {
        let Some(threads) = threads.map(|threads| threads.get().min(cores)) else {
            return Self { lanes: cores, pools: if cores > 1 { vec![cores, 1] } else { vec![1] } };
        };
        // Each lane brings its own thread, so the pool holds only the lanes' extra threads.
        let lanes = cores / threads;
        Self { lanes, pools: vec![lanes * (threads - 1) + 1] }
    }
}

impl Lane for CpuLane {
    fn run(&mut self, calls: &[Call], load: usize) -> anyhow::Result<Vec<Vec<Tensor>>> {
        // Splitting a picture between threads wastes about a quarter of their time, so fewer idle cores are not worth it.
        let is_heavy = 4 * load > 3 * self.cores;
        let graph = if is_heavy { self.copies.last() } else { self.copies.first() }.context("it is not loaded")?;
        let run = |call: &Call| match graph {
            Graph::Whole(session) => session.run(&call.inputs[0], &call.output_names()),
            Graph::Lazy(model) => model.run(&call.inputs[0], &call.output_names(), call.demand.as_deref()),
        };
        calls.iter().map(run).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_number_of_threads_uses_most_cores_and_never_more() {
        for (cores, threads) in (1..200).flat_map(|cores| (1..40).map(move |threads| (cores, threads))) {
            let Sharing { lanes, pools } = Sharing::new(cores, NonZeroUsize::new(threads));
            let busy_threads = lanes + pools[0] - 1;
            assert!((cores / 2..=cores).contains(&busy_threads), "{threads} of {cores}");
        }
    }

    #[test]
    fn by_default_every_core_can_have_a_picture() {
        assert_eq!(Sharing::new(64, None), Sharing { lanes: 64, pools: vec![64, 1] });
    }
}
