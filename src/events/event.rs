//! One event, as it is stored and sent.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};
use uuid::Uuid;

/// What an event has happened to.
pub enum Subject {
    Camera(String),
    /// `owner` is the digest of the API key that the job was submitted with.
    Job {
        id: Uuid,
        owner: Option<String>,
    },
}

/// An event that has no place in the log yet.
pub struct Published {
    pub subject: Subject,
    pub at: Timestamp,
    pub fields: Map<String, Value>,
}

/// The fields that seggate reads itself, and the whole event as text.
#[derive(Deserialize)]
pub struct Event {
    /// The event's number, a dash, and a random part that tells it from the events of any other log.
    pub id: String,
    pub at: Timestamp,
    pub camera: Option<String>,
    pub job: Option<String>,
    #[serde(rename = "event")]
    pub kind: String,
    /// The line's or the zone's name.
    pub name: Option<String>,
    pub class: Option<String>,
    pub seconds_inside: Option<f64>,
    /// Only the log has this field, and no receiver gets it.
    pub owner: Option<String>,
    /// The numbers in one log rise, whatever the clock does.
    #[serde(skip)]
    pub number: u64,
    /// What receivers get: a JSON object on one line.
    #[serde(skip)]
    pub json: String,
}

impl Event {
    /// Gives `None` if the fields do not say what kind of event it is.
    pub(super) fn new(number: u64, Published { subject, at, fields }: Published) -> Option<Self> {
        let mut object = Map::new();
        object.insert("id".into(), format!("{number}-{:08x}", fastrand::u32(..)).into());
        object.insert("at".into(), format!("{at:.3}").into());
        match subject {
            Subject::Camera(name) => _ = object.insert("camera".into(), name.into()),
            Subject::Job { id, owner } => {
                object.insert("job".into(), id.simple().to_string().into());
                object.extend(owner.map(|owner| ("owner".into(), owner.into())));
            }
        }
        object.extend(fields);
        Self::from_line(Value::Object(object).to_string().as_bytes())
    }

    /// Reads a line of the log. Gives `None` for a damaged one.
    pub(super) fn from_line(line: &[u8]) -> Option<Self> {
        let text = str::from_utf8(line).ok()?.trim_end();
        let event: Self = serde_json::from_str(text).ok()?;
        let json = if event.owner.is_some() {
            let mut object: Map<String, Value> = serde_json::from_str(text).ok()?;
            object.shift_remove("owner");
            Value::Object(object).to_string()
        } else {
            text.into()
        };
        Some(Self { number: Self::number_in(&event.id)?, json, ..event })
    }

    pub(super) fn to_line(&self) -> String {
        match self.owner.as_deref().zip(self.json.strip_suffix('}')) {
            Some((owner, fields)) => format!("{fields},\"owner\":{}}}\n", Value::from(owner)),
            None => format!("{}\n", self.json),
        }
    }

    pub fn number_in(id: &str) -> Option<u64> {
        id.split_once('-')?.0.parse().ok()
    }
}

#[cfg(test)]
impl Published {
    /// An event of a person at the line or zone `a` of the camera `door`.
    pub fn at_door(at: &str, kind: &str) -> Self {
        let fields = [("event", kind), ("name", "a"), ("class", "person")];
        let fields = fields.into_iter().map(|(name, text)| (name.into(), text.into())).collect();
        Self { subject: Subject::Camera("door".into()), at: at.parse().unwrap(), fields }
    }
}
