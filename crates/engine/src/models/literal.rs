//! Reads the Python literals that exporters leave in a model's metadata: `{0: 'person', 1: "men's shoe"}`.
//! JSON is near enough to be read too.

use std::iter::Peekable;
use std::str::Chars;

/// Real metadata is three deep. The cap keeps the stack safe from any other.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// A string's contents, or a number, `True` or `None` as it was written.
    Text(String),
    /// A list or a tuple.
    List(Vec<Literal>),
    Dict(Vec<(String, Literal)>),
}

impl Literal {
    pub fn parse(text: &str) -> Option<Self> {
        let mut reader = Reader(text.chars().peekable());
        reader.value(MAX_DEPTH).filter(|_| reader.peek().is_none())
    }

    /// A dictionary's entry. ONNX metadata holds only strings, so one that spells a literal is read as that.
    pub fn get(&self, key: &str) -> Option<Self> {
        let Self::Dict(entries) = self else { return None };
        match &entries.iter().find(|(name, _)| name == key)?.1 {
            Self::Text(inner) => Self::parse(inner),
            value => Some(value.clone()),
        }
    }

    /// A dictionary's entry, if it is a string or a number.
    pub fn text(&self, key: &str) -> Option<&str> {
        let Self::Dict(entries) = self else { return None };
        entries.iter().find_map(|entry| match entry {
            (name, Self::Text(text)) if name == key => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn into_text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

struct Reader<'a>(Peekable<Chars<'a>>);

impl Reader<'_> {
    /// The next character that is not white space.
    fn peek(&mut self) -> Option<char> {
        while self.0.next_if(|c| c.is_whitespace()).is_some() {}
        self.0.peek().copied()
    }

    fn take(&mut self, expected: char) -> bool {
        self.peek() == Some(expected) && self.0.next().is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Literal> {
        let depth = depth.checked_sub(1)?;
        let entry = |reader: &mut Self| {
            let key = reader.value(depth)?.into_text()?;
            reader.take(':').then_some(())?;
            Some((key, reader.value(depth)?))
        };
        match self.peek()? {
            '{' => self.items('}', entry).map(Literal::Dict),
            '[' => self.items(']', |reader| reader.value(depth)).map(Literal::List),
            '(' => self.items(')', |reader| reader.value(depth)).map(Literal::List),
            '\'' | '"' => self.string().map(Literal::Text),
            _ => {
                let word = std::iter::from_fn(|| self.0.next_if(|&c| c.is_alphanumeric() || "+-._".contains(c)));
                Some(word.collect()).filter(|word: &String| !word.is_empty()).map(Literal::Text)
            }
        }
    }

    /// From an opening bracket to `close`; a last comma is allowed.
    fn items<T>(&mut self, close: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.0.next();
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            (self.take(',') || self.peek() == Some(close)).then_some(())?;
        }
        Some(items)
    }

    fn string(&mut self) -> Option<String> {
        let quote = self.0.next()?;
        // UTF-16, because JSON writes some characters as two escapes.
        let mut units = Vec::new();
        loop {
            let code = match self.0.next()? {
                c if c == quote => return String::from_utf16(&units).ok(),
                '\\' => self.escape()?,
                c => c.into(),
            };
            match char::from_u32(code) {
                Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
                None => units.push(u16::try_from(code).ok()?),
            }
        }
    }

    fn escape(&mut self) -> Option<u32> {
        let digits = match self.0.next()? {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            'n' => return Some('\n'.into()),
            'r' => return Some('\r'.into()),
            't' => return Some('\t'.into()),
            c => return Some(c.into()),
        };
        (0..digits).try_fold(0, |code, _| Some(code * 16 + self.0.next()?.to_digit(16)?))
    }
}

#[cfg(test)]
mod tests {
    use super::Literal::{Dict, List, Text};
    use super::*;

    #[test]
    fn python_literals_are_read() {
        let parsed =
            Literal::parse(r#" {0: 'a\'b\\', 1: "men's \xe9\U0001f600", 'size': (640, -1.5e3,), 'x': [None]} "#);
        let text = |text: &str| Text(text.into());
        let entries = [
            ("0", text("a'b\\")),
            ("1", text("men's é😀")),
            ("size", List(vec![text("640"), text("-1.5e3")])),
            ("x", List(vec![text("None")])),
        ];
        assert_eq!(parsed, Some(Dict(entries.map(|(key, value)| (key.to_owned(), value)).into())));
        assert_eq!(Literal::parse(r#""\ud83d\ude00""#), Some(text("😀")));
    }

    #[test]
    fn broken_literals_are_refused() {
        for text in ["", "{", "{0 'a'}", "['a' 'b']", "'a", "[1] 2", "{[]: 1}", r"'\ud83d'", &"[".repeat(100_000)] {
            assert_eq!(Literal::parse(text), None, "{text:.20}");
        }
    }

    #[test]
    fn any_names_survive_and_any_text_is_safe() {
        let mut rng = fastrand::Rng::with_seed(6);
        let alphabet: Vec<char> = "{}[]():,'\"\\ \nxuU0fa-사😀".chars().collect();
        let mut text = || -> String { (0..rng.usize(..14)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect() };
        for _ in 0..20_000 {
            let names = [text(), text()];
            let json = serde_json::to_string(&names).unwrap();
            Literal::parse(&names.concat());
            assert_eq!(Literal::parse(&json), Some(List(names.map(Text).into())), "{json}");
        }
    }
}
