//! Evaluates blocks into stanzas, and expands the `dynamic` ones.

use hcl_edit::Span;
use hcl_edit::structure::{Block, Body, Structure};
use serde_json::json;

use super::scope::{Evaluated, Scope};
use super::values;
use crate::convert::stanza::Stanza;

impl Scope<'_> {
    pub fn job(&mut self, job: &Block) -> Evaluated<Stanza> {
        self.stanza("job", label(job), job, &job.body)
    }

    fn stanza(&mut self, kind: &str, label: &str, block: &Block, body: &Body) -> Evaluated<Stanza> {
        self.grow(size_of::<Stanza>() + kind.len() + label.len(), block)?;
        let mut stanza = Stanza::new(kind, label, self.line(block));
        for structure in body {
            match structure {
                Structure::Attribute(attribute) => {
                    let value = self.evaluate(&attribute.value)?;
                    let bytes = self.pay_for(&value, attribute)?;
                    self.grow(bytes + attribute.key.len(), attribute)?;
                    stanza.add(attribute.key.as_str(), self.line(attribute), value)?;
                }
                Structure::Block(inner) if inner.has_ident("dynamic") => self.expand(inner, &mut stanza)?,
                Structure::Block(inner) => {
                    stanza.add_block(self.stanza(inner.ident.as_str(), self::label(inner), inner, &inner.body)?)?;
                }
            }
        }
        Ok(stanza)
    }

    fn expand(&mut self, dynamic: &Block, parent: &mut Stanza) -> Evaluated<()> {
        let (kind, attribute) = (label(dynamic), |name| dynamic.body.get_attribute(name).map(|it| &it.value));
        let Some((collection, content)) = attribute("for_each").zip(dynamic.body.get_blocks("content").next()) else {
            return Err(self.error(dynamic, "a dynamic block needs for_each and a content block; add them"));
        };
        let iterator = attribute("iterator").map_or(kind, |name| self.source(name).trim().trim_matches('"'));
        for (key, value) in self.pairs(collection)? {
            let block = self.with([(iterator.to_owned(), json!({"key": key, "value": value}))], |scope| {
                let first = |labels: &_| values::items(labels)?.first().map_or(Ok(String::new()), values::text);
                let label = attribute("labels").map(|labels| scope.evaluate_as(labels, first)).transpose()?;
                scope.stanza(kind, &label.unwrap_or_default(), dynamic, &content.body)
            })?;
            parent.add_block(block)?;
        }
        Ok(())
    }

    fn grow(&mut self, bytes: usize, item: &impl Span) -> Evaluated<()> {
        let room = self.room.checked_sub(bytes);
        self.room = room.ok_or_else(|| self.error(item, "makes the job larger than 4 MiB once evaluated; split it"))?;
        Ok(())
    }
}

pub fn label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label.as_str())
}
