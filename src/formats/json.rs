//! JSON that several formats share.

use seggate_vision::error::{Code, Error, Result};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

pub const JSON: &str = "application/json";

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|cause| Code::Internal.because(cause.to_string()))
}

pub fn from_json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|why| Code::BadRequest.because(format!("the JSON body cannot be read: {:.300}", why.to_string())))
}

/// A list that is refused as soon as it is too long, because short items take far more memory than their text.
pub struct AtMost<T, const COUNT: usize>(pub Vec<T>);

impl<'de, T: Deserialize<'de>, const COUNT: usize> Deserialize<'de> for AtMost<T, COUNT> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>, const COUNT: usize> Visitor<'de> for AtMost<T, COUNT> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(item) = list.next_element()? {
            if self.0.len() == COUNT {
                return Err(de::Error::custom(format!("a list takes {COUNT} items at most")));
            }
            self.0.push(item);
        }
        Ok(self)
    }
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

#[derive(ToSchema)]
#[schema(as = Warning)]
#[expect(dead_code, reason = "it only describes a warning in OpenAPI")]
pub struct WarningSchema {
    /// A stable name, for programs.
    code: String,
    /// What may be wrong, and what to do.
    message: String,
}
