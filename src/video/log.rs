//! What ffmpeg says on standard error: each frame's time, size and colours, and its errors.

use seggate_vision::{Size, YuvMatrix};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::mpsc;

use super::pixels::luma_shares;

/// Of a longer line, only the start is read.
const MAX_LINE_BYTES: u64 = 1024;
/// These are the words of the demuxers when a file ends too early. ffmpeg's exit status does not show it.
const TRUNCATION_MESSAGES: [&str; 4] = ["partial file", "ended prematurely", "Packet corrupt", "Truncating packet"];
/// Before version 6, ffmpeg exits with 0 after these too.
const FAILED_WRITE_MESSAGES: [&str; 3] = ["Error writing trailer", "Error closing file", "No space left"];
const NO_DECODER_MESSAGES: [&str; 3] = ["Unknown decoder", "Decoder (codec", "no decoder found"];

/// What the `showinfo` filter says of a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameInfo {
    /// In microseconds. Some frames have no time.
    pub time: Option<i64>,
    pub size: Size,
    /// The width of a pixel to its height; 0 to 1 if the video does not say.
    pub sample_aspect: (u32, u32),
    pub is_interlaced: bool,
    /// The conversion to RGB, which only a frame in 8-bit 4:2:0 has.
    pub matrix: Option<YuvMatrix>,
}

/// Joins the lines that `showinfo` writes of one frame. Its colours come last.
#[derive(Default)]
struct FrameLines {
    /// A frame in 8-bit 4:2:0 whose colours are still to come.
    waiting: Option<FrameInfo>,
    is_full_range: bool,
}

/// All that is kept of a log, however long it grows.
#[derive(Debug, Default)]
pub struct FfmpegErrors {
    first_error: Option<String>,
    last_error: Option<String>,
    /// Whether a frame after the first was damaged. A recording may well begin between two key frames.
    pub has_damaged_frames: bool,
    pub is_truncated: bool,
    pub has_failed_to_write: bool,
    /// The size of a frame that was over the limit.
    pub too_large: Option<Size>,
    pub lacks_decoder: bool,
    pub has_received_signal: bool,
    pub is_unknown_format: bool,
}

/// A line of the form `[context @ 0x1234] [level] text`.
struct Line<'a> {
    context: &'a str,
    level: &'a str,
    text: &'a str,
}

/// Where the lines of one `showinfo` filter go. A video's own tags are printed in the same log, so the filter has a
/// name that no video can know.
pub struct FrameInfoSender {
    pub filter: String,
    pub sender: mpsc::Sender<FrameInfo>,
}

/// Reads the log to its end.
pub async fn read(log: impl AsyncRead + Unpin, infos: Option<FrameInfoSender>) -> FfmpegErrors {
    let mut log = BufReader::new(log);
    let mut errors = FfmpegErrors::default();
    let mut has_started = false;
    let mut frame_lines = FrameLines::default();
    let mut bytes = Vec::new();
    let mut starts_line = true;
    while (&mut log).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await.is_ok_and(|length| length > 0) {
        let text = String::from_utf8_lossy(&bytes);
        match (Line::parse(&text).filter(|_| starts_line), &infos) {
            (Some(line), Some(FrameInfoSender { filter, sender })) if line.context.contains(filter) => {
                if let Some(info) = frame_lines.add(line.text) {
                    has_started = true;
                    _ = sender.send(info).await;
                }
            }
            (Some(line), _) => errors.note(&line, has_started),
            (None, _) => {}
        }
        starts_line = bytes.ends_with(b"\n");
        bytes.clear();
    }
    errors
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut context = "";
        let mut rest = line;
        loop {
            let (tag, text) = rest.strip_prefix('[')?.split_once("] ")?;
            if !tag.contains(" @ ") {
                return Some(Self { context, level: tag, text: text.trim() });
            }
            (context, rest) = (tag, text);
        }
    }
}

impl FrameLines {
    /// Gives a frame once all is known of it.
    fn add(&mut self, text: &str) -> Option<FrameInfo> {
        if let Some(fields) = text.strip_prefix("n:") {
            let info = FrameInfo::parse(fields)?;
            self.is_full_range = fields.contains(" fmt:yuvj420p ");
            self.waiting = (self.is_full_range || fields.contains(" fmt:yuv420p ")).then_some(info);
            return self.waiting.is_none().then_some(info);
        }
        // A decoder's thread may write an error between the range and the matrix, which then has a line of its own.
        self.is_full_range |= text.starts_with("color_range:pc");
        let (_, name) = text.split_once("color_space:").filter(|_| text.starts_with("color_"))?;
        Some(FrameInfo { matrix: Some(YuvMatrix::new(luma_shares(name), self.is_full_range)), ..self.waiting.take()? })
    }
}

impl FrameInfo {
    fn parse(fields: &str) -> Option<Self> {
        let field = |name: &str| fields.split_once(name)?.1.split_whitespace().next();
        Some(Self {
            time: field(" pts:")?.parse().ok(),
            size: size(field(" s:")?)?,
            sample_aspect: field(" sar:").and_then(|ratio| pair(ratio, '/')).unwrap_or((0, 1)),
            is_interlaced: matches!(field(" i:"), Some("T" | "B")),
            matrix: None,
        })
    }
}

fn pair(text: &str, separator: char) -> Option<(u32, u32)> {
    let (first, second) = text.split_once(separator)?;
    first.parse().ok().zip(second.parse().ok())
}

fn size(text: &str) -> Option<Size> {
    pair(text, 'x').map(|(width, height)| Size::new(width, height))
}

impl FfmpegErrors {
    fn note(&mut self, line: &Line, has_started: bool) {
        let is_error = matches!(line.level, "error" | "fatal" | "panic");
        self.has_received_signal |= line.text.starts_with("Exiting normally, received signal");
        // The raw muxer reports timestamps that repeat, though it writes none.
        if !(is_error || line.level == "warning") || line.context.starts_with("rawvideo") {
            return;
        }
        let says = |signs: &[&str]| signs.iter().any(|sign| line.text.contains(sign));
        self.is_truncated |= says(&TRUNCATION_MESSAGES);
        self.has_failed_to_write |= says(&FAILED_WRITE_MESSAGES);
        self.lacks_decoder |= says(&NO_DECODER_MESSAGES);
        if says(&["max pixel count"]) {
            self.too_large = line.text.split(' ').find_map(size);
        }
        self.is_unknown_format |= says(&["not on whitelist"]);
        let is_corrupt = has_started && says(&["corrupt decoded frame"]);
        self.has_damaged_frames |= is_corrupt || (has_started && is_error);
        // A line with a file's address may reveal the server's path. It repeats an earlier error, unless it tells of a
        // failed write, whose cause comes last.
        let text = match line.text.contains("file:") {
            true => line.text.rsplit_once(": ").map(|(_, cause)| cause).filter(|_| says(&FAILED_WRITE_MESSAGES)),
            false => Some(line.text),
        };
        if let Some(text) = text.filter(|_| is_error || is_corrupt || says(&TRUNCATION_MESSAGES)) {
            let text = text.replace(char::is_control, "");
            self.first_error.get_or_insert_with(|| text.clone());
            self.last_error = Some(text);
        }
    }

    /// Why ffmpeg failed, in its own words.
    pub fn reason(&self) -> String {
        match (&self.first_error, &self.last_error) {
            (Some(first), Some(last)) if first != last => format!("{first}; {last}"),
            (Some(only), _) => only.clone(),
            _ => "ffmpeg gives no reason".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read_all(log: &[u8]) -> (Vec<FrameInfo>, FfmpegErrors) {
        let (sender, mut receiver) = mpsc::channel(100);
        let errors = read(log, Some(FrameInfoSender { filter: "showinfo@f3".into(), sender })).await;
        (std::iter::from_fn(|| receiver.try_recv().ok()).collect(), errors)
    }

    const LOG: &str = "[info]     title : partial file\n\
        [Parsed_showinfo_1 @ 0x1] [info] n:   0 pts:      7 pts_time:0 fmt:rgb24 sar:1/1 s:9x9 i:P\n\
        [h264 @ 0x2] [error] non-existing PPS 0 referenced\n\
        [showinfo@f3 @ 0x3] [info] config in time_base: 1/1000000, frame_rate: 10/1\n\
        [showinfo@f3 @ 0x3] [info] n:   0 pts: 100000 pts_time:0.1 pos: 9390 fmt:rgb24 sar:4/3 s:320x240 i:T\n\
        [showinfo@f3 @ 0x3] [info] n:10001 pts:NOPTS pts_time:NOPTS duration: 1 fmt:rgb24 cl:left sar:0/1 s:320x240 i:P\n";

    #[tokio::test]
    async fn only_the_named_filter_gives_frames_and_tags_are_no_errors() {
        let (infos, errors) = read_all(LOG.as_bytes()).await;
        let size = Size::new(320, 240);
        let expected = [
            FrameInfo { time: Some(100_000), size, sample_aspect: (4, 3), is_interlaced: true, matrix: None },
            FrameInfo { time: None, size, sample_aspect: (0, 1), is_interlaced: false, matrix: None },
        ];
        assert_eq!(infos, expected);
        assert!(!errors.is_truncated && !errors.has_damaged_frames);

        let long_tag = format!("{:1024}[error] partial file\n", "[info] title :");
        assert!(!read_all(long_tag.as_bytes()).await.1.is_truncated);

        let (_, errors) = read_all(format!("{LOG}[mov @ 0x4] [error] offset 0x65: partial file\n").as_bytes()).await;
        assert!(errors.is_truncated && errors.has_damaged_frames);
        assert_eq!(errors.reason(), "non-existing PPS 0 referenced; offset 0x65: partial file");
    }

    #[tokio::test]
    async fn a_failed_write_gives_its_cause_without_its_path() {
        let log = b"[error] Error writing trailer of file:/proc/self/fd/9: No space left on device\n";
        assert_eq!(read_all(log).await.1.reason(), "No space left on device");
    }

    #[tokio::test]
    async fn a_frames_colours_are_read_though_an_error_interrupts_them() {
        let log = "[showinfo@f3 @ 0x3] [info] n:   0 pts:      0 pts_time:0 fmt:yuv420p sar:1/1 s:320x240 i:P\n\
            [showinfo@f3 @ 0x3] [info] color_range:pcconcealing 9 errors\n\
            [showinfo@f3 @ 0x3] [info]  color_space:bt709concealing 8 errors\n";
        let matrices: Vec<_> = read_all(log.as_bytes()).await.0.iter().map(|info| info.matrix).collect();
        assert_eq!(matrices, [Some(YuvMatrix::new([0.2126, 0.0722], true))]);
    }

    #[tokio::test]
    async fn a_garbled_log_never_gives_more_frames() {
        let mut rng = fastrand::Rng::with_seed(51);
        for _ in 0..2000 {
            let mut log = LOG.as_bytes().to_vec();
            (0..rng.usize(1..20)).for_each(|_| log[rng.usize(..LOG.len())] = rng.u8(..));
            assert!(read_all(&log).await.0.len() <= 2);
        }
    }
}
