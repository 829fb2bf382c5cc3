//! Compares what the binary does now with what the release did. Additions pass; a loss or a changed value fails.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::in_repo;

pub fn fixture(name: &str) -> String {
    in_repo(&format!("tests/release/0.1.0/{name}"))
}

/// `now` is also written under target/tmp, from where it can be copied to pin a new release.
#[track_caller]
pub fn assert_keeps(name: &str, now: &Value) {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&copy, one_entry_per_line(now)).unwrap();
    let released = serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap();
    let breaks = breaks("", &released, now);
    assert!(breaks.is_empty(), "{} breaks the release:\n{}", copy.display(), breaks.join("\n"));
}

fn one_entry_per_line(object: &Value) -> String {
    let entries: Vec<String> =
        object.as_object().unwrap().iter().map(|(key, value)| format!("{}: {value}", json!(key))).collect();
    format!("{{\n{}\n}}\n", entries.join(",\n"))
}

/// Names whose order does not matter and to which more may be added.
pub fn set<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    names.into_iter().map(|name| (name, true)).collect()
}

fn breaks(path: &str, released: &Value, now: &Value) -> Vec<String> {
    match (released, now) {
        (Value::Object(released), Value::Object(now)) => released
            .iter()
            .flat_map(|(key, value)| match now.get(key) {
                Some(now) => breaks(&format!("{path}/{key}"), value, now),
                None => vec![format!("{path}/{key} is gone")],
            })
            .collect(),
        (Value::Array(released), Value::Array(now)) if released.len() == now.len() => {
            (0..now.len()).flat_map(|index| breaks(&format!("{path}/{index}"), &released[index], &now[index])).collect()
        }
        (Value::Number(a), Value::Number(b)) if is_close(a.as_f64().unwrap(), b.as_f64().unwrap()) => Vec::new(),
        _ if released == now => Vec::new(),
        _ => vec![format!("{path} was {released:.200} and is {now:.200}")],
    }
}

/// Processors round a network's sums differently, which can move a corner by a hundredth and a mask by a pixel.
fn is_close(released: f64, now: f64) -> bool {
    let slack = if released.abs() <= 1.0 { 0.001 } else { 0.011 + 0.0003 * released.abs() };
    (released - now).abs() <= slack
}

#[test]
fn an_addition_passes_and_a_loss_or_a_change_does_not() {
    let released = json!({"a": [{"conf": 0.25}], "b": null});
    assert_eq!(breaks("", &released, &json!({"a": [{"conf": 0.2501, "new": 1}], "b": null, "c": 2})), [""; 0]);
    for broken in [
        json!({"a": [{"conf": 0.25}]}),
        json!({"a": [{"conf": 0.26}], "b": null}),
        json!({"a": [{"conf": "0.25"}], "b": null}),
        json!({"a": [], "b": null}),
    ] {
        assert_eq!(breaks("", &released, &broken).len(), 1, "{broken}");
    }
}
