//! Something that a client should know about a result that it has still been given.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    /// A stable name, for programs.
    pub code: &'static str,
    /// What may be wrong, and what to do.
    pub message: String,
}

/// Appends to `known` the warnings whose codes it lacks, and gives the ones that were appended.
pub fn add_new(known: &mut Vec<Warning>, warnings: impl IntoIterator<Item = Warning>) -> &[Warning] {
    let before = known.len();
    for warning in warnings {
        if known.iter().all(|earlier| earlier.code != warning.code) {
            known.push(warning);
        }
    }
    &known[before..]
}
