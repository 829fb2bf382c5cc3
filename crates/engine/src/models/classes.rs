//! A model's classes, by id and by name.

use std::collections::HashMap;
use std::ops::Deref;

use seggate_vision::error::{Code, Result};
use seggate_vision::setting::Setting;
use seggate_vision::{Head, Layout, MAX_CLASSES};

use super::coco::{self, Categories};
use super::names::{Labels, Numbering};

const LABELS: Setting = Setting("labels");

/// Dereferences to the names by id. Every class has a name, if the model shows how many there are.
#[derive(Debug)]
pub struct Classes {
    names: Vec<String>,
    /// The ids for each name's [`key`], so that a long list in a request costs no search.
    ids: HashMap<String, Vec<usize>>,
    /// The most parts that commas split any name into.
    most_parts: usize,
    categories: Categories,
    /// Whether neither the model nor its operator has given names, so that the ids stand in.
    pub(super) are_stand_ins: bool,
}

/// A name with more parts between its commas can be chosen in a list only by its id. Each part costs a look-up for
/// every item of a request's list.
const MAX_NAME_PARTS: usize = 16;

impl Classes {
    /// `labels` are the operator's names, which must fit. `exported` are the model's own, or why it has none.
    pub fn of(head: &dyn Head, labels: Option<&Labels>, exported: Option<Result<Vec<String>, String>>) -> Result<Self> {
        if let Some(labels) = labels {
            let exported_count = exported.and_then(Result::ok).map(|names| names.len());
            let names = in_class_order(head, labels, exported_count).and_then(|names| fitted(head, names));
            return names.map(Self::new).map_err(|why| Code::UnsupportedModel.because(format!("{LABELS} {why}")));
        }
        let ids_from = |first: usize| (first..head.class_count().unwrap_or(0)).map(|id| id.to_string());
        let fit_exported = |names: Vec<String>| match head.layout() {
            // A model that was fine-tuned may have kept more logits than it has classes.
            Layout::RfDetr if names.len() != coco::CLASSES => {
                fitted(head, &names.iter().cloned().chain(ids_from(names.len())).collect::<Vec<_>>())
            }
            _ => fitted(head, &names),
        };
        match exported.map(|names| names.map(fit_exported)) {
            Some(Ok(Ok(names))) => return Ok(Self::new(names)),
            Some(Ok(Err(why))) => tracing::warn!("the model's metadata {why}; use {LABELS}"),
            Some(Err(why)) => tracing::warn!("the model's metadata gives no class names: {why}; use {LABELS}"),
            None => tracing::info!("the model has no class names, so ids stand in; {LABELS} gives names"),
        }
        Ok(Self { are_stand_ins: true, ..Self::new(ids_from(0).collect()) })
    }

    fn new(names: Vec<String>) -> Self {
        let mut ids: HashMap<String, Vec<usize>> = HashMap::new();
        for (id, name) in names.iter().enumerate() {
            ids.entry(key(name)).or_default().push(id);
        }
        let most_parts = names.iter().map(|name| name.split(',').count()).max().unwrap_or(1).min(MAX_NAME_PARTS);
        Self { categories: Categories::of(&names), names, ids, most_parts, are_stand_ins: false }
    }

    /// A class's `category_id` in COCO's formats.
    pub fn category_id(&self, class_id: usize) -> usize {
        self.categories.id(class_id)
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

/// The names for class 0 and on. `exported_count` is how many the model's own metadata has.
fn in_class_order<'a>(
    head: &dyn Head,
    labels: &'a Labels,
    exported_count: Option<usize>,
) -> Result<&'a [String], String> {
    if head.layout() != Layout::RfDetr {
        // A parent category is a class only if the model has room for it.
        return Ok(if head.class_count() == Some(labels.names.len()) { &labels.names } else { labels.classes() });
    }
    // An RF-DETR has one logit more than it had classes in training, and releases differ in which one is unused.
    let logits = head.box_outputs().last().and_then(|logits| *logits.shape.last()?);
    match labels.numbering {
        Numbering::FromZero => Ok(&labels.names),
        _ if logits != Some(labels.classes().len() + 1) => Ok(&labels.names),
        _ if exported_count == Some(labels.classes().len()) => Ok(labels.classes()),
        Numbering::FromOne | Numbering::AfterParent => Err(
            "has COCO categories, which rfdetr 1.5.2 and earlier train as classes 1 to N and later releases as 0 to N-1, \
             and this model does not say which trained it; list its classes one on each line, for an early release \
             after a line such as `unused`"
                .into(),
        ),
    }
}

fn fitted(head: &dyn Head, names: &[String]) -> Result<Vec<String>, String> {
    match (head.layout(), head.class_count(), names.len()) {
        (Layout::RfDetr, Some(coco::IDS), coco::CLASSES) => Ok(coco::at_own_ids(names)),
        (_, Some(count), given) if given != count => {
            Err(format!("has {given} class names, but the model has {count} classes"))
        }
        _ => Ok(names.to_vec()),
    }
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
    fn a_name_of_endless_commas_does_not_slow_a_long_list() {
        let classes = Classes::new(vec![",".repeat(100_000)]);
        assert_eq!(classes.rejoin(&vec!["0".into(); 10_000]).len(), 10_000);
    }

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
