//! What a client has asked for, in a form that any gateway can run.

use seggate_engine::models::Catalog;
use seggate_engine::options::{Options, SETTINGS};
use seggate_vision::digest::sha256;
use seggate_vision::error::{Code, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::record::now;

#[derive(Clone, Deserialize, Serialize)]
pub struct Order {
    pub ticket: Ticket,
    pub request_id: String,
    /// The input's name as the client knows it.
    pub file_id: String,
    pub input: Input,
    /// The options as the client typed them, and the model's name.
    given: Vec<(String, String)>,
    /// The value that each option had on the gateway that accepted the job.
    settled: Map<String, Value>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// The file is kept in the store beside the order.
    Upload,
    /// The order's `file_id` names a file under the inputs folder.
    FileId,
    Url(String),
}

/// Whose job it is, and since when.
#[derive(Clone, Deserialize, Serialize)]
pub struct Ticket {
    pub owner: Option<Owner>,
    /// In milliseconds since 1970.
    pub submitted: u64,
}

/// A digest of an API key, which stands for that key in the store.
#[derive(Clone, Deserialize, Serialize)]
pub struct Owner(pub(super) String);

impl Owner {
    pub fn of_key(key: &str) -> Self {
        let digest = sha256(format!("the owner of a seggate job: {key}").as_bytes()).unwrap_or_default();
        Self(format!("{digest:.32}"))
    }
}

impl From<Owner> for String {
    fn from(owner: Owner) -> Self {
        owner.0
    }
}

impl Order {
    /// Fails if the options are wrong for their model, as far as that can be told without the input.
    pub async fn new(
        catalog: &Catalog,
        mut given: Vec<(String, String)>,
        (file_id, input): (String, Input),
        owner: Option<Owner>,
        request_id: String,
    ) -> Result<Self> {
        let options = catalog.options(given.clone())?;
        let model = catalog.find(options.model.as_deref())?;
        let names_classes = !(options.classes.is_empty() && options.class_conf.is_empty() && options.group.is_empty());
        match model.profile(options.version.as_deref()).await {
            Ok(profile) => _ = profile.filter(&options, false)?,
            Err(why) if why.code == Code::BackendUnavailable && !names_classes => {}
            Err(why) => return Err(why),
        }
        // Another gateway may serve another model first.
        given.retain(|(name, _)| name != "model");
        given.push(("model".into(), model.name.clone()));
        let settled = values_of(&catalog.options(given.clone())?);
        let ticket = Ticket { owner, submitted: (now() * 1e3) as u64 };
        Ok(Self { ticket, request_id, file_id, input, given, settled })
    }

    /// The options that the job was accepted with, whatever this gateway's own defaults are.
    pub fn options(&self, catalog: &Catalog) -> Result<Options> {
        let spelt_out = self.settled.iter().flat_map(|(name, value)| as_pairs(name, value));
        for pairs in [self.given.clone(), spelt_out.collect()] {
            let options = catalog.options(pairs)?;
            catalog.find(options.model.as_deref())?;
            let values = values_of(&options);
            if self.settled.iter().all(|(name, settled)| values.get(name) == Some(settled)) {
                return Ok(options);
            }
        }
        Err(Code::BadOption.because("the defaults that this job was accepted with no longer hold; submit it again"))
    }
}

/// An option that is not set is null.
fn values_of(options: &Options) -> Map<String, Value> {
    let own = SETTINGS.iter().map(|setting| (setting.name.into(), (setting.schema)(options)["default"].clone()));
    own.chain(options.counted_as.iter().map(|counted| ("counted_as".into(), values_of(counted).into()))).collect()
}

/// A value as a client would type it.
fn as_pairs(name: &str, value: &Value) -> Vec<(String, String)> {
    match value {
        Value::Null | Value::Object(_) => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| as_pairs(name, item)).collect(),
        Value::String(text) => vec![(name.into(), text.clone())],
        other => vec![(name.into(), other.to_string())],
    }
}
