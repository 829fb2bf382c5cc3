//! The short help, which fits on one screen.

use clap::Arg;

/// For `mut_args`: `-h` shows only the flags with these names, under one heading. `--help` shows them all.
pub fn common(names: &'static [&'static str]) -> impl Fn(Arg) -> Arg {
    move |flag| match flag.get_long() {
        Some(name) if names.contains(&name) => flag.help_heading("Common flags"),
        Some(_) => flag.hide_short_help(true),
        None => flag,
    }
}
