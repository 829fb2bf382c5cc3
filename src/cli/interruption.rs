//! Ctrl-C and SIGTERM, for the commands that have ffmpeg to stop and drafts to remove or finish; and the server's SIGHUP.

use std::time::{Duration, Instant};

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio_util::sync::CancellationToken;

/// From now on, those signals cancel the token instead of ending the process. A second one does end it.
pub fn catch() -> std::io::Result<CancellationToken> {
    // The command's own runtime may be blocked, or be waiting for its threads to end, when the second signal comes.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let context = runtime.enter();
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()?];
    drop(context);
    let mut signals =
        stream::select_all(signals.map(|mut signal| stream::poll_fn(move |context| signal.poll_recv(context))));
    let interrupted = CancellationToken::new();
    let to_cancel = interrupted.clone();
    let watch = async move {
        signals.next().await;
        to_cancel.cancel();
        // `timeout` signals the process and then its group, which is not a second wish.
        let first = Instant::now();
        while signals.next().await.is_some() && first.elapsed() < Duration::from_secs(1) {}
        std::process::exit(1)
    };
    std::thread::Builder::new().name("signals".into()).spawn(move || runtime.block_on(watch))?;
    Ok(interrupted)
}

/// From now on, SIGHUP gives an item instead of ending the process.
pub fn hangups() -> std::io::Result<BoxStream<'static, ()>> {
    #[cfg(unix)]
    {
        let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
        Ok(stream::poll_fn(move |context| signal.poll_recv(context)).boxed())
    }
    #[cfg(windows)]
    Ok(stream::empty().boxed())
}
