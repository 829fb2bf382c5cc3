//! Reads a JSON body: pictures as base64, and options beside them.

use std::fmt;

use seggate_engine::options::as_query_text;
use seggate_vision::error::{Code, Result};
use serde::Deserializer;
use serde::de::{self, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::base64;
use super::form::{FormReader, MAX_FIELD_BYTES, MAX_PICTURES};
use crate::formats::AtMost;

const NOT_BASE64: &str = "an image must be a string: a picture file as base64, or a data URL. \
                          To have a picture fetched, give url to /inference";

/// The body without what may come before its JSON, if it is an object. No picture starts so, and `Content-Type` is
/// no guide: `curl -d` calls everything a form.
pub fn object_in(body: &[u8]) -> Option<&[u8]> {
    let mark_length = encoding_rs::Encoding::for_bom(body).map_or(0, |(_, length)| length);
    let text = body[mark_length..].trim_ascii_start();
    text.starts_with(b"{").then_some(text)
}

pub fn read(json: &[u8]) -> Result<FormReader> {
    let refuse = |why: serde_json::Error| Code::BadRequest.because(format!("the JSON body cannot be read: {why}"));
    let mut parser = serde_json::Deserializer::from_slice(json);
    let form = parser.deserialize_map(Body).map_err(refuse)?;
    parser.end().map(|()| form).map_err(refuse)
}

/// It takes one member at a time, because JSON that is parsed whole can take forty times its length.
struct Body;

impl<'de> Visitor<'de> for Body {
    type Value = FormReader;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<FormReader, A::Error> {
        let mut form = FormReader::default();
        while let Some(name) = members.next_key::<String>()? {
            match name.as_str() {
                "image" => add_image(&mut form, members.next_value()?),
                "images" => {
                    // One too many is let through, for the form to refuse in its own words.
                    let AtMost::<_, { MAX_PICTURES + 1 }>(images) = members.next_value()?;
                    images.into_iter().try_for_each(|image| add_image(&mut form, image))
                }
                _ => add_option(&mut form, name, members.next_value()?),
            }
            .map_err(de::Error::custom)?;
        }
        Ok(form)
    }
}

fn add_image(form: &mut FormReader, image: &RawValue) -> Result<()> {
    let file = serde_json::from_str::<String>(image.get()).ok().and_then(|text| base64::decode(text.as_bytes()));
    form.add_picture(None, file.ok_or_else(|| Code::BadRequest.because(NOT_BASE64)))
}

fn add_option(form: &mut FormReader, name: String, value: &RawValue) -> Result<()> {
    if name.len().max(value.get().len()) > MAX_FIELD_BYTES {
        return Err(Code::BadRequest.because("a picture belongs in \"image\", and an option is never so long"));
    }
    match serde_json::from_str(value.get()).map_err(|why| Code::BadRequest.because(why.to_string()))? {
        Value::Null => Ok(()),
        // An address may have commas of its own.
        Value::Array(urls) if name == "url" || name == "urls" => {
            urls.iter().try_for_each(|url| form.add_field("url".into(), as_query_text(url)))
        }
        value => form.add_field(name, as_query_text(&value)),
    }
}
