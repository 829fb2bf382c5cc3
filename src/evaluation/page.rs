//! Scores as one HTML page, which needs no other file and runs no script.

use base64::prelude::{BASE64_STANDARD, Engine};
use v_htmlescape::escape_fmt;

use super::scores::{Figures, Mistakes, Scores, Threshold, rows};
use super::truth::Truth;
use crate::vision::{Size, class_colour};

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// A chart's plot, in the units of its SVG.
const PLOT: [f64; 2] = [400.0, 260.0];

/// One of the worst pictures, with what the model found drawn on it.
pub struct WorstPicture {
    pub mistakes: Mistakes,
    pub jpeg: Vec<u8>,
    /// That of the original.
    pub size: Size,
}

/// Each model has its list in `worst_pictures`.
pub fn page(truth: &Truth, models: &[Scores], worst_pictures: &[Vec<WorstPicture>], flags: &str) -> String {
    let mut html = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
        <meta http-equiv=Content-Security-Policy content=\"{POLICY}\"><title>seggate eval</title>\
        <style>{STYLE}</style><h1>seggate eval</h1>"
    );
    html.extend(models.iter().enumerate().map(|(index, model)| summary(index, model, flags)));
    html += &curves(models);
    for (model, worst_pictures) in models.iter().zip(worst_pictures) {
        html += &format!(
            "<h2>The worst pictures for {}</h2><p>What it finds at a conf of {} is in colour. The labels are dashed.",
            escape_fmt(&model.title()),
            model.overall.best.conf
        );
        let figures: String = worst_pictures.iter().map(|one| figure(truth, one)).collect();
        html += &format!("<div class=grid>{figures}</div>");
    }
    html + &classes(models)
}

fn colour(model: usize) -> String {
    format!("#{}", hex::encode(class_colour(model)))
}

fn summary(index: usize, model: &Scores, flags: &str) -> String {
    let [box_ap, mask_ap, _, precision, recall, conf] = model.overall.cells();
    format!(
        "<p><b style='color:{}'>■</b> <b>{}</b> has a box AP of {box_ap} and a mask AP of {mask_ap} on {} pictures. \
        With <code>--conf {conf} {}</code> its precision is {precision}% and its recall {recall}%.",
        colour(index),
        escape_fmt(&model.title()),
        model.pictures,
        escape_fmt(flags),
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
        let by_conf = |model: &Scores| model.by_conf.iter().map(|at| [at.conf, figure(at)]).collect();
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

fn figure(truth: &Truth, WorstPicture { mistakes, jpeg, size }: &WorstPicture) -> String {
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
        "<figure><figcaption>{}: {} missed, {} wrong</figcaption><svg class=worst viewBox='0 0 {width} {height}'>{svg}</svg></figure>",
        escape_fmt(&picture.path.file_name().unwrap_or_default().to_string_lossy()),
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
    for (name, labels, figures) in rows(models) {
        let cells = figures.iter().flat_map(|figures| figures.map(Figures::cells).unwrap_or_default());
        html += &format!("<tr><td>{}<td>{labels}", escape_fmt(name));
        html.extend(cells.map(|cell| format!("<td>{cell}")));
    }
    html + "</table></div>\n"
}
