//! Flags that are a length of time.

use std::time::Duration;

/// For a wait.
pub fn seconds(text: &str) -> Result<Duration, String> {
    up_to(1e6, text)
}

/// For how long something is kept, which may be years.
pub fn lifetime(text: &str) -> Result<Duration, String> {
    up_to(1e9, text)
}

fn up_to(most: f64, text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=most).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| format!("expected a number of seconds from 0.001 to {most}"))
}
