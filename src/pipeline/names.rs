//! Class names, from a labels file or from a model's metadata.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};

use super::literal::Literal;

/// One name per line.
pub fn from_labels(file: &[u8]) -> anyhow::Result<Vec<String>> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(file);
    ensure!(!damaged, "it is not UTF-8 text; save it as UTF-8");
    Ok(text.split(['\n', '\r']).map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect())
}

/// The `names` entry of an exporter's dictionary: a list, or a dictionary by class id.
pub fn from_metadata(metadata: &str) -> anyhow::Result<Vec<String>> {
    let Some(Literal::Dict(entries)) = Literal::parse(metadata) else { anyhow::bail!("it is not a Python dictionary") };
    let names = match entries.into_iter().find(|(key, _)| key == "names").context("it has no `names`")?.1 {
        // ONNX metadata holds only strings, and some people copy it to Triton as it is.
        Literal::Text(inner) => Literal::parse(&inner),
        names => Some(names),
    };
    let by_id = match names {
        Some(Literal::List(names)) => {
            names.into_iter().enumerate().map(|(id, name)| Some((id, name.into_text()?))).collect()
        }
        Some(Literal::Dict(names)) => {
            names.into_iter().map(|(id, name)| Some((id.parse().ok()?, name.into_text()?))).collect()
        }
        _ => None,
    };
    in_order(by_id.context("its `names` is neither a list nor a dictionary of names")?)
}

fn in_order(by_id: BTreeMap<usize, String>) -> anyhow::Result<Vec<String>> {
    if let Some(id) = (0..by_id.len()).find(|id| !by_id.contains_key(id)) {
        anyhow::bail!("class {id} has no name; ids count from 0");
    }
    Ok(by_id.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_labels_file_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> = "\u{feff}traffic light\r\n사람".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in ["traffic light\n사람".as_bytes(), "\u{feff}traffic light \r\n사람\r\n\r\n \n".as_bytes(), &utf16]
        {
            assert_eq!(from_labels(file).unwrap(), ["traffic light", "사람"]);
        }
        assert!(from_labels(b"caf\xe9").unwrap_err().to_string().contains("UTF-8"));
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
