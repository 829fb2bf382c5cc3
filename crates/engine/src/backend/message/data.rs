//! A tensor's elements as a JSON list. They go straight to and from bytes: a YOLO reply has millions.

use std::fmt;

use bytes::Bytes;
use half::{bf16, f16};
use seggate_vision::tensor::{DataType, Tensor, push_string};
use serde::de::{self, DeserializeSeed, SeqAccess, Visitor};
use serde::{Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

pub struct Elements<'a>(pub &'a Tensor);

impl Serialize for Elements<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        fn each<const N: usize, T>(bytes: &[u8], read: impl Fn([u8; N]) -> T) -> impl Iterator<Item = T> {
            bytes.as_chunks().0.iter().map(move |&element| read(element))
        }
        let bytes = self.0.bytes();
        match self.0.data_type() {
            DataType::Bool => to.collect_seq(each(bytes, |[byte]| byte != 0)),
            DataType::Uint8 => to.collect_seq(each(bytes, u8::from_le_bytes)),
            DataType::Uint16 => to.collect_seq(each(bytes, u16::from_le_bytes)),
            DataType::Uint32 => to.collect_seq(each(bytes, u32::from_le_bytes)),
            DataType::Uint64 => to.collect_seq(each(bytes, u64::from_le_bytes)),
            DataType::Int8 => to.collect_seq(each(bytes, i8::from_le_bytes)),
            DataType::Int16 => to.collect_seq(each(bytes, i16::from_le_bytes)),
            DataType::Int32 => to.collect_seq(each(bytes, i32::from_le_bytes)),
            DataType::Int64 => to.collect_seq(each(bytes, i64::from_le_bytes)),
            DataType::Fp16 => to.collect_seq(each(bytes, |bytes| f16::from_le_bytes(bytes).to_f32())),
            DataType::Bf16 => to.collect_seq(each(bytes, |bytes| bf16::from_le_bytes(bytes).to_f32())),
            DataType::Fp32 => to.collect_seq(each(bytes, f32::from_le_bytes)),
            DataType::Fp64 => to.collect_seq(each(bytes, f64::from_le_bytes)),
            DataType::Bytes | DataType::Other(_) => {
                let refuse = |_| format!("tensor {:?} is not UTF-8 text, so it needs binary_data", self.0.name());
                let texts = self.0.strings().map(std::str::from_utf8).collect::<Result<Vec<_>, _>>();
                texts.map_err(refuse).map_err(ser::Error::custom)?.serialize(to)
            }
        }
    }
}

/// The list may be flat or nested.
pub fn parse(list: &RawValue, data_type: &DataType) -> serde_json::Result<Bytes> {
    let mut sink = Sink { data_type, bytes: Vec::new() };
    (&mut sink).deserialize(list)?;
    Ok(sink.bytes.into())
}

struct Sink<'a> {
    data_type: &'a DataType,
    bytes: Vec<u8>,
}

impl Sink<'_> {
    /// `None` if the type cannot hold the value, here and below.
    fn integer(&mut self, value: i128) -> Option<()> {
        let range = match (self.data_type, 8 * self.data_type.width()?) {
            (DataType::Bool, _) => 0..2,
            (DataType::Uint8 | DataType::Uint16 | DataType::Uint32 | DataType::Uint64, bits) => 0..1 << bits,
            (DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64, bits) => {
                -(1 << (bits - 1))..1 << (bits - 1)
            }
            _ => return self.float(value as f64),
        };
        let width = self.data_type.width()?;
        range.contains(&value).then(|| self.bytes.extend(&value.to_le_bytes()[..width]))
    }

    fn float(&mut self, value: f64) -> Option<()> {
        match self.data_type {
            DataType::Fp16 => self.bytes.extend(f16::from_f64(value).to_le_bytes()),
            DataType::Bf16 => self.bytes.extend(bf16::from_f64(value).to_le_bytes()),
            DataType::Fp32 => self.bytes.extend((value as f32).to_le_bytes()),
            DataType::Fp64 => self.bytes.extend(value.to_le_bytes()),
            _ => return None,
        }
        Some(())
    }

    fn refuse<E: de::Error>(&self, value: impl fmt::Display) -> E {
        E::custom(format!("{value} is not a value of {}", self.data_type))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Sink<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Sink<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a list of {}", self.data_type)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        (*self.data_type == DataType::Bool).then(|| self.bytes.push(value.into())).ok_or_else(|| self.refuse(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.integer(value.into()).ok_or_else(|| self.refuse(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.integer(value.into()).ok_or_else(|| self.refuse(value))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.float(value).ok_or_else(|| self.refuse(value))
    }

    /// JSON's writers turn NaN into null.
    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.float(f64::NAN).ok_or_else(|| self.refuse("null"))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        let is_text = *self.data_type == DataType::Bytes;
        is_text.then(|| push_string(&mut self.bytes, value.as_bytes())).ok_or_else(|| self.refuse("a string"))
    }
}
