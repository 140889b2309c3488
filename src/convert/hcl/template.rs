//! Evaluates quoted strings and heredocs, with their `${}` and `%{}`.
//!
//! `hcl-edit` indents a `<<-` heredoc otherwise than Nomad does, so its text is taken from the file again.

use std::collections::HashMap;

use hcl_edit::Span;
use hcl_edit::template::{Directive, Element, HeredocTemplate, Strip, Template};
use serde_json::Value;

use super::expression::loop_variables;
use super::scope::{Evaluated, Scope};
use super::values;

/// A template in the order of the file.
enum Token {
    /// Text of the literal that begins at this offset: in a heredoc, up to the end of a line.
    Text(usize, String),
    Marker(Strip),
}

/// The text of each literal, by the offset at which it begins.
type Literals = HashMap<usize, String>;

impl Scope<'_> {
    pub fn quoted(&mut self, template: &Template) -> Evaluated {
        // `"${x}"` is x, whatever its type.
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.evaluate(&only.expr);
        }
        self.render_all(template, tokens(template, None))
    }

    pub fn heredoc(&mut self, heredoc: &HeredocTemplate) -> Evaluated {
        let mut tokens = tokens(&heredoc.template, Some(self.text));
        let start = heredoc.template.span().map_or(0, |span| span.start);
        if self.text[..start].ends_with(&format!("<<-{}\n", heredoc.delimiter)) {
            dedent(&mut tokens);
        }
        self.render_all(&heredoc.template, tokens)
    }

    fn render_all(&mut self, template: &Template, tokens: Vec<Token>) -> Evaluated {
        let (mut literals, mut text) = (Literals::new(), String::new());
        self.spend(tokens.len() * size_of::<Token>(), template)?;
        for token in tokens {
            if let Token::Text(start, piece) = token {
                self.spend(piece.len(), template)?;
                *literals.entry(start).or_default() += &piece;
            }
        }
        self.render(template, &literals, &mut text)?;
        Ok(Value::String(text))
    }

    fn render(&mut self, template: &Template, literals: &Literals, text: &mut String) -> Evaluated<()> {
        for element in template {
            let before = text.len();
            match element {
                Element::Literal(literal) => *text += literals.get(&start_of(literal)).map_or("", String::as_str),
                Element::Interpolation(part) => *text += &self.evaluate_as(&part.expr, values::text)?,
                Element::Directive(directive) => {
                    self.nested(element, |scope| scope.direct(directive, literals, text))?;
                    continue;
                }
            }
            self.spend(1 + text.len() - before, element)?;
        }
        Ok(())
    }

    fn direct(&mut self, directive: &Directive, literals: &Literals, text: &mut String) -> Evaluated<()> {
        match directive {
            Directive::If(choice) => {
                match (self.evaluate_as(&choice.if_expr.cond_expr, values::flag)?, &choice.else_expr) {
                    (true, _) => self.render(&choice.if_expr.template, literals, text),
                    (false, Some(otherwise)) => self.render(&otherwise.template, literals, text),
                    (false, None) => Ok(()),
                }
            }
            Directive::For(each) => self.pairs(&each.for_expr.collection_expr)?.into_iter().try_for_each(|pair| {
                let names = loop_variables(&each.for_expr.key_var, &each.for_expr.value_var, pair);
                self.with(names, |scope| scope.render(&each.for_expr.template, literals, text))
            }),
        }
    }
}

fn start_of(literal: &impl Span) -> usize {
    literal.span().map_or(0, |span| span.start)
}

/// The tokens of a template, with the white space gone that a `~` asks to strip. A heredoc's come from its `file`.
fn tokens(template: &Template, file: Option<&str>) -> Vec<Token> {
    let mut tokens = Vec::new();
    flatten(template, file, &mut tokens);
    for index in 1..tokens.len() {
        match &mut tokens[index - 1..=index] {
            [Token::Text(_, text), Token::Marker(strip)] if strip.strip_start() => *text = text.trim_end().into(),
            [Token::Marker(strip), Token::Text(_, text)] if strip.strip_end() => *text = text.trim_start().into(),
            _ => {}
        }
    }
    tokens
}

fn flatten(template: &Template, file: Option<&str>, tokens: &mut Vec<Token>) {
    for element in template {
        match element {
            Element::Literal(literal) => match file.zip(literal.span()).and_then(|(file, span)| file.get(span)) {
                Some(raw) => tokens.extend(
                    raw.split_inclusive('\n')
                        .map(|line| Token::Text(start_of(literal), line.replace("$${", "${").replace("%%{", "%{"))),
                ),
                None => tokens.push(Token::Text(start_of(literal), literal.value().clone())),
            },
            Element::Interpolation(part) => tokens.push(Token::Marker(part.strip)),
            Element::Directive(directive) => {
                let (parts, end) = match &**directive {
                    Directive::If(it) => {
                        let otherwise = it.else_expr.as_ref().map(|otherwise| (otherwise.strip, &otherwise.template));
                        ([Some((it.if_expr.strip, &it.if_expr.template)), otherwise], it.endif_expr.strip)
                    }
                    Directive::For(it) => {
                        ([Some((it.for_expr.strip, &it.for_expr.template)), None], it.endfor_expr.strip)
                    }
                };
                for (strip, inner) in parts.into_iter().flatten() {
                    tokens.push(Token::Marker(strip));
                    flatten(inner, file, tokens);
                }
                tokens.push(Token::Marker(end));
            }
        }
    }
}

/// Takes the least indent off every line. Blank lines do not count, and nor does one whose break a `~` has stripped.
fn dedent(tokens: &mut [Token]) {
    let (mut lines, mut least, mut is_line_start) = (Vec::new(), usize::MAX, true);
    for token in tokens {
        let Token::Text(_, text) = token else {
            least = if is_line_start { 0 } else { least };
            is_line_start = false;
            continue;
        };
        let was_line_start = std::mem::replace(&mut is_line_start, text.ends_with('\n'));
        if was_line_start && !(is_line_start && text.trim().is_empty()) {
            least = least.min(text.chars().take_while(|character| character.is_whitespace()).count());
            lines.push(text);
        }
    }
    lines.into_iter().for_each(|line| *line = line.chars().skip(least).collect());
}
