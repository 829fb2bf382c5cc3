//! JSON that several formats share.

use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{Code, Error, Result};

pub const JSON: &str = "application/json";

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|cause| Code::Internal.because(cause.to_string()))
}

/// The fields of both, as one object on one line.
pub fn json_line(first: impl Serialize, second: impl Serialize) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Both<A, B> {
        #[serde(flatten)]
        first: A,
        #[serde(flatten)]
        second: B,
    }
    let mut line = to_json(&Both { first, second })?;
    line.push(b'\n');
    Ok(line)
}

#[derive(Serialize, ToSchema)]
pub struct ErrorBody {
    /// What is wrong and what to do.
    error: String,
    /// A stable name, for programs.
    #[schema(example = "bad_option")]
    code: &'static str,
}

impl From<&Error> for ErrorBody {
    fn from(error: &Error) -> Self {
        Self { error: error.message.clone(), code: error.code.into() }
    }
}
