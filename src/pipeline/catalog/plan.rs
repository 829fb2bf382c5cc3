//! What the operator asks to be served, before anything is loaded or connected to.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use strum::VariantArray;

use super::{EngineChoice, Server, config_file};
use crate::backend::Purpose;
use crate::pipeline::profile::Overrides;
use crate::pipeline::{Options, names};
use crate::storage::{ModelSource, read_text};
use crate::vision::{Family, MAX_INPUT_SIDE, Size};

/// The flags that say where the models come from.
pub struct Sources {
    pub server: Server,
    /// Names on the server, or without one files, URLs and official names.
    pub models: Vec<String>,
    pub passthrough: Vec<String>,
    pub config: Option<PathBuf>,
    pub overrides: Overrides,
    pub engine: EngineChoice,
    pub onnxruntime: Option<PathBuf>,
    /// Where the official files are, if not at their makers'.
    pub mirror: Option<url::Url>,
}

/// One model.
pub struct Plan {
    pub name: String,
    pub origin: Origin,
    pub purpose: Purpose,
    pub overrides: Overrides,
    pub defaults: Options,
}

pub enum Origin {
    Demo,
    File(ModelSource),
    /// With the model's name there.
    Server {
        server: Box<Server>,
        name: String,
    },
}

impl Sources {
    /// Those of the flags, then those of the file; with neither, the demo.
    pub(super) fn plans(&self, defaults: &Options) -> anyhow::Result<Vec<Plan>> {
        let plan = |name: &str, origin, purpose| Plan {
            name: name.to_owned(),
            origin,
            purpose,
            overrides: self.overrides.clone(),
            defaults: defaults.clone(),
        };
        let has_server = !self.server.urls.is_empty();
        let on_server = |name: &str, purpose| {
            plan(name, Origin::Server { server: self.server.clone().into(), name: name.into() }, purpose)
        };

        let mut plans = Vec::new();
        for model in &self.models {
            plans.push(if has_server {
                on_server(model, Purpose::Segmentation)
            } else {
                let source = ModelSource::new(model, Path::new(""), self.mirror.as_ref())?;
                plan(&source.name(), Origin::File(source), Purpose::Segmentation)
            });
        }
        ensure!(has_server || self.passthrough.is_empty(), "--passthrough needs --backend");
        plans.extend(self.passthrough.iter().map(|name| on_server(name, Purpose::Passthrough)));
        if let Some(path) = &self.config {
            let listed = config_file::read(path, self, defaults);
            plans.extend(listed.with_context(|| format!("cannot use {}", path.display()))?);
        }
        if plans.is_empty() {
            ensure!(!has_server, "--backend needs --model NAME, the model's name on that server");
            plans.push(plan("demo", Origin::Demo, Purpose::Segmentation));
        }
        Ok(plans)
    }
}

pub fn read_labels(path: &Path) -> anyhow::Result<Vec<String>> {
    let names = read_text(path).and_then(|text| names::from_labels(&text));
    names.with_context(|| format!("cannot read the labels in {}", path.display()))
}

/// As `/models` names it, or by a model that has it. Whether there are masks shows in the outputs.
pub fn layout(text: &str) -> Result<Family, String> {
    text.trim().trim_end_matches("-seg").parse().map_err(|_| {
        format!("a layout is one of {}", Family::VARIANTS.iter().map(Family::to_string).collect::<Vec<_>>().join(", "))
    })
}

/// `640`, `1280x608` with the width first, or `608,1280` with the height first as YOLO's tools have it.
pub fn input_size(text: &str) -> Result<Size, String> {
    let turned = text.split_once(',').map(|(height, width)| (width, height));
    let (width, height) = turned.or_else(|| text.split_once(['x', 'X', '×'])).unwrap_or((text, text));
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=MAX_INPUT_SIDE).contains(side));
    let size = side(width).zip(side(height)).map(|(width, height)| Size::new(width, height));
    size.ok_or_else(|| format!("a size is like 640, or WIDTHxHEIGHT, with sides up to {MAX_INPUT_SIDE}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_in_either_order() {
        let mut rng = fastrand::Rng::with_seed(25);
        for _ in 0..200 {
            let (width, height) = (rng.u32(1..=8192), rng.u32(1..=8192));
            for text in [format!("{width}x{height}"), format!(" {width} × {height}"), format!("{height}, {width}")] {
                assert_eq!(input_size(&text), Ok(Size::new(width, height)));
            }
        }
        assert_eq!(input_size("320"), Ok(Size::new(320, 320)));
        assert!(["", "0", "640x", "1,2,3", "9000", "-1"].iter().all(|text| input_size(text).is_err()));
    }
}
