//! The command line: flags, and a file for each command.

mod access_flags;
mod allocator;
mod backend_flags;
mod eval;
mod event_flags;
mod flags;
mod health;
mod help;
mod interruption;
pub mod keywords;
mod locations;
mod logging;
mod model_flags;
mod option_flags;
mod package;
mod predict;
mod quantize;
mod redact;
mod seconds;
mod serve;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};

const ABOUT: &str = "\
Instance segmentation over HTTP, in front of Triton, KServe or an ONNX file.

  seggate                                       serve the demo at http://localhost:8080
  seggate --model best.onnx                     serve your own model
  seggate --backend grpc://HOST:8001 --model M  serve a model that runs on Triton
  seggate predict photos/ --model best.onnx     segment a folder, a video or a stream
  seggate redact in/ --outputs out/ --model best.onnx
                                                hide what the model finds
  seggate eval data.yaml --model best.onnx      score it, and find its best threshold

With no command, seggate serves. `seggate COMMAND -h` lists a command's flags.";

#[derive(Parser)]
#[command(version, about = ABOUT, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Serve,
}

#[derive(Subcommand)]
enum Command {
    /// Answer HTTP requests (the default)
    Serve(Box<serve::Serve>),
    /// Segment pictures, videos and live streams with no server, printing a JSON line for each picture or frame
    Predict(Box<predict::Predict>),
    /// Hide what the model finds in pictures and videos, with cautious defaults
    Redact(Box<redact::Redact>),
    /// Score models against COCO or YOLO labels, and find their best thresholds
    Eval(Box<eval::Eval>),
    /// Write an int8 copy of a YOLO model, which is faster on a CPU
    Quantize(Box<quantize::Quantize>),
    /// Add an ONNX file to a Triton model repository, with its config.pbtxt
    Package(Box<package::Package>),
    /// Exit with 0 if the gateway at --listen is ready
    Health(health::Health),
}

/// Runs the `seggate` command with this process's arguments.
pub fn run() -> ExitCode {
    run_with(std::env::args_os())
}

/// The first of the `arguments` is the command's name.
pub fn run_with(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    allocator::reuse_large_buffers();
    seggate_vision::setting::spell_as_flags();
    let cli = Cli::try_parse_from(arguments).unwrap_or_else(|error| with_advice(error).exit());
    let command = cli.command.unwrap_or(Command::Serve(cli.serve.into()));
    let log = logging::start(match &command {
        Command::Serve(serve) => serve.serving.segmenter.log_format,
        Command::Predict(predict) => predict.serving.segmenter.log_format,
        Command::Redact(redact) => redact.segmenter.log_format,
        Command::Eval(eval) => eval.segmenter.log_format,
        Command::Quantize(_) | Command::Package(_) | Command::Health(_) => logging::LogFormat::Text,
    });
    // Each connection is an open file, and the usual soft limit of 1,024 is far below what the server takes.
    _ = rlimit::increase_nofile_limit(u64::MAX);
    // Buckets, `package` and `health` make HTTP clients before any `Segmenter` is open.
    seggate_engine::backend::install_tls_provider();
    let finished = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| match command {
        Command::Serve(serve) => runtime.block_on(serve.run()),
        Command::Predict(predict) => runtime.block_on(predict.run()),
        Command::Redact(redact) => runtime.block_on(redact.run()),
        Command::Eval(eval) => runtime.block_on(eval.run()),
        Command::Quantize(quantize) => runtime.block_on(quantize.run()),
        Command::Package(package) => runtime.block_on(package.run()),
        Command::Health(health) => runtime.block_on(health.run()),
    });
    log.finish(&finished.as_ref().err().map(|error| format!("error: {error:#}\n")).unwrap_or_default());
    finished.unwrap_or(ExitCode::FAILURE)
}

/// Most servers have --host and --port, so people try those first.
fn with_advice(mut error: clap::Error) -> clap::Error {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if ["--port", "--host", "--bind", "-p"].contains(&flag.as_str()) {
        let advice = "--listen takes both the address and the port, as in `--listen 127.0.0.1:9000`";
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![advice.into()]));
    }
    error
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use clap::CommandFactory;

    fn files_in(path: &Path) -> Vec<PathBuf> {
        match path.read_dir() {
            Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
            Err(_) => vec![path.into()],
        }
    }

    /// The libraries name a `Setting`, which this command spells as a flag.
    #[test]
    fn no_string_in_the_libraries_names_a_flag() {
        // These tell the user of a library, too, to run another command.
        let commands_to_run = ["--resize rect to `seggate package", "seggate package --compact"];
        let cli = super::Cli::command();
        let flags = cli.get_subcommands().flat_map(|command| command.get_arguments()).filter_map(clap::Arg::get_long);
        let flags: Vec<_> = flags.map(|flag| format!("--{flag}")).collect();
        let files = ["crates/vision/src", "crates/engine/src"].map(|folder| files_in(folder.as_ref())).concat();
        for file in files {
            let text = std::fs::read_to_string(&file).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let rest = commands_to_run
                    .iter()
                    .fold(line.to_owned(), |line, command| line.replace(command, "seggate package"));
                let mut words = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
                assert_eq!(words.find(|word| flags.iter().any(|flag| flag == word)), None, "{file:?}: {line}");
            }
        }
    }

    #[test]
    fn every_flag_is_also_an_environment_variable() {
        let cli = super::Cli::command();
        cli.clone().debug_assert();
        // SEGGATE_FORMAT is the server's, and has values that `redact --format` lacks.
        let has_variable = |flag: &&clap::Arg| flag.get_id() != "picture_format";
        for flag in cli.get_subcommands().flat_map(|command| command.get_opts()).filter(has_variable) {
            let variable = format!("SEGGATE_{}", flag.get_long().unwrap().to_uppercase().replace('-', "_"));
            assert_eq!(flag.get_env().unwrap(), variable.as_str());
        }
    }
}
