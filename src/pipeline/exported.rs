//! What an exporter has left with a model, apart from its class names.

use super::literal::Literal;
use crate::vision::Size;

#[derive(Debug, Default, PartialEq)]
pub struct Exported {
    /// What it was trained at, or exported for.
    pub input_size: Option<Size>,
    /// Whether it needs no NMS.
    pub end_to_end: Option<bool>,
    /// Ultralytics' word for what it does: `detect`, `segment`, `pose` and so on.
    pub task: Option<String>,
}

impl Exported {
    pub fn read(metadata: &str) -> Self {
        let Some(metadata) = Literal::parse(metadata) else { return Self::default() };
        let flag = |value: Option<Literal>| value?.into_text()?.to_lowercase().parse::<bool>().ok();
        let with_nms = flag(metadata.get("args").and_then(|arguments| arguments.get("nms")));
        let end_to_end = flag(metadata.get("end2end")).max(with_nms.filter(|&nms| nms));
        let input_size = metadata.get("imgsz").and_then(|sides| {
            let Literal::List(sides) = sides else { return None };
            let [height, width] = <[Literal; 2]>::try_from(sides).ok()?.map(|side| side.into_text()?.parse().ok());
            Some(Size::new(width?, height?))
        });
        Self { input_size, end_to_end, task: metadata.get("task").and_then(Literal::into_text) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_literals_or_the_text_of_them() {
        let expected =
            Exported { input_size: Some(Size::new(1280, 608)), end_to_end: Some(true), task: Some("pose".into()) };
        for metadata in [
            "{'task': 'pose', 'imgsz': [608, 1280], 'end2end': True, 'args': {'nms': False}}",
            r#"{"task": "pose", "imgsz": "[608, 1280]", "end2end": "False", "args": "{'nms': True}"}"#,
        ] {
            assert_eq!(Exported::read(metadata), expected);
        }
        assert_eq!(Exported::read("{'imgsz': 'big', 'args': {'nms': False}}"), Exported::default());
    }
}
