//! What a request can ask for. [`SETTINGS`] is the one list behind the query, form fields, flags and OpenAPI.

use std::collections::BTreeMap;
use std::fmt;

use strum::{Display, VariantArray};

use super::setting::{Choice, Count, FRACTION, Flag, Id, Item, Kind, List, Number, Setting, Text, setting};
use crate::error::{Code, Result};
use crate::vision::{Encoding, Render, Resize};

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub model: Option<String>,
    pub version: Option<String>,
    pub conf: f32,
    pub class_conf: Vec<ClassConf>,
    pub iou: f32,
    pub mask_threshold: f32,
    pub max_det: usize,
    /// Names or ids; empty means all.
    pub classes: Vec<String>,
    pub agnostic: bool,
    pub resize: Resize,
    pub masks: Masks,
    pub simplify: f32,
    pub render: Render,
    pub boxes: bool,
    pub labels: bool,
    pub opacity: f32,
    pub overlay: Delivery,
    pub format: Format,
    pub image_id: Option<u64>,
    /// Not an option: set for a COCO dataset, which needs RLE whatever `masks` says.
    pub for_dataset: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: None,
            version: None,
            conf: 0.25,
            class_conf: Vec::new(),
            iou: 0.45,
            mask_threshold: 0.5,
            max_det: 300,
            classes: Vec::new(),
            agnostic: false,
            resize: Resize::Letterbox,
            masks: Masks::None,
            simplify: 0.0,
            render: Render::Overlay,
            boxes: true,
            labels: true,
            opacity: 0.45,
            overlay: Delivery::File,
            format: Format::Json,
            image_id: None,
            for_dataset: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Masks {
    None,
    Rle,
    Polygon,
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
    Yolo,
    Coco,
}

/// One class's own confidence threshold.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassConf {
    pub class: String,
    pub conf: f32,
}

impl Item for ClassConf {
    fn parse(text: &str) -> Result<Self, String> {
        let pair = text.rsplit_once(':').and_then(|(class, conf)| Some((class, FRACTION.parse(conf.trim()).ok()?)));
        let (class, conf) =
            pair.ok_or_else(|| format!("must be like person:0.5,car:0.3, from 0 to 1, not {text:?}"))?;
        Ok(Self { class: class.trim().to_owned(), conf })
    }
}

impl fmt::Display for ClassConf {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.class, self.conf)
    }
}

pub const SETTINGS: &[Setting] = &[
    setting!(model, Text, "The model to run; by default the first one served"),
    setting!(version, Text, "The model's version; by default the backend chooses"),
    setting!(conf, FRACTION, "The confidence that a detection must exceed"),
    setting!(class_conf, List, "Thresholds that replace conf for some classes, such as person:0.5,car:0.3"),
    setting!(iou, FRACTION, "The overlap above which the better of two boxes hides the other"),
    setting!(mask_threshold, FRACTION, "The probability that a pixel must exceed to belong to a mask"),
    setting!(max_det, Count { max: 10_000 }, "The most detections to return"),
    setting!(classes, List, "The class names or ids to keep, separated by commas; by default all"),
    setting!(agnostic, Flag, "Whether a box also hides boxes of other classes"),
    setting!(resize, Choice, "How the picture is fitted to the model's input"),
    setting!(masks, Choice, "The form of mask to add to each detection"),
    setting!(simplify, Number { max: 1000.0 }, "How many pixels a polygon may stray from its mask; 0 is exact"),
    setting!(render, Choice, "What the result picture shows"),
    setting!(boxes, Flag, "Whether the overlay shows boxes"),
    setting!(labels, Flag, "Whether the overlay shows class names and confidences"),
    setting!(opacity, FRACTION, "The opacity of the overlay's masks"),
    setting!(overlay, Choice, "Whether the result picture is stored, sent as base64 in the JSON, or not drawn"),
    setting!(format, Choice, "What to answer with: the report, the result picture, YOLO-seg labels or COCO results"),
    setting!(image_id, Id, "The image_id for format=coco; by default the file's stem if it is a number, else 0"),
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
        options.check().map(|()| options)
    }

    /// Refuses options that make sense one by one, but not together.
    pub fn check(&self) -> Result<()> {
        if (self.render, self.format) == (Render::Mask, Format::Jpeg) {
            return Err(Code::BadOption.because("JPEG would change the ids of render=mask; use format=png"));
        }
        Ok(())
    }

    /// `None` if no picture is to be drawn.
    pub fn encoding(&self) -> Option<Encoding> {
        match self.format {
            Format::Json => (self.overlay != Delivery::None).then_some(Encoding::Png),
            Format::Png => Some(Encoding::Png),
            Format::Jpeg => Some(Encoding::Jpeg),
            Format::Yolo | Format::Coco => None,
        }
    }

    pub fn stores(&self) -> bool {
        self.format == Format::Json && self.overlay == Delivery::File
    }

    pub(super) fn needs_rle(&self) -> bool {
        self.masks == Masks::Rle || self.format == Format::Coco || self.for_dataset
    }

    pub(super) fn needs_polygons(&self) -> bool {
        self.masks == Masks::Polygon || self.format == Format::Yolo
    }

    pub(super) fn needs_masks(&self) -> bool {
        self.needs_rle() || self.needs_polygons() || self.encoding().is_some()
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
            ("class_conf=person:50", "class_conf must be like person:0.5"),
            ("render=mask&format=jpeg", "use format=png"),
            ("resize=crop", "letterbox, stretch"),
            ("conf=0.1&conf=0.2", "conf is given twice"),
            ("confidence=0.5", "unknown option \"confidence\""),
        ] {
            let error = parse(query).unwrap_err();
            assert!(error.code == Code::BadOption && error.message.contains(words), "{query}: {error}");
        }
    }
}
