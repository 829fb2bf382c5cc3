//! Work that goes on after its request has been answered.
//!
//! All of a job is in the outputs store: its [`Order`], its input, and at the end its [`Record`] and results. A gateway
//! holds a lease on each job that it has taken. So any gateway can report a job, and can run one whose lease has lapsed.

mod attempt;
mod lease;
mod order;
mod queue;
mod record;
mod room;
mod store;
mod work;

pub use order::{Input, Order, Owner};
pub use queue::{JobLimits, Jobs};
pub use record::{Record, State};
pub use work::Workshop;
