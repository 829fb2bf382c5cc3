//! Scores as text for a terminal, with several models side by side.

use super::scores::{Figures, Scores, rows};

const CELL_WIDTH: usize = 10;

/// `flags` are those that a threshold holds with, as they would be typed.
pub fn table(models: &[Scores], flags: &str) -> String {
    let rows = rows(models);
    let name_width = rows.iter().map(|(name, ..)| printable(name).chars().count()).fold(5, usize::max);
    let line = |name: &str, labels: &str, groups: Vec<String>| {
        format!("{:name_width$} {labels:>7}{}\n", printable(name), groups.join("  |"))
    };
    let group = |cells: [String; 6]| cells.map(|cell| format!("{cell:>CELL_WIDTH$}")).concat();
    let group_width = CELL_WIDTH * Figures::HEADINGS.len();

    let mut text =
        line("", "", models.iter().map(|model| format!("{:>group_width$}", printable(&model.title()))).collect());
    text += &line("class", "labels", vec![group(Figures::HEADINGS.map(Into::into)); models.len()]);
    for (name, labels, figures) in &rows {
        let groups = figures.iter().map(|figures| group(figures.map(Figures::cells).unwrap_or_default()));
        text += &line(name, &labels.to_string(), groups.collect());
    }
    text += "\nAP50, precision and recall are at an IoU of 0.5. The last two are at that row's conf, which has the best F1.\n";
    for model in models {
        text += &format!("\nFor {}, on {} pictures:\n", printable(&model.title()), model.pictures);
        text += &format!("  --conf {} {flags}", model.overall.best.conf);
        if !model.class_conf.is_empty() {
            text += &format!(" --class-conf '{}'", printable(&model.class_conf).replace('\'', r"'\''"));
        }
        text += "\n";
    }
    text
}

/// A name from a file must not move the cursor.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
