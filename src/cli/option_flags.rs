//! A flag for each request option, made from the options' own table.

use std::marker::PhantomData;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::options::{Group, Options, SETTINGS, Setting};

/// Which options a command has a use for.
pub trait OptionSet {
    fn has(setting: &Setting) -> bool;

    /// The defaults that its help shows.
    fn defaults() -> Options;
}

pub struct AllOptions;

impl OptionSet for AllOptions {
    fn has(_: &Setting) -> bool {
        true
    }

    fn defaults() -> Options {
        Options::default()
    }
}

/// The options that flags or variables gave, each with its values.
pub struct OptionFlags<Set>(Vec<(&'static Setting, Vec<String>)>, PhantomData<Set>);

impl<Set: OptionSet> OptionFlags<Set> {
    /// `defaults`, changed by these flags.
    pub fn over(&self, defaults: &Options) -> Result<Options, String> {
        let mut options = defaults.clone();
        for (setting, values) in &self.0 {
            (setting.write)(&mut options, values).map_err(|why| format!("--{} {why}", setting.flag()))?;
        }
        Ok(options)
    }

    /// `model` has no flag of this kind: the first `--model` is its default.
    fn settings() -> impl Iterator<Item = &'static Setting> {
        SETTINGS.iter().filter(|setting| setting.name != "model" && Set::has(setting))
    }
}

fn argument(setting: &Setting, defaults: &Options) -> Arg {
    let flag = setting.flag();
    let heading = match setting.group {
        Group::Model => "Models",
        Group::Detection => "Detection",
        Group::Drawing => "Drawing",
        Group::Output => "Output",
    };
    let schema = (setting.schema)(defaults);
    let plain = |value: &serde_json::Value| value.to_string().replace('"', "");
    let default = schema.get("default").map(|value| format!(" [default: {}]", plain(value))).unwrap_or_default();
    let argument = Arg::new(flag.clone())
        .env(format!("SEGGATE_{}", flag.to_uppercase().replace('-', "_")))
        .long(flag)
        .help(format!("{}{default}", setting.help))
        .help_heading(heading)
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

impl<Set: OptionSet> Args for OptionFlags<Set> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::settings().map(|setting| argument(setting, &Set::defaults())))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<Set: OptionSet> FromArgMatches for OptionFlags<Set> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(Vec::new(), PhantomData);
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for setting in Self::settings() {
            let Some(values) = matches.get_many::<String>(&setting.flag()) else { continue };
            self.0.push((setting, values.cloned().collect()));
        }
        self.over(&Options::default()).map(drop).map_err(|why| clap::Error::raw(ErrorKind::InvalidValue, why))
    }
}
