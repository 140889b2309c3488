//! What a live pod learns with no restart: edits of its settings and metadata, and its own containers' exits.

use std::collections::BTreeMap;

use super::context::Context;
use super::decision::Action;
use super::member;
use super::memory::UpToDate;
use crate::api::{PodRecord, RunStatus};
use crate::controller::allocation::view::PodView;
use crate::podspec::{self, DUE_ANNOTATION, USER_METADATA_ANNOTATION, UserMetadata};
use crate::protocol::{AllocationType, Directive, TaskReason, TaskState, TaskStatus};

/// The first protocol version whose supervisor echoes `edit`. A replica has an older pod after a rollback.
const ECHOES_EDITS: u32 = 2;

/// Puts the restart policies and checks in the directive, from the first edit of any of them on.
pub fn pass_on_settings(ctx: &Context, record: &PodRecord, directive: &mut Directive, known: &mut UpToDate) {
    let generation = Some(ctx.seen.allocation.generation);
    let Some(spec) = ctx.spec.filter(|spec| spec.whole_revision() == record.whole_revision() && !ctx.is_pod_too_old())
    else {
        return;
    };
    if directive.settings.is_empty()
        && (known.settings == generation || podspec::settings_digest(spec) == record.settings)
    {
        known.settings = generation;
    } else {
        directive.settings = podspec::settings(spec);
        if member::is_replica(ctx) && ctx.recorded.pod.is_some_and(|pod| pod.protocol_version >= ECHOES_EDITS) {
            // A rollout must not take a result of the old checks for one of the new.
            directive.edit = podspec::settings_digest(spec);
        }
    }
}

/// Sets the user's labels and annotations after an edit, and puts back our labels, which our watch depends on.
pub fn sync_metadata(ctx: &Context, run: &RunStatus, pod: &PodView, known: &mut UpToDate) -> Option<Action> {
    let versions = Some((ctx.seen.allocation.generation, pod.meta.resource_version.clone()));
    if known.metadata == versions {
        return None;
    }
    let (mut labels, mut annotations) = (BTreeMap::new(), BTreeMap::new());
    let set = |(key, value): (&String, &String)| (key.clone(), Some(value.clone()));
    if !ctx.is_ours(&pod.meta) || pod.meta.epoch != ctx.stored.epoch {
        labels.extend(ctx.identity(ctx.stored.epoch).metadata().labels.iter().flatten().map(set));
    }
    if let Some(spec) = ctx.spec
        && ctx.pod_is_current(run)
        && let wanted = UserMetadata::of(spec)
        && wanted != pod.user_metadata
    {
        labels.extend(pod.user_metadata.labels.iter().map(|key| (key.clone(), None)));
        labels.extend(spec.labels.iter().map(set));
        annotations.extend(pod.user_metadata.annotations.iter().map(|key| (key.clone(), None)));
        annotations.extend(podspec::annotations(spec).iter().map(set));
        annotations.insert(USER_METADATA_ANNOTATION.into(), Some(serde_json::json!(wanted).to_string()));
    }
    if labels.is_empty() && annotations.is_empty() {
        known.metadata = versions;
        return None;
    }
    Some(Action::PatchMetadata { pod: pod.meta.clone(), labels, annotations })
}

/// Has the kubelet try again at once, when a task whose container it could not create has become due.
pub fn announce_due(pod: &PodView, tasks: &[TaskStatus]) -> Option<Action> {
    let due = tasks.iter().filter(|task| task.reason == TaskReason::Container && pod.held.contains_key(&task.name));
    let names: Vec<_> = due.map(|task| task.name.as_str()).collect();
    if names.iter().all(|name| pod.held[*name].is_announced) {
        return None;
    }
    let annotations = [(DUE_ANNOTATION.to_owned(), Some(names.join(",")))].into();
    Some(Action::PatchMetadata { pod: pod.meta.clone(), labels: BTreeMap::new(), annotations })
}

/// Tells the supervisor of containers that will not come back. It cannot tell one that failed to start from a slow one.
pub fn pass_on_container_exits(
    record: &PodRecord,
    pod: &PodView,
    tasks: &[TaskStatus],
    dead_containers: &mut BTreeMap<String, String>,
) {
    for (name, exit) in &pod.container_exits {
        if record.kind == AllocationType::Batch
            && exit.termination_message.is_none()
            && let Some(task) = tasks.iter().find(|task| task.name == *name && task.state == TaskState::Waiting)
        {
            dead_containers.insert(name.clone(), exit.describe(task));
        }
    }
}
