//! A model's classes, by id and by name.

use std::collections::HashMap;
use std::ops::Deref;

use crate::error::{Code, Result};
use crate::vision::{Head, Layout, MAX_CLASSES};

/// It derefs to the names by id. There is one for every class, if the model shows how many there are.
#[derive(Debug)]
pub struct Classes {
    names: Vec<String>,
    /// The ids for each name's [`key`], so that a long list in a request costs no search.
    ids: HashMap<String, Vec<usize>>,
    /// The most parts that commas split any name into.
    most_parts: usize,
}

/// Of the ids from 0 to 90, these belong to none of COCO's 80 classes.
const UNUSED_COCO_IDS: [usize; 11] = [0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83];

impl Classes {
    /// `labels` are the operator's names, which must fit. `exported` are the model's own, or why it has none.
    pub fn of(
        head: &dyn Head,
        labels: Option<&[String]>,
        exported: Option<Result<Vec<String>, String>>,
    ) -> Result<Self> {
        let count = head.class_count();
        let fitted = |names: &[String]| match (head.layout(), count, names.len()) {
            (Layout::RfDetr, Some(91), 80) => Ok(at_coco_ids(names)),
            (_, Some(count), given) if given != count => {
                Err(format!("has {given} class names, but the model has {count} classes"))
            }
            _ => Ok(names.to_vec()),
        };
        if let Some(labels) = labels {
            return fitted(labels)
                .map(Self::new)
                .map_err(|why| Code::UnsupportedModel.because(format!("--labels {why}")));
        }
        match exported.map(|names| names.map(|names| fitted(&names))) {
            Some(Ok(Ok(names))) => return Ok(Self::new(names)),
            Some(Ok(Err(why))) => tracing::warn!("the model's metadata {why}; use --labels"),
            Some(Err(why)) => tracing::warn!("the model's metadata gives no class names: {why}; use --labels"),
            None => tracing::info!("the model has no class names, so ids stand in; --labels gives names"),
        }
        Ok(Self::new((0..count.unwrap_or(0)).map(|id| id.to_string()).collect()))
    }

    fn new(names: Vec<String>) -> Self {
        let mut ids: HashMap<String, Vec<usize>> = HashMap::new();
        for (id, name) in names.iter().enumerate() {
            ids.entry(key(name)).or_default().push(id);
        }
        let most_parts = names.iter().map(|name| name.split(',').count()).max().unwrap_or(1);
        Self { names, ids, most_parts }
    }

    /// A list is split at its commas, but a name may have some. Items that spell a name together are put together
    /// again, unless each is a class by itself.
    pub fn rejoin(&self, mut items: &[String]) -> Vec<String> {
        let mut classes = Vec::new();
        while !items.is_empty() {
            let spells_a_name = |&parts: &usize| {
                let parts = &items[..parts];
                self.ids.contains_key(&key(&parts.join(","))) && parts.iter().any(|part| self.ids_of(part, "").is_err())
            };
            let parts = (2..=self.most_parts.min(items.len())).rev().find(spells_a_name).unwrap_or(1);
            classes.push(items[..parts].join(","));
            items = &items[parts..];
        }
        classes
    }

    /// A name may stand for several ids. It wins over an id, for models whose classes are digits.
    /// `option` is where the text came from, for the refusal.
    pub fn ids_of(&self, class: &str, option: &str) -> Result<Vec<usize>> {
        if let Some(in_any_case) = self.ids.get(&key(class)) {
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

/// A name in lower case, and with no spaces around its commas.
fn key(name: &str) -> String {
    name.to_lowercase().split(',').map(str::trim).collect::<Vec<_>>().join(",")
}

/// RF-DETR's COCO models use COCO's own ids, which have gaps. An unused id is its own name.
fn at_coco_ids(names: &[String]) -> Vec<String> {
    let mut names = names.to_vec();
    UNUSED_COCO_IDS.into_iter().for_each(|id| names.insert(id, id.to_string()));
    names
}

impl Deref for Classes {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_commas_is_put_together_again_unless_its_parts_are_classes() {
        let classes = Classes::new(["bolt", "bolt, M6", "a,b, c", "nut", "bolt,nut"].map(String::from).into());
        for (list, expected) in [("bolt,m6,nut", &[1, 3][..]), ("nut,A,b,c,bolt", &[3, 2, 0]), ("bolt,nut", &[0, 3])] {
            let items: Vec<String> = list.split(',').map(Into::into).collect();
            let ids = classes.rejoin(&items).into_iter().flat_map(|class| classes.ids_of(&class, "").unwrap());
            assert_eq!(ids.collect::<Vec<_>>(), expected, "{list}");
        }
    }
}
