//! A Nomad job as a tree of evaluated blocks, which remembers what has been read from it.
//!
//! Nomad takes many things as a block or as an attribute, so an attribute that holds mappings is a block here too.

use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::parse_duration;
use crate::base::Millis;
use crate::manifest::ParseError;

/// The most bytes in an evaluated job.
pub const JOB_LIMIT: usize = 4 * 1024 * 1024;
/// The most blocks directly inside another.
const BLOCK_LIMIT: usize = 256;
/// The most attributes in a block, and entries in a list.
const ENTRY_LIMIT: usize = 2048;

#[derive(Debug, Default)]
pub struct Stanza {
    pub kind: String,
    pub label: String,
    pub line: usize,
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Stanza>,
    is_read: Cell<bool>,
}

#[derive(Debug)]
pub struct Attribute {
    pub name: String,
    pub line: usize,
    pub value: Value,
    is_read: Cell<bool>,
    /// What it should have been, if it could not be read.
    expected: Cell<Option<&'static str>>,
}

pub struct Job {
    pub stanza: Stanza,
    /// What reading its file has left to do, each with its line.
    pub todo: Vec<(usize, String)>,
    pub variables: BTreeMap<String, Value>,
}

/// An attribute or a block that nothing has read.
pub struct Unread<'a> {
    pub parent: &'a str,
    pub name: &'a str,
    pub line: usize,
}

/// A string, a number or a boolean as text, which is how HCL converts them.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn scalar_flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.parse().ok())
}

pub fn scalar_whole(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// Roughly the bytes of a value. None if it is nested more than `depth` deep.
pub fn weight(value: &Value, depth: usize) -> Option<usize> {
    let inner = |value| weight(value, depth.checked_sub(1)?);
    let content: Option<usize> = match value {
        Value::Array(items) => items.iter().map(inner).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| Some(key.len() + inner(field)?)).sum(),
        _ => Some(value.as_str().map_or(0, str::len)),
    };
    Some(content? + size_of::<Value>())
}

impl Stanza {
    pub fn new(kind: impl Into<String>, label: impl Into<String>, line: usize) -> Self {
        Self { kind: kind.into(), label: label.into(), line, ..Self::default() }
    }

    /// Adds an attribute, or the blocks that it stands for.
    pub fn add(&mut self, name: &str, line: usize, value: Value) -> Result<(), ParseError> {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                let mut block = Stanza::new(name, "", line);
                fields.into_iter().try_for_each(|(key, value)| block.add(&key, line, value))?;
                self.add_block(block)?;
            }
            Value::Array(items) if items.first().is_some_and(Value::is_object) => {
                items.into_iter().try_for_each(|item| self.add(name, line, item))?;
            }
            _ if self.attributes.len().max(value.as_array().map_or(0, Vec::len)) >= ENTRY_LIMIT => {
                return Err(ParseError(line, format!("has {ENTRY_LIMIT} entries in a list or a block; use fewer")));
            }
            _ => {
                let (is_read, expected) = Default::default();
                self.attributes.push(Attribute { name: name.into(), line, value, is_read, expected });
            }
        }
        Ok(())
    }

    pub fn add_block(&mut self, block: Stanza) -> Result<(), ParseError> {
        if self.blocks.len() == BLOCK_LIMIT {
            let message = format!("has more than {BLOCK_LIMIT} blocks directly inside one other; split the job");
            return Err(ParseError(block.line, message));
        }
        self.blocks.push(block);
        Ok(())
    }

    /// All blocks of a kind. They count as read, but what is inside them does not.
    pub fn blocks(&self, kind: &str) -> Vec<&Stanza> {
        self.blocks.iter().filter(|block| block.kind == kind).inspect(|block| block.is_read.set(true)).collect()
    }

    pub fn block(&self, kind: &str) -> Option<&Stanza> {
        self.blocks.iter().find(|block| block.kind == kind).inspect(|block| block.is_read.set(true))
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name).inspect(|it| it.is_read.set(true))
    }

    /// An attribute's value, which does not count as read.
    pub fn peek(&self, name: &str) -> Option<&Value> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| &attribute.value)
    }

    /// The attributes of all blocks of a kind, whose names are the author's own.
    pub fn entries(&self, kind: &str) -> Vec<&Attribute> {
        let attributes = self.blocks(kind).into_iter().flat_map(|block| &block.attributes);
        attributes.inspect(|attribute| attribute.is_read.set(true)).collect()
    }

    /// The line of an attribute, or else the block's.
    pub fn line_of(&self, name: &str) -> usize {
        let attribute = self.attributes.iter().find(|attribute| attribute.name == name).map(|it| it.line);
        attribute.or(self.blocks.iter().find(|block| block.kind == name).map(|it| it.line)).unwrap_or(self.line)
    }

    /// Empty text counts as none, as it does for Nomad.
    pub fn text(&self, name: &str) -> Option<String> {
        self.attribute(name)?.text().filter(|text| !text.is_empty())
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.attribute(name).map(Attribute::texts).unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.attribute(name)?.read("true or false", scalar_flag)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.attribute(name)?.number()
    }

    /// A number of which 0 means that it is not set.
    pub fn positive(&self, name: &str) -> Option<i64> {
        self.number(name).filter(|number| *number > 0)
    }

    /// A bare number counts nanoseconds.
    pub fn duration(&self, name: &str) -> Option<Millis> {
        self.attribute(name)?.read("a duration of at most 8760h, such as \"30s\"", |value| match value {
            Value::String(text) => parse_duration(text, Millis(0)),
            _ => Some(Millis(value.as_u64()? / 1_000_000)),
        })
    }

    /// Counts these attributes and blocks as read, with all that is inside them.
    pub fn skip(&self, names: &[&str]) {
        names.iter().for_each(|name| _ = self.attribute(name));
        names.iter().flat_map(|name| self.blocks(name)).for_each(Stanza::skip_all);
    }

    pub fn skip_all(&self) {
        self.is_read.set(true);
        self.attributes.iter().for_each(|attribute| attribute.is_read.set(true));
        self.blocks.iter().for_each(Stanza::skip_all);
    }

    /// What has not been read, each once. An attribute that is off, 0 or empty asks for nothing, and is left out.
    pub fn take_unread(&self) -> Vec<Unread<'_>> {
        let is_off = |value: &Value| *value == false || *value == 0 || *value == "" || *value == Value::Array(vec![]);
        let attributes = self.attributes.iter().filter(|it| !it.is_read.replace(true) && !is_off(&it.value));
        let mut unread =
            Vec::from_iter(attributes.map(|it| Unread { parent: &self.kind, name: &it.name, line: it.line }));
        for block in &self.blocks {
            if block.is_read.get() {
                unread.extend(block.take_unread());
            } else {
                unread.push(Unread { parent: &self.kind, name: &block.kind, line: block.line });
                block.skip_all();
            }
        }
        unread
    }

    /// The attributes that were not what their readers expected.
    pub fn errors(&self) -> Vec<ParseError> {
        let error = |attribute: &Attribute| {
            let message =
                format!("{}.{}: must be {}; correct it", self.kind, attribute.name, attribute.expected.get()?);
            Some(ParseError(attribute.line, message))
        };
        self.attributes.iter().filter_map(error).chain(self.blocks.iter().flat_map(Stanza::errors)).collect()
    }
}

impl Attribute {
    pub fn read<T>(&self, expected: &'static str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let value = read(&self.value);
        if value.is_none() {
            self.expected.set(Some(expected));
        }
        value
    }

    pub fn text(&self) -> Option<String> {
        self.read("a string", scalar_text)
    }

    pub fn texts(&self) -> Vec<String> {
        self.read("a list of strings", |value| value.as_array()?.iter().map(scalar_text).collect()).unwrap_or_default()
    }

    pub fn number(&self) -> Option<i64> {
        self.read("a whole number", scalar_whole)
    }
}
