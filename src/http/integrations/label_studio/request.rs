//! The body of `predict`.

use seggate_vision::error::Result;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::config::Config;
use crate::formats::{AtMost, from_json};

/// Label Studio sends all selected tasks at once, and waits 100 seconds for them.
const MAX_TASKS: usize = 100_000;
/// A file that was uploaded before the project had a configuration lies under this name.
const UNNAMED_FIELD: &str = "$undefined$";

pub struct PredictRequest {
    pub config: Config,
    pub tasks: Vec<Task>,
}

pub struct Task {
    pub id: u64,
    /// A path at Label Studio, a URL or a data URL; `None` if the task's data has no such text.
    pub picture: Option<String>,
}

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow)]
    tasks: AtMost<SentTask<'a>, MAX_TASKS>,
    label_config: String,
}

#[derive(Deserialize)]
struct SentTask<'a> {
    id: Option<u64>,
    #[serde(borrow)]
    data: &'a RawValue,
}

impl PredictRequest {
    /// `class_names` are the model's.
    pub fn read(json: &[u8], class_names: &[String]) -> Result<Self> {
        let Body { tasks: AtMost(tasks), label_config } = from_json(json)?;
        let config = Config::read(&label_config, class_names)?;
        let task = |SentTask { id, data }: SentTask| {
            let mut data = serde_json::Deserializer::from_str(data.get());
            Task { id: id.unwrap_or(0), picture: data.deserialize_map(PictureIn(&config.picture_field)).ok().flatten() }
        };
        let tasks = tasks.into_iter().map(task).collect();
        Ok(Self { config, tasks })
    }
}

/// It keeps one member of a task's data, whatever else a user has imported.
struct PictureIn<'a>(&'a str);

impl<'de> Visitor<'de> for PictureIn<'_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut picture = None;
        while let Some((name, value)) = members.next_entry::<String, &RawValue>()? {
            if name == self.0 || (name == UNNAMED_FIELD && picture.is_none()) {
                picture = serde_json::from_str(value.get()).ok();
            }
        }
        Ok(picture)
    }
}
