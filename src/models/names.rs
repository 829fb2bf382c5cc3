//! Class names, from a labels file or from a model's metadata.

use std::collections::BTreeMap;

use anyhow::Context;
use serde::Deserialize;

use super::literal::Literal;

/// A YOLO `data.yaml`, or else one name on each line.
pub fn from_labels(text: &str) -> anyhow::Result<Vec<String>> {
    let lines = || text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    if !lines().any(|line| line.split_once(':').is_some_and(|(key, _)| key.trim_end() == "names")) {
        return Ok(lines().map(str::to_owned).collect());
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

/// The `names` entry of an exporter's dictionary: a list, or a dictionary by class id.
pub fn from_metadata(metadata: &Literal) -> anyhow::Result<Vec<String>> {
    let by_id = match metadata.get("names") {
        Some(Literal::List(names)) => {
            names.into_iter().enumerate().map(|(id, name)| Some((id, name.into_text()?))).collect()
        }
        Some(Literal::Dict(names)) => {
            names.into_iter().map(|(id, name)| Some((id.parse().ok()?, name.into_text()?))).collect()
        }
        _ => None,
    };
    in_order(by_id.context("it has no list or dictionary of `names`")?)
}

fn in_order(by_id: BTreeMap<usize, String>) -> anyhow::Result<Vec<String>> {
    if let Some(id) = (0..by_id.len()).find(|id| by_id.get(id).is_none_or(String::is_empty)) {
        anyhow::bail!("class {id} has no name; ids count from 0");
    }
    Ok(by_id.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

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
        ] {
            assert_eq!(from_labels(text).unwrap(), ["traffic light", "007", "no"], "{text}");
        }
        for (text, words) in [
            ("names:\n  1: a\n", "class 0"),
            ("names: [a\nnc: 1", "line"),
            ("names:\n  0: a\n  1:\n", "class 1 has no name"),
            ("names: {x: a}", "no class id"),
        ] {
            assert!(from_labels(text).unwrap_err().to_string().contains(words), "{text}");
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
