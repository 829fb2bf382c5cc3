//! A live video whose frames a client sends one by one, as pictures. It stores nothing.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use seggate_engine::options::{Delivery, Format, Options};
use seggate_engine::pipeline::{Frame, LongRunSlot, Segmenter};
use seggate_vision::codec::{FaintAlpha, Header, Levels, MAX_SIDE};
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::geo::PixelSidecars;
use seggate_vision::{FramePixels, Picture, Size};
use tokio::sync::mpsc;

use super::file_run::{FileRun, Purpose};
use super::tools::Tools;
use super::video::{CountLog, Footage, FrameSink, PaintedFrame};
use crate::formats::json_line;
use crate::video::{Frames, Pauses};

pub struct SentPicture {
    /// Whoever made these bytes has counted their memory.
    pub file: Bytes,
    /// When the picture arrived, counted from the arrival of the first.
    pub time: Duration,
}

pub struct SentFrames {
    tools: Tools,
    options: Options,
    request_id: String,
}

impl SentFrames {
    pub fn new(tools: Tools, asked: Options, request_id: String) -> Result<Self> {
        if asked.format != Format::Json {
            return Err(Code::BadOption.because(format!("live frames take format=json, not {}", asked.format)));
        }
        let overlay = if asked.overlay == Delivery::Inline { Delivery::Inline } else { Delivery::None };
        // A client waits for the line of each frame, so none may be left out.
        let options = Options { overlay, start: None, end: None, every: 1, ..asked };
        Ok(Self { tools, options, request_id })
    }

    /// Sends one JSON line for each picture, until the pictures end. Gives the last line, once the slot is free again.
    pub async fn run(
        self,
        slot: LongRunSlot,
        pictures: mpsc::Receiver<SentPicture>,
        lines: mpsc::Sender<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Self { tools, options, request_id } = &self;
        let segmenter = Arc::clone(&tools.segmenter);
        let decoder = Decoder {
            segmenter,
            levels: options.levels,
            faint: options.faint_alpha(),
            pictures,
            frames: 0,
            pauses: Pauses::default(),
            size: None,
        };
        let decode = |mut decoder: Decoder| async { Ok(decoder.next().await?.map(|frame| (frame, decoder))) };
        let frames = Frames { stream: stream::try_unfold(decoder, decode).boxed(), warnings: Arc::default() };
        let run = FileRun { tools, options, request_id, purpose: Purpose::Stream };
        let video = run.wire("live", Footage::Live(frames), slot, None, CountLog::Nowhere)?;
        let summary = video.run(&mut LinesWithCounts { options, lines }).await?;
        json_line(summary.last_line(), ())
    }
}

struct Decoder {
    segmenter: Arc<Segmenter>,
    levels: Levels,
    faint: FaintAlpha,
    pictures: mpsc::Receiver<SentPicture>,
    frames: u64,
    pauses: Pauses,
    /// The size of the first frame, which all must have.
    size: Option<Size>,
}

impl Decoder {
    async fn next(&mut self) -> Result<Option<Frame>> {
        let Some(SentPicture { file, time }) = self.pictures.recv().await else { return Ok(None) };
        let (segmenter, levels, faint) = (Arc::clone(&self.segmenter), self.levels, self.faint);
        let picture = self.segmenter.on_worker(move || decode(&file, levels, faint, &segmenter)).await?;
        let (size, first) = (picture.size(), *self.size.get_or_insert(picture.size()));
        if size != first {
            return Err(Code::BadRequest.because(format!("a frame has {size}, and all must have the first's {first}")));
        }
        let (index, time) = (self.frames, time.as_secs_f64());
        self.frames += 1;
        let outages = self.pauses.outages_before(time, 0);
        Ok(Some(Frame { index, outages, time, pixels: FramePixels::Rgb(picture).into() }))
    }
}

/// This blocks.
fn decode(file: &[u8], levels: Levels, faint: FaintAlpha, segmenter: &Segmenter) -> Result<Picture> {
    let header = Header::read(file)?;
    let (size, limits) = (header.size, &segmenter.limits);
    let most_pixels = limits.frame_pixels().min(u64::from(limits.megapixels) * 1_000_000);
    if size.pixels() > most_pixels || size.width.max(size.height) > MAX_SIDE {
        let limit = format!("{most_pixels} pixels (--max-megapixels, --max-memory-mib), or {MAX_SIDE} on a side");
        return Err(Code::PictureTooLarge.because(format!("a frame of {size} is over the limit of {limit}")));
    }
    let _memory = segmenter.reserve_scratch(header.decoding_bytes)?;
    Ok(header.decode(file, &PixelSidecars::default(), levels, faint)?.picture)
}

/// Adds the counts so far to each frame's line, and passes the line on.
struct LinesWithCounts<'a> {
    options: &'a Options,
    lines: mpsc::Sender<Vec<u8>>,
}

impl FrameSink for LinesWithCounts<'_> {
    type Error = Error;

    async fn frame(&mut self, frame: PaintedFrame) -> Result<()> {
        let line = frame.line_with_counts(self.options)?;
        // A reader that has gone ends this run too.
        _ = self.lines.send(line).await;
        Ok(())
    }
}
