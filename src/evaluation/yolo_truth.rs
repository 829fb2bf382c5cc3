//! Labels in YOLO's form: a `data.yaml`, and a text file for each picture.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use yaml_serde::Value;

use super::truth::{Label, LabelledPicture, Outline, Truth, Unit, bounds, some_of};
use crate::models::read_labels;
use crate::storage::{has_picture_extension, walk};
use crate::text::{lines, read_text};

/// Labelling tools let a point stray a little over the edge. Beyond this, the numbers are no shares of a side.
const SLACK: f64 = 0.5;

/// `split` is the key that lists the pictures, such as `val`. `images` takes the place of what it lists.
pub fn read_yolo(path: &Path, split: &str, images: Option<&Path>) -> anyhow::Result<Truth> {
    let data: BTreeMap<String, Value> = yaml_serde::from_str(&read_text(path)?).context("it is no data.yaml")?;
    ensure!(data.contains_key("names"), "it has no `names`");
    let classes = read_labels(path)?;
    let places = match images {
        Some(folder) => vec![folder.to_owned()],
        None => places(path, &data, split)?,
    };
    let (found, missing): (Vec<_>, Vec<_>) = pictures_in(places)?.into_iter().partition(|path| path.is_file());
    ensure!(!found.is_empty(), "there are no pictures in its `{split}`");
    if !missing.is_empty() {
        tracing::warn!("{} listed pictures are not there, and are left out: {}", missing.len(), some_of(&missing));
    }

    let unlabelled: Vec<PathBuf> = found.iter().map(|path| label_file(path)).filter(|file| !file.is_file()).collect();
    ensure!(unlabelled.len() < found.len(), "no picture has a label file; expected {}", some_of(&unlabelled));
    if !unlabelled.is_empty() {
        tracing::warn!("{} pictures count as empty, for lack of {}", unlabelled.len(), some_of(&unlabelled));
    }
    let labelled = |path: PathBuf| {
        let file = label_file(&path);
        let text = if file.is_file() { read_text(&file) } else { Ok(String::new()) };
        let labels = text.and_then(|text| labels(&text, classes.len())).with_context(|| format!("in {file:?}"))?;
        Ok(LabelledPicture { path, unit: Unit::SharesOfSides, labels })
    };
    let pictures = found.into_iter().map(labelled).collect::<anyhow::Result<_>>()?;
    Ok(Truth { classes, pictures, missing: missing.len() })
}

/// The folders and lists that `split` names.
fn places(file: &Path, data: &BTreeMap<String, Value>, split: &str) -> anyhow::Result<Vec<PathBuf>> {
    let entries: Vec<&str> = match data.get(split) {
        Some(Value::String(entry)) => vec![entry],
        Some(Value::Sequence(entries)) => entries.iter().filter_map(Value::as_str).collect(),
        _ => bail!("it has no `{split}` (--split)"),
    };
    let folder = file.with_file_name("");
    let root = as_path(data.get("path").and_then(Value::as_str).unwrap_or_default());
    let locate = |entry: &str| {
        let entry = as_path(entry);
        // Roboflow writes `../valid/images` for a folder beside the file, and a dataset that has moved has a stale `path`.
        let beside = entry.strip_prefix("..").unwrap_or(&entry);
        let guesses = [folder.join(&root).join(&entry), root.join(&entry), folder.join(beside)];
        let place = guesses.iter().find(|guess| guess.exists()).cloned();
        place.with_context(|| {
            format!("its `{split}`, {:?}, is not there; give the pictures' folder with --images", guesses[0])
        })
    };
    entries.into_iter().map(locate).collect()
}

fn as_path(text: &str) -> PathBuf {
    text.replace('\\', "/").into()
}

fn pictures_in(places: Vec<PathBuf>) -> anyhow::Result<Vec<PathBuf>> {
    let (folders, lists): (Vec<_>, Vec<_>) = places.into_iter().partition(|place| place.is_dir());
    let mut pictures: Vec<PathBuf> =
        walk(folders, Vec::new()).map(|found| found.path).filter(|path| has_picture_extension(path)).collect();
    for list in lists {
        let text = read_text(&list).with_context(|| format!("cannot read the list of pictures {list:?}"))?;
        pictures.extend(lines(&text).map(|line| list.with_file_name("").join(as_path(line))));
    }
    Ok(pictures)
}

/// The last folder called `images` becomes `labels`. With no such folder, the file lies beside its picture.
fn label_file(picture: &Path) -> PathBuf {
    let picture = std::path::absolute(picture).unwrap_or_else(|_| picture.into());
    let mut parts: Vec<Component> = picture.components().collect();
    if let Some(images) = parts.iter_mut().rfind(|part| part.as_os_str() == "images") {
        *images = Component::Normal("labels".as_ref());
    }
    parts.into_iter().collect::<PathBuf>().with_extension("txt")
}

fn labels(text: &str, class_count: usize) -> anyhow::Result<Vec<Label>> {
    lines(text).map(|line| label(line, class_count).with_context(|| format!("in the line {line:.60?}"))).collect()
}

fn label(line: &str, class_count: usize) -> anyhow::Result<Label> {
    let number = |word: &str| word.parse::<f64>().with_context(|| format!("{word:?} is no number, such as 0.5"));
    let numbers = line.split_whitespace().map(number).collect::<anyhow::Result<Vec<f64>>>()?;
    let (&class, values) = numbers.split_first().context("it is empty")?;
    ensure!(class.fract() == 0.0 && (0.0..class_count as f64).contains(&class), "`names` has no class {class}");
    ensure!(values.iter().all(|value| (-SLACK..=1.0 + SLACK).contains(value)), "coordinates must go from 0 to 1");
    let (bbox, outline) = match *values {
        [cx, cy, width, height] => ([cx - width / 2.0, cy - height / 2.0, width, height], Outline::None),
        _ if values.len() >= 6 && values.len() % 2 == 0 => (bounds(values), Outline::Polygons([values.into()].into())),
        _ => bail!("a class is followed by `cx cy w h`, or by three or more pairs of `x y`, and by no confidence"),
    };
    Ok(Label { class: class as usize, is_crowd: false, bbox, outline })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_a_box_or_a_polygon_however_it_is_spaced() {
        let mut rng = fastrand::Rng::with_seed(71);
        for _ in 0..500 {
            let values: Vec<f64> = (0..rng.usize(..12)).map(|_| rng.f64()).collect();
            let [gap, end] = [[" ", "\t", "  "], ["\n", "\r\n", " \r\r"]].map(|forms| rng.choice(forms).unwrap());
            let line: String = values.iter().map(|value| format!("{gap}{value}")).collect();
            match labels(&format!("1{line}{end}1.0{line}"), 2).as_deref() {
                Ok([first, second]) => {
                    assert!([4, 6, 8, 10].contains(&values.len()) && first.has_outline() == (values.len() > 4));
                    assert!(first.bbox == second.bbox && second.class == 1);
                }
                other => assert!(other.is_err() && ![4, 6, 8, 10].contains(&values.len())),
            }
        }
        assert!(
            ["2 .5 .5 .1 .1", "0 320 240 50 50", "0 0,5 0,5 0,1 0,1", "0 nan 0 0 0"]
                .iter()
                .all(|line| label(line, 2).is_err())
        );
    }
}
