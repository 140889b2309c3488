//! A set's replicas, and the table of them. Pure.

use std::sync::Arc;

use kube::ResourceExt;
use serde::Serialize;

use super::allocation::Allocation;
use super::page::{Page, Tone};
use super::set::Set;
use super::tasks::{is_observed, status_of};
use crate::api::ConditionType;
use crate::api::set::{REVISION_LABEL, index_of};

/// What is shown of one replica.
#[derive(Debug, PartialEq, Serialize)]
pub struct Replica {
    pub index: u32,
    pub name: String,
    pub revision: String,
    pub ready: bool,
    pub restarts: u32,
    pub node: String,
    pub reason: String,
    pub message: String,
}

/// The replicas of `set` among `allocations`, by index.
pub fn replicas_of(set: &Set, allocations: &[Arc<Allocation>]) -> Vec<Replica> {
    let ours = allocations.iter().filter(|allocation| set.controls(allocation.as_ref()));
    let mut replicas: Vec<_> = ours.filter_map(|allocation| Replica::of(set, allocation)).collect();
    replicas.sort_by_key(|replica| replica.index);
    replicas
}

impl Replica {
    fn of(set: &Set, allocation: &Allocation) -> Option<Self> {
        let (name, status) = (allocation.name_any(), status_of(allocation));
        // Its label has the new revision at once, while its status may still be that of the old one.
        let is_current = is_observed(allocation);
        let (reason, message) = match is_current {
            true => (status.reason.to_string(), status.message.clone()),
            false => ("NotObservedYet".into(), String::new()),
        };
        Some(Self {
            index: index_of(&set.name_any(), &name)?,
            name,
            revision: allocation.labels().get(REVISION_LABEL).cloned().unwrap_or_default(),
            ready: is_current && status.holds(ConditionType::Ready).is_some(),
            restarts: status.total_restarts.max(status.restarts),
            node: status.node_name,
            reason,
            message,
        })
    }
}

pub fn table(page: &mut Page, set: &Set, replicas: &[Replica]) {
    let rows = replicas.iter().map(|replica| {
        let revision = match replica.revision == set.status.update_revision {
            true => Tone::Plain.of(&replica.revision),
            false => Tone::Faint.of(format!("{} (old)", replica.revision)),
        };
        [
            replica.index.to_string().into(),
            revision,
            if replica.ready { Tone::Good.of("yes") } else { Tone::Busy.of("no") },
            replica.restarts.to_string().into(),
            (&replica.node).into(),
            (&replica.reason).into(),
        ]
    });
    page.table(["INDEX", "REVISION", "READY", "RESTARTS", "NODE", "REASON"], rows);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::cli::{condition, replica, screen, shop, shop_set};

    #[test]
    fn replicas_come_by_index_and_one_that_was_just_edited_is_not_ready() {
        let ready = json!({"reason": "Ready", "totalRestarts": 2, "conditions": [condition("Ready", "Ready", "")]});
        let allocations = [
            replica(10, json!({"metadata": {"labels": {REVISION_LABEL: "aaa"}}, "status": ready})),
            replica(2, json!({"metadata": {"generation": 2}, "status": ready})),
            shop(json!({"metadata": {"name": "shop-1"}})),
        ];
        let set = shop_set(json!({}));
        assert_eq!(
            screen(|page| table(page, &set, &replicas_of(&set, &allocations.map(Arc::new)))),
            "\
INDEX  REVISION   READY  RESTARTS  NODE      REASON
2      bbb        no     2         worker-1  NotObservedYet
10     aaa (old)  yes    2         worker-1  Ready
"
        );
    }
}
