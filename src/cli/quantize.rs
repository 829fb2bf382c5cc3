//! `seggate quantize`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;
use futures_util::FutureExt;
use seggate_engine::models::ModelLocation;
use seggate_engine::onnx::Onnx;
use seggate_engine::quantize::{Progress, Quantised, Quantiser};

use super::help::common;
use super::model_flags::SharedFlags;
use super::terminal::Terminal;
use crate::runs::Console;
use crate::storage::{Claim, Draft, Location, Mark, files_on_disk, has_picture_extension};

/// What the mark of each model that this command writes says.
const RECIPE: &str = "quantize";

#[derive(Args)]
#[command(mut_args(common(&["images", "output"])))]
pub struct Quantize {
    /// A YOLO model in FP32: an ONNX file, its URL, yolo11n-seg or yolo26n-seg
    model: String,

    /// A folder of 32 or more pictures like those that the model will see; they need no labels
    #[arg(long, env = "SEGGATE_IMAGES", value_name = "DIR")]
    images: PathBuf,

    /// The int8 model to write; by default NAME-int8.onnx in the current folder
    #[arg(long, env = "SEGGATE_OUTPUT", value_name = "FILE")]
    output: Option<PathBuf>,

    /// ONNX Runtime's shared library, if it is neither the wheel's nor that of scripts/install-onnxruntime
    #[arg(long, env = "SEGGATE_ONNXRUNTIME", value_name = "FILE")]
    onnxruntime: Option<PathBuf>,

    #[command(flatten)]
    shared: SharedFlags,
}

impl Quantize {
    /// Prints how the result compares with the float model, and writes it only if it is worth having.
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let location = ModelLocation::new(&self.model, Path::new(""), self.shared.model_mirror.as_ref())?;
        let output = self.output.unwrap_or_else(|| format!("{}-int8.onnx", location.name()).into());
        let cannot_write = || format!("cannot write {}", output.display());
        check_output(&output).with_context(cannot_write)?;
        ensure!(self.images.is_dir(), "--images takes a folder, and {} is none", self.images.display());
        let pictures = files_on_disk(vec![self.images]).filter(|file| has_picture_extension(file)).collect();

        let terminal = Terminal::new()?;
        let quantiser = Quantiser::new(self.onnxruntime.as_deref(), self.shared.overrides()?, &terminal)
            .context("quantising needs ONNX Runtime")?;
        let path = location.fetch().await?;
        let quantised = async { quantiser.run(&read(&path)?, pictures).await }.await;
        terminal.end_progress();
        let quantised = quantised.with_context(|| format!("cannot quantise {}", path.display()))?;

        terminal.print(summary(&quantised).as_bytes())?;
        quantised.check().context("nothing was written")?;
        write_whole(&output, &quantised.model.to_file()).await.with_context(cannot_write)?;
        terminal.print(format!("Wrote {}\n", output.display()).as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Progress for Terminal {
    fn begin(&self, stage: &'static str, steps: usize) {
        self.end_progress();
        tracing::info!("{stage}");
        self.begin_progress("steps", std::future::ready(steps).boxed());
    }

    fn advance(&self) {
        Console::advance(self);
    }
}

fn summary(quantised: &Quantised) -> String {
    let Quantised { int8_layers, float_layers, checked_pictures, .. } = quantised;
    let [before, after] = [quantised.float_time, quantised.int8_time].map(|time| 1000.0 * time.as_secs_f64());
    format!(
        "Layers:     {int8_layers} in int8; the first, the last and the {float_layers} that hurt most in float\n\
         Speed-up:   {:.2} times on this machine, from {before:.1} to {after:.1} ms a picture on one core\n\
         Agreement:  {:.1}% with the float model, on {checked_pictures} pictures that it was not calibrated on\n",
        quantised.speed_up(),
        100.0 * quantised.agreement,
    )
}

fn read(path: &Path) -> anyhow::Result<Onnx> {
    Onnx::parse(std::fs::read(path)?.into())
}

/// An earlier result can be made again, but any other file may be the only copy of a model.
fn check_output(output: &Path) -> anyhow::Result<()> {
    let is_replaceable = !output.exists() || Mark::of_own(output).is_some_and(|mark| mark.recipe == RECIPE);
    ensure!(is_replaceable, "it exists, and `seggate quantize` did not write it; give another --output");
    tempfile::tempfile_in(Path::new(".").join(output.parent().unwrap_or(output)))?;
    Ok(())
}

/// A server that watches the file sees the old one or the whole new one.
async fn write_whole(output: &Path, file: &[u8]) -> anyhow::Result<()> {
    check_output(output)?;
    let mut draft = Draft::create(&Location::on_disk(output))?;
    draft.write_all(file)?;
    std::fs::File::options().write(true).open(draft.path())?.sync_all()?;
    Ok(draft.keep(Claim::Replace(RECIPE.into())).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_an_unchanged_result_of_its_own_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let output = folder.path().join("best-int8.onnx");
        write_whole(&output, b"first").await.unwrap();
        write_whole(&output, b"second").await.unwrap();
        std::fs::write(&output, b"edited").unwrap();
        assert!(write_whole(&output, b"third").await.is_err());
        assert_eq!(std::fs::read(&output).unwrap(), b"edited");
    }
}
