//! The kinds of value that an option takes: how each is read from text, and described as JSON Schema.

use std::fmt::Display;

use seggate_vision::{PixelSize, Tile};
use serde_json::{Value, json};
use strum::VariantArray;

/// The limits on a list's length, however often its option is repeated. LVIS, a very large set, has 1,203 classes.
const MAX_LIST_ITEMS: usize = 10_000;
pub const MAX_LIST_BYTES: usize = 256 << 10;

/// A value from JSON or TOML as it would stand in a query: `[a, b]` is `a,b`, and `{a: 0.5}` is `a:0.5`.
pub fn as_query_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // Rust writes 300.0 as 300, so that it still counts as a whole number.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Array(items) => items.iter().map(as_query_text).collect::<Vec<_>>().join(","),
        Value::Object(items) => {
            items.iter().map(|(key, item)| format!("{key}:{}", as_query_text(item))).collect::<Vec<_>>().join(",")
        }
        other => other.to_string(),
    }
}

pub trait Kind<T: PartialEq> {
    fn schema(&self, default: &T) -> Value;

    /// The error says what the text must be.
    fn parse(&self, text: &str) -> Result<T, String>;

    /// An empty value, as a form sends for a blank field, leaves the default alone.
    fn write(&self, field: &mut T, values: &[String]) -> Result<(), String> {
        let texts = values.iter().map(|text| text.trim()).filter(|text| !text.is_empty());
        for (index, text) in texts.enumerate() {
            let value = self.parse(text).map_err(|expected| format!("must be {expected}, not {text:?}"))?;
            if index > 0 && value != *field {
                return Err("is given twice, with different values".into());
            }
            *field = value;
        }
        Ok(())
    }
}

pub struct Number {
    pub max: f32,
}

pub const FRACTION: Number = Number { max: 1.0 };

impl Kind<f32> for Number {
    fn schema(&self, default: &f32) -> Value {
        // Convert through the number's text, or 0.45 would be shown as 0.449999988079071.
        let plain = |number: f32| number.to_string().parse::<serde_json::Number>().ok();
        json!({"type": "number", "minimum": 0, "maximum": plain(self.max), "default": plain(*default)})
    }

    fn parse(&self, text: &str) -> Result<f32, String> {
        let number = text.parse().ok().filter(|number| (0.0..=self.max).contains(number));
        number.ok_or_else(|| format!("a number from 0 to {}, such as 0.5", self.max))
    }
}

pub struct Id;

impl Kind<Option<u64>> for Id {
    fn schema(&self, _: &Option<u64>) -> Value {
        json!({"type": "integer", "minimum": 0})
    }

    fn parse(&self, text: &str) -> Result<Option<u64>, String> {
        text.parse().map(Some).map_err(|_| "a whole number".into())
    }
}

pub struct Seconds;

impl Kind<Option<f64>> for Seconds {
    fn schema(&self, _: &Option<f64>) -> Value {
        json!({"type": "number", "minimum": 0})
    }

    fn parse(&self, text: &str) -> Result<Option<f64>, String> {
        let seconds = text.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds));
        seconds.map(Some).ok_or_else(|| "a number of seconds, such as 12.5".into())
    }
}

pub struct Count {
    pub max: usize,
}

impl Kind<usize> for Count {
    fn schema(&self, default: &usize) -> Value {
        json!({"type": "integer", "minimum": 1, "maximum": self.max, "default": default})
    }

    fn parse(&self, text: &str) -> Result<usize, String> {
        let count = text.parse().ok().filter(|count| (1..=self.max).contains(count));
        count.ok_or_else(|| format!("a whole number from 1 to {}", self.max))
    }
}

pub struct Flag;

impl Kind<bool> for Flag {
    fn schema(&self, default: &bool) -> Value {
        json!({"type": "boolean", "default": default})
    }

    fn parse(&self, text: &str) -> Result<bool, String> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "1" | "yes" | "on" => Ok(true),
            "false" | "0" | "no" | "off" => Ok(false),
            _ => Err("true or false".into()),
        }
    }
}

pub struct Choice;

impl Choice {
    fn names<T: VariantArray + Display>() -> Vec<String> {
        T::VARIANTS.iter().map(T::to_string).collect()
    }
}

impl<T: VariantArray + Display + Copy + PartialEq> Kind<T> for Choice {
    fn schema(&self, default: &T) -> Value {
        json!({"type": "string", "enum": Self::names::<T>(), "default": default.to_string()})
    }

    fn parse(&self, text: &str) -> Result<T, String> {
        let choice = T::VARIANTS.iter().find(|choice| choice.to_string().eq_ignore_ascii_case(text));
        choice.copied().ok_or_else(|| format!("one of {}", Self::names::<T>().join(", ")))
    }
}

/// A choice whose default depends on what it is used for.
pub struct OpenChoice;

impl<T: VariantArray + Display + Copy + PartialEq> Kind<Option<T>> for OpenChoice {
    fn schema(&self, default: &Option<T>) -> Value {
        let open = || json!({"type": "string", "enum": Choice::names::<T>()});
        default.as_ref().map_or_else(open, |default| Choice.schema(default))
    }

    fn parse(&self, text: &str) -> Result<Option<T>, String> {
        Choice.parse(text).map(Some)
    }
}

pub struct TileSide;

impl Kind<Tile> for TileSide {
    fn schema(&self, default: &Tile) -> Value {
        json!({"type": "string", "pattern": "^(off|auto|[0-9]+)$", "default": default.to_string()})
    }

    fn parse(&self, text: &str) -> Result<Tile, String> {
        let word =
            [Tile::Off, Tile::Auto { warn: true }].into_iter().find(|tile| tile.to_string().eq_ignore_ascii_case(text));
        let side = text.parse().ok().filter(|side| (32..=65_535).contains(side));
        word.or(side.map(Tile::Side)).ok_or_else(|| "off, auto, or a side of 32 to 65535 pixels".into())
    }
}

/// A number with its unit, such as `0.25mm`.
pub struct Length;

impl Length {
    /// Keyboards give either the micro sign or the Greek letter, which look alike.
    const UNITS: [&str; 11] = ["nm", "um", "\u{b5}m", "\u{3bc}m", "mm", "cm", "m", "km", "in", "ft", "px"];
}

impl Kind<Option<PixelSize>> for Length {
    fn schema(&self, default: &Option<PixelSize>) -> Value {
        text_schema(default.map(|PixelSize { side, unit }| format!("{side}{unit}")).unwrap_or_default())
    }

    fn parse(&self, text: &str) -> Result<Option<PixelSize>, String> {
        let text = text.to_ascii_lowercase();
        let with_unit = |unit| {
            let side = text.strip_suffix(unit)?.trim_end().parse().ok()?;
            (1e-12..=1e12).contains(&side).then_some(PixelSize { side, unit })
        };
        let expected = "a number above 0 and a unit, such as 0.25mm (nm, um, mm, cm, m, km, in, ft or px)";
        Self::UNITS.into_iter().find_map(with_unit).map(Some).ok_or_else(|| expected.into())
    }
}

pub struct Text;

impl Kind<Option<String>> for Text {
    fn schema(&self, default: &Option<String>) -> Value {
        text_schema(default.clone().unwrap_or_default())
    }

    fn parse(&self, text: &str) -> Result<Option<String>, String> {
        if text.len() <= 255 { Ok(Some(text.to_owned())) } else { Err("at most 255 bytes long".into()) }
    }
}

/// Items separated by commas. Repeating the option adds to it, and an empty value clears the default.
pub struct List;

impl<T: Item> Kind<Vec<T>> for List {
    fn schema(&self, default: &Vec<T>) -> Value {
        text_schema(default.iter().map(T::to_string).collect::<Vec<_>>().join(","))
    }

    fn parse(&self, text: &str) -> Result<Vec<T>, String> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        if items.clone().nth(MAX_LIST_ITEMS).is_some() {
            return Err(format!("takes at most {MAX_LIST_ITEMS} items"));
        }
        let items: Vec<&str> = items.collect();
        items.split_inclusive(|item| T::is_whole(item)).map(|parts| T::parse(&parts.join(","))).collect()
    }

    fn write(&self, field: &mut Vec<T>, values: &[String]) -> Result<(), String> {
        if values.iter().map(String::len).sum::<usize>() > MAX_LIST_BYTES {
            return Err(format!("takes at most {MAX_LIST_BYTES} bytes"));
        }
        *field = self.parse(&values.join(","))?;
        Ok(())
    }
}

pub trait Item: Display + PartialEq + Sized {
    /// The error's text is written to follow the option's name.
    fn parse(text: &str) -> Result<Self, String>;

    /// Whether the comma after `text` ends an item, and is not part of it.
    fn is_whole(_text: &str) -> bool {
        true
    }
}

impl Item for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

pub fn text_schema(default: String) -> Value {
    if default.is_empty() { json!({"type": "string"}) } else { json!({"type": "string", "default": default}) }
}
