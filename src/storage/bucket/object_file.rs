//! An object that is read by ranges.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use seggate_vision::read_at::ReadAt;
use tokio::runtime::Handle;

use super::object::{Head, Object};

/// Short reads are made in blocks of this length, since a TIFF's tags and neighbouring tiles lie close together.
const BLOCK_BYTES: u64 = 1 << 20;
const CACHED_BLOCKS: usize = 16;
/// No request is for more, so that little is fetched again after a broken connection.
const MAX_REQUEST_BYTES: usize = 8 << 20;

/// It is empty until its first reader has fetched it.
type Block = Arc<Mutex<Option<Bytes>>>;

pub struct ObjectFile {
    object: Object,
    head: Head,
    /// Decoders read on threads that may block, and their requests run here.
    runtime: Handle,
    /// Each has its index. The oldest comes first.
    blocks: Mutex<VecDeque<(u64, Block)>>,
}

impl ObjectFile {
    /// The first block comes with the head, so that most pictures take one request.
    pub async fn open(object: Object) -> io::Result<Self> {
        let (head, first) = match object.read(0..BLOCK_BYTES, None).await {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => (Head::default(), Bytes::new()),
            read => read?,
        };
        Ok(Self {
            object,
            head,
            runtime: Handle::current(),
            blocks: Mutex::new([(0, Arc::new(Mutex::new(Some(first))))].into()),
        })
    }

    fn fetch(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let end = (start + length).min(self.head.length);
        let (object, tag, (sender, answer)) = (self.object.clone(), self.head.tag.clone(), std::sync::mpsc::channel());
        self.runtime.spawn(async move { sender.send(object.read(start..end, tag).await).is_ok() });
        // A runtime that shuts down drops the request, and so frees this thread.
        let (_, bytes) = answer.recv().map_err(|_| ErrorKind::ConnectionAborted)??;
        if bytes.len() as u64 == end - start { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn block(&self, index: u64) -> io::Result<Bytes> {
        let block = {
            let mut blocks = self.blocks.lock();
            let known = blocks.iter().find(|(known, _)| *known == index).map(|(_, block)| Arc::clone(block));
            known.unwrap_or_else(|| {
                if blocks.len() == CACHED_BLOCKS {
                    blocks.pop_front();
                }
                let block = Block::default();
                blocks.push_back((index, Arc::clone(&block)));
                block
            })
        };
        let mut block = block.lock();
        match &*block {
            Some(bytes) => Ok(bytes.clone()),
            None => Ok(block.insert(self.fetch(index * BLOCK_BYTES, BLOCK_BYTES)?).clone()),
        }
    }
}

impl ReadAt for ObjectFile {
    fn length(&self) -> u64 {
        self.head.length
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            let bytes = if offset >= BLOCK_BYTES && buffer.len() as u64 >= BLOCK_BYTES {
                self.fetch(offset, buffer.len().min(MAX_REQUEST_BYTES) as u64)?
            } else {
                let block = self.block(offset / BLOCK_BYTES)?;
                block.slice(((offset % BLOCK_BYTES) as usize).min(block.len())..)
            };
            let length = bytes.len().min(buffer.len());
            let part =
                buffer.split_off_mut(..length).filter(|part| !part.is_empty()).ok_or(ErrorKind::UnexpectedEof)?;
            part.copy_from_slice(&bytes[..length]);
            offset += length as u64;
        }
        Ok(())
    }

    fn revision(&self) -> String {
        format!("{} {}", self.head.length, self.head.tag.as_deref().unwrap_or_default())
    }

    /// A raster of many gigabytes is not read twice for this.
    fn fingerprint(&self) -> io::Result<String> {
        Ok(self.revision())
    }
}
