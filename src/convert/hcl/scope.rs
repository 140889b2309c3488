//! The state of one evaluation: the names that are known, and what is left of the budget.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use serde_json::Value;

use crate::convert::source::Folder;
use crate::convert::stanza::{JOB_LIMIT, weight};
use crate::manifest::ParseError;

/// The most bytes that all the values of an evaluation may add up to, those on the way included.
const BUDGET: usize = 64 * 1024 * 1024;
pub const TOO_LARGE: &str = "takes more than 64 MiB to evaluate; use smaller loops and fewer copies of long values";
/// The deepest that values may nest, and expressions with the locals that they refer to.
const DEPTH_LIMIT: usize = 96;

pub type Evaluated<T = Value> = Result<T, ParseError>;

pub struct Scope<'a> {
    pub text: &'a str,
    /// The offset at which each line but the first begins.
    line_starts: Vec<usize>,
    /// None where no file may be read.
    pub folder: Option<&'a dyn Folder>,
    pub variables: HashMap<String, Rc<Value>>,
    /// The variables whose type is a set.
    pub sets: HashSet<String>,
    pub locals: HashMap<&'a str, Local<'a>>,
    /// The variables of the loops that are under way, innermost last.
    pub bound: Vec<(String, Rc<Value>)>,
    /// Each line with a call that was left as text, and its note.
    pub unknown_functions: BTreeSet<(usize, String)>,
    pub budget: usize,
    /// The bytes that the job may still grow by.
    pub room: usize,
    depth: usize,
}

#[derive(Clone)]
pub enum Local<'a> {
    Waiting(&'a Expression),
    UnderWay,
    Known { value: Rc<Value>, is_set: bool },
}

impl<'a> Scope<'a> {
    pub fn new(text: &'a str, folder: Option<&'a dyn Folder>) -> Self {
        Self {
            text,
            line_starts: text.match_indices('\n').map(|(at, _)| at + 1).collect(),
            folder,
            variables: HashMap::new(),
            sets: HashSet::new(),
            locals: HashMap::new(),
            bound: Vec::new(),
            unknown_functions: BTreeSet::new(),
            budget: BUDGET,
            room: JOB_LIMIT,
            depth: 0,
        }
    }

    pub fn line(&self, item: &impl Span) -> usize {
        let start = item.span().map_or(0, |span| span.start);
        1 + self.line_starts.partition_point(|line_start| *line_start <= start)
    }

    /// An item as it is written.
    pub fn source(&self, item: &impl Span) -> &'a str {
        item.span().and_then(|span| self.text.get(span)).unwrap_or_default()
    }

    pub fn error(&self, item: &impl Span, message: impl Into<String>) -> ParseError {
        ParseError(self.line(item), message.into())
    }

    pub fn spend(&mut self, bytes: usize, item: &impl Span) -> Evaluated<()> {
        self.budget = self.budget.saturating_sub(bytes);
        if self.budget == 0 { Err(self.error(item, TOO_LARGE)) } else { Ok(()) }
    }

    /// Pays for a value, and returns what it cost.
    pub fn pay_for(&mut self, value: &Value, item: &impl Span) -> Evaluated<usize> {
        let bytes = weight(value, DEPTH_LIMIT).ok_or_else(|| self.too_deep(item))?;
        self.spend(bytes, item).map(|()| bytes)
    }

    /// Runs a step that may lead to others like it.
    pub fn nested<T>(&mut self, item: &impl Span, step: impl FnOnce(&mut Self) -> Evaluated<T>) -> Evaluated<T> {
        self.spend(size_of::<Value>(), item)?;
        if self.depth == DEPTH_LIMIT {
            return Err(self.too_deep(item));
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    /// Runs a step with these loop variables.
    pub fn with<T>(
        &mut self,
        names: impl IntoIterator<Item = (String, Value)>,
        step: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = self.bound.len();
        self.bound.extend(names.into_iter().map(|(name, value)| (name, Rc::new(value))));
        let result = step(self);
        self.bound.truncate(before);
        result
    }

    fn too_deep(&self, item: &impl Span) -> ParseError {
        self.error(
            item,
            format!("is nested more than {DEPTH_LIMIT} deep, counting the locals that it uses; flatten it"),
        )
    }
}
