//! Each command's flags, with their variables and defaults.

use serde_json::{Map, Value, json};

use super::record::{assert_keeps, set};
use crate::support::{output_of, seggate};

/// The library's one public item.
const _: fn() -> std::process::ExitCode = ::seggate::run;

/// These defaults follow the machine.
const MACHINE_DEPENDENT: [&str; 1] = ["--max-running"];

#[test]
fn every_flag_keeps_its_variable_and_its_default() {
    let folder = tempfile::tempdir().unwrap();
    let mut flags = Map::new();
    for command in ["", "serve", "predict", "package", "health"] {
        let help = output_of(seggate(folder.path()).args(command.split_whitespace()).arg("--help"));
        for (flag, text) in entries(&help) {
            flags.insert(format!("{command} {flag}").trim().into(), facts(&flag, &text));
        }
    }
    assert_keeps("flags.json", &flags.into());
}

/// Each long flag, with all that the help says about it on one line.
fn entries(help: &str) -> Vec<(String, String)> {
    let mut entries: Vec<(String, String)> = Vec::new();
    for line in help.lines() {
        let is_heading = line.starts_with("      --") || line.starts_with("  -");
        if let Some(flag) = line.split([' ', '[', '=']).find(|word| word.starts_with("--")).filter(|_| is_heading) {
            entries.push((flag.into(), String::new()));
        }
        if let Some((_, text)) = entries.last_mut() {
            text.extend(line.split_whitespace().map(|word| format!("{word} ")));
        }
    }
    entries
}

fn facts(flag: &str, text: &str) -> Value {
    let between = |start: &str, end: char| Some(text.split_once(start)?.1.split_once(end)?.0);
    let mut facts = json!({"takes_value": text.contains(&format!("{flag} <"))});
    if let Some(variable) = between("[env: ", ']') {
        facts["variable"] = variable.trim_end_matches('=').into();
    }
    if let Some(default) = between("[default: ", ']').filter(|_| !MACHINE_DEPENDENT.contains(&flag)) {
        facts["default"] = default.into();
    }
    if let Some(choices) = between("[possible values: ", ']') {
        facts["choices"] = set(choices.split(", "));
    }
    facts
}
