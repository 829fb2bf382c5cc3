//! Scores as text for a terminal of 100 columns: one model in detail, or several in short.

use super::scores::{Comparison, Figures, LEGEND, Scores, TIME_LEGEND, class_rows, diagnosis_rows, quoted};

const WIDTH: usize = 100;
const NAME_WIDTH: usize = 22;
const MODEL_WIDTH: usize = 25;
const CELL_WIDTH: usize = 10;
/// The longest title that leaves room for seven cells.
const TITLE_WIDTH: usize = WIDTH - 7 * CELL_WIDTH;

/// `comparisons` compares each later model with the first.
pub fn table(models: &[Scores], comparisons: &[Comparison]) -> String {
    match models {
        [model] => in_detail(model),
        _ => in_short(models, comparisons),
    }
}

fn in_detail(model: &Scores) -> String {
    let models = std::slice::from_ref(model);
    let mut text = row("class", format!("{:>7}{}", "labels", cells(&Figures::HEADINGS)));
    for (name, labels, figures) in class_rows(models) {
        let figures: String = figures.into_iter().flatten().map(|figures| cells(&figures.cells())).collect();
        text += &row(name, format!("{labels:>7}{figures}"));
    }
    text += "\n";
    text += &row("all classes", right_aligned(&model.title(), MODEL_WIDTH));
    for (heading, cells) in diagnosis_rows(models) {
        text += &row(&heading, right_aligned(&cells.concat(), MODEL_WIDTH));
    }
    text + "\n" + &paragraph(&format!("{LEGEND} {TIME_LEGEND}")) + &advice(model)
}

fn in_short(models: &[Scores], comparisons: &[Comparison]) -> String {
    let line = |title: &str, figures: String, time: &str| {
        format!("{:TITLE_WIDTH$}{figures}{time:>CELL_WIDTH$}\n", shortened(title, TITLE_WIDTH))
    };
    let pictures = models.first().map_or(0, |model| model.pictures);
    let mut text = line(&format!("on {pictures} pictures"), cells(&Figures::HEADINGS), "ms");
    text.extend(models.iter().map(|model| line(&model.title(), cells(&model.overall.cells()), &model.time_cell())));
    text += "\n";
    text.extend(comparisons.iter().map(|comparison| paragraph(&comparison.sentence())));
    text += "\nThese flags give the precision and recall above:\n";
    for model in models {
        let words = [format!("{}:", model.title())].into_iter().chain(model.quoted_flags());
        text += &command(wrapped(words, " ", WIDTH - 4));
    }
    let rest = "Each class, the sizes and the kinds of error are in --report and --json.";
    text + "\n" + &paragraph(&format!("{TIME_LEGEND} {rest}"))
}

fn cells(texts: &[impl AsRef<str>]) -> String {
    texts.iter().map(|text| right_aligned(text.as_ref(), CELL_WIDTH)).collect()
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

fn right_aligned(text: &str, width: usize) -> String {
    format!("{:>width$}", shortened(text, width))
}

/// What is too long loses its middle, since models differ in their folders or in their versions.
fn shortened(text: &str, width: usize) -> String {
    let letters: Vec<char> = printable(text).chars().collect();
    let half = (width - 2) / 2;
    let ends = || letters[..half].iter().chain(&['…']).chain(&letters[letters.len() - half..]).collect();
    if letters.len() < width { String::from_iter(&letters) } else { ends() }
}

/// A name from a file must not move the cursor.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
