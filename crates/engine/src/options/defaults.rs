//! What a request gets for the options that it leaves out. There are two sets: for serving, and for hiding.
//!
//! Someone who asks for a blur means to publish the result. So what the operator has set for serving counts there
//! only where it hides more. Only the request, or settings that name the hiding render themselves, may hide less.

use seggate_vision::error::Result;
use seggate_vision::{CameraMotion, Render, Tile};

use super::table::Options;
use super::values::{ClassConf, Format, MaxDet};

/// The options that one party has given, as it typed them: the environment, the flags, a TOML entry or a request.
#[derive(Clone, Default)]
pub struct Layer(Vec<(String, String)>);

#[derive(Clone)]
pub struct Defaults {
    pub serving: Options,
    /// The defaults for hiding. Their `classes` are only the ones that were given together with a hiding render.
    hiding: Options,
}

impl FromIterator<(String, String)> for Layer {
    fn from_iter<Pairs: IntoIterator<Item = (String, String)>>(pairs: Pairs) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl Layer {
    /// A blank value, as a form sends for an empty field, gives nothing.
    fn gives(&self, option: &str) -> bool {
        self.0.iter().any(|(name, value)| name == option && !value.trim().is_empty())
    }

    pub fn remove(&mut self, option: &str) {
        self.0.retain(|(name, _)| name != option);
    }

    pub fn over(&self, options: &Options) -> Result<Options> {
        options.with(self.0.iter().cloned())
    }

    /// As [`Self::over`], for a request. A request's own `conf` also replaces an inherited `class_conf`.
    pub fn as_request_over(&self, inherited: &Options) -> Result<Options> {
        let class_conf = if self.gives("conf") { Vec::new() } else { inherited.class_conf.clone() };
        let options = self.over(&Options { class_conf, ..inherited.clone() })?;
        let is_map = options.format == Format::Geojson && options.tile == Tile::Off && !self.gives("tile");
        Ok(if is_map { Options { tile: Tile::ForMaps, ..options } } else { options })
    }
}

impl Default for Defaults {
    /// The defaults for hiding were chosen with `benches/redaction.py`.
    fn default() -> Self {
        let hiding = Options {
            conf: 0.05,
            mask_threshold: 0.3,
            multi_label: true,
            margin: 0.06,
            max_det: MaxDet::EachWindow(10_000),
            tile: Tile::Auto { warn: false },
            ..Options::default()
        };
        Self { serving: Options::default(), hiding }
    }
}

impl Defaults {
    /// These defaults, changed by one more layer of the operator's settings.
    pub fn with_settings(&self, settings: &Layer) -> Result<Self> {
        let serving = settings.over(&self.serving)?;
        let asked = settings.over(&self.hiding)?;
        let is_for_hiding = settings.gives("render") && asked.render.hides_objects();
        Ok(Self { serving, hiding: if is_for_hiding { asked } else { whichever_hides_more(&self.hiding, asked) } })
    }

    /// What a server hides with. Its `classes` say what it is there to hide.
    pub fn hiding_on_server(&self) -> Options {
        Options { classes: self.serving.classes.clone(), ..self.hiding.clone() }
    }

    /// What a command hides with. Classes that were set for a server are no reason to leave the others in sight.
    pub fn hiding_in_command(&self) -> &Options {
        &self.hiding
    }

    pub fn for_request(&self, request: &Layer) -> Result<Options> {
        self.resolve(request, &self.hiding_on_server())
    }

    /// A command line is the command's request.
    pub fn for_command(&self, command_line: &Layer) -> Result<Options> {
        self.resolve(command_line, &self.hiding)
    }

    fn resolve(&self, request: &Layer, hiding: &Options) -> Result<Options> {
        let serving = request.as_request_over(&self.serving)?;
        if !serving.hides() {
            return Ok(serving);
        }
        let counted_as = serving.counts().then(|| Options { render: Render::Overlay, ..serving }.into());
        Ok(Options { counted_as, ..request.as_request_over(hiding)? })
    }
}

/// For each option that decides what is hidden, the safer of the two values. The others are as `asked`.
fn whichever_hides_more(safe: &Options, asked: Options) -> Options {
    let conf = safe.conf.min(asked.conf);
    let lower = asked.class_conf.iter().filter(|class| class.conf < conf && !safe.class_conf.contains(class));
    let class_conf: Vec<ClassConf> = safe.class_conf.iter().chain(lower).cloned().collect();
    Options {
        conf,
        class_conf,
        classes: safe.classes.clone(),
        mask_threshold: safe.mask_threshold.min(asked.mask_threshold),
        iou: safe.iou.max(asked.iou),
        margin: safe.margin.max(asked.margin),
        tile_overlap: safe.tile_overlap.max(asked.tile_overlap),
        multi_label: safe.multi_label || asked.multi_label,
        hide_zones: safe.hide_zones || asked.hide_zones,
        // With `none`, a zone is no longer hidden where the scene has carried it.
        camera_motion: if asked.camera_motion == CameraMotion::None { safe.camera_motion } else { asked.camera_motion },
        agnostic: safe.agnostic && asked.agnostic,
        refine: safe.refine && asked.refine,
        // A cap never hides less, since a truncated picture is refused. But it may refuse more.
        max_det: if asked.max_det.count() > safe.max_det.count() { asked.max_det } else { safe.max_det },
        levels: safe.levels,
        group: safe.group.clone(),
        tile: match asked.tile {
            Tile::Side(side) if asked.tile != safe.tile => Tile::AtMost(side),
            Tile::Auto { warn: true } if matches!(safe.tile, Tile::Off | Tile::Auto { warn: false }) => {
                Tile::Auto { warn: true }
            }
            _ => safe.tile,
        },
        ..asked
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::{Group, SETTINGS};

    fn layer(query: &str) -> Layer {
        url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
    }

    fn served(settings: &[&str]) -> Defaults {
        settings.iter().fold(Defaults::default(), |defaults, query| defaults.with_settings(&layer(query)).unwrap())
    }

    #[test]
    fn no_setting_for_serving_hides_less() {
        let weaker = "conf=0.9&class_conf=a:0.5&iou=0.1&mask_threshold=0.9&max_det=1&classes=a&agnostic=1&multi_label=0\
            &refine=1&levels=full&tile=off&tile_overlap=0&margin=0&camera_motion=none";
        // A new option must be judged here too.
        let detection = SETTINGS.iter().filter(|setting| setting.group == Group::Detection);
        assert!(detection.map(|setting| setting.name).filter(|name| !layer(weaker).gives(name)).eq(["resize"]));

        let fill = layer("render=fill");
        let safe = served(&[]).for_command(&fill).unwrap();
        for settings in [&[weaker][..], &["render=blur", weaker], &[weaker, "render=blur"]] {
            assert_eq!(served(settings).for_command(&fill).unwrap(), safe);
            assert_eq!(
                served(settings).for_request(&fill).unwrap(),
                Options { classes: vec!["a".into()], ..safe.clone() }
            );
        }
    }

    #[test]
    fn a_setting_that_hides_more_counts_and_so_does_one_that_comes_with_the_render() {
        let hiding = |settings, request| served(&[settings]).for_request(&layer(request)).unwrap();
        let more = hiding("conf=0.02&class_conf=a:0.01,b:0.5&margin=0.5&tile=320", "render=blur");
        assert_eq!((more.conf, more.class_conf.len(), more.margin, more.tile), (0.02, 1, 0.5, Tile::AtMost(320)));
        assert_eq!(hiding("render=blur&conf=0.5", "").conf, 0.5);
        assert_eq!(hiding("", "render=blur&conf=0.5").conf, 0.5);
        assert_eq!(hiding("render=blur", "render=overlay").conf, 0.25);
        assert_eq!(hiding("render=blur", "format=yolo").conf, 0.25);
    }

    #[test]
    fn a_requests_conf_replaces_an_inherited_class_conf() {
        let count = |request| served(&["class_conf=a:0.5"]).for_request(&layer(request)).unwrap().class_conf.len();
        assert_eq!(["", "conf=", "conf=0.1", "conf=0.1&class_conf=b:0.2,c:0.2"].map(count), [1, 1, 0, 2]);
    }
}
