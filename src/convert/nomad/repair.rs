//! Holds a converted group to the rules of `validate`, so that no rule is written twice. What breaks one is left out.

use serde_json::Value;

use super::group::Group;
use super::notes::Notes;
use crate::api::{Problem, field_path, is_within};
use crate::convert::document::Level;
use crate::manifest;

const MOST_REPAIRS: usize = 32;
/// The ends of the fields whose warnings say nothing that was not so in Nomad.
const AS_IN_NOMAD: [&str; 2] = [".shutdownDelay", ".restart"];

/// The workload without whatever is refused in it, or null if it cannot do without that.
pub fn make_valid(mut workload: Value, group: &Group, notes: &mut Notes) -> Value {
    let mut report = |level, Problem { field, message }: &Problem, what: &str| {
        let task = (0..group.tasks.len()).find(|index| is_within(field, &group.task_path(*index)));
        notes.place.clone_from(field);
        let line = task.map_or(group.stanza.line, |index| group.tasks[index].0.line);
        notes.add(level, line, field.clone(), format!("{what}{message}"));
    };
    for round in 0.. {
        match manifest::check_object(&workload) {
            Ok(warnings) => {
                let warnings = warnings.iter().filter(|it| !AS_IN_NOMAD.iter().any(|end| it.field.ends_with(end)));
                warnings.for_each(|warning| report(Level::Note, warning, ""));
                return workload;
            }
            Err(errors) if round < MOST_REPAIRS && remove(&mut workload, "", &errors[0].field) => {
                report(Level::Todo, &errors[0], "is left out: ");
            }
            Err(errors) => {
                report(Level::Todo, &errors[0], "the whole group is left out: ");
                break;
            }
        }
    }
    Value::Null
}

/// Removes `field`, or the entry of a list that it is in, unless that is a task. `path` is that of `value`.
fn remove(value: &mut Value, path: &str, field: &str) -> bool {
    match value {
        Value::Array(items) => {
            let at = |index| format!("{path}[{index}]");
            let Some(index) = (0..items.len()).find(|index| is_within(field, &at(*index))) else { return false };
            if path.ends_with(".tasks") {
                return remove(&mut items[index], &at(index), field);
            }
            items.remove(index);
            true
        }
        Value::Object(fields) => {
            let Some(key) = fields.keys().find(|key| is_within(field, &field_path(path, key))).cloned() else {
                return false;
            };
            let path = field_path(path, &key);
            if path == field {
                return !["spec", "tasks", "pod"].contains(&&*key) && fields.remove(&key).is_some();
            }
            fields.get_mut(&key).is_some_and(|inner| remove(inner, &path, field))
        }
        _ => false,
    }
}
