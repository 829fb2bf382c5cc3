//! Which of the labels' classes each of a model's classes is.

use anyhow::ensure;

use super::truth::{Truth, some_of};

pub struct ClassMap {
    /// For each of the model's class ids, the index of the matching class in the labels.
    labelled_as: Vec<Option<usize>>,
    /// For each of the labels' classes, false if `--classes` leaves it out.
    pub(super) is_scored: Vec<bool>,
    /// By the labels' class: how the model's options name it.
    pub(super) model_names: Vec<Option<String>>,
}

impl ClassMap {
    /// `names` are the model's class names. `is_chosen` is given if only some of its classes were asked for. Each
    /// mismatch is logged.
    pub fn new(truth: &Truth, names: &[String], is_chosen: Option<&dyn Fn(usize) -> bool>) -> anyhow::Result<Self> {
        let mut label_counts = vec![0; truth.classes.len()];
        truth.labels().for_each(|label| label_counts[label.class] += 1);
        let has_names = names.iter().enumerate().any(|(id, name)| *name != id.to_string());
        let labelled_as = match has_names || are_named_by_number(truth, names, &label_counts) {
            true => by_name(truth, names, &label_counts)?,
            false => by_place(&label_counts, names.len()),
        };

        let mut is_scored = vec![is_chosen.is_none(); truth.classes.len()];
        let mut model_names = vec![None; truth.classes.len()];
        for (id, class) in labelled_as.iter().enumerate().filter_map(|(id, class)| Some((id, (*class)?))) {
            is_scored[class] |= is_chosen.is_some_and(|is_chosen| is_chosen(id));
            model_names[class] = Some(names.get(id).cloned().unwrap_or_else(|| id.to_string()));
        }
        let is_counted = |class: &usize| is_scored[*class] && label_counts[*class] > 0;
        ensure!((0..truth.classes.len()).any(|class| is_counted(&class)), "there are no labels to score against");
        let unknown = (0..truth.classes.len()).filter(is_counted).filter(|&class| model_names[class].is_none());
        let unknown: Vec<&String> = unknown.map(|class| &truth.classes[class]).collect();
        if !unknown.is_empty() {
            let count = unknown.len();
            tracing::warn!("{count} labelled classes are not the model's, and score 0: {}", some_of(&unknown));
        }
        Ok(Self { labelled_as, is_scored, model_names })
    }

    pub(super) fn of(&self, class_id: usize) -> Option<usize> {
        *self.labelled_as.get(class_id)?
    }
}

/// Whether the model's names are real numerals. A model without names has its ids in their place, which looks just like
/// a model that reads digits, so only the labels can tell the two apart.
fn are_named_by_number(truth: &Truth, names: &[String], label_counts: &[usize]) -> bool {
    let is_the_models = |name: &str| name.trim().parse().is_ok_and(|id: usize| id < names.len());
    let is_parent = |name: &str, labels: usize| labels == 0 && name.trim().parse::<usize>().is_err();
    let classes = truth.classes.iter().zip(label_counts).filter(|&(name, &labels)| !is_parent(name, labels));
    let (known, unknown): (Vec<_>, Vec<_>) = classes.partition(|(name, _)| is_the_models(name));
    !known.is_empty() && (unknown.is_empty() || known.len() >= names.len())
}

fn by_name(truth: &Truth, names: &[String], label_counts: &[usize]) -> anyhow::Result<Vec<Option<usize>>> {
    let loosely = |name: &str| name.trim().to_lowercase().replace('_', " ");
    let keys: Vec<String> = truth.classes.iter().map(|name| loosely(name)).collect();
    let class_of = |name: &String| {
        let key = loosely(name);
        // Roboflow repeats a name for a parent category, which has no labels.
        let rank = |&class: &usize| (label_counts[class] > 0, truth.classes[class] == *name);
        (0..keys.len()).filter(|&class| keys[class] == key).max_by_key(rank)
    };
    let classes: Vec<Option<usize>> = names.iter().map(class_of).collect();
    let unlabelled: Vec<&String> =
        names.iter().zip(&classes).filter(|(_, class)| class.is_none()).map(|(name, _)| name).collect();
    ensure!(
        unlabelled.len() < names.len(),
        "none of the model's classes ({}) is among the labels' ({}); --labels renames the model's",
        some_of(names),
        some_of(&truth.classes)
    );
    if !unlabelled.is_empty() {
        let count = unlabelled.len();
        tracing::warn!(
            "{count} of the model's classes are not in the labels, and are ignored: {}",
            some_of(&unlabelled)
        );
    }
    Ok(classes)
}

/// `class_count` is 0 for a model whose outputs do not show its number of classes.
fn by_place(label_counts: &[usize], class_count: usize) -> Vec<Option<usize>> {
    // Roboflow's exports begin with a parent category, which has no labels and is no class of the model.
    let first = usize::from(label_counts.len() == class_count + 1 && label_counts[0] == 0);
    let labelled = label_counts.len() - first;
    tracing::info!("the model has no class names, so its classes are taken to be the labels' in their order");
    if ![0, labelled].contains(&class_count) {
        tracing::warn!(
            "the model has {class_count} classes and the labels have {labelled}; give --labels to match them"
        );
    }
    (0..if class_count == 0 { labelled } else { labelled.min(class_count) }).map(|id| Some(first + id)).collect()
}
