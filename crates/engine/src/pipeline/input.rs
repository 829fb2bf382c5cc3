//! A picture on its way into the pipeline.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use image::metadata::Orientation;
use seggate_vision::codec::{Decoded, FaintAlpha, Header, IccProfile, Levels};
use seggate_vision::error::{Code, Result, unreadable};
use seggate_vision::geo::{Georeference, PixelSidecars, Sidecars};
use seggate_vision::read_at::{ReadAt, StoredFile};
use seggate_vision::warning::Warning;
use seggate_vision::{FramePixels, Lines, Mask, Picture, PixelAspect, Size};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::limits::Limits;
use super::permit::Permit;
use super::segmenter::Segmenter;
use super::timings::timed;
use crate::tasks::blocking;

pub enum Input {
    /// A picture's file. Whoever made these bytes has counted their memory, as an [`Intake`](super::Intake) does.
    Bytes(Bytes),
    File(StoredFile),
    /// One page of a file, counted from 0. The pages share its `bytes`, which the first of them reads.
    Page {
        file: StoredFile,
        index: usize,
        bytes: Arc<OnceCell<Bytes>>,
    },
    /// A picture that a library's caller has decoded, and whose memory is the caller's.
    Pixels(Arc<Picture>),
    /// A frame, whose memory its video has counted.
    Frame(Arc<FramePixels>),
    /// One window of a raster, whose memory the raster has counted. It covers `size` source pixels, and may be reduced.
    Window {
        picture: Arc<Picture>,
        size: Size,
        aspect: PixelAspect,
    },
}

/// The measures of a picture that the limits are checked against.
#[derive(Clone, Copy)]
pub struct Extent {
    pub file_bytes: u64,
    /// The size as stored, which may be on its side.
    pub size: Size,
    pub aspect: PixelAspect,
    /// The most memory that decoding takes.
    pub decoding_bytes: u64,
}

/// A picture whose header has been read.
#[derive(Clone)]
pub struct Loaded {
    contents: Contents,
    /// The picture's time in the queue and its deadline count from this moment.
    pub(super) arrived: Instant,
    /// The picture's place on the earth, which is read only if the result has a use for it.
    pub georeference: Option<Georeference>,
    pub sidecars: PixelSidecars,
    /// The shape of the pixels as they are stored.
    aspect: PixelAspect,
}

#[derive(Clone)]
enum Contents {
    /// The file stays counted until the last reference to its bytes is gone.
    File {
        bytes: Bytes,
        header: Header,
    },
    Pixels(Arc<Picture>),
    Frame(Arc<FramePixels>),
    Window {
        picture: Arc<Picture>,
        size: Size,
    },
}

/// The kinds of picture that are tiled by different rules.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Picture,
    Map,
    Frame,
    Window,
}

impl Kind {
    pub fn of(file: &Loaded) -> Self {
        match file.contents {
            Contents::File { .. } if file.georeference.is_some() => Self::Map,
            Contents::File { .. } | Contents::Pixels(_) => Self::Picture,
            Contents::Frame(_) => Self::Frame,
            Contents::Window { .. } => Self::Window,
        }
    }
}

impl Extent {
    /// The extent of a single-page TIFF, from its header alone. Its pixels are taken for square, which gives the
    /// most tiles. This blocks.
    pub fn of_raster(file: &dyn ReadAt) -> Option<Self> {
        let Header { size, decoding_bytes, .. } = Header::of_raster(file)?;
        Some(Self { file_bytes: file.length(), size, aspect: PixelAspect::SQUARE, decoding_bytes })
    }
}

impl Input {
    pub(super) async fn load(self, segmenter: &Segmenter) -> Result<Loaded> {
        let arrived = Instant::now();
        let loaded = |contents| Loaded {
            contents,
            arrived,
            georeference: None,
            sidecars: PixelSidecars::default(),
            aspect: PixelAspect::SQUARE,
        };
        let (bytes, page) = match self {
            Self::Pixels(picture) => return Ok(loaded(Contents::Pixels(picture))),
            Self::Frame(frame) => return Ok(loaded(Contents::Frame(frame))),
            Self::Window { picture, size, aspect } => {
                return Ok(Loaded { aspect, ..loaded(Contents::Window { picture, size }) });
            }
            Self::Bytes(bytes) => (bytes, None),
            Self::File(file) => (read(file, segmenter, arrived).await?, None),
            Self::Page { file, index, bytes } => {
                (bytes.get_or_try_init(|| read(file, segmenter, arrived)).await?.clone(), Some(index))
            }
        };
        let read_header = move || {
            let header = page.map_or_else(|| Header::read(&bytes), |index| Header::read_page(&bytes, index))?;
            Ok(Contents::File { header, bytes })
        };
        segmenter.on_worker(read_header).await.map(loaded)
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
            _ => Err(Code::Internal.because("a frame was taken for a file; please report this")),
        }
    }

    pub(super) fn is_frame(&self) -> bool {
        matches!(self.contents, Contents::Frame(_))
    }

    pub(super) fn extent(&self) -> Extent {
        let (size, decoding_bytes) = match &self.contents {
            Contents::File { header, .. } => (header.size, header.decoding_bytes),
            Contents::Pixels(picture) => (picture.size(), 0),
            Contents::Frame(frame) => (frame.size(), 0),
            Contents::Window { size, .. } => (*size, 0),
        };
        Extent { file_bytes: self.bytes().len() as u64, size, aspect: self.aspect, decoding_bytes }
    }

    /// Whether the file may be a map whatever the result's format, so that its sidecar files decide its pixels.
    pub(super) fn is_tiff(&self) -> bool {
        self.header().is_ok_and(Header::is_tiff)
    }

    /// Reads what the picture's tags and sidecar files say about its pixels and, if `keeps_place`, about its place.
    pub(super) async fn with_sidecars(
        self,
        sidecars: Sidecars,
        keeps_place: bool,
        segmenter: &Segmenter,
    ) -> Result<Self> {
        let Contents::File { bytes, header } = self.contents.clone() else { return Ok(self) };
        let read = move || {
            let georeference = header.geo_tags(&&bytes[..]).and_then(|tags| Georeference::read(&tags, &sidecars));
            // A picture that cannot be placed still has a result in pixels.
            let georeference = if keeps_place { georeference? } else { georeference.unwrap_or(None) };
            Ok(Self {
                aspect: georeference.as_ref().map_or(PixelAspect::SQUARE, |place| place.pixel_aspect(header.size)),
                georeference: georeference.filter(|_| keeps_place),
                sidecars: if header.is_first_page { PixelSidecars::of(&sidecars) } else { PixelSidecars::default() },
                ..self
            })
        };
        segmenter.on_worker(read).await
    }

    /// If `only_lines` picks some lines for the upright size, the other pixels may be left out.
    pub(super) async fn decode(
        &self,
        levels: Levels,
        faint: FaintAlpha,
        only_lines: impl FnOnce(Size) -> Option<Lines> + Send + 'static,
        permit: &Arc<Permit>,
    ) -> Result<(Upright, Duration)> {
        let bare = |pixels, size| Upright {
            pixels,
            size,
            aspect: self.aspect,
            icc_profile: None,
            warnings: Vec::new(),
            georeference: None,
            data_area: None,
        };
        let (bytes, header) = match &self.contents {
            Contents::Pixels(picture) => {
                return Ok((bare(Pixels::Whole(Arc::clone(picture)), picture.size()), Duration::ZERO));
            }
            Contents::Frame(frame) => {
                return Ok((bare(Pixels::Frame(Arc::clone(frame)), frame.size()), Duration::ZERO));
            }
            Contents::Window { picture, size } => {
                return Ok((bare(Pixels::Reduced(Arc::clone(picture)), *size), Duration::ZERO));
            }
            Contents::File { bytes, header } => (bytes.clone(), *header),
        };
        let (georeference, sidecars, aspect) = (self.georeference.clone(), self.sidecars.clone(), self.aspect);
        let decode = move || {
            let is_plain = aspect == PixelAspect::SQUARE && !sidecars.may_mark_no_data();
            let (decoded, sampled_size) = match is_plain.then(|| header.sample(&bytes, levels, only_lines)).flatten() {
                Some((decoded, size)) => (decoded, Some(size)),
                None => (header.decode(&bytes, &sidecars, levels, faint)?, None),
            };
            let Decoded { picture, icc_profile, warnings, orientation, data_area } = decoded;
            let size = sampled_size.unwrap_or(picture.size());
            let pixels = if sampled_size.is_some() { Pixels::Samples } else { Pixels::Whole }(picture.into());
            let georeference = georeference.map(|stored| stored.of_upright(orientation, size));
            let aspect = if turns_on_side(orientation) { aspect.transposed() } else { aspect };
            Ok(Upright { pixels, size, aspect, icc_profile, warnings, georeference, data_area })
        };
        permit.on_worker(move |_| timed(decode)).await
    }
}

fn turns_on_side(orientation: Orientation) -> bool {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH)
}

/// A decoded picture.
pub(super) struct Upright {
    pub pixels: Pixels,
    pub size: Size,
    pub aspect: PixelAspect,
    pub icc_profile: Option<IccProfile>,
    pub warnings: Vec<Warning>,
    pub georeference: Option<Georeference>,
    /// The pixels that have data. `None` means that all do.
    pub data_area: Option<Mask>,
}

#[derive(Clone)]
pub(super) enum Pixels {
    Whole(Arc<Picture>),
    /// Only the pixels that the resize of the whole picture reads.
    Samples(Arc<Picture>),
    /// A raster's window, at its full resolution or a lower one.
    Reduced(Arc<Picture>),
    /// A video draws on its frames itself.
    Frame(Arc<FramePixels>),
}

impl Pixels {
    pub fn into_whole(self) -> Option<Arc<Picture>> {
        match self {
            Self::Whole(picture) => Some(picture),
            Self::Samples(_) | Self::Reduced(_) | Self::Frame(_) => None,
        }
    }
}

/// The file's bytes, which stay counted until the last reference to them is gone.
async fn read(file: StoredFile, segmenter: &Segmenter, arrived: Instant) -> Result<Bytes> {
    let length = file.length();
    segmenter.limits.check_body(length)?;
    let reservation = segmenter.admission.reserve_data(length, arrived).await?;
    blocking(move || Ok(reservation.attach(file.range(0, length).map_err(unreadable)?))).await?
}

/// Reads a pipe to its end. This blocks.
pub fn read_within_limit(reader: impl Read, limits: &Limits) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limits.body_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    limits.check_body(bytes.len() as u64).map(|()| bytes)
}
