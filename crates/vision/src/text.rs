//! The operator's text files.

use std::path::Path;

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    decode_text(&std::fs::read(path)?)
}

/// UTF-8, or UTF-16 if a byte-order mark says so. The mark is dropped.
pub fn decode_text(file: &[u8]) -> anyhow::Result<String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(file);
    anyhow::ensure!(!damaged, "it is not UTF-8 text; save it as UTF-8");
    Ok(text.into_owned())
}

/// The lines that are not blank, trimmed, whichever of CR and LF ends them.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
}
