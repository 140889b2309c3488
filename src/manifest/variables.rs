//! Kubernetes' `$(VAR)` expansion in a task's `env`, `command` and `args`, within limits. Pure.
//!
//! A few dozen references that each double a value would fill any memory, so the result is measured before it is made.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::Container;

use crate::api::Problem;
use crate::base::references::{Piece, expanded, pieces};

/// The most bytes that Linux passes to a program in one variable or argument.
const VALUE_LIMIT: usize = 128 * 1024;
/// The most bytes that one task's references stand for. Linux usually passes no more to a program in all.
const TOTAL_LIMIT: usize = 2 * 1024 * 1024;

const VALUE_TOO_LONG: &str = "is longer than the limit of 128 KiB once its $(VAR) references are expanded; \
                              use fewer references, or pass a file";
const TOTAL_TOO_LONG: &str = "takes the task's $(VAR) references past the limit of 2 MiB in all; \
                              use fewer references, or pass a file";

/// The values that a task has besides those that its manifest spells out.
pub struct Variables<'a> {
    /// The variables that Cadenza sets, and those of `envFrom`.
    pub given: BTreeMap<String, String>,
    /// The value of the entry of `env` at this index, which has `valueFrom`.
    pub outside: &'a dyn Fn(usize) -> Option<String>,
}

impl Variables<'_> {
    /// No values, for a manifest that is only read. Each reference to another value counts as its own text.
    pub const UNKNOWN: Variables<'static> = Variables { given: BTreeMap::new(), outside: &|_| None };

    /// Refuses the task at `index` if its references expand past a limit. It takes time in proportion to the manifest.
    pub fn check(&self, index: usize, container: &Container) -> Result<(), Problem> {
        let refuse =
            |field, message: &str| Problem { field: format!("spec.tasks[{index}].{field}"), message: message.into() };
        let mut lengths: HashMap<&str, usize> = self.given.iter().map(|(name, value)| (&**name, value.len())).collect();
        let mut total = 0;
        for (entry, variable) in container.env.iter().flatten().enumerate() {
            let length = match &variable.value_from {
                Some(_) => (self.outside)(entry).map(|value| value.len()),
                None => {
                    let length = measure(variable.value.as_deref().unwrap_or_default(), &lengths, &mut total);
                    Some(length.map_err(|message| refuse(format!("env[{entry}].value"), message))?)
                }
            };
            lengths.extend(length.map(|length| (&*variable.name, length)));
        }
        for (list, words) in [("command", &container.command), ("args", &container.args)] {
            for (entry, word) in words.iter().flatten().enumerate() {
                measure(word, &lengths, &mut total).map_err(|message| refuse(format!("{list}[{entry}]"), message))?;
            }
        }
        Ok(())
    }

    /// The environment and the whole command line of the task at `index`.
    pub fn expand(
        self,
        index: usize,
        container: &Container,
    ) -> Result<(BTreeMap<String, String>, Vec<String>), Problem> {
        self.check(index, container)?;
        let mut env = self.given;
        for (entry, variable) in container.env.iter().flatten().enumerate() {
            let value = match &variable.value_from {
                Some(_) => (self.outside)(entry),
                None => Some(expand(variable.value.as_deref().unwrap_or_default(), &env)),
            };
            env.extend(value.map(|value| (variable.name.clone(), value)));
        }
        let command =
            container.command.iter().chain(&container.args).flatten().map(|word| expand(word, &env)).collect();
        Ok((env, command))
    }
}

/// The length that `text` expands to. What its references stand for is added to `total`.
fn measure(text: &str, lengths: &HashMap<&str, usize>, total: &mut usize) -> Result<usize, &'static str> {
    let (mut written, mut referenced) = (0, 0_usize);
    for piece in pieces(text) {
        match piece {
            Piece::Reference(name, _) if let Some(length) = lengths.get(name) => {
                referenced = referenced.saturating_add(*length)
            }
            Piece::Text(text) | Piece::Reference(_, text) => written += text.len(),
        }
    }
    *total = total.saturating_add(referenced);
    match referenced.saturating_add(written) {
        length if referenced > 0 && length > VALUE_LIMIT => Err(VALUE_TOO_LONG),
        _ if *total > TOTAL_LIMIT => Err(TOTAL_TOO_LONG),
        length => Ok(length),
    }
}

fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    expanded(text, |name| variables.get(name).map(String::as_str)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn references_expand_as_in_a_pod_and_to_the_measured_length() {
        let variables = [("A".into(), "1".into()), ("B".into(), "$(A)".into())].into();
        for (text, expected) in [
            ("$(A)-$(A)", "1-1"),
            ("$(B)", "$(A)"),
            ("$$(A) $$$(A) $$", "$(A) $1 $"),
            ("$(C) $() $A ${A} é$", "$(C) $() $A ${A} é$"),
            ("$(echo $(A)) $(A $$ $(", "$(echo $(A)) $(A $ $("),
        ] {
            assert_eq!(expand(text, &variables), expected, "{text}");
            assert_eq!(measure(text, &[("A", 1), ("B", 4)].into(), &mut 0), Ok(expected.len()), "{text}");
        }
    }

    /// `HALF` is half as long as a value may be.
    fn refusal(mut container: Value) -> Option<String> {
        container["name"] = json!("app");
        let given = [("HALF".into(), "x".repeat(VALUE_LIMIT / 2))].into();
        let variables = Variables { given, outside: &|_| Some("x".repeat(VALUE_LIMIT)) };
        variables.expand(3, &serde_json::from_value(container).unwrap()).err().map(|problem| problem.to_string())
    }

    #[test]
    fn a_value_may_expand_to_its_limit_and_no_further() {
        assert_eq!(refusal(json!({"args": ["$(HALF)$(HALF)", "x".repeat(VALUE_LIMIT + 1)]})), None);
        let over = "$(HALF)$(HALF).";
        for (container, field) in [
            (json!({"env": [{"name": "A", "value": over}]}), "env[0].value"),
            (json!({"command": ["echo", over]}), "command[1]"),
            (json!({"args": [over]}), "args[0]"),
            (json!({"env": [{"name": "A", "valueFrom": {}}], "args": ["$(A)."]}), "args[0]"),
        ] {
            assert_eq!(refusal(container), Some(format!("spec.tasks[3].{field}: {VALUE_TOO_LONG}")));
        }
    }

    #[test]
    fn the_total_counts_every_list_and_values_that_are_replaced() {
        let env = vec![json!({"name": "A", "value": "$(HALF)"}); 30];
        assert_eq!(refusal(json!({"env": env, "command": ["$(A)"], "args": ["$(A)"]})), None);
        let refused = refusal(json!({"env": env, "command": ["$(A)"], "args": ["$(A)", "$(A)"]}));
        assert_eq!(refused, Some(format!("spec.tasks[3].args[1]: {TOTAL_TOO_LONG}")));
    }
}
