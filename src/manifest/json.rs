//! Reads one JSON object after another, as `jq` writes them. That is not YAML, and nor are some of JSON's escapes.
//!
//! serde_json gives no positions, but it reads a byte at a time, so the reader knows the line of each value.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::{fmt, io};

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer, Value};

use super::diagnostic::ParseError;
use super::node::{Content, Entry, Node};
use super::scalar;
use super::yaml::{TOO_LARGE, VALUE_LIMIT};

pub fn documents(text: &str) -> Result<Vec<Rc<Node>>, ParseError> {
    let builder = Builder::default();
    let mut json = Deserializer::from_reader(LineCounter { rest: text.as_bytes(), line: 1, token_line: &builder.line });
    let mut documents = Vec::new();
    while json.end().is_err() {
        builder.values.set(0);
        match builder.deserialize(&mut json) {
            Ok(document) => documents.push(document),
            Err(_) if builder.values.get() > VALUE_LIMIT => {
                return Err(ParseError(builder.line.get(), TOO_LARGE.into()));
            }
            Err(error) => return Err(invalid(text, error)),
        }
    }
    Ok(documents)
}

/// Says where `text` is broken. The reader's own error would put a string that is left open on the next line.
fn invalid(text: &str, error: serde_json::Error) -> ParseError {
    let error = Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err).unwrap_or(error);
    ParseError(error.line(), format!("is not valid JSON: {error}"))
}

struct LineCounter<'a> {
    rest: &'a [u8],
    line: usize,
    /// The line of the last byte that was not white space. A number is known to have ended only one byte later.
    token_line: &'a Cell<usize>,
}

impl io::Read for LineCounter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(slot), Some(&byte)) = (buffer.first_mut(), self.rest.first()) else { return Ok(0) };
        (*slot, self.rest) = (byte, &self.rest[1..]);
        self.line += usize::from(byte == b'\n');
        if !byte.is_ascii_whitespace() {
            self.token_line.set(self.line);
        }
        Ok(1)
    }
}

#[derive(Default)]
struct Builder {
    line: Cell<usize>,
    /// The keys and values in this document so far.
    values: Cell<usize>,
}

impl Builder {
    /// Counts the key or value that has just been met, and returns its line.
    fn count<E: Error>(&self) -> Result<usize, E> {
        self.values.update(|values| values + 1);
        if self.values.get() > VALUE_LIMIT { Err(E::custom(TOO_LARGE)) } else { Ok(self.line.get()) }
    }

    fn scalar<E: Error>(&self, value: impl Into<Value>) -> Result<Rc<Node>, E> {
        Ok(Node::new(self.count()?, Content::Scalar(value.into())))
    }
}

impl<'de> DeserializeSeed<'de> for &Builder {
    type Value = Rc<Node>;

    fn deserialize<D: serde::Deserializer<'de>>(self, json: D) -> Result<Rc<Node>, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &Builder {
    type Value = Rc<Node>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: Error>(self) -> Result<Rc<Node>, E> {
        self.scalar(())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Rc<Node>, E> {
        self.scalar(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Rc<Node>, E> {
        self.scalar(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Rc<Node>, E> {
        self.scalar(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Rc<Node>, E> {
        self.scalar(scalar::fraction(value))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Rc<Node>, E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Rc<Node>, A::Error> {
        let (line, mut items) = (self.count()?, Vec::new());
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node::new(line, Content::List(items)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Rc<Node>, A::Error> {
        let (line, mut entries) = (self.count()?, BTreeMap::new());
        while let Some(key) = object.next_key::<String>()? {
            let (line, value) = (self.count()?, object.next_value_seed(self)?);
            entries.insert(key.clone(), Entry { key, line, value, is_merged: false });
        }
        Ok(Node::new(line, Content::Mapping(entries.into_values().collect())))
    }
}
