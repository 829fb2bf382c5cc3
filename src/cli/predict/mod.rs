//! `seggate predict`

mod item;
mod opened;
mod patience;
mod picture;
mod results;
mod shard;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use futures_util::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};

use self::patience::Patience;
use self::picture::{Run, Status};
use self::results::Results;
use self::shard::Shard;
use super::flags::PipelineFlags;
use super::seconds::seconds;
use crate::error::Code;
use crate::formats::{self, CocoDataset};
use crate::pipeline::Job;
use crate::storage::Outputs;

#[derive(Args)]
pub struct Predict {
    /// Pictures, folders to search, or - for one picture on standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Leave out pictures whose results under --outputs were made by the same picture, model and options
    #[arg(long, env = "SEGGATE_SKIP_EXISTING", value_parser = clap::builder::BoolishValueParser::new())]
    skip_existing: bool,

    /// Take only this machine's share of the pictures: 1/3, 2/3 and 3/3 cover each of them once
    #[arg(long, env = "SEGGATE_SHARD", value_name = "K/N")]
    shard: Option<Shard>,

    /// Also write the whole run as one COCO dataset
    #[arg(long, env = "SEGGATE_COCO", value_name = "FILE")]
    coco: Option<PathBuf>,

    /// How long to wait for a backend that is away, before its pictures fail
    #[arg(long, env = "SEGGATE_BACKEND_WAIT", value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    backend_wait: Duration,

    #[command(flatten)]
    pub pipeline: PipelineFlags,
}

impl Predict {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let folder = self.pipeline.outputs.clone();
        let fonts = self.pipeline.fonts()?;
        let pipeline = self.pipeline.start(None).await?;
        let options = pipeline.catalog.defaults.clone();
        let model = pipeline.catalog.find(options.model.as_deref())?;
        ensure!(
            !self.skip_existing || formats::suffix(&options).is_some(),
            "--skip-existing goes by stored results, and these flags store none"
        );
        let mut dataset =
            self.coco.as_deref().map(CocoDataset::create).transpose().context("cannot write the --coco file")?;

        let patience = Patience::new(self.backend_wait);
        let profile = match model.status() {
            // At the start, a model that the server does not know is more likely misspelt than reloading.
            Err(why) if why.code != Code::BackendUnavailable => return Err(why.into()),
            _ => patience.persist(|| async { model.status() }).await?,
        };

        let progress = progress_bar(&self.paths, &folder, self.shard)?;
        let run = Arc::new(Run {
            job: Job::open(&pipeline, options.clone())?,
            profile: Arc::clone(&profile),
            limits: pipeline.limits,
            patience,
            fonts,
            has_dataset: dataset.is_some(),
            results: Results { outputs: Outputs::new(folder.clone()), options, model: model.id(None).name },
            skip_existing: self.skip_existing,
        });
        let mut earlier_results = 0;
        let mut found = 0;
        // Pictures are numbered before they are shared out, so that the shards' datasets have no id in common.
        let items = item::find(self.paths, folder, || earlier_results += 1).inspect(|_| found += 1).zip(1..);
        let mut results = futures_util::stream::iter(items.filter(|(item, _)| item.is_in(self.shard)))
            .map(|(item, image_id)| tokio::spawn(Arc::clone(&run).picture(item, image_id)))
            .buffered(pipeline.limits.running);

        let (mut done, mut skipped, mut failed) = (0, 0, 0);
        while let Some(result) = results.next().await {
            let finished = result??;
            progress
                .suspend(|| std::io::stdout().write_all(&finished.line))
                .context("cannot write to standard output")?;
            progress.inc(1);
            *match finished.status {
                Status::Done => &mut done,
                Status::Skipped => &mut skipped,
                Status::Failed => &mut failed,
            } += 1;
            if let (Some(dataset), Some(entry)) = (&mut dataset, finished.entry) {
                dataset.add(entry).context("cannot write the --coco file")?;
            }
        }
        progress.finish_and_clear();
        drop(results);
        if earlier_results > 0 {
            tracing::info!("passed over {earlier_results} pictures under --outputs that are results of earlier runs");
        }
        pipeline.catalog.close().await;
        ensure!(found > 0, "there are no pictures in these folders");
        if let Some(dataset) = dataset {
            dataset.finish(&profile.names, failed > 0).context("cannot write the --coco file")?;
        }
        tracing::info!("{done} done, {skipped} skipped, {failed} failed");
        Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// It shows only on a terminal. The pictures are counted beside the run, which need not wait for the total.
fn progress_bar(paths: &[PathBuf], outputs: &std::path::Path, shard: Option<Shard>) -> anyhow::Result<ProgressBar> {
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} pictures, {eta} left")?);
    if !bar.is_hidden() {
        let bar = bar.clone();
        let items = item::find(paths.to_vec(), outputs.to_owned(), || ());
        std::thread::spawn(move || bar.set_length(items.filter(|item| item.is_in(shard)).count() as u64));
    }
    Ok(bar)
}
