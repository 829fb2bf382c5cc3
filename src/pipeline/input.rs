//! A picture on its way into the pipeline.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::limits::Limits;
use super::permit::Permit;
use super::shared::Pipeline;
use super::timings::timed;
use crate::codec::{Decoded, Header, IccProfile, Levels};
use crate::error::{Code, Error, Result};
use crate::vision::{Lines, Picture, Size};
use crate::warning::Warning;

pub enum Input {
    /// Whoever made these bytes answers for their memory, as an [`Intake`](super::Intake) does.
    Bytes(Bytes),
    File(File),
    /// One page of a file, counted from 0. The pages share its `bytes`, which the first of them reads.
    Page {
        file: File,
        index: usize,
        bytes: Arc<OnceCell<Bytes>>,
    },
    /// A video answers for the memory of its frames.
    Frame(Arc<Picture>),
}

/// A picture that is within the limits.
#[derive(Clone)]
pub struct Loaded {
    contents: Contents,
    /// Its time in the queue and its deadline count from here.
    pub(super) arrived: Instant,
}

#[derive(Clone)]
enum Contents {
    /// The file stays counted until the last reference to its bytes is gone.
    File {
        bytes: Bytes,
        header: Header,
    },
    Frame(Arc<Picture>),
}

impl Input {
    pub(super) async fn load(self, pipeline: &Pipeline) -> Result<Loaded> {
        let arrived = Instant::now();
        let (bytes, page) = match self {
            Self::Frame(picture) => return Ok(Loaded { contents: Contents::Frame(picture), arrived }),
            Self::Bytes(bytes) => (bytes, None),
            Self::File(file) => (read(file, pipeline, arrived).await?, None),
            Self::Page { file, index, bytes } => {
                (bytes.get_or_try_init(|| read(file, pipeline, arrived)).await?.clone(), Some(index))
            }
        };
        let read_header = move || {
            let header = page.map_or_else(|| Header::read(&bytes), |index| Header::read_page(&bytes, index))?;
            Ok(Contents::File { header, bytes })
        };
        let loaded = Loaded { contents: pipeline.on_worker(read_header).await?, arrived };
        pipeline.limits.check_pixels(loaded.size()).map(|()| loaded)
    }
}

impl Loaded {
    /// The whole file. A frame has none.
    pub fn bytes(&self) -> &[u8] {
        if let Contents::File { bytes, .. } = &self.contents { bytes } else { &[] }
    }

    pub fn header(&self) -> Result<Header> {
        match self.contents {
            Contents::File { header, .. } => Ok(header),
            Contents::Frame(_) => Err(Code::Internal.because("a frame was taken for a file; please report this")),
        }
    }

    pub(super) fn is_frame(&self) -> bool {
        matches!(self.contents, Contents::Frame(_))
    }

    /// The size as stored, which may be on its side.
    pub(super) fn size(&self) -> Size {
        match &self.contents {
            Contents::File { header, .. } => header.size,
            Contents::Frame(picture) => picture.size(),
        }
    }

    /// The most memory that decoding takes.
    pub(super) fn decoding_bytes(&self) -> u64 {
        match &self.contents {
            Contents::File { header, .. } => header.decoding_bytes,
            Contents::Frame(_) => 0,
        }
    }

    /// If `only_lines` picks some lines for the upright size, the other pixels may be left out.
    pub(super) async fn decode(
        &self,
        levels: Levels,
        only_lines: impl FnOnce(Size) -> Option<Lines> + Send + 'static,
        permit: &Arc<Permit>,
    ) -> Result<(Upright, Duration)> {
        let (bytes, header) = match &self.contents {
            Contents::Frame(picture) => {
                let pixels = Pixels::Whole(Arc::clone(picture));
                let upright = Upright { pixels, size: picture.size(), icc_profile: None, warnings: Vec::new() };
                return Ok((upright, Duration::ZERO));
            }
            Contents::File { bytes, header } => (bytes.clone(), *header),
        };
        let decode = move || {
            if let Some((Decoded { picture, icc_profile, warnings }, size)) = header.sample(&bytes, levels, only_lines)
            {
                return Ok(Upright { pixels: Pixels::Samples(picture.into()), size, icc_profile, warnings });
            }
            let Decoded { picture, icc_profile, warnings } = header.decode(&bytes, levels)?;
            Ok(Upright { size: picture.size(), pixels: Pixels::Whole(picture.into()), icc_profile, warnings })
        };
        permit.on_worker(move |_| timed(decode)).await
    }
}

/// A decoded picture.
pub(super) struct Upright {
    pub pixels: Pixels,
    pub size: Size,
    pub icc_profile: Option<IccProfile>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone)]
pub(super) enum Pixels {
    Whole(Arc<Picture>),
    /// Only those that the resize of the whole picture reads.
    Samples(Arc<Picture>),
}

impl Pixels {
    pub fn into_whole(self) -> Option<Arc<Picture>> {
        match self {
            Self::Whole(picture) => Some(picture),
            Self::Samples(_) => None,
        }
    }
}

/// The file's bytes, which stay counted until the last reference to them is gone.
async fn read(file: File, pipeline: &Pipeline, arrived: Instant) -> Result<Bytes> {
    let limits = pipeline.limits;
    let length = file.metadata().map_err(unreadable)?.len();
    limits.check_body(length)?;
    let reservation = pipeline.admission.reserve_data(length, arrived).await?;
    tokio::task::spawn_blocking(move || Ok(reservation.attach(read_within_limit(file, length, &limits)?))).await?
}

/// Reads to the end. A pipe has no `expected` length, and a file may have grown since it was measured. This blocks.
pub fn read_within_limit(reader: impl Read, expected: u64, limits: &Limits) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected as usize);
    reader.take(limits.body_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    limits.check_body(bytes.len() as u64).map(|()| bytes)
}

pub fn unreadable(cause: std::io::Error) -> Error {
    if cause.kind() == std::io::ErrorKind::NotFound {
        return Code::FileNotFound.because("there is no such file or folder");
    }
    Code::FileNotFound.because(format!("the file cannot be read: {cause}")).unless_out_of_files(&cause)
}
