//! The cameras that a server runs.

mod setup;
