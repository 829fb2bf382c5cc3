//! A flag for each request option, made from the options' own table.

use std::marker::PhantomData;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use seggate_engine::options::{Defaults, Group, Layer, Options, SETTINGS, Setting};
use seggate_vision::error::Result;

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

/// The options that variables gave, and those that flags gave.
pub struct OptionFlags<Set> {
    pub environment: Layer,
    pub command_line: Layer,
    set: PhantomData<Set>,
}

impl<Set: OptionSet> OptionFlags<Set> {
    /// A model's defaults, before its entry in a TOML file.
    pub fn defaults(&self) -> Result<Defaults> {
        Defaults::default().with_settings(&self.environment)?.with_settings(&self.command_line)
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
        Group::Counting => "Counting",
        Group::Video => "Video",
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
        let (mut environment, mut command_line) = (Vec::new(), Vec::new());
        for setting in Self::settings() {
            let flag = setting.flag();
            let Some(values) = matches.get_many::<String>(&flag) else { continue };
            let values: Vec<String> = values.cloned().collect();
            let refusal = |why| clap::Error::raw(ErrorKind::InvalidValue, format!("--{flag} {why}"));
            (setting.write)(&mut Options::default(), &values).map_err(refusal)?;
            let is_variable = matches.value_source(&flag) == Some(ValueSource::EnvVariable);
            let layer = if is_variable { &mut environment } else { &mut command_line };
            layer.extend(values.into_iter().map(|value| (setting.name.to_owned(), value)));
        }
        Ok(Self {
            environment: Layer::from_iter(environment),
            command_line: Layer::from_iter(command_line),
            set: PhantomData,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
