//! A picture of a command: a file, or what comes through a pipe.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use bytes::Bytes;
use tokio::sync::{OnceCell, oneshot};
use tokio::task::spawn_blocking;

use crate::error::{Code, Result};
use crate::pipeline::{Input, Limits, Source, read_within_limit, unreadable};
use crate::storage::{FoundFile, RelativePath};

pub const STANDARD_INPUT: &str = "-";

pub struct PictureFile {
    pub path: PathBuf,
    /// Its place in the input tree, or why that place cannot be read.
    name: Result<RelativePath>,
    /// Its place among the run's pictures.
    pub number: u64,
    pub started: Instant,
    limits: Limits,
    /// A pipe can be read only once, so its bytes are kept for a retry.
    piped: OnceCell<Result<Bytes>>,
}

impl PictureFile {
    pub fn new(FoundFile { path, name, .. }: FoundFile, number: u64, limits: Limits) -> Self {
        Self { path, name: name.map_err(unreadable), number, started: Instant::now(), limits, piped: OnceCell::new() }
    }

    pub fn place(&self) -> Result<RelativePath> {
        self.name.clone()
    }

    /// What its results are named after. This blocks.
    pub fn stem(&self) -> Result<RelativePath> {
        Ok(self.place()?.result_stem(&self.path))
    }

    pub fn is_piped(&self) -> bool {
        self.piped.initialized()
    }

    /// A pipe may stay silent for good, so it gets a thread that the end of the run does not wait for.
    async fn read_pipe(&self, pipe: impl Read + Send + 'static) -> Result<Input> {
        let limits = self.limits;
        let read = async || {
            let (sender, bytes) = oneshot::channel();
            std::thread::spawn(move || sender.send(read_within_limit(pipe, 0, &limits).map(Bytes::from)));
            bytes.await.map_err(|_| Code::Internal.because("the pipe's reader stopped; please report this"))?
        };
        self.piped.get_or_init(read).await.clone().map(Input::Bytes)
    }
}

impl Source for PictureFile {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    async fn open(&self) -> Result<Input> {
        let path = self.place().map(|_| self.path.clone())?;
        if let Some(bytes) = self.piped.get() {
            return bytes.clone().map(Input::Bytes);
        }
        if path == Path::new(STANDARD_INPUT) {
            return self.read_pipe(io::stdin()).await;
        }
        let file = spawn_blocking(move || File::open(path)).await?.map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.is_file() { Ok(Input::File(file)) } else { self.read_pipe(file).await }
    }
}
