//! Labels in YOLO's form: a `data.yaml`, and a text file for each picture.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use seggate_engine::models::read_labels;
use seggate_vision::text::{lines, read_text};
use yaml_serde::Value;

use super::truth::{LabelledPicture, Truth, Unit, some_of};
use super::yolo_rows::RowFormat;
use crate::storage::{files_on_disk, has_picture_extension};

/// `split` is the key that lists the pictures, such as `val`. `images` takes the place of what it lists.
pub fn read_yolo(path: &Path, split: &str, images: Option<&Path>) -> anyhow::Result<Truth> {
    let data: BTreeMap<String, Value> = yaml_serde::from_str(&read_text(path)?).context("it is no data.yaml")?;
    ensure!(data.contains_key("names"), "it has no `names`");
    let classes = read_labels(path)?;
    let places = match images {
        Some(folder) => vec![folder.to_owned()],
        None => places(path, &data, split)?,
    };
    let rows = RowFormat { class_count: classes.len(), keypoint_values: keypoint_values(&data)? };
    let (folders, lists): (Vec<_>, Vec<_>) = places.into_iter().partition(|place| place.is_dir());
    let (found, missing): (Vec<_>, Vec<_>) =
        pictures_in(&folders, &lists)?.into_iter().partition(|path| path.is_file());
    ensure!(missing.len() + found.len() > 0, "there are no pictures in its `{split}`");
    ensure!(
        !found.is_empty(),
        "none of the pictures in its `{split}` is there ({}); give their folder with --images",
        some_of(&missing)
    );
    if !missing.is_empty() {
        tracing::warn!("{} listed pictures are not there, and are left out: {}", missing.len(), some_of(&missing));
    }
    let orphans = orphaned_labels(&folders, &found, rows);
    if !orphans.is_empty() {
        tracing::warn!("{} label files have no picture, and are left out: {}", orphans.len(), some_of(&orphans));
    }
    let unlabelled: Vec<PathBuf> = found.iter().map(|path| label_file(path)).filter(|file| !file.is_file()).collect();
    ensure!(unlabelled.len() < found.len(), "no picture has a label file; expected {}", some_of(&unlabelled));
    if !unlabelled.is_empty() {
        tracing::warn!("{} pictures count as empty, for lack of {}", unlabelled.len(), some_of(&unlabelled));
    }

    let mut repeats = 0;
    let labelled = |path: PathBuf| {
        let file = label_file(&path);
        let text = if file.is_file() { read_text(&file) } else { Ok(String::new()) };
        let (labels, repeated) = text.and_then(|text| rows.read(&text)).with_context(|| format!("in {file:?}"))?;
        repeats += repeated;
        Ok(LabelledPicture { path, unit: Unit::SharesOfSides, labels })
    };
    let pictures = found.into_iter().map(labelled).collect::<anyhow::Result<_>>()?;
    if repeats > 0 {
        tracing::warn!("{repeats} rows repeat an earlier row of their file, and are dropped, as in YOLO's own tools");
    }
    Ok(Truth { classes, pictures, missing: missing.len() + orphans.len() })
}

/// How many numbers a row has after its box, if the dataset is one of keypoints.
fn keypoint_values(data: &BTreeMap<String, Value>) -> anyhow::Result<Option<usize>> {
    let Some(shape) = data.get("kpt_shape") else { return Ok(None) };
    let [points, values]: [u16; 2] =
        yaml_serde::from_value(shape.clone()).context("its `kpt_shape` is not two numbers, such as [17, 3]")?;
    Ok(Some(usize::from(points) * usize::from(values)))
}

/// The files that hold labels for these folders, and belong to none of their pictures.
fn orphaned_labels(folders: &[PathBuf], pictures: &[PathBuf], rows: RowFormat) -> Vec<PathBuf> {
    let claimed: HashSet<PathBuf> = pictures.iter().map(|picture| label_file(picture)).collect();
    let label_folders = folders.iter().map(|folder| with_labels_folder(folder)).filter(|folder| folder.is_dir());
    let files = files_on_disk(label_folders.collect());
    // Other text files lie there too, such as `classes.txt`.
    let holds_labels =
        |file: &PathBuf| read_text(file).and_then(|text| rows.read(&text)).is_ok_and(|(labels, _)| !labels.is_empty());
    files
        .filter(|file| file.extension() == Some("txt".as_ref()) && !claimed.contains(file))
        .filter(holds_labels)
        .collect()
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
        // Roboflow writes `../valid/images` for a folder beside the file, and a dataset that has moved has a stale
        // `path`.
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

fn pictures_in(folders: &[PathBuf], lists: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut pictures: Vec<PathBuf> = files_on_disk(folders.into()).filter(|path| has_picture_extension(path)).collect();
    for list in lists {
        let text = read_text(list).with_context(|| format!("cannot read the list of pictures {list:?}"))?;
        let folder = list.with_file_name("");
        let locate = |line: PathBuf| {
            // CVAT begins each line with `data/`, which stands for the dataset's own folder.
            let as_written = folder.join(&line);
            let in_cvats_way = line.strip_prefix("data").map(|rest| folder.join(rest)).ok();
            in_cvats_way.filter(|path| !as_written.is_file() && path.is_file()).unwrap_or(as_written)
        };
        pictures.extend(lines(&text).map(as_path).map(locate));
    }
    Ok(pictures)
}

fn label_file(picture: &Path) -> PathBuf {
    with_labels_folder(picture).with_extension("txt")
}

/// The last folder called `images` becomes `labels`. With no such folder, labels lie beside their pictures.
fn with_labels_folder(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let mut parts: Vec<Component> = path.components().collect();
    if let Some(images) = parts.iter_mut().rfind(|part| part.as_os_str() == "images") {
        *images = Component::Normal("labels".as_ref());
    }
    parts.into_iter().collect()
}
