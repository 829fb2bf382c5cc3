//! Limits on a message's JSON apart from its data. Parsed, JSON takes up to forty times its own length.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

const MAX_TENSORS: usize = 1024;

/// A value whose text is at most `BYTES` long.
pub fn up_to_bytes<'de, const BYTES: usize, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    let text = <&RawValue>::deserialize(from)?.get();
    if text.len() > BYTES {
        return Err(Error::custom(format!("a shape or a set of parameters is over {BYTES} bytes long")));
    }
    serde_json::from_str(text).map_err(Error::custom)
}

/// A list of tensors, or null.
pub fn tensor_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<Vec<T>>, D::Error> {
    struct TensorList<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for TensorList<T> {
        type Value = Option<Vec<T>>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list of tensors")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let items = std::iter::from_fn(|| list.next_element().transpose()).take(MAX_TENSORS + 1);
            match items.collect::<Result<Vec<T>, _>>()? {
                items if items.len() > MAX_TENSORS => Err(Error::custom(format!("it has over {MAX_TENSORS} tensors"))),
                items => Ok(Some(items)),
            }
        }
    }
    from.deserialize_any(TensorList(PhantomData))
}
