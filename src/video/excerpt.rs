//! The part of a video that is asked for. Its frames keep the numbers and the times that they have in the whole.

use std::future::ready;

use futures_util::{StreamExt, TryStreamExt};

use super::frames::Frames;

/// Times are whole microseconds, so a frame at exactly `start` or `end` may seem this much earlier.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct Excerpt {
    /// In seconds. A frame at `start` is taken, and one at `end` is not.
    pub start: f64,
    pub end: Option<f64>,
    /// One frame in so many is taken.
    pub every: u64,
}

impl Excerpt {
    pub const WHOLE: Self = Self { start: 0.0, end: None, every: 1 };

    /// The frames before the start are decoded too, since only that gives the later ones their numbers.
    pub fn of(self, Frames { stream, warnings }: Frames) -> Frames {
        let Self { start, end, every } = self;
        let until_end =
            stream.try_take_while(move |frame| ready(Ok(end.is_none_or(|end| frame.time + ROUNDING < end))));
        // A live stream drops frames, so the next is the first that is late enough.
        let mut next_index = 0;
        let taken = until_end.try_filter(move |frame| {
            let is_taken = frame.time + ROUNDING >= start && frame.index >= next_index;
            if is_taken {
                next_index = frame.index + every;
            }
            ready(is_taken)
        });
        Frames { stream: taken.boxed(), warnings }
    }
}
