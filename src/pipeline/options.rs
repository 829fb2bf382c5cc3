//! What a request can ask for. [`SETTINGS`] is the one list behind the query, form fields, flags and OpenAPI.

use std::collections::BTreeMap;

use strum::{Display, VariantArray};

use super::setting::{Choice, Count, Flag, Fraction, List, Setting, Text, setting};
use crate::error::{Code, Result};
use crate::vision::Resize;

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub model: Option<String>,
    pub version: Option<String>,
    pub conf: f32,
    pub iou: f32,
    pub mask_threshold: f32,
    pub max_det: usize,
    /// Names or ids; empty means all.
    pub classes: Vec<String>,
    pub agnostic: bool,
    pub resize: Resize,
    pub masks: Masks,
    pub overlay: Delivery,
    pub format: Format,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: None,
            version: None,
            conf: 0.25,
            iou: 0.45,
            mask_threshold: 0.5,
            max_det: 300,
            classes: Vec::new(),
            agnostic: false,
            resize: Resize::Letterbox,
            masks: Masks::None,
            overlay: Delivery::File,
            format: Format::Json,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Masks {
    None,
    Rle,
}

/// How the picture comes with a JSON reply.
#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Delivery {
    File,
    Inline,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Json,
    Png,
    Jpeg,
}

pub const SETTINGS: &[Setting] = &[
    setting!(model, Text, "The model to run; by default the first one served"),
    setting!(version, Text, "The model's version; by default the backend chooses"),
    setting!(conf, Fraction, "The confidence that a detection must exceed"),
    setting!(iou, Fraction, "The overlap above which the better of two boxes hides the other"),
    setting!(mask_threshold, Fraction, "The probability that a pixel must exceed to belong to a mask"),
    setting!(max_det, Count { max: 10_000 }, "The most detections to return"),
    setting!(classes, List, "The class names or ids to keep, separated by commas; by default all"),
    setting!(agnostic, Flag, "Whether a box also hides boxes of other classes"),
    setting!(resize, Choice, "How the picture is fitted to the model's input"),
    setting!(masks, Choice, "The form of mask to add to each detection"),
    setting!(overlay, Choice, "Whether the result picture is stored, sent as base64 in the JSON, or not drawn"),
    setting!(format, Choice, "What to answer with; every format but json stores nothing"),
];

impl Options {
    /// These options, changed by `name=value` pairs as users type them.
    pub fn with(&self, pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let mut given: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, value) in pairs {
            given.entry(name).or_default().push(value);
        }
        let mut options = self.clone();
        for (name, values) in given {
            let Some(setting) = SETTINGS.iter().find(|setting| setting.name == name) else {
                let known = SETTINGS.iter().map(|setting| setting.name).collect::<Vec<_>>().join(", ");
                return Err(Code::BadOption.because(format!("unknown option {name:?}; the options are {known}")));
            };
            (setting.write)(&mut options, &values).map_err(|why| Code::BadOption.because(format!("{name} {why}")))?;
        }
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(query: &str) -> Result<Options> {
        Options::default().with(url::form_urlencoded::parse(query.as_bytes()).into_owned())
    }

    #[test]
    fn options_are_read_as_people_type_them() {
        let options =
            parse("conf=1&iou=+0+&agnostic=True&resize=STRETCH&classes=a,+b,&classes=2&max_det=&iou=0").unwrap();
        let classes = ["a", "b", "2"].map(String::from).into();
        assert_eq!(
            options,
            Options { conf: 1.0, iou: 0.0, agnostic: true, resize: Resize::Stretch, classes, ..Options::default() }
        );
    }

    #[test]
    fn a_refusal_names_the_option_and_what_it_takes() {
        for (query, words) in [
            ("conf=1.01", "conf must be a number from 0 to 1"),
            ("conf=NaN", "conf must be"),
            ("iou=0,5", "iou must be"),
            ("max_det=0", "max_det must be a whole number from 1 to 10000"),
            ("agnostic=maybe", "true or false"),
            ("resize=crop", "letterbox, stretch"),
            ("conf=0.1&conf=0.2", "conf is given twice"),
            ("confidence=0.5", "unknown option \"confidence\""),
        ] {
            let error = parse(query).unwrap_err();
            assert!(error.code == Code::BadOption && error.message.contains(words), "{query}: {error}");
        }
    }
}
