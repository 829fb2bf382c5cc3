//! A run's lines on standard output, and its progress bar, which shows only on a terminal.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use futures_util::future::BoxFuture;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::runs::{Console, Tally};

pub struct Terminal(ProgressBar);

impl Terminal {
    pub fn new() -> anyhow::Result<Self> {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left")?;
        Ok(Self(ProgressBar::hidden().with_style(style)))
    }
}

impl Console for Terminal {
    fn print(&self, line: &[u8]) -> anyhow::Result<()> {
        self.0.suspend(|| std::io::stdout().write_all(line)).context("cannot write to standard output")
    }

    /// The pictures are counted beside the run, which need not wait for the total.
    fn begin_progress(&self, units: &'static str, count: BoxFuture<'static, usize>) {
        let bar = self.0.clone();
        bar.reset();
        bar.set_message(units);
        bar.set_draw_target(ProgressDrawTarget::stderr());
        if !bar.is_hidden() {
            tokio::spawn(async move { bar.set_length(count.await as u64) });
        }
    }

    fn advance(&self) {
        self.0.inc(1);
    }

    fn end_progress(&self) {
        self.0.finish_and_clear();
    }
}

/// Logs the counts, and gives the exit status.
pub fn exit_status(Tally { done, skipped, failed }: Tally) -> ExitCode {
    tracing::info!("{done} done, {skipped} skipped, {failed} failed");
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
