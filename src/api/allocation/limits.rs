//! The limits on a spec's size. They are checked first, since they bound the cost of every other check.
//!
//! The API server stores a spec, kubectl's copy of it, the checks once more after an edit in place, and the pod's
//! report as one object of at most 1.5 MiB. The limits leave room for all of those.

use serde_json::Value;

use super::messages::{FEWER_VOLUMES, SHORTEN, SHORTEN_CHECKS};
use crate::api::schema::problems::Problem;
use crate::api::schema::size::{Count, SPEC_VALUE_LIMIT, json_bytes, past_limit, stored_bytes};

pub const TASK_LIMIT: usize = 32;
/// The most checks that one task may have.
pub const CHECK_LIMIT: usize = 16;
/// The most entries in one task's `onChange`.
pub const ON_CHANGE_LIMIT: usize = 8;
/// The most gates that a spec and its tasks may have in all.
pub const GATE_LIMIT: usize = 64;
/// How many of a fenced pod's claims are followed. Any others wait for Kubernetes to detach them.
pub const CLAIM_LIMIT: usize = 64;
const SPEC_BYTE_LIMIT: usize = 256 * 1024;
/// The most volumes in a pod. A volume takes kilobytes once it is typed.
pub const VOLUME_LIMIT: usize = 1000;
/// The limit for the checks, probes and hooks of all tasks, which travel in the pod's plan and in the status.
pub const CHECK_BYTE_LIMIT: usize = 128 * 1024;
/// The limit for the pod's labels and annotations. Another annotation repeats their keys, and a pod may have 256 KiB
/// of annotations.
const METADATA_BYTE_LIMIT: usize = 120 * 1024;

/// [`check_size_at`] for an Allocation's own spec.
pub fn check_size(spec: &Value) -> Result<(), Problem> {
    check_size_at("spec", spec)
}

/// The first limit that the spec at `root` is past. The controller reads only the start of a spec with too many values,
/// so the messages about those give no count.
pub fn check_size_at(root: &str, spec: &Value) -> Result<(), Problem> {
    let refuse = |field: &str, message| Err(Problem { field: format!("{root}{field}"), message });
    let pod = &spec["pod"];
    if pod["volumes"].as_array().is_some_and(|volumes| volumes.len() > VOLUME_LIMIT) {
        return refuse(".pod.volumes", format!("has more than {VOLUME_LIMIT} entries; {FEWER_VOLUMES}"));
    }
    let count = Count::of(spec);
    if count.values > SPEC_VALUE_LIMIT {
        return refuse("", format!("has more than {SPEC_VALUE_LIMIT} fields and list entries; {SHORTEN}"));
    }
    if count.most_bytes() <= METADATA_BYTE_LIMIT.min(CHECK_BYTE_LIMIT) {
        return Ok(());
    }
    if let Some(size) = past_limit(stored_bytes(spec), SPEC_BYTE_LIMIT) {
        return refuse("", format!("takes {size}; {SHORTEN}"));
    }
    // The plan spells out `$` too, which the kubelet would expand.
    let fields = ["checks", "startupProbe", "readinessProbe", "livenessProbe", "lifecycle"];
    let tasks = spec["tasks"].as_array().into_iter().flatten();
    let checks = tasks.flat_map(|task| fields.into_iter().filter_map(|field| task.get(field)));
    if let Some(size) = past_limit(checks.map(|checks| json_bytes(checks, b"<>&$")).sum(), CHECK_BYTE_LIMIT) {
        return refuse(".tasks", format!("their checks take {size}; {SHORTEN_CHECKS}"));
    }
    if let Some(size) = past_limit(stored_bytes(&[&pod["labels"], &pod["annotations"]]), METADATA_BYTE_LIMIT) {
        return refuse(".pod", format!("its labels and annotations take {size}; move long text into a ConfigMap"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::check;

    fn spec(task: Value, pod: Value) -> Value {
        let mut spec = json!({"pod": pod, "tasks": [{"name": "app", "image": "app"}]});
        spec["tasks"][0].as_object_mut().unwrap().extend(task.as_object().unwrap().clone());
        spec
    }

    fn refusal(spec: &Value) -> String {
        check("a", spec).err().into_iter().flatten().map(|problem| problem.to_string()).collect()
    }

    #[test]
    fn a_spec_at_a_limit_passes_and_one_past_it_is_told_the_limit() {
        let volumes = |count: usize| {
            spec(json!({}), json!({"volumes": Vec::from_iter((0..count).map(|n| json!({"name": format!("v{n}")})))}))
        };
        let words = |count| spec(json!({"args": vec!["a"; count]}), json!({}));
        let text = |length| spec(json!({"args": ["a".repeat(length)]}), json!({}));
        let checks =
            |length| spec(json!({"checks": [{"name": "c", "exec": {"command": ["$".repeat(length)]}}]}), json!({}));
        let notes = |length| spec(json!({}), json!({"annotations": {"a": "a".repeat(length)}}));
        let table = [
            (&volumes as &dyn Fn(usize) -> Value, VOLUME_LIMIT, "spec.pod.volumes: has more than 1000 entries"),
            (&words, SPEC_VALUE_LIMIT - Count::of(&words(0)).values, "spec: has more than 10000 fields"),
            (&text, SPEC_BYTE_LIMIT - text(0).to_string().len(), "spec: takes 257 KiB as JSON, and the limit is 256"),
            (&checks, (CHECK_BYTE_LIMIT - 38) / 6, "spec.tasks: their checks take 129 KiB"),
            (&notes, METADATA_BYTE_LIMIT - 15, "spec.pod: its labels and annotations take 121 KiB"),
        ];
        for (make, most, message) in table {
            assert_eq!(refusal(&make(most)), "");
            assert!(refusal(&make(most + 1)).starts_with(message), "{message}: {}", refusal(&make(most + 1)));
        }
    }
}
