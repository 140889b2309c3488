//! What a decision about a schedule asks for, and the request for each. Pure.

use std::sync::Arc;

use serde_json::{Value, json};

use super::view::{CronView, RunView};
use crate::api::cron::{CRON_LABEL, Occasion, SCHEDULED_AT_ANNOTATION, TRIGGER_ANNOTATION, run_spec};
use crate::api::{HELD_ANNOTATION, release_patch};
use crate::base::rest::{Key, Request, Verb};
use crate::controller::allocation::view::FINALIZER;
use crate::controller::runtime::{Child, View};

/// One request about a run's Allocation. Those for one that exists are aimed at its UID.
#[derive(Clone, Debug)]
pub enum Action {
    /// Read an active run that the cache lacks. It may only be behind.
    Read {
        name: String,
        uid: String,
    },
    /// Make a run that is held.
    Create(NewRun),
    Release(Child),
    Stop(Child),
    /// Delete a run, unless it has changed since the decision saw it.
    Delete(Child),
}

#[derive(Clone, Debug)]
pub struct NewRun {
    pub name: String,
    pub cron_uid: String,
    pub occasion: Occasion,
    pub template: Arc<Value>,
}

impl Action {
    pub fn request(&self, cron: &Key) -> Request {
        let on = |name: &str, verb| Request { resource: RunView::RESOURCE, key: cron.sibling(name), verb };
        let patch = |run: &Child, mut patch: Value| {
            patch["metadata"]["uid"] = run.uid.as_str().into();
            on(&run.name, Verb::MergePatch(patch))
        };
        match self {
            Self::Read { name, .. } => on(name, Verb::Get),
            Self::Create(run) => on(&run.name, Verb::Create(run.allocation(&cron.name))),
            Self::Release(run) => patch(run, release_patch()),
            Self::Stop(run) => patch(run, json!({"spec": {"stop": true}})),
            Self::Delete(run) => on(&run.name, Verb::Delete { preconditions: run.unchanged(), grace_seconds: None }),
        }
    }
}

impl NewRun {
    fn allocation(&self, cron: &str) -> Value {
        let Occasion { scheduled_at, trigger } = &self.occasion;
        let mut annotations = json!({SCHEDULED_AT_ANNOTATION: scheduled_at, HELD_ANNOTATION: "true"});
        if !trigger.is_empty() {
            annotations[TRIGGER_ANNOTATION] = format!("id={trigger}").into();
        }
        let owner = json!({
            "apiVersion": CronView::RESOURCE.api_version, "kind": CronView::RESOURCE.kind,
            "name": cron, "uid": self.cron_uid, "controller": true, "blockOwnerDeletion": true,
        });
        json!({
            "apiVersion": RunView::RESOURCE.api_version,
            "kind": RunView::RESOURCE.kind,
            "metadata": {
                "name": self.name,
                "labels": {CRON_LABEL: cron},
                "annotations": annotations,
                "ownerReferences": [owner],
                // Its own reconciler would add this, at the cost of a write.
                "finalizers": [FINALIZER],
            },
            "spec": run_spec(&self.template, *scheduled_at),
        })
    }
}
