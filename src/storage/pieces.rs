//! A stored file as a stream.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use seggate_engine::tasks::blocking;
use seggate_vision::error::{Result, unreadable};
use seggate_vision::read_at::StoredFile;

/// A range of a file, piece by piece. None of it is read before it is asked for.
pub fn pieces(file: StoredFile, range: Range<u64>) -> impl Stream<Item = Result<Bytes>> {
    const PIECE_BYTES: u64 = 1 << 20;
    let end = range.end;
    stream::iter(range.step_by(PIECE_BYTES as usize)).then(move |start| {
        let file = Arc::clone(&file);
        async move {
            blocking(move || file.range(start, PIECE_BYTES.min(end - start)))
                .await?
                .map(Bytes::from)
                .map_err(unreadable)
        }
    })
}
