//! A flag for each request option, made from the options' own table.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::options::{Options, SETTINGS, Setting};

/// The options that flags or variables gave, each with its values.
#[derive(Clone)]
pub struct OptionFlags(Vec<(&'static Setting, Vec<String>)>);

impl OptionFlags {
    /// `defaults`, changed by these flags.
    pub fn over(&self, defaults: &Options) -> Result<Options, String> {
        let mut options = defaults.clone();
        for (setting, values) in &self.0 {
            (setting.write)(&mut options, values).map_err(|why| format!("--{} {why}", setting.flag()))?;
        }
        Ok(options)
    }
}

/// Each option with its flag's name. `model` has none: the first `--model` is its default.
fn flags() -> impl Iterator<Item = (&'static Setting, String)> {
    SETTINGS.iter().filter(|setting| setting.name != "model").map(|setting| (setting, setting.flag()))
}

fn argument(setting: &Setting, flag: String) -> Arg {
    let schema = (setting.schema)(&Options::default());
    let plain = |value: &serde_json::Value| value.to_string().replace('"', "");
    let default = schema.get("default").map(|value| format!(" [default: {}]", plain(value))).unwrap_or_default();
    let argument = Arg::new(flag.clone())
        .env(format!("SEGGATE_{}", flag.to_uppercase().replace('-', "_")))
        .long(flag)
        .help(format!("{}{default}", setting.help))
        .help_heading("Defaults for the options")
        .action(ArgAction::Append);
    match (schema["type"].as_str(), schema["enum"].as_array()) {
        // A bare flag means true. A value needs `=`, or a path after the flag would be taken for one.
        (Some("boolean"), _) => {
            argument.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true")
        }
        (_, Some(choices)) => argument.value_name(choices.iter().map(plain).collect::<Vec<_>>().join("|")),
        (Some("string"), _) => argument.value_name("TEXT"),
        _ => argument.value_name("NUMBER"),
    }
}

impl Args for OptionFlags {
    fn augment_args(command: Command) -> Command {
        command.args(flags().map(|(setting, flag)| argument(setting, flag)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OptionFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(Vec::new());
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for (setting, flag) in flags() {
            let Some(values) = matches.get_many::<String>(&flag) else { continue };
            self.0.push((setting, values.cloned().collect()));
        }
        self.over(&Options::default()).map(drop).map_err(|why| clap::Error::raw(ErrorKind::InvalidValue, why))
    }
}

/// The flag with another default in its help, for a command that has its own.
pub fn with_default(flag: Arg, default: impl std::fmt::Display) -> Arg {
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    flag.help(format!("{} [default: {default}]", help.split(" [default").next().unwrap_or_default()))
}
