//! Work that goes on after its request has been answered. It runs on the gateway that took it, and its state is a file in the
//! outputs store, so any gateway can report it.

mod queue;
mod records;
mod work;

pub use queue::Jobs;
pub use records::{Record, State};
pub use work::Work;
