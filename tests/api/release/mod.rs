//! What release 0.1.0 offered and stored, which every later release must keep. Its record is in tests/release.

mod command_line;
mod http;
mod record;
mod stored;
