//! The status page of a set. Pure.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::facts::SetFacts;
use super::render;
use super::set_holdup::diagnose;
use crate::api::ConditionType;
use crate::api::set::Policy;
use crate::base::WallTime;
use crate::cli::page::{Page, Tone, age};
use crate::cli::replicas;
use crate::cli::set::Set;

/// What `-o` prints.
pub fn data(facts: &SetFacts, now: WallTime) -> Value {
    json!({
        "name": facts.set.name_any(),
        "namespace": facts.set.namespace(),
        "controller": facts.controller,
        "holdup": diagnose(facts, now),
        "waitingFor": facts.awaited.as_ref().map(|awaited| render::data(awaited, now)),
        "replicas": facts.replicas,
        "events": facts.events,
        "status": facts.set.stored_status,
    })
}

pub fn render(page: &mut Page, facts: &SetFacts, now: WallTime) {
    let (set, status) = (&facts.set, &facts.set.status);
    title(page, set);
    if let Some(holdup) = diagnose(facts, now) {
        render::explain(page, "Held up", &holdup);
    }
    if let Some(awaited) = &facts.awaited {
        page.gap();
        render::headline(page, awaited, now);
    }
    page.gap();
    counts(page, set);
    match &facts.replicas {
        Some(replicas) => replicas::table(page, set, replicas),
        None => page.field("Warning", Tone::Busy.of("you may not list Allocations, so the replicas are not shown")),
    }

    let rows = status.differing_claims.iter().map(|claim| [Tone::Busy.of(&claim.name), (&claim.message).into()]);
    page.table(["CLAIM", "HOW IT DIFFERS FROM ITS TEMPLATE"], rows);

    let rows = facts
        .events
        .iter()
        .map(|event| [(&event.reason).into(), age(now.since(event.time)).into(), (&event.message).into()]);
    page.table(["EVENT", "AGE", "DETAIL"], rows);
}

fn title(page: &mut Page, set: &Set) {
    let holds = |kind| set.is_up_to_date() && set.status.holds(kind).is_some();
    let mut title = vec![Tone::Strong.of(set.target().to_string()), "is".into()];
    title.push(if set.metadata.deletion_timestamp.is_some() {
        Tone::Busy.of("being deleted")
    } else if holds(ConditionType::Stalled) {
        Tone::Bad.of(format!("stalled ({})", set.status.reason))
    } else if holds(ConditionType::Ready) {
        Tone::Good.of("ready")
    } else if set.is_up_to_date() {
        Tone::Busy.of(format!("in progress ({})", set.status.reason))
    } else {
        Tone::Busy.of("waiting for the controller")
    });
    page.line(title);
}

fn counts(page: &mut Page, set: &Set) {
    let status = &set.status;
    let policy = Policy::read(&set.spec);
    let wanted = policy.map(|policy| format!("{} wanted, ", policy.replicas)).unwrap_or_default();
    let (ready, available, updated) = (status.ready_replicas, status.available_replicas, status.updated_replicas);
    page.field("Replicas", format!("{wanted}{ready} ready, {available} available, {updated} updated"));
    let (stable, update) = (&status.stable_revision, &status.update_revision);
    page.field(
        "Revision",
        match stable.as_str() {
            "" => update.clone(),
            _ if stable == update => format!("{update}, which is stable"),
            _ => format!("{update}; the stable one is {stable}"),
        },
    );
    if policy.is_some_and(|policy| policy.update.paused) {
        page.field("Paused", Tone::Busy.of("no edit rolls out until the set is resumed"));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::cli::replicas::replicas_of;
    use crate::cli::status::facts::{ControllerState, Facts, Notice};
    use crate::testing::cli::{at, condition, replica, screen, shop_set};

    fn facts(changes: Value) -> SetFacts {
        let (set, controller) = (shop_set(changes), ControllerState::Running);
        SetFacts { set, controller, replicas: Some(Vec::new()), awaited: None, events: Vec::new() }
    }

    fn stalled(text: &str) -> SetFacts {
        let mut facts = facts(json!({"status": {
            "reason": "ProgressDeadlineExceeded", "message": format!("shop-2 is not ready: {text}"),
            "conditions": [condition("Stalled", "ProgressDeadlineExceeded", "")],
            "differingClaims": [{"name": "data-shop-0", "message": text}],
        }}));
        let checks = json!([{"name": "up", "state": "Failing", "since": at(0)}]);
        let failing = replica(
            2,
            json!({"status": {"reason": "CheckFailing",
            "message": format!("check up of task web fails: {text}"),
            "tasks": [{"name": "web", "state": "Running", "checks": checks}]}}),
        );
        facts.replicas = Some(replicas_of(&facts.set, &[Arc::new(failing.clone())]));
        facts.awaited = Some(Facts::new(failing, facts.controller));
        facts.events.push(Notice { time: at(40), reason: "RollingOut".into(), message: text.into() });
        facts
    }

    #[test]
    fn the_holdup_comes_first_down_to_the_replica_and_the_task() {
        assert_eq!(
            screen(|page| render(page, &stalled("why"), at(100))),
            "\
allocset/shop is stalled (ProgressDeadlineExceeded)
Held up:   shop-2 is not ready: why
To do:     Correct the template, or go back to the stable revision.
           kubectl alloc rollout undo shop -n prod

shop-2 is Running but not ready
Held up:   check up of task web fails: why
To do:     Read the task's log, and check the check's port, path or command.
           kubectl alloc logs shop-2 -n prod --task web

Replicas:  3 wanted, 2 ready, 2 available, 1 updated
Revision:  bbb; the stable one is aaa

INDEX  REVISION  READY  RESTARTS  NODE      REASON
2      bbb       no     0         worker-1  CheckFailing

CLAIM        HOW IT DIFFERS FROM ITS TEMPLATE
data-shop-0  why

EVENT       AGE  DETAIL
RollingOut  1m   why
"
        );
    }

    #[test]
    fn a_workloads_text_cannot_drive_the_terminal() {
        let page = screen(|page| render(page, &stalled("\x1b]0;title\x07\u{9b}2J\r\u{202e}"), at(100)));
        assert!(
            page.contains("title") && page.chars().all(|it| it.is_ascii_graphic() || " \n".contains(it)),
            "{page:?}"
        );
    }

    #[test]
    fn a_set_is_ready_only_by_a_status_that_is_up_to_date() {
        let status = json!({"reason": "Ready", "conditions": [condition("Ready", "Ready", "")]});
        let ready = facts(json!({"status": status}));
        assert!(screen(|page| render(page, &ready, at(1))).starts_with("allocset/shop is ready\n\n"));
        assert_eq!(data(&ready, at(1))["holdup"], Value::Null);
        for metadata in [json!({"generation": 2}), json!({"annotations": {"cadenza.dev/restart": "id=1"}})] {
            let behind = facts(json!({"metadata": metadata, "status": status}));
            assert!(screen(|page| render(page, &behind, at(1))).starts_with("allocset/shop is waiting for the"));
            assert_eq!(data(&behind, at(1))["holdup"]["reason"], "NotObservedYet");
        }
    }

    #[test]
    fn a_step_that_needs_the_user_has_its_command() {
        for (reason, verb) in
            [("AwaitingPromotion", "promote"), ("Paused", "resume"), ("ProofFailed", "restart"), ("Reverted", "undo")]
        {
            let holdup = diagnose(&facts(json!({"status": {"reason": reason}})), at(1)).unwrap();
            assert_eq!(holdup.command, format!("kubectl alloc rollout {verb} shop -n prod"));
        }
        let first = facts(json!({"status": {"reason": "ReplicaFailed", "stableRevision": ""}}));
        assert_eq!(diagnose(&first, at(1)).unwrap().command, "");
    }
}
