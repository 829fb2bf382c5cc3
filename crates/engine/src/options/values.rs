//! The values of those options that are no plain number, flag or text.

use std::fmt;

use serde_json::Value;
use strum::{Display, VariantArray};

use super::kinds::{Count, FRACTION, Item, Kind};

/// The form in which a report gives masks.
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

/// What a request is answered with.
#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Json,
    Png,
    Jpeg,
    Yolo,
    Coco,
    Geojson,
    /// MOTChallenge rows. Only videos take this format, and their only other one is JSON.
    Mot,
}

/// A cap on the number of detections. Its two kinds differ only for a tiled picture.
#[derive(Clone, Copy, PartialEq)]
pub enum MaxDet {
    /// The default kind of cap, which holds for each window, and so grows with the number of tiles.
    EachWindow(usize),
    /// A cap that the user has set, which holds for the whole picture.
    InAll(usize),
}

impl MaxDet {
    pub fn count(self) -> usize {
        let (Self::EachWindow(count) | Self::InAll(count)) = self;
        count
    }
}

/// Stored results are recognised by this text.
impl fmt::Debug for MaxDet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.count())
    }
}

impl Kind<MaxDet> for Count {
    fn schema(&self, default: &MaxDet) -> Value {
        self.schema(&default.count())
    }

    fn parse(&self, text: &str) -> Result<MaxDet, String> {
        self.parse(text).map(MaxDet::InAll)
    }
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

    fn is_whole(text: &str) -> bool {
        text.contains(':')
    }
}

impl fmt::Display for ClassConf {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.class, self.conf)
    }
}
