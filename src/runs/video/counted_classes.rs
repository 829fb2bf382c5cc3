//! One list of classes for a live video's counts, whichever revisions of the model have seen its frames.

use std::collections::HashMap;
use std::sync::Arc;

#[derive(Default)]
pub struct CountedClasses {
    /// The first revision's class names, and then those that later ones have added.
    pub names: Arc<[String]>,
    revision: String,
    /// For each class id of `revision`, its index in `names`.
    counted_ids: Vec<usize>,
}

impl CountedClasses {
    /// Takes the revision that has answered the next frame, with its class names.
    pub fn follow(&mut self, revision: &str, own_names: &[String]) {
        if revision == self.revision {
            return;
        }
        let known: HashMap<&String, usize> = self.names.iter().zip(0..).collect();
        let mut names = self.names.to_vec();
        let counted_id = |name: &String| {
            known.get(name).copied().unwrap_or_else(|| {
                names.push(name.clone());
                names.len() - 1
            })
        };
        let counted_ids = own_names.iter().map(counted_id).collect();
        *self = Self { names: names.into(), revision: revision.into(), counted_ids };
    }

    /// A model that does not name its classes keeps its own ids.
    pub fn counted_id(&self, class_id: usize) -> usize {
        self.counted_ids.get(class_id).copied().unwrap_or(class_id)
    }
}
