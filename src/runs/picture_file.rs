//! A picture of a command: a file, one of a file's pages, or what comes through a pipe.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use seggate_engine::pipeline::{Input, Limits, Source, read_within_limit};
use seggate_engine::tasks::blocking;
use seggate_vision::codec::count_pages;
use seggate_vision::error::{Code, Result, unreadable};
use seggate_vision::geo::Sidecars;
use seggate_vision::read_at::{Reader, StoredFile};
use tokio::sync::{OnceCell, oneshot};

use crate::storage::{Download, FoundFile, Location, RelativePath, may_be_tiff};

pub const STANDARD_INPUT: &str = "-";

pub struct PictureFile {
    pub location: Location,
    download: Option<Arc<Download>>,
    /// Its place in the input tree, or why that place cannot be read.
    name: Result<RelativePath>,
    /// In a bucket, finding the stem takes a request.
    stem: OnceCell<RelativePath>,
    /// Its place among the run's pictures.
    pub number: u64,
    pub started: Instant,
    limits: Limits,
    /// A pipe can be read only once, so its bytes are kept for a retry.
    piped: OnceCell<Result<Bytes>>,
    /// A file of one page has none.
    pub page: Option<Page>,
}

pub struct Page {
    /// This counts from 1.
    pub number: usize,
    pub is_last: bool,
    file_bytes: Arc<OnceCell<Bytes>>,
}

impl PictureFile {
    /// One for each of the file's pages, not yet numbered.
    pub async fn pages_of(FoundFile { location, name, download, .. }: FoundFile, limits: Limits) -> Vec<Self> {
        // A file that is too large is refused as a whole.
        let count =
            move |file: StoredFile| limits.check_body(file.length()).is_ok().then(|| count_pages(Reader::new(&*file)));
        let count = match location.path() == STANDARD_INPUT {
            true => 1,
            false => location.peek(may_be_tiff(location.path()), count).await.unwrap_or(1),
        };
        let name = name.map_err(unreadable);
        let file_bytes = Arc::default();
        (1..=count)
            .map(move |number| Self {
                location: location.clone(),
                download: download.clone(),
                name: name.clone(),
                stem: OnceCell::new(),
                number: 0,
                started: Instant::now(),
                limits,
                piped: OnceCell::new(),
                page: (count > 1).then(|| Page {
                    number,
                    is_last: number == count,
                    file_bytes: Arc::clone(&file_bytes),
                }),
            })
            .collect()
    }

    pub fn numbered(self, number: u64) -> Self {
        Self { number, ..self }
    }

    pub fn place(&self) -> Result<RelativePath> {
        self.name.clone()
    }

    /// What its results are named after.
    pub async fn stem(&self) -> Result<RelativePath> {
        let place = self.place()?;
        Ok(match &self.page {
            Some(page) => page_stem(&place, page.number),
            None => self.stem.get_or_init(|| place.result_stem(&self.location)).await.clone(),
        })
    }

    /// Its name in a list of labels. Other tools read only a file's first page, and must not give it another's labels.
    pub fn listed_name(&self) -> Result<RelativePath> {
        let later_page = self.page.as_ref().filter(|page| page.number > 1);
        Ok(self.place()?.with_suffix(&later_page.map(Page::fragment).unwrap_or_default()))
    }

    pub fn is_piped(&self) -> bool {
        self.piped.initialized()
    }

    /// A pipe may stay silent for good, so it gets a thread that the end of the run does not wait for.
    async fn read_pipe(&self, pipe: impl Read + Send + 'static) -> Result<Input> {
        let limits = self.limits;
        let read = async || {
            let (sender, bytes) = oneshot::channel();
            std::thread::spawn(move || sender.send(read_within_limit(pipe, &limits).map(Bytes::from)));
            bytes.await.map_err(|_| Code::Internal.because("the pipe's reader stopped; please report this"))?
        };
        self.piped.get_or_init(read).await.clone().map(Input::Bytes)
    }
}

/// What the results of a page are named after. `place` is its file's, and `number` counts from 1.
pub fn page_stem(place: &RelativePath, number: usize) -> RelativePath {
    place.with_suffix(&format!("-page-{number}"))
}

impl Page {
    fn fragment(&self) -> String {
        format!("#page={}", self.number)
    }
}

impl Source for PictureFile {
    fn name(&self) -> String {
        let file =
            self.download.as_ref().map_or_else(|| self.location.to_string(), |download| download.address.clone());
        file + &self.page.as_ref().map(Page::fragment).unwrap_or_default()
    }

    async fn open(&self) -> Result<Input> {
        let path = self.place().map(|_| self.location.path().to_owned())?;
        if let Some(bytes) = self.piped.get() {
            return bytes.clone().map(Input::Bytes);
        }
        if path == Path::new(STANDARD_INPUT) {
            return self.read_pipe(io::stdin()).await;
        }
        if self.location.is_pipe() {
            return self.read_pipe(blocking(move || File::open(path)).await?.map_err(unreadable)?).await;
        }
        let file = self.location.open().await.map_err(unreadable)?;
        Ok(match &self.page {
            Some(Page { number, file_bytes, .. }) => {
                Input::Page { file, index: number - 1, bytes: Arc::clone(file_bytes) }
            }
            None => Input::File(file),
        })
    }

    async fn sidecars(&self) -> Result<Sidecars> {
        self.location.sidecars().await.map_err(unreadable)
    }
}
