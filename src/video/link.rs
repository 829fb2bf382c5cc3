//! The state of the connection to a camera, for those who watch it.

use std::time::SystemTime;

/// With fewer frames a second than this, counts are unreliable. Someone who walks at 1.4 m/s then moves by over half
/// their width between two frames, so that their boxes hardly overlap, and tracks break or swap.
pub const MIN_COUNTING_FPS: f64 = 5.0;

#[derive(Clone, Default)]
pub struct Link {
    pub state: LinkState,
    /// Why the camera is down. The text holds no secrets.
    pub why: Option<String>,
    /// How many frames have arrived, with those that were dropped.
    pub arrived: u64,
    /// The latest frame's `time`, and when that frame arrived.
    pub latest: Option<(f64, SystemTime)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LinkState {
    /// The first attempt to connect is under way.
    #[default]
    Connecting,
    Live,
    /// The latest attempt has failed, or the stream has stopped. The state stays until a frame arrives.
    Down,
}
