//! `seggate predict`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use seggate_vision::text::{lines, read_text};

use super::flags::ServingFlags;
use super::help::common;
use super::interruption;
use super::locations::{may_be_secret_address, readable};
use super::model_flags::DEMO_HIDES_NOTHING;
use super::seconds::seconds;
use super::terminal::{Terminal, exit_status};
use crate::runs::predict::{self, Addresses, AreaFile, CocoMasks, LIVE_NEEDS_FOLDER, Shard};
use crate::storage::Location;
use crate::video::{Camera, StreamAddress};

#[derive(Args)]
#[command(mut_args(common(&["model", "outputs", "format", "conf", "classes", "tile", "line", "zone"])))]
pub struct Predict {
    /// Pictures, videos, folders or s3:// prefixes to search, http(s):// and rtsp:// addresses, or - for one picture on standard input
    #[arg(required_unless_present = "streams_file", value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Also take the videos that are found in folders
    #[arg(long, env = "SEGGATE_VIDEOS", value_parser = clap::builder::BoolishValueParser::new())]
    videos: bool,

    /// Read all the georeferenced pictures as one raster, and write one GeoJSON layer that is named after their folder
    #[arg(long, env = "SEGGATE_MOSAIC", value_parser = clap::builder::BoolishValueParser::new(), conflicts_with_all = ["shard", "coco", "dataset"])]
    mosaic: bool,

    /// A GeoJSON file of polygons: of each map, only what lies in them is read and reported
    #[arg(long, env = "SEGGATE_AREA", value_name = "FILE", conflicts_with_all = ["coco", "dataset"])]
    area: Option<PathBuf>,

    /// Leave out pictures whose results under --outputs were made by the same picture, model and options
    #[arg(long, env = "SEGGATE_SKIP_EXISTING", value_parser = clap::builder::BoolishValueParser::new())]
    skip_existing: bool,

    /// Take only this machine's share of the pictures: 1/3, 2/3 and 3/3 cover each of them once
    #[arg(long, env = "SEGGATE_SHARD", value_name = "K/N")]
    shard: Option<Shard>,

    /// Also write the whole run as one COCO dataset
    #[arg(long, env = "SEGGATE_COCO", value_name = "FILE")]
    coco: Option<PathBuf>,

    /// The form of that dataset's masks; Label Studio's importer takes only polygons
    #[arg(long, env = "SEGGATE_COCO_MASKS", value_name = "FORM", default_value = "rle", ignore_case = true)]
    coco_masks: MaskForm,

    /// Also write the whole run as a YOLO dataset: images, labels, a split and data.yaml
    #[arg(long, env = "SEGGATE_DATASET", value_name = "DIR")]
    dataset: Option<PathBuf>,

    /// A file with a live stream's address on each line, for passwords: other users can read a command line
    #[arg(long, env = "SEGGATE_STREAMS_FILE", value_name = "FILE", help_heading = "Video")]
    streams_file: Option<PathBuf>,

    /// How long to go on reconnecting to a live stream that has stopped
    #[arg(long, env = "SEGGATE_STREAM_WAIT", value_name = "SECONDS", value_parser = seconds, help_heading = "Video",
        default_value = Camera::DEFAULT_LONGEST_OUTAGE.as_secs().to_string())]
    stream_wait: Duration,

    #[command(flatten)]
    pub serving: ServingFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MaskForm {
    Rle,
    #[value(alias = "polygons")]
    Polygon,
}

impl Predict {
    pub async fn run(mut self) -> anyhow::Result<ExitCode> {
        let ServingFlags { outputs, segmenter: flags, passthrough, font, video, trust_cameras } = self.serving;
        let mut streams = take_streams(&mut self.paths, self.streams_file.as_deref())?;
        let mut addresses = Addresses::take(&mut self.paths)?;
        streams.extend(addresses.take_streams().await?);
        StreamAddress::tell_apart(&mut streams);
        let outputs = Location::parse(outputs)?;
        if !streams.is_empty() {
            outputs.require_disk(LIVE_NEEDS_FOLDER)?;
        }
        if let Some(dataset) = &self.dataset {
            Location::parse(dataset)?
                .require_disk("training reads a dataset from a disk, so --dataset must be a folder")?;
        }
        let area = self.area.as_deref().map(AreaFile::read).transpose().context("cannot use the --area file")?;
        let paths = readable(self.paths).await?;
        let coco = self.coco.map(Location::parse).transpose()?;
        if let Some((file, folder)) = coco.as_ref().and_then(|file| Some((file, file.path().parent()?))) {
            file.with_path(folder.into()).check_writable().await?;
        }
        outputs.check_writable().await?;
        let fonts = font.fonts()?;
        let segmenter = flags.open(streams.len() + 1, passthrough).await?;
        let options = segmenter.catalog.defaults.for_command(&flags.options.command_line)?;
        ensure!(
            !(options.hides() && segmenter.catalog.find(None)?.is_demo),
            "--render {} {DEMO_HIDES_NOTHING}",
            options.render
        );
        ensure!(
            !(options.render.hides_objects() && self.dataset.is_some()),
            "--dataset copies the originals, in which --render {} hides nothing; run `seggate redact` first and make \
             the dataset of its results, or give --render overlay",
            options.render
        );
        let coco_masks = match self.coco_masks {
            MaskForm::Rle => CocoMasks::Rle,
            MaskForm::Polygon => CocoMasks::Polygons { tolerance: options.simplify },
        };
        let tools = video.tools(&segmenter, fonts);
        let camera = |address| Camera {
            ffmpeg: tools.ffmpeg.clone(),
            address,
            longest_outage: Some(self.stream_wait),
            is_trusted: trust_cameras,
        };
        let run = predict::Predict {
            options,
            paths,
            addresses,
            cameras: streams.into_iter().map(camera).collect(),
            tools,
            videos_in_folders: self.videos,
            mosaic: self.mosaic,
            area,
            shard: self.shard,
            outputs,
            skip_existing: self.skip_existing,
            coco: coco.map(|file| (file, coco_masks)),
            dataset: self.dataset,
        };
        let tally = run.run(&Terminal::new()?, &interruption::catch()?).await;
        segmenter.close().await;
        tally.map(exit_status)
    }
}

/// The RTSP streams among the `paths`, and those that the `file` lists.
fn take_streams(paths: &mut Vec<PathBuf>, file: Option<&Path>) -> anyhow::Result<Vec<StreamAddress>> {
    let as_stream = |path: &PathBuf| StreamAddress::recognise(&path.to_string_lossy());
    let mut streams: Vec<StreamAddress> = paths.iter().filter_map(as_stream).collect();
    paths.retain(|path| as_stream(path).is_none());
    if let Some(file) = file {
        ensure!(!may_be_secret_address(file), "--streams-file takes a file that lists addresses, and not an address");
        let text = read_text(file).context("cannot read --streams-file")?;
        let listed = lines(&text).filter(|line| !line.starts_with('#')).map(without_comment);
        // A line is not quoted, since it may hold a password.
        let listed = listed.zip(1..).map(|(line, number)| {
            StreamAddress::for_camera(line).with_context(|| format!("cannot use address {number} of --streams-file"))
        });
        let listed = listed.collect::<anyhow::Result<Vec<_>>>()?;
        ensure!(!listed.is_empty(), "--streams-file lists no stream");
        streams.extend(listed);
    }
    Ok(streams)
}

/// A comment begins with a `#` after a space or a tab. Any other `#` is a part of the address.
fn without_comment(line: &str) -> &str {
    let mut signs = line.match_indices('#').map(|(at, _)| &line[..at]);
    signs.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(line)
}
