//! A project's labelling configuration: which field has the picture, and which tools take which classes.

use std::collections::HashMap;

use roxmltree::{Document, Node, ParsingOptions};

use crate::error::{Code, Result};

/// A project with LVIS's 1,203 classes has under 3,000.
const MAX_NODES: u32 = 50_000;

#[derive(Debug)]
pub struct Config {
    /// The member of a task's data that names the picture.
    pub picture_field: String,
    pub(super) picture_tag: String,
    pub(super) controls: Vec<Control>,
}

#[derive(Debug)]
pub(super) struct Control {
    pub name: String,
    pub tool: Tool,
    pub threshold: Option<f32>,
    /// The label for each of the model's class names that has one.
    pub labels: HashMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(ascii_case_insensitive)]
pub(super) enum Tool {
    #[strum(serialize = "polygonlabels")]
    Polygon,
    #[strum(serialize = "brushlabels")]
    Brush,
    #[strum(serialize = "rectanglelabels")]
    Rectangle,
}

impl Config {
    /// Fails if nothing that the model finds could be shown. `class_names` are the model's.
    pub fn read(xml: &str, class_names: &[String]) -> Result<Self> {
        let refuse = |why: String| Code::BadRequest.because(format!("the project's labelling configuration {why}"));
        let limits = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
        let document =
            Document::parse_with_options(xml.trim(), limits).map_err(|why| refuse(format!("is no XML: {why}")))?;
        let pictures = document.descendants().filter(|node| is(node, "Image"));
        let mut configs = pictures.filter_map(|picture| {
            let picture_tag = picture.attribute("name")?;
            let tools = document.descendants().filter(|node| attribute(node, "toName") == Some(picture_tag));
            let controls: Vec<Control> = tools.filter_map(|node| Control::read(node, class_names)).collect();
            let picture_field = picture.attribute("value")?.strip_prefix('$')?.into();
            (!controls.is_empty()).then(|| Self { picture_field, picture_tag: picture_tag.into(), controls })
        });
        configs.next().ok_or_else(|| {
            let some = class_names.iter().take(5).cloned().collect::<Vec<_>>().join(", ");
            refuse(format!(
                "needs an Image, and PolygonLabels, BrushLabels or RectangleLabels with a Label whose value or \
                predicted_values is one of the model's classes, such as {some}"
            ))
        })
    }

    /// The lowest confidence that any tool takes. `usual` is for those that name none.
    pub fn lowest_threshold(&self, usual: f32) -> f32 {
        self.controls.iter().map(|control| control.threshold.unwrap_or(usual)).fold(1.0, f32::min)
    }
}

impl Control {
    fn read(node: Node, class_names: &[String]) -> Option<Self> {
        let tool = node.tag_name().name().parse().ok()?;
        if node.attribute("model_skip").is_some_and(|skip| skip.eq_ignore_ascii_case("true")) {
            return None;
        }
        let by_key: HashMap<String, &String> = class_names.iter().map(|name| (name.to_lowercase(), name)).collect();
        let class = |text: &str| {
            let exact = class_names.iter().find(|name| *name == text.trim());
            // A model that does not show its classes calls them by their ids.
            let id = (class_names.is_empty() && text.trim().parse::<usize>().is_ok()).then(|| text.trim().to_owned());
            exact.or_else(|| by_key.get(&text.trim().to_lowercase()).copied()).cloned().or(id)
        };
        let mut labels = HashMap::new();
        for label in node.descendants().filter(|node| is(node, "Label")) {
            let Some(value) = label.attribute("value") else { continue };
            let mut classes: Vec<String> =
                label.attribute("predicted_values").unwrap_or_default().split(',').filter_map(class).collect();
            if classes.is_empty() {
                classes.extend(class(value));
            }
            for class in classes {
                labels.entry(class).or_insert_with(|| label.attribute("alias").unwrap_or(value).to_owned());
            }
        }
        let threshold = node.attribute("model_score_threshold").or(node.attribute("score_threshold"));
        let threshold =
            threshold.and_then(|text| text.trim().parse().ok()).filter(|threshold| (0.0..=1.0).contains(threshold));
        Some(Self { name: node.attribute("name")?.into(), tool, threshold, labels })
            .filter(|control| !control.labels.is_empty())
    }
}

/// Label Studio ignores letter case in its tags, here and below.
fn is(node: &Node, tag: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(tag)
}

fn attribute<'a>(node: &Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name().eq_ignore_ascii_case(name)).map(|attribute| attribute.value())
}
