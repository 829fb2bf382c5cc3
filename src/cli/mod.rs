//! The command line: flags, and a file for each command.

mod access_flags;
mod backend_flags;
mod container;
mod eval;
mod flags;
mod health;
mod interruption;
mod logging;
mod media;
mod model_flags;
mod option_flags;
mod package;
mod predict;
mod redact;
mod seconds;
mod serve;
mod tally;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Instance segmentation over HTTP, in front of Triton, KServe or an ONNX file.
///
/// With no command, seggate serves; with no flags either, it serves a built-in demo model.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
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
    /// Hide what the model finds in pictures and videos, with defaults that err on the safe side
    Redact(Box<redact::Redact>),
    /// Score models against COCO or YOLO labels, and find their best thresholds
    Eval(Box<eval::Eval>),
    /// Add an ONNX file to a Triton model repository, with its config.pbtxt
    Package(Box<package::Package>),
    /// Exit with 0 if the gateway at --listen is ready
    Health(health::Health),
}

/// Runs the `seggate` command with this process's arguments.
pub fn run() -> ExitCode {
    let cli = Cli::parse();
    let command = cli.command.unwrap_or(Command::Serve(cli.serve.into()));
    let log = logging::start(match &command {
        Command::Serve(serve) => serve.pipeline.log_format,
        Command::Predict(predict) => predict.pipeline.log_format,
        Command::Redact(redact) => redact.pipeline.log_format,
        Command::Eval(eval) => eval.pipeline.log_format,
        Command::Package(_) | Command::Health(_) => logging::LogFormat::Text,
    });
    // Each connection is an open file, and the usual soft limit of 1,024 is far below what the server takes.
    _ = rlimit::increase_nofile_limit(u64::MAX);
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds with any C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let finished = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| match command {
        Command::Serve(serve) => runtime.block_on(serve.run()),
        Command::Predict(predict) => runtime.block_on(predict.run()),
        Command::Redact(redact) => runtime.block_on(redact.run()),
        Command::Eval(eval) => runtime.block_on(eval.run()),
        Command::Package(package) => runtime.block_on(package.run()),
        Command::Health(health) => runtime.block_on(health.run()),
    });
    let status = finished.unwrap_or_else(|error| {
        log.write_line(format!("error: {error:#}\n").as_bytes());
        ExitCode::FAILURE
    });
    log.finish();
    status
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_flag_is_also_an_environment_variable() {
        let cli = super::Cli::command();
        cli.clone().debug_assert();
        for flag in cli.get_subcommands().flat_map(|command| command.get_opts()) {
            let variable = format!("SEGGATE_{}", flag.get_long().unwrap().to_uppercase().replace('-', "_"));
            assert_eq!(flag.get_env().unwrap(), variable.as_str());
        }
    }
}
