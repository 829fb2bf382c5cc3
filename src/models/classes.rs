//! A model's classes, by id and by name.

use std::collections::HashMap;
use std::ops::Deref;

use crate::error::{Code, Result};
use crate::vision::MAX_CLASSES;

/// It derefs to the names by id. There is one for every class, if the model shows how many there are.
#[derive(Debug)]
pub struct Classes {
    names: Vec<String>,
    /// The ids for each name in lower case, so that a long list in a request costs no search.
    ids: HashMap<String, Vec<usize>>,
}

impl Classes {
    pub fn new(names: Vec<String>) -> Self {
        let mut ids: HashMap<String, Vec<usize>> = HashMap::new();
        for (id, name) in names.iter().enumerate() {
            ids.entry(name.to_lowercase()).or_default().push(id);
        }
        Self { names, ids }
    }

    /// A name may stand for several ids. It wins over an id, for models whose classes are digits.
    /// `option` is where the text came from, for the refusal.
    pub fn ids_of(&self, class: &str, option: &str) -> Result<Vec<usize>> {
        if let Some(in_any_case) = self.ids.get(&class.to_lowercase()) {
            let exact: Vec<usize> = in_any_case.iter().copied().filter(|&id| self.names[id] == class).collect();
            return Ok(if exact.is_empty() { in_any_case.clone() } else { exact });
        }
        let count = if self.names.is_empty() { MAX_CLASSES } else { self.names.len() };
        class.parse().ok().filter(|&id| id < count).map(|id| vec![id]).ok_or_else(|| {
            let advice = format!("ids go from 0 to {}, and /models lists the names", count - 1);
            Code::BadOption.because(format!("{option}: the model has no class {class:?}; {advice}"))
        })
    }
}

impl Deref for Classes {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.names
    }
}
