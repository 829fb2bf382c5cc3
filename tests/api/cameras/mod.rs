//! The cameras that a server runs.

mod live;
mod setup;
