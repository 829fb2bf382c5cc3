//! The events in their order: all of them in files by day, and the latest also in memory.

mod cursor;
mod day_file;
mod follower;
mod store;
#[cfg(test)]
mod tests;

pub use cursor::Cursor;
pub use follower::Follower;
pub use store::Log;
