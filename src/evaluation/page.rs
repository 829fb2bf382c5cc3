//! Scores as one HTML page, which needs no other file and runs no script.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use seggate_vision::{Size, class_colour};
use v_htmlescape::escape_fmt;

use super::scores::{
    Comparison, Figures, LEGEND, Mistakes, Scores, TIME_LEGEND, Threshold, class_rows, diagnosis_rows, quoted,
};
use super::truth::Truth;

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// A chart's plot, in the units of its SVG.
const PLOT: [f64; 2] = [400.0, 260.0];

/// A picture with what one model found drawn on it.
pub struct Overlay {
    pub jpeg: Vec<u8>,
    /// The size of the original picture.
    pub size: Size,
}

/// Keyed by `[model index, picture index]`.
pub type Overlays = BTreeMap<[usize; 2], Overlay>;

/// The indices of the model and the picture for each overlay that the page shows.
pub fn shown_pictures(models: &[Scores], comparisons: &[Comparison]) -> BTreeSet<[usize; 2]> {
    let worst =
        models.iter().enumerate().flat_map(|(index, model)| model.worst.iter().map(move |one| [index, one.picture]));
    let compared = comparisons.iter().zip(1..).flat_map(|(comparison, index)| {
        let pairs = comparison.worse_pictures.iter().chain(&comparison.better_pictures);
        pairs.flat_map(move |[own, _]| [[index, own.picture], [0, own.picture]])
    });
    worst.chain(compared).collect()
}

/// The whole page. `comparisons` compares each later model with the first.
pub fn page(truth: &Truth, models: &[Scores], comparisons: &[Comparison], overlays: &Overlays) -> String {
    let mut html = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
         <meta http-equiv=Content-Security-Policy content=\"{POLICY}\"><title>seggate eval</title>\
         <style>{STYLE}</style><h1>seggate eval</h1>"
    );
    html.extend(comparisons.iter().map(|comparison| format!("<p><b>{}</b>", escape_fmt(&comparison.sentence()))));
    html += &diagnosis(models);
    html.extend(models.iter().enumerate().map(|(index, model)| summary(index, model)));
    html += &curves(models);
    let figure = |index: usize, mistakes: &Mistakes| {
        let overlay = overlays.get(&[index, mistakes.picture]);
        overlay.map(|overlay| figure(truth, &models[index], mistakes, overlay)).unwrap_or_default()
    };
    let gallery = |heading: String, figures: String| {
        let note = "What a model finds at its threshold is in colour. The labels are dashed.";
        if figures.is_empty() {
            figures
        } else {
            format!("<h2>{}</h2><p>{note}<div class=grid>{figures}</div>", escape_fmt(&heading))
        }
    };
    for (Comparison { model, against, worse_pictures, better_pictures, .. }, index) in comparisons.iter().zip(1..) {
        for (word, pairs) in [("worse", worse_pictures), ("better", better_pictures)] {
            let figures = pairs.iter().map(|[own, first]| figure(0, first) + &figure(index, own)).collect();
            html += &gallery(format!("Where {model} is {word} than {against}"), figures);
        }
    }
    for (index, model) in models.iter().enumerate() {
        html += &gallery(
            format!("The worst pictures for {}", model.title()),
            model.worst.iter().map(|one| figure(index, one)).collect(),
        );
    }
    html + &classes(models)
}

fn diagnosis(models: &[Scores]) -> String {
    let titles: String =
        models.iter().enumerate().map(|(index, model)| format!("<th>{}", keyed_title(index, model))).collect();
    let row = |(heading, cells): (String, Vec<String>)| format!("<tr><th>{heading}<td>{}", cells.join("<td>"));
    let rows: String = diagnosis_rows(models).into_iter().map(row).collect();
    format!("<div class=wide><table><tr><th>{titles}{rows}</table></div><p>{LEGEND} {TIME_LEGEND}")
}

fn keyed_title(index: usize, model: &Scores) -> String {
    format!("<b style='color:{}'>■</b>&nbsp;{}", colour(index), escape_fmt(&model.title()))
}

fn colour(model: usize) -> String {
    format!("#{}", hex::encode(class_colour(model)))
}

fn summary(index: usize, model: &Scores) -> String {
    let notes: Vec<String> = model.confusions_sentence().into_iter().chain(model.advice.map(Into::into)).collect();
    let per_class = (!model.class_conf.is_empty()).then(|| {
        let thresholds = quoted(&model.class_conf);
        format!("Some classes have thresholds of their own: <code>--class-conf {}</code>", escape_fmt(&thresholds))
    });
    format!(
        "<p><b>{}</b> was scored on {} pictures. {} These flags give its precision and recall: <code>{}</code>{}",
        keyed_title(index, model),
        model.pictures,
        escape_fmt(&notes.join(" ")),
        escape_fmt(&model.quoted_flags().join(" ")),
        per_class.unwrap_or_default(),
    )
}

fn curves(models: &[Scores]) -> String {
    let by_recall = |model: &Scores| {
        model
            .precision_by_recall
            .iter()
            .enumerate()
            .map(|(step, &precision)| [step as f64 / 100.0, precision])
            .collect()
    };
    let mut charts = chart("Precision by recall, as a mean over the classes", models.iter().map(by_recall));
    let figures: [fn(&Threshold) -> f64; 3] = [|at| at.f1, |at| at.precision, |at| at.recall];
    for (name, figure) in ["F1", "Precision", "Recall"].into_iter().zip(figures) {
        let by_conf = |model: &Scores| {
            model.by_conf.iter().filter(|at| at.recall > 0.0).map(|at| [at.conf, figure(at)]).collect()
        };
        charts += &chart(&format!("{name} by conf"), models.iter().map(by_conf));
    }
    format!("<h2>Curves, at an IoU of 0.5</h2><div class=grid>{charts}</div>")
}

/// Each model has a line, and both axes go from 0 to 1.
fn chart(caption: &str, lines: impl Iterator<Item = Vec<[f64; 2]>>) -> String {
    let [width, height] = PLOT;
    let mut svg = String::new();
    for share in (0..=5).map(|tick| f64::from(tick) / 5.0) {
        let (x, y) = (share * width, (1.0 - share) * height);
        svg += &format!("<path d='M{x:.0} 0V{height}M0 {y:.0}H{width}'/>");
        svg += &format!("<text x={x:.0} y={}>{share}</text><text x=-16 y={:.0}>{share}</text>", height + 16.0, y + 4.0);
    }
    for (model, line) in lines.enumerate() {
        let points: String = line.iter().map(|[x, y]| format!("{:.1},{:.1} ", x * width, (1.0 - y) * height)).collect();
        svg += &format!("<polyline stroke='{}' points='{points}'/>", colour(model));
    }
    let view = format!("-32 -8 {} {}", width + 44.0, height + 30.0);
    format!("<figure><figcaption>{caption}</figcaption><svg class=chart viewBox='{view}'>{svg}</svg></figure>")
}

fn figure(truth: &Truth, model: &Scores, mistakes: &Mistakes, Overlay { jpeg, size }: &Overlay) -> String {
    let picture = &truth.pictures[mistakes.picture];
    let Size { width, height } = size;
    let mut svg = format!(
        "<image width={width} height={height} href='data:image/jpeg;base64,{}'/>",
        BASE64_STANDARD.encode(jpeg)
    );
    for label in picture.labels.iter().filter(|label| !label.is_crowd) {
        let [x, y, width, height] = picture.box_of(label, *size);
        let name = escape_fmt(&truth.classes[label.class]);
        svg += &format!("<rect x={x:.1} y={y:.1} width={width:.1} height={height:.1}><title>{name}</title></rect>");
    }
    format!(
        "<figure><figcaption>{} by {}: {} right, {} missed, {} wrong</figcaption><svg class=worst viewBox='0 0 {width} {height}'>{svg}</svg></figure>",
        escape_fmt(&picture.path.file_name().unwrap_or_default().to_string_lossy()),
        escape_fmt(&model.title()),
        mistakes.right,
        mistakes.missed,
        mistakes.wrong
    )
}

fn classes(models: &[Scores]) -> String {
    let columns = Figures::HEADINGS.len();
    let titles: String =
        models.iter().map(|model| format!("<th colspan={columns}>{}", escape_fmt(&model.title()))).collect();
    let headings = Figures::HEADINGS.map(|heading| format!("<th>{heading}")).concat().repeat(models.len());
    let mut html =
        format!("<h2>Classes</h2><div class=wide><table><tr><th colspan=2>{titles}<tr><th>class<th>labels{headings}");
    for (name, labels, figures) in class_rows(models) {
        let cells = figures.iter().flat_map(|figures| figures.map(Figures::cells).unwrap_or_default());
        html += &format!("<tr><td>{}<td>{labels}", escape_fmt(name));
        html.extend(cells.map(|cell| format!("<td>{cell}")));
    }
    html + "</table></div>\n"
}
