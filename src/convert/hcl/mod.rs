//! Evaluates a job file, which `hcl-edit` has parsed, into stanzas.
//!
//! As in Nomad, a name that is not known stays as the text `${NAME}`, for the task's own variables to fill in. Every step
//! is paid for from one budget, which bounds both time and memory.

mod blocks;
mod expression;
mod format;
mod functions;
mod parse;
mod scope;
mod template;
mod values;
mod variables;

use std::collections::BTreeSet;
use std::rc::Rc;

use self::scope::Scope;
pub use self::variables::Given;
use super::source::{Source, TOP_BLOCKS};
use super::stanza::Job;
use crate::manifest::ParseError;

/// Reads the job in a file, and adds the names of its variables to `declared`.
pub fn read_job(source: &Source, given: &Given, declared: &mut BTreeSet<String>) -> Result<Job, ParseError> {
    let (text, body) = parse::parse(&source.text)?;
    let mut scope = Scope::new(&text, Some(&*source.folder));
    if let Some(stray) = body.iter().find(|it| it.as_block().is_none_or(|it| !TOP_BLOCKS.contains(&it.ident.as_str())))
    {
        return Err(scope.error(stray, "is not a job, variable or locals block; pass a file of values with --var-file"));
    }
    let mut jobs = body.get_blocks("job");
    let job = jobs.next().ok_or_else(|| ParseError(1, "has no job block".into()))?;
    if let Some(second) = jobs.next() {
        return Err(scope.error(second, "has a second job; put each in a file of its own"));
    }
    variables::declare(&body, given, &mut scope, declared)?;
    let stanza = scope.job(job)?;
    let variables = scope.variables.into_iter().map(|(name, value)| (name, Rc::unwrap_or_clone(value))).collect();
    Ok(Job { stanza, todo: scope.unknown_functions.into_iter().collect(), variables })
}
