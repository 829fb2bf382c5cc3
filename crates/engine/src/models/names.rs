//! Class names, from a labels file or from a model's metadata.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use seggate_vision::MAX_CLASSES;
use serde::Deserialize;

use super::literal::Literal;

/// The names that the operator gives, in their order.
#[derive(Clone, Debug)]
pub struct Labels {
    pub(super) names: Vec<String>,
    pub(super) numbering: Numbering,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Numbering {
    FromZero,
    /// The names are COCO categories whose ids start at 1 or later.
    FromOne,
    /// The names are COCO categories, and the first only groups the others, as in Roboflow's exports.
    AfterParent,
}

impl From<Vec<String>> for Labels {
    fn from(names: Vec<String>) -> Self {
        Self { names, numbering: Numbering::FromZero }
    }
}

impl Labels {
    /// A labels file: JSON, a YOLO `data.yaml`, or else one name on each line.
    pub(super) fn parse(text: &str) -> anyhow::Result<Self> {
        let Some(literal @ (Literal::List(_) | Literal::Dict(_))) = Literal::parse(text) else {
            return from_lines_or_yaml(text).map(Self::from);
        };
        let list = unwrapped(literal);
        Ok(Self { numbering: numbering(&list).unwrap_or(Numbering::FromZero), names: from_literal(list)? })
    }

    /// The model's number of classes, as these labels suggest it. `exported` is how many the model's metadata names.
    pub(super) fn count(&self, exported: Option<usize>) -> usize {
        exported.filter(|&count| count == self.classes().len()).unwrap_or(self.names.len())
    }

    /// The names of what was labelled, which a parent category is not.
    pub(super) fn classes(&self) -> &[String] {
        &self.names[usize::from(self.numbering == Numbering::AfterParent)..]
    }
}

/// Gives `None` unless the list has COCO's categories.
fn numbering(list: &Literal) -> Option<Numbering> {
    let Literal::List(categories) = list else { return None };
    let mut by_id: BTreeMap<usize, &Literal> =
        categories.iter().map(|entry| Some((entry.text("id")?.parse().ok()?, entry))).collect::<Option<_>>()?;
    let (first_id, first) = by_id.pop_first()?;
    let is_child = |other: &&Literal| other.text("supercategory") == first.text("name");
    Some(match first_id {
        0 if !by_id.is_empty() && by_id.values().all(is_child) => Numbering::AfterParent,
        0 => Numbering::FromZero,
        _ => Numbering::FromOne,
    })
}

fn from_lines_or_yaml(text: &str) -> anyhow::Result<Vec<String>> {
    let start: String = text.split_whitespace().take(2).collect();
    if start.starts_with("{\"") || start.starts_with("[\"") || start.starts_with("[{") {
        serde_json::from_str::<serde::de::IgnoredAny>(text).context("it starts as JSON, but is none")?;
    }
    let lines: Vec<&str> = seggate_vision::text::lines(text).collect();
    if !lines.iter().any(|line| line.split_once(':').is_some_and(|(key, _)| key.trim_end() == "names")) {
        return Ok(without_numbers(&lines).unwrap_or_else(|| lines.into_iter().map(str::to_owned).collect()));
    }
    // Two passes, not an untagged enum, which would lose the spelling of names such as `007` or `1.0`.
    #[derive(Deserialize)]
    struct Data<T> {
        names: T,
    }
    if yaml_serde::from_str::<Data<yaml_serde::Value>>(text)?.names.is_sequence() {
        in_order(yaml_serde::from_str::<Data<Vec<String>>>(text)?.names.into_iter().enumerate().collect())
    } else {
        let names = yaml_serde::from_str::<Data<BTreeMap<String, String>>>(text)?.names;
        let by_id = names
            .into_iter()
            .map(|(id, name)| Ok((id.parse().with_context(|| format!("{id:?} is no class id"))?, name)));
        in_order(by_id.collect::<anyhow::Result<_>>()?)
    }
}

/// The names in lines such as `0 nut` or `1: bolt`. Numbers that do not count from 0 or 1 without a gap, or that
/// are all that tells two lines apart, belong to the names: `30 km/h`, `1 euro`.
fn without_numbers(lines: &[&str]) -> Option<Vec<String>> {
    let split = |line: &&str| {
        let digits = line.find(|c: char| !c.is_ascii_digit())?;
        let (number, rest) = line.split_at(digits);
        let name = rest.trim_start().strip_prefix([':', ',', ';', ')', '=']).or_else(|| rest.strip_prefix(". "));
        let name = name.or_else(|| rest.strip_prefix(char::is_whitespace))?.trim();
        Some((number.parse().ok()?, name.to_owned())).filter(|_| !name.is_empty())
    };
    let by_number: BTreeMap<usize, String> = lines.iter().map(split).collect::<Option<_>>()?;
    let first = by_number.keys().next().copied().filter(|&first| first == 0 || (first == 1 && lines.len() > 1))?;
    let counts_up = by_number.keys().copied().eq(first..first + lines.len());
    // Real lists do repeat a name now and then, as ImageNet's has two cranes.
    let are_distinct = 2 * by_number.values().collect::<BTreeSet<_>>().len() > lines.len();
    (counts_up && are_distinct).then(|| by_number.into_values().collect())
}

/// The `names` entry of an exporter's dictionary.
pub fn from_metadata(metadata: &Literal) -> anyhow::Result<Vec<String>> {
    from_literal(unwrapped(metadata.get("names").context("it has no list or dictionary of `names`")?))
}

/// A dictionary from ids to names, in which an id that is left out becomes its own name.
pub fn with_gaps(dictionary: Literal) -> Option<Vec<String>> {
    let Literal::Dict(entries) = dictionary else { return None };
    let entry =
        |(id, name): (String, Literal)| Some((id.parse().ok().filter(|&id| id < MAX_CLASSES)?, name.into_text()?));
    let mut by_id: BTreeMap<usize, String> = entries.into_iter().map(entry).collect::<Option<_>>()?;
    let last = *by_id.last_key_value()?.0;
    Some((0..=last).map(|id| by_id.remove(&id).unwrap_or_else(|| id.to_string())).collect())
}

/// The list or dictionary of names in a dictionary that has other entries too.
fn unwrapped(literal: Literal) -> Literal {
    const WRAPPERS: [&str; 5] = ["names", "id2label", "categories", "labels", "classes"];
    let is_collection = |inner: &Literal| !matches!(inner, Literal::Text(_));
    WRAPPERS.iter().find_map(|key| literal.get(key).filter(is_collection)).unwrap_or(literal)
}

/// A list of names or of COCO's categories, or a dictionary from ids to names or back.
fn from_literal(literal: Literal) -> anyhow::Result<Vec<String>> {
    let id = |text: &str| text.parse::<usize>().ok();
    let by_id: Option<BTreeMap<usize, String>> = match literal {
        Literal::List(categories) if matches!(categories.first(), Some(Literal::Dict(_))) => {
            let category = |entry: &Literal| Some((id(entry.text("id")?)?, entry.text("name")?.to_owned()));
            // Category ids have gaps, and a model's class `i` is the `i`th smallest.
            let by_category = categories.iter().map(category).collect::<Option<BTreeMap<_, _>>>();
            by_category.map(|names| names.into_values().enumerate().collect())
        }
        Literal::List(names) => names.into_iter().enumerate().map(|(id, name)| Some((id, name.into_text()?))).collect(),
        Literal::Dict(entries) if entries.iter().all(|(key, _)| id(key).is_some()) => {
            entries.into_iter().map(|(key, name)| Some((id(&key)?, name.into_text()?))).collect()
        }
        Literal::Dict(entries) => {
            entries.into_iter().map(|(name, value)| Some((id(&value.into_text()?)?, name))).collect()
        }
        Literal::Text(_) => None,
    };
    in_order(by_id.context("it has no list or dictionary of `names`")?)
}

fn in_order(by_id: BTreeMap<usize, String>) -> anyhow::Result<Vec<String>> {
    anyhow::ensure!(by_id.len() <= MAX_CLASSES, "it has over {MAX_CLASSES} names");
    if let Some(id) = (0..by_id.len()).find(|id| by_id.get(id).is_none_or(String::is_empty)) {
        anyhow::bail!("class {id} has no name; ids count from 0");
    }
    Ok(by_id.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_labels(text: &str) -> anyhow::Result<Vec<String>> {
        Labels::parse(text).map(|labels| labels.names)
    }

    fn from_metadata(text: &str) -> anyhow::Result<Vec<String>> {
        super::from_metadata(&Literal::parse(text).context("no literal")?)
    }

    #[test]
    fn a_labels_file_is_lines_or_a_data_yaml() {
        for text in [
            "traffic light \r\n007\r\nno\r\n\r\n \n",
            "path: ../data  # root\r\nnc: 3\r\nnames: [traffic light, 007,\r\n  'no']\r\n",
            "names:\n  - traffic light\n  - 007\n  - no\ndownload: |\n  import os\n",
            "names:\n  0: traffic light\n  '2': no\n  1: 007  # an agent\n",
            "0 traffic light\r1\t007\r2 no",
            "1: traffic light\n3: no\n2: 007\n",
            "1. traffic light\n2) 007\n3,no\n",
            "[\n  \"traffic light\", \"007\",\n  \"no\"\n]\n",
            r#"{"1": "007", "0": "traffic light", "2": "no"}"#,
            r#"{"traffic light": 0, "007": 1, "no": 2}"#,
            r#"{"architectures": ["x"], "id2label": {"0": "traffic light", "1": "007", "2": "no"}}"#,
            r#"{"categories": [{"id": 9, "name": "no"}, {"id": 1, "name": "traffic light"}, {"id": 4, "name": "007"}]}"#,
        ] {
            assert_eq!(from_labels(text).unwrap(), ["traffic light", "007", "no"], "{text}");
        }
        for (text, words) in [
            ("names:\n  1: a\n", "class 0"),
            ("names: [a\nnc: 1", "line"),
            ("names:\n  0: a\n  1:\n", "class 1 has no name"),
            ("names: {x: a}", "no class id"),
            (r#"["a", "b""#, "starts as JSON"),
            (r#"{"version": "two"}"#, "no list or dictionary"),
        ] {
            assert!(from_labels(text).unwrap_err().to_string().contains(words), "{text}");
        }
    }

    #[test]
    fn numbers_that_are_part_of_the_names_stay() {
        for text in ["30 km/h\n50 km/h", "1 euro\n2 euro", "0\n1\n2", "1 bolt", "0 nut\nbolt", "0.5 l\n1.5 l", "[x]\ny"]
        {
            assert_eq!(from_labels(text).unwrap(), text.lines().collect::<Vec<_>>());
        }
    }

    #[test]
    fn any_text_gives_names_or_an_error() {
        let mut rng = fastrand::Rng::with_seed(14);
        let words = [
            "names:",
            "{'names':",
            "\n",
            "  ",
            "- ",
            "0: ",
            "1:",
            "[",
            "]",
            "{",
            "}",
            "'",
            "\"",
            ",",
            "&a ",
            "*a",
            "é",
            "#",
        ];
        let mut read = 0;
        for _ in 0..10_000 {
            let text: String = (0..rng.usize(..10)).map(|_| words[rng.usize(..words.len())]).collect();
            for names in [from_labels(&text), from_metadata(&format!("{{'names': {text}}}"))].into_iter().flatten() {
                assert!(names.len() <= text.len(), "{text:?}");
                read += 1;
            }
        }
        assert!(read > 1000);
    }

    #[test]
    fn metadata_names_come_in_several_spellings() {
        for metadata in [
            r#"{'stride': 32, 'names': {1: "men's shoe", 0: 'person'}, 'args': {'half': False}}"#,
            r#"{'names': ['person', "men's shoe"]}"#,
            r#"{"names": {"0": "person", "1": "men's shoe"}}"#,
            r#"{'names': '{0: \'person\', 1: "men\'s shoe"}'}"#,
        ] {
            assert_eq!(from_metadata(metadata).unwrap(), ["person", "men's shoe"], "{metadata}");
        }
        assert!(from_metadata("{'names': {1: 'a'}}").unwrap_err().to_string().contains("class 0"));
    }
}
