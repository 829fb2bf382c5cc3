//! Ctrl-C and SIGTERM, for the commands that have ffmpeg to stop and drafts to remove or finish.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// From now on, those signals cancel the token instead of ending the process. The same signal again does end it.
pub fn catch() -> std::io::Result<CancellationToken> {
    let interrupted = CancellationToken::new();
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()?];
    for mut signal in signals {
        let interrupted = interrupted.clone();
        tokio::spawn(async move {
            signal.recv().await;
            interrupted.cancel();
            // `timeout` signals the process and then its group, which is not a second wish.
            let first = Instant::now();
            while signal.recv().await.is_some() && first.elapsed() < Duration::from_secs(1) {}
            std::process::exit(1);
        });
    }
    Ok(interrupted)
}
