//! A project's labelling configuration: which field has the picture, and which tools take which classes.

use std::collections::{HashMap, HashSet};

use roxmltree::{Document, Node, ParsingOptions};
use seggate_vision::error::{Code, Result};

/// A project with LVIS's 1,203 classes has under 3,000.
const MAX_NODES: u32 = 50_000;
const MAX_BYTES: usize = 4 << 20;
/// Each tool gets a region for each instance. Projects have two or three.
const MAX_TOOLS: usize = 64;
/// The parser compares a tag's attributes with each other, and does the same with namespaces.
const MAX_ATTRIBUTES: usize = 256;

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

/// The model's class names, by themselves and in lower case.
struct ClassIndex<'a> {
    exact: HashSet<&'a str>,
    in_lower_case: HashMap<String, &'a str>,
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
        check_size(xml).map_err(refuse)?;
        let limits = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
        let document =
            Document::parse_with_options(xml.trim(), limits).map_err(|why| refuse(format!("is no XML: {why}")))?;
        let is_tool = |node: &Node| node.tag_name().name().parse::<Tool>().is_ok();
        let tools: Vec<Node> = document.descendants().filter(is_tool).collect();
        if tools.len() > MAX_TOOLS {
            return Err(refuse(format!("has over {MAX_TOOLS} tools for shapes")));
        }
        let classes = ClassIndex::new(class_names);
        let mut by_picture: HashMap<&str, Vec<Control>> = HashMap::new();
        for tool in tools {
            if let Some((picture_tag, control)) = attribute(&tool, "toName").zip(Control::read(tool, &classes)) {
                by_picture.entry(picture_tag).or_default().push(control);
            }
        }
        let config = document.descendants().filter(|node| is(node, "Image")).find_map(|picture| {
            let picture_tag = picture.attribute("name")?;
            let picture_field = picture.attribute("value")?.strip_prefix('$')?.into();
            Some(Self { picture_field, picture_tag: picture_tag.into(), controls: by_picture.remove(picture_tag)? })
        });
        config.ok_or_else(|| {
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
    fn read(node: Node, index: &ClassIndex) -> Option<Self> {
        let tool = node.tag_name().name().parse().ok()?;
        if node.attribute("model_skip").is_some_and(|skip| skip.eq_ignore_ascii_case("true")) {
            return None;
        }
        let class = |text: &str| index.find(text.trim());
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

impl<'a> ClassIndex<'a> {
    fn new(names: &'a [String]) -> Self {
        let names = names.iter().map(String::as_str);
        Self { exact: names.clone().collect(), in_lower_case: names.map(|name| (name.to_lowercase(), name)).collect() }
    }

    fn find(&self, text: &str) -> Option<String> {
        // A model that does not show its classes calls them by their ids.
        let id = (self.exact.is_empty() && text.parse::<usize>().is_ok()).then_some(text);
        self.exact.get(text).or_else(|| self.in_lower_case.get(&text.to_lowercase())).copied().or(id).map(Into::into)
    }
}

/// Bounds the parser's work before it starts. No `<` stands inside a tag, so this sees each tag whole.
fn check_size(xml: &str) -> Result<(), String> {
    if xml.len() > MAX_BYTES {
        return Err(format!("is over {} MiB long", MAX_BYTES >> 20));
    }
    let most_attributes = xml.split('<').map(|tag| tag.matches('=').count()).max().unwrap_or(0);
    if most_attributes.max(xml.matches("xmlns").count()) > MAX_ATTRIBUTES {
        return Err(format!("has over {MAX_ATTRIBUTES} attributes in a tag, or as many namespaces"));
    }
    Ok(())
}

/// Label Studio ignores letter case in its tags, here and below.
fn is(node: &Node, tag: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(tag)
}

fn attribute<'a>(node: &Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name().eq_ignore_ascii_case(name)).map(|attribute| attribute.value())
}
