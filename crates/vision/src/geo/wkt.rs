//! Well-known text (WKT) as a tree of nodes, with no meaning given to them yet.

use std::io;

use proj4wkt::parser::{Attribute, Processor, parse};

/// Real WKT has about a kilobyte and ten levels. The parser recurses for each level.
const MAX_BRACKETS: usize = 200;

/// A keyword, and what stands in its brackets.
pub struct Node<'a> {
    pub keyword: String,
    /// The names, numbers and bare words, in their order.
    pub values: Vec<&'a str>,
    pub children: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        (text.matches('[').count() <= MAX_BRACKETS).then(|| parse(text, &TreeBuilder).ok())?
    }

    pub fn name(&self) -> &'a str {
        self.values.first().copied().unwrap_or_default()
    }

    pub fn number(&self, index: usize) -> Option<f64> {
        self.values.get(index)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.keyword == keyword)
    }

    pub fn child(&self, keyword: &str) -> Option<&Self> {
        self.all(keyword).next()
    }

    /// Whether each child has one of these keywords.
    pub fn has_only(&self, keywords: &[&str]) -> bool {
        self.children.iter().all(|child| keywords.contains(&child.keyword.as_str()))
    }

    pub fn epsg_code(&self) -> Option<u32> {
        let id = self.child("AUTHORITY").or_else(|| self.child("ID"))?;
        id.values.get(1).filter(|_| id.name() == "EPSG")?.parse().ok()
    }
}

/// A name's letters and digits in lower case, since GDAL and ESRI differ in all else.
pub fn normalised(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Text from a file, made fit to stand between WKT's quotes.
pub fn quotable(name: &str) -> String {
    name.chars().filter(|&letter| letter != '"' && !letter.is_control()).take(100).collect()
}

struct TreeBuilder;

impl<'a> Processor<'a> for TreeBuilder {
    type Err = io::Error;
    type Output = Node<'a>;

    fn process<I>(&self, keyword: &'a str, _depth: usize, attributes: I) -> io::Result<Node<'a>>
    where
        I: Iterator<Item = Attribute<'a, Node<'a>>>,
    {
        let mut node = Node { keyword: keyword.to_uppercase(), values: Vec::new(), children: Vec::new() };
        for attribute in attributes {
            match attribute {
                Attribute::Quoted(value) | Attribute::Number(value) | Attribute::Label(value) => {
                    node.values.push(value);
                }
                Attribute::Keyword(_, child) => node.children.push(child),
            }
        }
        Ok(node)
    }
}
