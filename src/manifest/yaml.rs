//! Builds YAML documents from a parser's events, with kubectl's rules for aliases, merge keys, tags and keys.
//!
//! serde-saphyr's reader would merge keys in another order than kubectl, and refuse some files that kubectl reads.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use base64::Engine;
use serde_json::Value;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::diagnostic::ParseError;
use super::node::{Content, Entry, Node};
use super::source::SIZE_LIMIT;
use super::{lenient, scalar};

const DEPTH_LIMIT: usize = 128;
/// The most values in a document: more than fit in the largest object that an API server takes.
pub const VALUE_LIMIT: usize = 1_500_000;
pub const TOO_LARGE: &str = "has a document too large for Kubernetes; split it";

/// Calls `take` with each document in turn.
pub fn documents(text: &str, take: &mut dyn FnMut(Rc<Node>) -> Result<(), ParseError>) -> Result<(), ParseError> {
    let (mut text, mut taken) = (Cow::Borrowed(text), 0);
    // Each mend means reading the text again, so a large file gets few.
    let mut mends_left = (SIZE_LIMIT / text.len().max(1)).clamp(1, 500);
    loop {
        let parser = Parser::new_from_str_with_options(&text, granit_parser::options! { emit_comments: false });
        let mut builder = Builder { parser, anchors: HashMap::new(), values: 0, expansion: 0, error: None };
        let mut seen = 0;
        let result = builder.documents(&mut |document| {
            seen += 1;
            if seen > taken { take(document) } else { Ok(()) }
        });
        match builder.error.filter(|_| mends_left > 0).and_then(|error| lenient::mend(&text, &error)) {
            Some(mended) => (text, taken, mends_left) = (mended.into(), seen, mends_left - 1),
            None => return result,
        }
    }
}

/// Each comment's line and its text after the `#`, as far as the text is standard YAML.
pub fn comments(text: &str) -> Vec<(usize, String)> {
    let comment = |(event, span): (Event, granit_parser::Span)| match event {
        Event::Comment(comment, _) => Some((span.start.line(), comment.into_owned())),
        _ => None,
    };
    Parser::new_from_str(text).map_while(Result::ok).filter_map(comment).collect()
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Rc<Node>>,
    values: usize,
    /// The weight of all that the file's aliases stand for.
    expansion: usize,
    error: Option<ScanError>,
}

impl<'a> Builder<'a> {
    fn documents(&mut self, take: &mut dyn FnMut(Rc<Node>) -> Result<(), ParseError>) -> Result<(), ParseError> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(()),
                (Event::DocumentStart(..), _) => {
                    (self.anchors, self.values) = (HashMap::new(), 0);
                    let (event, line) = self.next()?;
                    take(self.node(event, line, 0)?)?;
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, usize), ParseError> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => {
                let error = self.error.insert(error);
                let (line, column) = (error.marker().line(), error.marker().col() + 1);
                Err(ParseError(line, format!("is not valid YAML at column {column}: {}", error.info())))
            }
            None => Ok((Event::StreamEnd, 0)),
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Rc<Node>, ParseError> {
        self.values += 1;
        if self.values > VALUE_LIMIT {
            return Err(ParseError(line, TOO_LARGE.into()));
        }
        check_depth(depth, line)?;
        let (content, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, line, depth),
            Event::Scalar(text, style, anchor, tag) => {
                (Content::Scalar(value(&text, style, tag.as_deref(), line)?), anchor)
            }
            Event::SequenceStart(_, anchor, _) => (self.list(depth + 1)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.mapping(depth + 1)?, anchor),
            _ => return Err(ParseError(line, "is not valid YAML: a value is missing".into())),
        };
        let node = Node::new(line, content);
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Rc<Node>, ParseError> {
        let node = self
            .anchors
            .get(&anchor)
            .ok_or_else(|| ParseError(line, "has an alias inside its own anchor; remove it".into()))?;
        check_depth(depth + node.depth, line)?;
        self.expansion += node.weight;
        if self.expansion > SIZE_LIMIT {
            return Err(ParseError(line, "has aliases that expand to more than 16 MiB; use fewer".into()));
        }
        Ok(node.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Content, ParseError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Content::List(items)),
                (event, line) => items.push(self.node(event, line, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Content, ParseError> {
        let mut entries = Vec::new();
        loop {
            let (event, line) = self.next()?;
            let is_merge = match &event {
                Event::MappingEnd => return Ok(Content::Mapping(entries)),
                Event::Scalar(text, ScalarStyle::Plain, ..) => text == "<<",
                _ => false,
            };
            let key = self.node(event, line, depth)?;
            let (event, value_line) = self.next()?;
            let value = self.node(event, value_line, depth)?;
            if is_merge {
                // Merged entries are copies, and merges within merges would copy them again and again.
                let before = entries.len();
                merge(&mut entries, &value, line)?;
                self.values += entries.len() - before;
                if self.values > VALUE_LIMIT {
                    return Err(ParseError(line, TOO_LARGE.into()));
                }
                continue;
            }
            let key = match &key.content {
                Content::Scalar(Value::String(text)) => text.clone(),
                Content::Scalar(word) if !word.is_null() => word.to_string(),
                _ => {
                    return Err(ParseError(
                        line,
                        "has a key that is not text; quote it, or fill in the template".into(),
                    ));
                }
            };
            entries.push(Entry { key, line, value, is_merged: false });
        }
    }
}

fn check_depth(depth: usize, line: usize) -> Result<(), ParseError> {
    if depth > DEPTH_LIMIT {
        return Err(ParseError(line, format!("is nested more than {DEPTH_LIMIT} deep; flatten it")));
    }
    Ok(())
}

/// Applies a `<<` key. As in kubectl, and unlike in the YAML standard, it overrides the keys above it.
fn merge(entries: &mut Vec<Entry>, source: &Rc<Node>, line: usize) -> Result<(), ParseError> {
    let sources = if let Content::List(sources) = &source.content { sources } else { std::slice::from_ref(source) };
    for source in sources.iter().rev() {
        let Content::Mapping(merged) = &source.content else {
            return Err(ParseError(line, "has a << that is not followed by a mapping or a list of mappings".into()));
        };
        entries.extend(merged.iter().map(|entry| Entry { is_merged: true, ..entry.clone() }));
    }
    Ok(())
}

fn value(text: &str, style: ScalarStyle, tag: Option<&Tag>, line: usize) -> Result<Value, ParseError> {
    let text = &*if style == ScalarStyle::Plain { text.replace(lenient::FILLER, "") } else { text.into() };
    let Some(tag) = tag else {
        return Ok(if style == ScalarStyle::Plain { scalar::resolve(text) } else { text.into() });
    };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("int" | "float" | "bool" | "null") => Ok(scalar::resolve(text)),
        Some("binary") => {
            let bytes = base64::engine::general_purpose::STANDARD.decode(text.replace(['\n', '\r'], ""));
            let bytes = bytes.map_err(|_| ParseError(line, "has a !!binary value that is not base64".into()))?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        _ => Ok(text.into()),
    }
}
