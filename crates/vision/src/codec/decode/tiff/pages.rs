//! Finds a TIFF's pages. Each directory costs a few reads, however many tags it has.

use std::collections::HashSet;
use std::io::{Read, Seek, SeekFrom};

use tiff::tags::Tag;

use crate::codec::decode::file_format::FileFormat;
use crate::error::Result;

/// TIFF's own page numbers have 16 bits.
pub const MAX_PAGES: usize = 65_535;
/// The bits of `NewSubfileType` that mark an overview or a mask.
const IS_REDUCED: u64 = 0b001;
const IS_MASK: u64 = 0b100;
const SHORT_TYPE: u64 = 3;

/// How many pages a picture file has. The count is 1 for any format but TIFF, and for a file that decoding will refuse.
pub fn count_pages(file: impl Read + Seek) -> usize {
    pages(file).map_or(1, |pages| pages.len().max(1))
}

/// One of a TIFF's pictures: a page, or an overview or a mask of the page before it.
#[derive(Clone, Copy)]
pub struct Directory {
    pub offset: u64,
    pub is_reduced: bool,
    pub is_mask: bool,
}

/// The offset of each page's directory, or `None` if there are over [`MAX_PAGES`] directories. A directory that cannot
/// be read counts as the last page, which then fails by itself.
pub fn pages(file: impl Read + Seek) -> Option<Vec<u64>> {
    Some(directories(file)?.into_iter().filter(Directory::is_page).map(|page| page.offset).collect())
}

pub fn first_page(file: impl Read + Seek) -> Result<u64> {
    pages(file).and_then(|pages| pages.first().copied()).ok_or_else(|| FileFormat::Tiff.damaged("it has no page"))
}

/// The offset of a tag's entry in a directory. An entry begins with its tag's number.
pub fn entry_of(file: impl Read + Seek, directory: u64, tag: Tag) -> Option<u64> {
    let mut reader = Reader::new(file)?;
    let Layout { offset_bytes, count_bytes, .. } = reader.layout;
    let count = reader.number(directory, count_bytes)?.min(u16::MAX.into());
    let mut entries = (0..count).map(|index| directory + count_bytes + index * (4 + 2 * offset_bytes));
    entries.find(|&entry| reader.number(entry, 2) == Some(tag.to_u16().into()))
}

/// The overviews and masks of the page at this offset.
pub fn companions(file: impl Read + Seek, page: u64) -> Vec<Directory> {
    let later = directories(file).into_iter().flatten().skip_while(|directory| directory.offset != page).skip(1);
    later.take_while(|directory| !directory.is_page()).collect()
}

impl Directory {
    fn is_page(&self) -> bool {
        !self.is_reduced && !self.is_mask
    }
}

fn directories(file: impl Read + Seek) -> Option<Vec<Directory>> {
    let Some(mut reader) = Reader::new(file) else { return Some(Vec::new()) };
    let layout = reader.layout;
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut next = reader.number(layout.offset_bytes, layout.offset_bytes);
    while let Some(directory) = next.filter(|&directory| directory != 0 && seen.insert(directory)) {
        if seen.len() > MAX_PAGES {
            return None;
        }
        let kind = if found.is_empty() { 0 } else { reader.subfile_type(directory).unwrap_or(0) };
        found.push(Directory { offset: directory, is_reduced: kind & IS_REDUCED != 0, is_mask: kind & IS_MASK != 0 });
        next = reader.next_directory(directory);
    }
    Some(found)
}

/// The first bytes that the file would have if it began with this directory.
pub fn header_for(file: &[u8], directory: u64) -> Option<Vec<u8>> {
    let Layout { big_endian, offset_bytes, .. } = Layout::of(file.first_chunk()?)?;
    let length = offset_bytes as usize;
    let offset = if big_endian { &directory.to_be_bytes()[8 - length..] } else { &directory.to_le_bytes()[..length] };
    Some([file.get(..length)?, offset].concat())
}

#[derive(Clone, Copy)]
struct Layout {
    big_endian: bool,
    /// The width of an offset, and of a directory's count of entries. BigTIFF widens both.
    offset_bytes: u64,
    count_bytes: u64,
}

impl Layout {
    fn of(start: &[u8; 4]) -> Option<Self> {
        let (offset_bytes, count_bytes) = match start {
            b"II*\0" | b"MM\0*" => (4, 2),
            b"II+\0" | b"MM\0+" => (8, 8),
            _ => return None,
        };
        Some(Self { big_endian: start[0] == b'M', offset_bytes, count_bytes })
    }
}

struct Reader<R> {
    file: R,
    layout: Layout,
}

impl<R: Read + Seek> Reader<R> {
    /// Gives `None` unless the file begins as a TIFF does.
    fn new(mut file: R) -> Option<Self> {
        let mut start = [0; 4];
        file.read_exact(&mut start).ok()?;
        Some(Self { file, layout: Layout::of(&start)? })
    }

    fn number(&mut self, offset: u64, length: u64) -> Option<u64> {
        let bytes = &mut [0; 8][..length as usize];
        self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.read_exact(bytes)).ok()?;
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Some(if self.layout.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) })
    }

    fn next_directory(&mut self, directory: u64) -> Option<u64> {
        let Layout { offset_bytes, count_bytes, .. } = self.layout;
        // An entry has a tag, a type, a count and a value.
        let entries = self.number(directory, count_bytes)?.checked_mul(4 + 2 * offset_bytes)?;
        self.number(entries.checked_add(directory + count_bytes)?, offset_bytes)
    }

    /// Entries are sorted by tag, and no tag is lower than `NewSubfileType`.
    fn subfile_type(&mut self, directory: u64) -> Option<u64> {
        let entry = directory.saturating_add(self.layout.count_bytes);
        if self.number(entry, 2) != Some(Tag::NewSubfileType.to_u16().into()) {
            return None;
        }
        let value_bytes = if self.number(entry + 2, 2) == Some(SHORT_TYPE) { 2 } else { 4 };
        self.number(entry + 4 + self.layout.offset_bytes, value_bytes)
    }
}
