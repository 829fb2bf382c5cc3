//! What an exporter has left with a model.

use seggate_vision::error::{Code, Result};
use seggate_vision::{Layout, Size, Standardisation};

use super::literal::Literal;
use super::names;

/// Under this key, `seggate package` keeps a layout that it was told or has worked out.
pub const LAYOUT_KEY: &str = "seggate_layout";
/// Under this key, rfdetr 1.13 and later keep a dictionary of their own.
const RF_DETR_KEY: &str = "rfdetr_inference";
/// Parsed, a literal takes up to twenty times its length. The names of 65,536 classes fit in this.
const MAX_BYTES: usize = 8 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct ExportMetadata {
    /// The class names by id, or why the metadata gives none. It is `None` if there is no metadata at all.
    pub names: Option<Result<Vec<String>, String>>,
    /// The size that the model was trained at, or exported for.
    pub input_size: Option<Size>,
    /// Whether the model needs no NMS.
    pub end_to_end: Option<bool>,
    /// The exporter's word for the model's task: `detect`, `segment`, `pose` and so on.
    pub task: Option<String>,
    /// The layout, if the exporter names a head whose shape does not show it.
    pub layout: Option<Layout>,
    /// The sides of the model's input must be multiples of the stride.
    pub stride: Option<u32>,
    pub standardisation: Option<Standardisation>,
}

impl ExportMetadata {
    /// `text` is a Python dictionary, or JSON.
    pub fn read(text: &str) -> Self {
        let unreadable = |why: String| Self { names: Some(Err(why)), ..Self::default() };
        if text.len() > MAX_BYTES {
            return unreadable(format!("it is over {} MiB long", MAX_BYTES >> 20));
        }
        let Some(metadata) = Literal::parse(text) else { return unreadable("it is not a Python dictionary".into()) };
        let names = Some(names::from_metadata(&metadata).map_err(|why| why.to_string()));
        let flag = |value: Option<Literal>| value?.into_text()?.to_lowercase().parse::<bool>().ok();
        let with_nms = flag(metadata.get("args").and_then(|arguments| arguments.get("nms")));
        let end_to_end = flag(metadata.get("end2end")).max(with_nms.filter(|&nms| nms));
        let input_size = metadata.get("imgsz").and_then(|sides| {
            let Literal::List(sides) = sides else { return None };
            let [height, width] = <[Literal; 2]>::try_from(sides).ok()?.map(|side| side.into_text()?.parse().ok());
            Some(Size::new(width?, height?))
        });
        let text = |key: &str| metadata.get(key)?.into_text();
        let by_head = (text("head").as_deref() == Some("RTDETRDecoder")).then_some(Layout::RtDetr);
        let layout = text(LAYOUT_KEY).and_then(|name| name.parse().ok()).or(by_head);
        let stride = text("stride").and_then(|stride| stride.parse().ok()).filter(|stride| (1..=256).contains(stride));
        let common = Self { names, input_size, end_to_end, task: text("task"), layout, stride, standardisation: None };
        match metadata.get(RF_DETR_KEY) {
            Some(rf_detr) => common.with_rf_detr(&rf_detr),
            None => common,
        }
    }

    /// Names that `seggate package --labels` has added come before the exporter's.
    fn with_rf_detr(self, rf_detr: &Literal) -> Self {
        let exported = || rf_detr.get("class_id_to_name").and_then(names::with_gaps).map(Ok);
        let by_channel = |key: &str| {
            let Literal::List(values) = rf_detr.get(key)? else { return None };
            let number = |value: Literal| value.into_text()?.parse().ok().filter(|number: &f32| number.is_finite());
            match values.into_iter().map(number).collect::<Option<Vec<_>>>()?[..] {
                [grey] => Some([grey; 3]),
                ref colours => colours.try_into().ok(),
            }
        };
        let deviation = by_channel("stds").filter(|deviations| deviations.iter().all(|&one| one > 0.0));
        Self {
            names: self.names.clone().filter(Result::is_ok).or_else(exported).or(self.names),
            task: rf_detr.text("task").map(Into::into),
            layout: Some(Layout::RfDetr),
            standardisation: by_channel("means")
                .zip(deviation)
                .map(|(mean, deviation)| Standardisation { mean, deviation }),
            ..self
        }
    }

    /// Fails for a model whose exporter says that it does something else.
    pub fn check_task(&self) -> Result<()> {
        let task = match self.task.as_deref() {
            Some("pose") => "pose",
            Some("keypoints") => "keypoints (it is a pose model)",
            Some("backbone") => "backbone (it gives only features)",
            Some("semantic") => "semantic (semantic segmentation, with one map for the whole picture)",
            Some("obb") => "obb (rotated boxes)",
            Some("classify") => "classify (it is a classifier)",
            _ => return Ok(()),
        };
        Err(Code::UnsupportedModel.because(format!("the model's task is {task}, not detect or segment")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_literals_or_the_text_of_them() {
        let expected = ExportMetadata {
            names: Some(Ok(vec!["a".into()])),
            input_size: Some(Size::new(1280, 608)),
            end_to_end: Some(true),
            task: Some("pose".into()),
            layout: None,
            stride: None,
            standardisation: None,
        };
        for metadata in [
            "{'names': ['a'], 'task': 'pose', 'imgsz': [608, 1280], 'end2end': True, 'args': {'nms': False}}",
            r#"{"names": "{0: 'a'}", "task": "pose", "imgsz": "[608, 1280]", "end2end": "False", "args": "{'nms': True}"}"#,
        ] {
            assert_eq!(ExportMetadata::read(metadata), expected);
        }
        let odd = ExportMetadata::read("{'imgsz': 'big', 'args': {'nms': False}}");
        assert_eq!(ExportMetadata { names: None, ..odd }, ExportMetadata::default());
    }
}
