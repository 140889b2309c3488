//! Reads one JSON object after another, as `jq` writes them. That is not YAML, and nor are some of JSON's escapes.

use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::node::{Content, Entry, Node};
use super::{Fault, scalar, yaml};

/// None if `text` does not begin like JSON.
pub fn documents(text: &str) -> Option<Result<Vec<Rc<Node>>, Fault>> {
    text.trim_start().starts_with('{').then(|| {
        let mut stream = Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let (mut documents, mut start, mut lines_before) = (Vec::new(), 0, 0);
        while let Some(skipped) = stream.next() {
            skipped.map_err(|error| invalid(&error, 0))?;
            let source = &text[start..stream.byte_offset()];
            // serde_json keeps no lines, so they are taken from the same text read as YAML, where that can be done.
            let mut layout = None;
            let read = yaml::documents(source, &mut |node| {
                layout = Some(node);
                Ok(())
            });
            if let Some(Fault(line, message)) = read.err().filter(|fault| fault.1 == yaml::TOO_LARGE) {
                return Err(Fault(lines_before + line, message));
            }
            let value = serde_json::from_str(source).map_err(|error| invalid(&error, lines_before))?;
            documents.push(place(value, layout.as_deref(), lines_before, 1));
            (start, lines_before) = (stream.byte_offset(), lines_before + source.matches('\n').count());
        }
        Ok(documents)
    })
}

fn invalid(error: &serde_json::Error, lines_before: usize) -> Fault {
    Fault(lines_before + error.line(), format!("is not valid JSON: {error}"))
}

fn place(value: Value, layout: Option<&Node>, lines_before: usize, outer_line: usize) -> Rc<Node> {
    let line = layout.map_or(outer_line, |layout| layout.line);
    let content = match value {
        Value::Array(items) => {
            let layouts =
                if let Some(Content::List(items)) = layout.map(|node| &node.content) { &items[..] } else { &[] };
            let place =
                |(index, item)| place(item, layouts.get(index).map(|node: &Rc<Node>| &**node), lines_before, line);
            Content::List(items.into_iter().enumerate().map(place).collect())
        }
        Value::Object(fields) => {
            let layouts: std::collections::HashMap<_, _> =
                layout.into_iter().flat_map(Node::entries).map(|entry| (&entry.key, entry)).collect();
            let place = |(key, value)| {
                let layout = layouts.get(&key);
                let line = layout.map_or(line, |entry| entry.line);
                let value = place(value, layout.map(|entry| &*entry.value), lines_before, line);
                Entry { key, line: lines_before + line, value, is_merged: false }
            };
            Content::Mapping(fields.into_iter().map(place).collect())
        }
        Value::Number(number) if number.is_f64() => Content::Scalar(number.as_f64().and_then(scalar::fraction).into()),
        scalar => Content::Scalar(scalar),
    };
    Node::new(lines_before + line, content)
}
