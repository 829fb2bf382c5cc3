//! A new version keeps the user's edits to config.pbtxt, and each version keeps its own class names.

use std::fs;

use serde_json::json;

use crate::support::entry::Entry;
use crate::support::export::Export;
use crate::support::{Gateway, Triton, class_names, seggate};

const ALL_VERSIONS: &str = "version_policy { all {} }\n";

/// The demo, with classes that are named after `prefix`.
fn named(prefix: &str) -> Export {
    let names = [0, 1, 2, 3].map(|id| format!("{id}: '{prefix}{id}'"));
    Export::demo().with_metadata("names", &format!("{{{}}}", names.join(", ")))
}

/// The line after a parameter's key, which has its value.
fn parameter(config: &str, key: &str) -> String {
    let mut lines = config.lines().skip_while(|line| line.trim() != format!("key: \"{key}\""));
    lines.nth(1).unwrap_or_else(|| panic!("no {key} in {config}")).into()
}

/// Over both protocols, each query's detections must have names with its prefix.
#[track_caller]
fn assert_names(triton: &Triton, expected: &[(&str, &str)]) {
    for backend in [triton.grpc(), triton.rest()] {
        let gateway = Gateway::start(&["--backend", &backend, "--model", Entry::NAME, "--overlay", "none"]);
        for (query, prefix) in expected {
            let names = class_names(&gateway.get(&format!("/inference?{query}")).json());
            assert_eq!(names, [0, 0, 1, 2, 2, 3].map(|id| format!("{prefix}{id}")), "{backend} {query}");
        }
    }
}

#[test]
fn other_metadata_keeps_every_edit() {
    let entry = Entry::empty();
    entry.add(&named("a").with_metadata("date", "monday"), &[]);
    let edits = "instance_group { count: 2 }\nparameters { key: 'mine' value { string_value: '}' } } # parameters {";
    entry.edit(|config| format!("# Ours\n{config}{edits}"));

    entry.add(&named("a").with_metadata("date", "tuesday"), &[]);
    entry.add(&named("b"), &[]);
    let config = entry.config();
    assert!(config.starts_with("# Ours\n") && config.contains(&format!("{edits}\n")), "{config}");
    for (key, words) in [("metadata.1", "monday"), ("metadata.2", "tuesday"), ("metadata", "b0")] {
        assert!(parameter(&config, key).contains(words), "{config}");
    }
    assert!(!entry.path("config.pbtxt.before-2").exists() && !entry.path("config.pbtxt.before-3").exists());
}

#[test]
fn names_that_the_user_corrected_last_until_an_export_brings_others() {
    let entry = Entry::empty();
    entry.add(&named("a").with_metadata("date", "monday"), &[]);
    entry.edit(|config| config.replace("'a0'", "'corrected'"));
    entry.add(&named("a").with_metadata("date", "tuesday"), &[]);
    assert!(parameter(&entry.config(), "metadata").contains("corrected"));

    entry.add(&named("b"), &[]);
    for (key, words) in [("metadata.1", "corrected"), ("metadata.2", "corrected"), ("metadata", "b0")] {
        assert!(parameter(&entry.config(), key).contains(words), "{}", entry.config());
    }
}

#[test]
fn a_malformed_configuration_is_set_aside() {
    let entry = Entry::empty();
    entry.add(&named("a"), &[]);
    entry.edit(|config| config + "instance_group {");
    let malformed = entry.config();
    entry.add(&named("b"), &[]);
    assert_eq!(entry.read("config.pbtxt.before-2"), malformed);
    assert!(!entry.config().contains("instance_group") && parameter(&entry.config(), "metadata.1").contains("a0"));
}

#[test]
fn a_version_that_was_taken_back_leaves_no_names_behind() {
    let entry = Entry::empty();
    entry.add(&named("a"), &[]);
    entry.add(&named("bad"), &[]);
    fs::remove_dir_all(entry.path("2")).unwrap();
    entry.add(&named("a"), &["--skip-unchanged"]);
    assert_eq!(entry.config(), entry.read("1/generated.pbtxt"));
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn each_version_answers_with_its_own_names() {
    let entry = Entry::empty();
    let mut nameless = Export::demo();
    nameless.0.metadata.clear();
    entry.add(&nameless, &[]);
    entry.add(&named("a"), &[]);
    // The release left only the latest version's names. The user has put them in a list, with a parameter of their own.
    let as_released = entry.read("2/generated.pbtxt");
    let listed = as_released.replace("parameters {", "parameters: [{ key: 'mine' value: { string_value: 'x' } }, {");
    entry.edit(|_| format!("{listed}]\n{ALL_VERSIONS}"));
    entry.add(&named("b"), &[]);

    let triton = entry.serve();
    assert_names(&triton, &[("version=1", ""), ("version=2", "a"), ("version=3", "b"), ("", "b")]);
    let parameters = &triton.get("models/m/config")["parameters"];
    assert_eq!(parameters["mine"], json!({"string_value": "x"}));
    assert!(parameters["metadata"]["string_value"].as_str().unwrap().contains("b0"));
}

#[test]
#[ignore = "needs Triton: run scripts/test"]
fn an_earlier_version_that_triton_serves_by_default_has_its_own_names() {
    let entry = Entry::empty();
    for prefix in ["a", "b", "c"] {
        entry.add(&named(prefix), &[]);
    }
    entry.edit(|config| config + "version_policy { specific { versions: [1, 2] } }\n");
    assert_names(&entry.serve(), &[("", "b"), ("version=1", "a")]);
}

#[test]
fn a_configuration_that_is_not_utf_8_is_refused_and_left_as_it_is() {
    let entry = Entry::empty();
    entry.add(&named("a"), &[]);
    let latin_1 = [b"# Gr\xf6\xdfe\n", entry.config().as_bytes()].concat();
    fs::write(entry.path("config.pbtxt"), &latin_1).unwrap();

    let arguments = ["package", &named("b").save(entry.scratch()), "--name", Entry::NAME, "--repository", "models"];
    let output = seggate(entry.scratch()).args(arguments).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("config.pbtxt: it is not UTF-8"));
    assert!(fs::read(entry.path("config.pbtxt")).unwrap() == latin_1 && !entry.path("2").exists());
}
