//! Scores as text for a terminal of 100 columns, with several models side by side.

use super::scores::{Comparison, Figures, LEGEND, Scores, class_rows, diagnosis_rows, quoted};

const WIDTH: usize = 100;
const NAME_WIDTH: usize = 22;
const MODEL_WIDTH: usize = 25;
const MODELS_IN_A_ROW: usize = 3;

pub fn table(models: &[Scores], comparisons: &[Comparison]) -> String {
    let mut text = String::new();
    for group in models.chunks(MODELS_IN_A_ROW) {
        text += &classes(group);
        let line = |heading: &str, cells: Vec<String>| {
            row(heading, cells.iter().map(|cell| right_aligned(cell, MODEL_WIDTH)).collect())
        };
        text += &line("all classes", group.iter().map(Scores::title).collect());
        text.extend(diagnosis_rows(group).into_iter().map(|(heading, cells)| line(&heading, cells)));
        text += "\n";
    }
    text += &paragraph(LEGEND);
    text.extend(comparisons.iter().map(|comparison| format!("\n{}", paragraph(&comparison.sentence()))));
    text + &models.iter().map(advice).collect::<String>()
}

/// The more models stand side by side, the fewer figures each shows.
fn classes(models: &[Scores]) -> String {
    let ap = usize::from(models.iter().all(|model| model.overall.mask_ap.is_some()));
    let (shown, width) = match models.len() {
        1 => (vec![0, 1, 2, 3, 4, 5], 10),
        2 => (vec![ap, 3, 4], 11),
        _ => (vec![ap, 4], 11),
    };
    let cells = |all: [String; 6]| shown.iter().map(|&index| right_aligned(&all[index], width)).collect::<String>();
    let line = |name: &str, labels: &str, groups: Vec<String>| row(name, format!("{labels:>7}{}", groups.join(" |")));
    let mut text =
        line("", "", models.iter().map(|model| right_aligned(&model.title(), width * shown.len())).collect());
    text += &line("class", "labels", vec![cells(Figures::HEADINGS.map(Into::into)); models.len()]);
    for (name, labels, figures) in class_rows(models) {
        text += &line(
            name,
            &labels.to_string(),
            figures.iter().map(|figures| cells(figures.map(Figures::cells).unwrap_or_default())).collect(),
        );
    }
    text + "\n"
}

fn advice(model: &Scores) -> String {
    let mut text = format!("\n{}", paragraph(&format!("For {}, on {} pictures:", model.title(), model.pictures)));
    text.extend(model.confusions_sentence().as_deref().into_iter().chain(model.advice).map(paragraph));
    if !model.class_conf.is_empty() {
        text += "Some classes have thresholds of their own, which may be added to the flags below:\n";
        let pairs = model.class_conf.split_inclusive(',').map(str::to_owned);
        let flags = wrapped(pairs, "", WIDTH - 20)
            .into_iter()
            .map(|part| format!("--class-conf {}", quoted(part.trim_end_matches(','))));
        text += &command(flags.collect());
    }
    text + "These flags give the precision and recall above:\n"
        + &command(wrapped(model.quoted_flags().into_iter(), " ", WIDTH - 4))
}

fn command(lines: Vec<String>) -> String {
    format!("  {}\n", lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join(" \\\n  "))
}

fn paragraph(text: &str) -> String {
    wrapped(printable(text).split(' ').map(str::to_owned), " ", WIDTH).join("\n") + "\n"
}

fn wrapped(words: impl Iterator<Item = String>, gap: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut().filter(|line| line.chars().count() + gap.len() + word.chars().count() <= width) {
            Some(line) => line.extend([gap, &word]),
            None => lines.push(word),
        }
    }
    lines
}

fn row(name: &str, rest: String) -> String {
    format!("{:NAME_WIDTH$.NAME_WIDTH$}{rest}\n", printable(name))
}

/// What is too long loses its middle, since models differ in their folders or in their versions.
fn right_aligned(text: &str, width: usize) -> String {
    let letters: Vec<char> = printable(text).chars().collect();
    let half = (width - 2) / 2;
    let ends = || letters[..half].iter().chain(&['…']).chain(&letters[letters.len() - half..]).collect();
    format!("{:>width$}", if letters.len() < width { String::from_iter(&letters) } else { ends() })
}

/// A name from a file must not move the cursor.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
