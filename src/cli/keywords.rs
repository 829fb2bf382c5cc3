//! The flags that open a model, as the keywords of a program that embeds seggate.

use std::any::TypeId;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Command, CommandFactory, FromArgMatches, Parser, value_parser};
use seggate_engine::options::as_query_text;
use seggate_vision::error::{Code, Error};
use serde_json::{Map, Value};

use super::flags::{FontFlag, SegmenterFlags, VideoFlags};
use super::option_flags::AllOptions;
use crate::runs::embedded::Embedded;

/// The flags for printing and for storing results, which such a program does itself.
const UNUSED: [&str; 3] = ["log-format", "format", "overlay"];
/// Only these flags are also read from their variables. They say where things are, and change no result.
const WITH_VARIABLES: [&str; 4] = ["onnxruntime", "ffmpeg", "model-mirror", "backend-token"];

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Keywords {
    #[command(flatten)]
    segmenter: SegmenterFlags<AllOptions>,
    #[command(flatten)]
    font: FontFlag,
    #[command(flatten)]
    video: VideoFlags,
    #[arg(long)]
    trust_cameras: bool,
    /// Each video has an equal share of the memory, so a much higher default would leave no room for 4K frames.
    #[arg(long, value_name = "COUNT", default_value_t = 4, value_parser = value_parser!(u16).range(1..))]
    max_videos: u16,
}

fn command() -> Command {
    let has_variable = |flag: &clap::Arg| flag.get_long().is_some_and(|long| WITH_VARIABLES.contains(&long));
    let command = Keywords::command().mut_args(|flag| if has_variable(&flag) { flag } else { flag.env(None) });
    command.mut_arg("model", |model| model.value_delimiter(None))
}

/// The keywords that [`open_model`] takes.
pub fn keyword_names() -> Vec<String> {
    names_of(|_| true)
}

/// The keywords whose values are paths.
pub fn path_keyword_names() -> Vec<String> {
    names_of(|flag| flag.get_value_parser().type_id() == TypeId::of::<PathBuf>())
}

fn names_of(is_wanted: impl Fn(&clap::Arg) -> bool) -> Vec<String> {
    let command = command();
    let flags = command.get_arguments().filter(|flag| is_wanted(flag)).filter_map(clap::Arg::get_long);
    flags.filter(|long| !UNUSED.contains(long)).map(|long| long.replace('-', "_")).collect()
}

/// A wrong keyword gives an [`Error`] with the code `bad_option`. A null is as good as no keyword.
pub async fn open_model(keywords: Map<String, Value>) -> Result<Embedded> {
    let command = command();
    let argument = |(name, value): (&String, &Value)| {
        let long = name.replace('_', "-");
        let flag = command.get_arguments().find(|flag| flag.get_long() == Some(&long));
        let is_switch = flag.is_some_and(|flag| !flag.get_action().takes_values());
        match value {
            Value::Null => None,
            Value::Bool(is_on) if is_switch => is_on.then(|| format!("--{long}")),
            value => Some(format!("--{long}={}", as_query_text(value))),
        }
    };
    let arguments: Vec<String> = keywords.iter().filter_map(argument).collect();
    let parsed = command.try_get_matches_from(arguments).and_then(|matches| Keywords::from_arg_matches(&matches));
    let Keywords { segmenter, font, video, trust_cameras, max_videos } = parsed.map_err(with_keywords)?;
    let fonts = font.fonts()?;
    let segmenter = segmenter.open(max_videos.into(), Vec::new()).await?;
    Ok(Embedded::new(video.tools(&segmenter, fonts), trust_cameras))
}

/// The first paragraph of a refusal, with each flag spelt as its keyword.
fn with_keywords(refusal: clap::Error) -> Error {
    let text = refusal.to_string();
    let first = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().trim_end();
    let spelt = |text: String, name: &String| text.replace(&format!("--{}", name.replace('_', "-")), name);
    let mut names = keyword_names();
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    Code::BadOption.because(names.iter().fold(first.into(), spelt))
}
