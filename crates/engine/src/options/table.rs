//! The one list of options. The query, form fields, flags, variables, TOML, /v2 and OpenAPI all follow from it.

use std::collections::BTreeMap;

use seggate_vision::codec::{FaintAlpha, Levels};
use seggate_vision::error::{Code, Result};
use seggate_vision::{CameraMotion, ColorBy, Dwell, Line, PixelSize, Point, Render, Resize, Size, Tile, Zone};
use serde_json::Value;

use super::kinds::{
    Choice, Count, FRACTION, Flag, Id, Kind, Length, List, Number, OpenChoice, Seconds, Text, TileSide, as_query_text,
};
use super::named::{ClassGroup, NamedList};
use super::values::{ClassConf, Delivery, Format, Masks, MaxDet};

/// Makes [`Options`], its defaults and [`SETTINGS`] from one row for each option. A row's comment is its help.
macro_rules! options {
    ($(
        #[doc = $help:literal]
        $name:ident: $type:ty = { default: $default:expr, kind: $kind:expr, group: $group:ident $(, flag: $flag:literal)? }
    )*) => {
        /// What to look for in a picture, and how to give the result. The library returns instances and draws nothing,
        /// so the options for video, drawing and output formats matter only to the server and the commands.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Options {
            $(#[doc = $help] pub $name: $type,)*
            /// With a hiding render and a line or a zone, the options that the same request would have with an overlay.
            /// The counts come from these, because the defaults for hiding let false alarms through on purpose.
            #[doc(hidden)]
            pub counted_as: Option<Box<Options>>,
        }

        impl Default for Options {
            fn default() -> Self {
                Self { $($name: $default,)* counted_as: None }
            }
        }

        pub const SETTINGS: &[Setting] = &[$(Setting {
            name: stringify!($name),
            // The row's own name for the flag comes first, if it has one.
            flag_words: [$($flag,)? stringify!($name)][0],
            help: $help.trim_ascii(),
            group: Group::$group,
            schema: |options| $kind.schema(&options.$name),
            show: |options| format!("{:?}", options.$name),
            write: |options, values| $kind.write(&mut options.$name, values),
        },)*];
    };
}

// `flag` is for a name that another flag has taken.
options! {
    /// The model to run; by default the first one served
    model: Option<String> = { default: None, kind: Text, group: Model }
    /// The model's version; by default the backend chooses
    version: Option<String> = { default: None, kind: Text, group: Model, flag: "model-version" }
    /// The confidence that a detection must exceed
    conf: f32 = { default: 0.25, kind: FRACTION, group: Detection }
    /// Thresholds that replace conf for some classes, such as person:0.5,car:0.3
    class_conf: Vec<ClassConf> = { default: Vec::new(), kind: List, group: Detection }
    /// The overlap above which the better of two boxes hides the other
    iou: f32 = { default: 0.45, kind: FRACTION, group: Detection }
    /// The probability that a pixel must exceed to belong to a mask
    mask_threshold: f32 = { default: 0.5, kind: FRACTION, group: Detection }
    /// The most detections to return; with tiles, the default holds for each one
    max_det: MaxDet = { default: MaxDet::EachWindow(300), kind: Count { max: 10_000 }, group: Detection }
    /// The class names or ids to keep, separated by commas; by default all
    classes: Vec<String> = { default: Vec::new(), kind: List, group: Detection }
    /// Whether a box also hides boxes of other classes
    agnostic: bool = { default: false, kind: Flag, group: Detection }
    /// Whether a box is reported for each class that passes, as in YOLO's validation, and not only for its best
    multi_label: bool = { default: false, kind: Flag, group: Detection }
    /// Better masks from the same YOLO weights, at the price of differing from the official decoder
    refine: bool = { default: false, kind: Flag, group: Detection }
    /// How the picture is fitted to the model's input; rect pads least
    resize: Resize = { default: Resize::Letterbox, kind: Choice, group: Detection }
    /// For a picture of over 8 bits: full scales its type's range, auto stretches the range that it uses, and adaptive does so only if that is narrow or clipped
    levels: Levels = { default: Levels::Adaptive, kind: Choice, group: Detection }
    /// Also shows the model a large picture in tiles: off, auto, or a tile's side in pixels
    tile: Tile = { default: Tile::Off, kind: TileSide, group: Detection }
    /// The least share of a tile's side that it has in common with its neighbour
    tile_overlap: f32 = { default: 0.2, kind: Number { max: 0.9 }, group: Detection }
    /// Counts the tracks that cross this line, such as door=384,0,384,576; it may be repeated
    line: Vec<Line> = { default: Vec::new(), kind: NamedList, group: Counting }
    /// Counts and times what is in this polygon, such as queue=0,0,300,0,300,200,0,200, and with a hiding render hides all of it; it may be repeated
    zone: Vec<Zone> = { default: Vec::new(), kind: NamedList, group: Counting }
    /// Gives a dwell event when a track has stayed in this zone for so many seconds, such as queue=30; it may be repeated
    dwell: Vec<Dwell> = { default: Vec::new(), kind: NamedList, group: Counting }
    /// The camera's motion that lines and zones follow: shake is small motion about the first view, pan is all motion, and none keeps them fixed in the frame
    camera_motion: CameraMotion = { default: CameraMotion::Shake, kind: Choice, group: Counting }
    /// Whether a hiding render paints over each zone; with false, a zone only counts
    hide_zones: bool = { default: true, kind: Flag, group: Counting }
    /// Reports several classes as one, such as vehicle=car,truck,bus; it may be repeated
    group: Vec<ClassGroup> = { default: Vec::new(), kind: NamedList, group: Counting }
    /// The second of a video at which to begin
    start: Option<f64> = { default: None, kind: Seconds, group: Video }
    /// The second of a video at which to stop
    end: Option<f64> = { default: None, kind: Seconds, group: Video }
    /// Takes only every so many frames of a video
    every: usize = { default: 1, kind: Count { max: 100_000 }, group: Video }
    /// Whether the result video leaves the sound out
    mute: bool = { default: false, kind: Flag, group: Video }
    /// The form of mask to add to each detection
    masks: Masks = { default: Masks::None, kind: Choice, group: Output }
    /// How many pixels a polygon may stray from its mask; 0 is exact
    simplify: f32 = { default: 0.0, kind: Number { max: 1000.0 }, group: Output }
    /// Adds each detection's size: its mask's area and centroid, and the length, width and angle of its smallest rectangle
    measure: bool = { default: false, kind: Flag, group: Output }
    /// Measures in this unit, given as the side of one pixel, such as 0.25mm; by default sizes are in pixels, or in metres on a map
    pixel_size: Option<PixelSize> = { default: None, kind: Length, group: Output }
    /// What the result picture shows; blur, pixelate and fill bring defaults of their own, which hide more
    render: Render = { default: Render::Overlay, kind: Choice, group: Drawing }
    /// Grows what blur, pixelate, fill and cutout cover, by this share of each box's longer side
    margin: f32 = { default: 0.0, kind: FRACTION, group: Drawing }
    /// Whether the overlay shows boxes
    boxes: bool = { default: true, kind: Flag, group: Drawing }
    /// Whether the overlay shows class names and confidences
    labels: bool = { default: true, kind: Flag, group: Drawing, flag: "draw-labels" }
    /// Whether the overlay has a colour for each class, or for each instance; by default class, and in video instance
    color_by: Option<ColorBy> = { default: None, kind: OpenChoice, group: Drawing }
    /// The opacity of the overlay's masks
    opacity: f32 = { default: 0.45, kind: FRACTION, group: Drawing }
    /// Whether the result picture is stored, sent as base64 in the JSON, or not drawn
    overlay: Delivery = { default: Delivery::File, kind: Choice, group: Output }
    /// What to answer with: the report, the result picture, YOLO-seg labels, COCO results, GeoJSON, or a video's tracks
    format: Format = { default: Format::Json, kind: Choice, group: Output }
    /// The quality of a JPEG result, from 1 to 100
    quality: usize = { default: 90, kind: Count { max: 100 }, group: Output }
    /// The image_id for format=coco; by default the file's stem if it is a number, else 0
    image_id: Option<u64> = { default: None, kind: Id, group: Output }
}

/// What an option decides. A way in takes only the groups that it has a use for.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Model,
    Detection,
    Counting,
    Video,
    Drawing,
    Output,
}

/// One field of [`Options`], by name.
pub struct Setting {
    pub name: &'static str,
    flag_words: &'static str,
    pub help: &'static str,
    pub group: Group,
    /// Gives its JSON Schema, with its value in these options as the default.
    pub schema: fn(&Options) -> Value,
    /// Gives its value in these options as text, for comparing.
    pub(super) show: fn(&Options) -> String,
    /// Sets it from each value that was given. The error's text is written to follow the option's name.
    pub write: fn(&mut Options, &[String]) -> Result<(), String>,
}

impl Setting {
    /// The long flag that sets its default, without the dashes in front.
    pub fn flag(&self) -> String {
        self.flag_words.replace('_', "-")
    }
}

#[doc(hidden)]
impl Options {
    /// These options, changed by `name=value` pairs as users type them.
    pub(super) fn with(&self, pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let mut given: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, value) in pairs {
            given.entry(name).or_default().push(value);
        }
        let mut options = self.clone();
        let inherits_dwell = !given.contains_key("dwell");
        let gives = |name| given.get(name).is_some_and(|values| values.iter().any(|value| !value.trim().is_empty()));
        let gives_measure_alone = gives("measure") && !gives("pixel_size");
        for (name, values) in given {
            let Some(setting) = SETTINGS.iter().find(|setting| setting.name == name) else {
                let known = SETTINGS.iter().map(|setting| setting.name).collect::<Vec<_>>().join(", ");
                return Err(Code::BadOption.because(format!("unknown option {name:?}; the options are {known}")));
            };
            (setting.write)(&mut options, &values).map_err(|why| Code::BadOption.because(format!("{name} {why}")))?;
        }
        if inherits_dwell {
            // New zones replace the inherited ones, and a zone that has gone takes its dwell time with it.
            options.dwell.retain(|dwell| options.zone.iter().any(|zone| zone.name == dwell.zone));
        }
        if gives_measure_alone && !options.measure {
            // An inherited `pixel_size` would go on measuring.
            options.pixel_size = None;
        }
        options.check().map(|()| options)
    }

    /// Checks options that a program has set field by field, by the same rules as a request's text.
    pub(crate) fn check_typed(&self) -> Result<()> {
        let as_text = |(setting, value): (&Setting, Value)| (setting.name.to_owned(), as_query_text(&value));
        self.with(self.detection_changes().into_iter().map(as_text)).map(drop)
    }

    /// The options that decide what is detected, and differ from seggate's own defaults, each with its value.
    pub fn detection_changes(&self) -> Vec<(&'static Setting, Value)> {
        let defaults = Self::default();
        let is_changed = |setting: &&Setting| match setting.name {
            "model" => false,
            // The number may be the same, and hold for all tiles together.
            "max_det" => self.max_det != defaults.max_det,
            _ => {
                matches!(setting.group, Group::Model | Group::Detection)
                    && (setting.show)(self) != (setting.show)(&defaults)
            }
        };
        SETTINGS
            .iter()
            .filter(is_changed)
            .filter_map(|setting| Some((setting, (setting.schema)(self).get("default")?.clone())))
            .collect()
    }

    /// Whether the result is a picture or a video with its objects hidden. Label files have no render.
    pub fn hides(&self) -> bool {
        self.render.hides_objects() && matches!(self.format, Format::Json | Format::Png | Format::Jpeg)
    }

    pub fn faint_alpha(&self) -> FaintAlpha {
        if self.hides() { FaintAlpha::Cleared } else { FaintAlpha::Kept }
    }

    /// Whether each detection gets its size.
    pub fn measures(&self) -> bool {
        self.measure || self.pixel_size.is_some()
    }

    /// Whether the result depends on where the picture lies on the earth.
    pub fn keeps_place(&self) -> bool {
        self.format == Format::Geojson || self.render == Render::Mask || (self.measure && self.pixel_size.is_none())
    }

    /// Whether a video's tracks are counted.
    pub fn counts(&self) -> bool {
        !self.line.is_empty() || !self.zone.is_empty()
    }

    /// These options for a way in that has no place for counts, and needs the model's own classes.
    pub fn without_counting(&self) -> Self {
        Self {
            line: Vec::new(),
            zone: Vec::new(),
            dwell: Vec::new(),
            group: Vec::new(),
            counted_as: None,
            ..self.clone()
        }
    }

    /// Refuses a zone, or in a video a line, that does not lie in a picture of this size. It was drawn for another.
    pub fn check_figures(&self, size: Size, is_video: bool) -> Result<()> {
        let lines = self.line.iter().filter(|_| is_video).map(|line| ("line", &line.name, &line.ends[..]));
        let zones = self.zone.iter().map(|zone| ("zone", &zone.name, &zone.corners[..]));
        let is_outside = |&&[x, y]: &&Point| x.min(y) < 0.0 || x > size.width as f32 || y > size.height as f32;
        for (option, name, points) in lines.chain(zones) {
            if let Some([x, y]) = points.iter().find(is_outside) {
                let what = if is_video { "frame" } else { "picture" };
                let why = format!("{option} {name:?} has the point {x},{y}, which lies outside the {what} of {size}");
                return Err(Code::BadOption.because(why));
            }
        }
        Ok(())
    }

    /// These options with no threshold above `conf`.
    pub fn with_thresholds_down_to(&self, conf: f32) -> Self {
        let lowered = |class: &ClassConf| ClassConf { conf: class.conf.min(conf), ..class.clone() };
        Self { conf: self.conf.min(conf), class_conf: self.class_conf.iter().map(lowered).collect(), ..self.clone() }
    }

    /// These options as YOLO's validation sets them. Thresholds for serving would cut a model's curves short.
    pub fn for_validation(&self) -> Self {
        let usual = Self::default().max_det;
        let max_det = if self.max_det.count() > usual.count() { self.max_det } else { usual };
        Self { conf: 0.001, class_conf: Vec::new(), iou: 0.7, multi_label: true, max_det, ..self.without_counting() }
    }

    /// Refuses options that make sense one by one, but not together.
    fn check(&self) -> Result<()> {
        if (self.render, self.format) == (Render::Mask, Format::Jpeg) {
            return Err(Code::BadOption.because("JPEG would change the ids of render=mask; use format=png"));
        }
        if self.end.is_some_and(|end| end <= self.start.unwrap_or(0.0)) {
            return Err(Code::BadOption.because("end must be later than start"));
        }
        if let Some(dwell) = self.dwell.iter().find(|dwell| self.zone.iter().all(|zone| zone.name != dwell.zone)) {
            return Err(Code::BadOption.because(format!("dwell names {:?}, but no zone has that name", dwell.zone)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(query: &str) -> Result<Options> {
        Options::default().with(url::form_urlencoded::parse(query.as_bytes()).into_owned())
    }

    #[test]
    fn a_dwell_time_needs_its_zone_and_goes_with_it() {
        assert!(parse("zone=a=0,0,9,0,9,9&dwell=b=3").is_err_and(|error| error.message.contains("no zone")));
        let inherited = parse("zone=a=0,0,9,0,9,9&dwell=a=3").unwrap();
        let dwells = |zone: &str| inherited.with([("zone".into(), zone.into())]).unwrap().dwell.len();
        assert_eq!(["a=0,0,5,0,5,5", "b=0,0,5,0,5,5"].map(dwells), [1, 0]);
    }

    #[test]
    fn a_pixel_size_measures_until_measure_is_turned_off() {
        let inherited = parse("pixel_size=2.5e-1+mm").unwrap();
        assert_eq!(inherited.pixel_size, Some(PixelSize { side: 0.25, unit: "mm" }));
        let measures = |value: &str| inherited.with([("measure".into(), value.into())]).unwrap().measures();
        assert_eq!(["", "true", "false"].map(measures), [true, true, false]);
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
            (&format!("classes={0}&classes={0}", "0,".repeat(5001)), "classes takes at most 10000 items"),
            (&format!("class_conf={}:1", "a".repeat(300_000)), "class_conf takes at most 262144 bytes"),
            ("tile=8", "tile must be off, auto, or a side of 32 to 65535 pixels"),
            ("pixel_size=0.25", "pixel_size must be a number above 0 and a unit, such as 0.25mm"),
            ("pixel_size=0mm", "pixel_size must be"),
            ("pixel_size=0,25mm", "pixel_size must be"),
            ("pixel_size=1e300m", "pixel_size must be"),
            ("pixel_size=300dpi", "pixel_size must be"),
            ("tile_overlap=20", "from 0 to 0.9"),
            ("conf=0.1&conf=0.2", "conf is given twice"),
            ("confidence=0.5", "unknown option \"confidence\""),
        ] {
            let error = parse(query).unwrap_err();
            assert_eq!(error.code, Code::BadOption, "{query}: {error}");
            assert!(error.message.contains(words), "{query}: {error}");
        }
    }
}
