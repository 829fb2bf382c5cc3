//! Finds the fields in protobuf's text format, so that some can be replaced while the rest stays as it was typed.
//! A parser that fills a message would lose the comments, and every field that seggate does not declare.

use std::ops::Range;

/// Triton's configuration is five deep. The cap keeps the stack safe from any other text.
const MAX_DEPTH: usize = 32;

pub struct Field<'a> {
    pub name: &'a str,
    /// Where the field lies in the text, from its name to the end of its value or its separator.
    pub span: Range<usize>,
    /// A list has any number of values, and every other field has one.
    pub values: Vec<Value<'a>>,
}

pub struct Value<'a> {
    /// As it was typed, with its quotes or brackets.
    pub text: &'a str,
    /// Only a message has fields.
    fields: Vec<Field<'a>>,
}

impl Value<'_> {
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.fields.iter().find(|field| field.name == name)?.values.first()
    }
}

/// The top-level fields, or `None` if the text is malformed.
pub fn fields(text: &str) -> Option<Vec<Field<'_>>> {
    let mut reader = Reader { text, position: 0 };
    let fields = reader.fields(MAX_DEPTH)?;
    reader.peek().is_none().then_some(fields)
}

/// Puts a replacement in the place of each field for which `replacement` gives one. An empty replacement removes the
/// line break too.
pub fn replace(text: &str, replacement: impl Fn(&Field) -> Option<String>) -> Option<String> {
    let mut result = String::new();
    let mut copied = 0;
    for field in fields(text)? {
        let Some(new) = replacement(&field) else { continue };
        result += &text[copied..field.span.start];
        result += &new;
        copied = field.span.end;
        if new.is_empty() {
            copied += ["\n", "\r\n"].iter().find(|end| text[copied..].starts_with(**end)).map_or(0, |end| end.len());
        }
    }
    Some(result + &text[copied..])
}

/// Adds whole lines. The text may end in a comment.
pub fn append(text: &mut String, lines: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(lines);
}

/// The text format reads every escape that JSON writes.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

struct Reader<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Reader<'a> {
    fn fields(&mut self, depth: usize) -> Option<Vec<Field<'a>>> {
        let mut fields = Vec::new();
        while self.peek().is_some_and(|next| !"}>".contains(next)) {
            fields.push(self.field(depth)?);
        }
        Some(fields)
    }

    fn field(&mut self, depth: usize) -> Option<Field<'a>> {
        let start = self.position;
        let name = self.word()?;
        self.take(":");
        let values = if self.take("[") { self.list(depth)? } else { vec![self.value(depth)?] };
        self.take(",;");
        Some(Field { name, span: start..self.position, values })
    }

    fn list(&mut self, depth: usize) -> Option<Vec<Value<'a>>> {
        let mut values = Vec::new();
        while !self.take("]") {
            values.push(self.value(depth)?);
            self.take(",");
        }
        Some(values)
    }

    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        let first = self.peek()?;
        let start = self.position;
        let mut fields = Vec::new();
        if self.take("{<") {
            fields = self.fields(depth.checked_sub(1)?)?;
            self.take("}>").then_some(())?;
        } else if "\"'".contains(first) {
            self.strings()?;
        } else {
            self.word()?;
        }
        Some(Value { text: &self.text[start..self.position], fields })
    }

    /// Strings that follow each other are one value.
    fn strings(&mut self) -> Option<()> {
        while self.take("\"'") {
            let quote = self.text[..self.position].chars().next_back()?;
            let mut is_escaped = false;
            let length = self.rest().find(|next| {
                let is_end = next == quote && !is_escaped;
                is_escaped = next == '\\' && !is_escaped;
                is_end
            })?;
            self.position += length + 1;
        }
        Some(())
    }

    /// A name, a number or an enum's value.
    fn word(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let length = rest.find(|next: char| !next.is_ascii_alphanumeric() && !"_+-.".contains(next));
        let word = &rest[..length.unwrap_or(rest.len())];
        self.position += word.len();
        (!word.is_empty()).then_some(word)
    }

    /// Moves past the next character if it is one of these, and else stays where it is.
    fn take(&mut self, any_of: &str) -> bool {
        let before = self.position;
        let is_there = self.peek().is_some_and(|next| any_of.contains(next));
        self.position = if is_there { self.position + 1 } else { before };
        is_there
    }

    /// Moves to the next character that is no white space and in no comment.
    fn peek(&mut self) -> Option<char> {
        let mut rest = self.rest().trim_start();
        while rest.starts_with('#') {
            rest = rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
        self.position = self.text.len() - rest.len();
        rest.chars().next()
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "# a { 별\na: -1.5e3; b [ { c: 'x}' \"\\\"#\\\\\" }, < c: ON > ] # kept\nd {}\r\ne: []";

    #[test]
    fn fields_are_found_in_every_spelling() {
        let fields = fields(TEXT).unwrap();
        assert_eq!(fields.iter().map(|field| field.name).collect::<Vec<_>>(), ["a", "b", "d", "e"]);
        let inner: Vec<_> = fields[1].values.iter().map(|value| value.get("c").unwrap().text).collect();
        assert_eq!(inner, ["'x}' \"\\\"#\\\\\"", "ON"]);
        let rest = replace(TEXT, |field| ["b", "d"].contains(&field.name).then(String::new));
        assert_eq!(rest.unwrap(), "# a { 별\na: -1.5e3;  # kept\ne: []");
    }

    #[test]
    fn malformed_text_is_refused_and_any_damage_is_safe() {
        for text in ["a", "a {", "a: 1 }", "a: 'x", "a [1", &"a {".repeat(100_000)] {
            assert!(fields(text).is_none(), "{text:.20}");
        }
        let mut rng = fastrand::Rng::with_seed(13);
        for _ in 0..5000 {
            let damaged: String = TEXT.chars().filter(|_| rng.u8(..12) > 0).collect();
            let copy = replace(&damaged, |field| Some(damaged[field.span.clone()].into()));
            assert!(copy.is_none_or(|copy| copy == damaged), "{damaged}");
        }
    }
}
