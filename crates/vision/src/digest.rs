//! What tells one file's contents from another's.

use std::io::{self, BufReader, Read};

use digest_io::IoWrapper;
use sha2::{Digest, Sha256};

/// The SHA-256 of all that `reader` gives, in hexadecimal.
pub fn sha256(reader: impl Read) -> io::Result<String> {
    let mut hasher = IoWrapper(Sha256::new());
    io::copy(&mut BufReader::with_capacity(256 << 10, reader), &mut hasher)?;
    Ok(hex::encode(hasher.0.finalize()))
}
