//! The status page. Pure.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::facts::Facts;
use super::holdup::{Cause, Holdup, diagnose, first_failed_epoch};
use crate::api::{ConditionType, GateState, HeartbeatState, Phase, Reason, Status};
use crate::base::WallTime;
use crate::cli::allocation::Allocation;
use crate::cli::page::{Cell, Page, Tone, age};
use crate::cli::scope::ListScope;
use crate::cli::tasks::{by_stage, is_silent, phase_cell, stage_name, state_cell, status_of};
use crate::protocol::{CheckState, TaskEventReason, TaskRole, TaskState, TaskStatus};

/// What `-o` prints.
pub fn data(facts: &Facts, now: WallTime) -> Value {
    json!({
        "name": facts.allocation.name_any(),
        "namespace": facts.allocation.namespace(),
        "controller": facts.controller,
        "holdup": diagnose(facts, now),
        "warnings": facts.warnings,
        "blockingBudgets": facts.budgets,
        "status": facts.allocation.status_data(),
    })
}

pub fn one(page: &mut Page, facts: &Facts, now: WallTime) {
    let (allocation, status) = (&facts.allocation, status_of(&facts.allocation));
    let since = |time: Option<WallTime>| Cell::from(time.map(|time| age(now.since(time))).unwrap_or_default());
    headline(page, facts, now);
    page.gap();
    pod(page, allocation, &status, now);
    failures(page, allocation, &status, now);
    warnings(page, facts);
    let is_silent = is_silent(&status);
    let state = if is_silent { "LAST KNOWN" } else { "STATE" };

    let tasks = by_stage(&facts.allocation);
    let rows = tasks.iter().map(|(role, task)| {
        let changed_at =
            task.finished_at.or(task.started_at.filter(|_| task.state == TaskState::Running && !is_silent));
        let stage = role.map_or("Removed".into(), stage_name);
        let restarts = task.restarts.to_string();
        [
            stage.into(),
            (&task.name).into(),
            state_cell(allocation, task),
            since(changed_at),
            restarts.into(),
            detail(*role, task),
        ]
    });
    page.table(["STAGE", "TASK", state, "AGE", "RESTARTS", "DETAIL"], rows);

    let checks = tasks.iter().flat_map(|(_, task)| task.checks.iter().map(move |check| (task, check)));
    let rows = checks.map(|(task, check)| {
        let tone = match check.state {
            CheckState::Pending => Tone::Busy,
            CheckState::Passing => Tone::Good,
            CheckState::Failing => Tone::Bad,
        };
        if is_silent {
            return [(&check.name).into(), (&task.name).into(), Tone::Faint.of("Unknown"), "".into(), "".into()];
        }
        let state = allocation.word(&format!(".tasks[{}].checks[{}].state", task.name, check.name), check.state);
        let (state, detail) = (tone.of(state), join(&check.reason, ": ", &check.output));
        [(&check.name).into(), (&task.name).into(), state, since(Some(check.since)), detail.into()]
    });
    page.table(["CHECK", "TASK", "STATE", "AGE", "DETAIL"], rows);

    let rows = status.gates.iter().enumerate().map(|(index, gate)| {
        let tone = match gate.state {
            GateState::Pending => Tone::Faint,
            GateState::Waiting => Tone::Busy,
            GateState::Open => Tone::Good,
            GateState::Failed => Tone::Bad,
        };
        let held = if gate.task.is_empty() { "the pod" } else { &gate.task };
        let waited = since(gate.started_at.filter(|_| gate.state == GateState::Waiting));
        let state = allocation.word(&format!(".gates[{index}].state"), gate.state);
        [(&gate.object).into(), held.into(), tone.of(state), waited, (&gate.message).into()]
    });
    page.table(["GATE", "HOLDS", "STATE", "AGE", "DETAIL"], rows);

    let rows = status.run.images.iter().map(|image| [(&image.image).into(), (&image.pinned).into()]);
    page.table(["IMAGE", "PINNED FOR THIS RUN TO"], rows);

    let rows = facts
        .warnings
        .iter()
        .map(|event| [Tone::Busy.of(&event.reason), since(Some(event.time)), (&event.message).into()]);
    page.table(["POD WARNING", "AGE", "DETAIL"], rows);

    let rows = status.history.iter().enumerate().rev().map(|(index, epoch)| {
        let lasted = age(epoch.ended_at.since(epoch.started_at));
        let why = join(&allocation.word(&format!(".history[{index}].reason"), epoch.reason), ": ", &epoch.message);
        let ended = format!("{} ago", age(now.since(epoch.ended_at)));
        [epoch.epoch.to_string().into(), (&epoch.node_name).into(), lasted.into(), ended.into(), why.into()]
    });
    page.table(["EPOCH", "NODE", "LASTED", "ENDED", "WHY"], rows);
}

/// A row for each Allocation.
pub fn many(page: &mut Page, all: &[Facts], scope: ListScope, now: WallTime) {
    let rows = all.iter().map(|facts| {
        let status = status_of(&facts.allocation);
        let namespace = facts.allocation.namespace().filter(|_| scope == ListScope::AllNamespaces).unwrap_or_default();
        let name = join(&namespace, "/", &facts.allocation.name_any());
        let running = if is_silent(&status) { "unknown".into() } else { status.running.clone() };
        // A controller from before totalRestarts counts only those of the current pod.
        let restarts = status.total_restarts.max(status.restarts).to_string();
        let detail = diagnose(facts, now).map_or_else(
            || if status.message.is_empty() { status.reason.to_string() } else { status.message },
            |holdup| holdup.message,
        );
        let budget =
            facts.budgets.first().map(|budget| format!("PodDisruptionBudget {} allows no eviction", budget.name));
        let detail = join(&detail, "; ", &budget.unwrap_or_default());
        [name.into(), phase_cell(&facts.allocation), running.into(), restarts.into(), detail.into()]
    });
    page.table(["NAME", "PHASE", "TASKS", "RESTARTS", "DETAIL"], rows);
}

/// The first lines: its phase, and what holds it up.
pub fn headline(page: &mut Page, facts: &Facts, now: WallTime) {
    let status = status_of(&facts.allocation);
    let mut title = vec![Tone::Strong.of(facts.allocation.name_any()), "is".into(), phase_cell(&facts.allocation)];
    if status.phase == Phase::Running {
        title.push(
            status
                .holds(ConditionType::Ready)
                .map_or_else(|| Tone::Busy.of("but not ready"), |_| Tone::Good.of("and ready")),
        );
    }
    if status.holds(ConditionType::Stalled).is_some() && !status.phase.is_final() {
        title.push(Tone::Bad.of("(stalled)"));
    }
    if facts.allocation.metadata.deletion_timestamp.is_some() {
        title.push(Tone::Busy.of("(being deleted)"));
    }
    page.line(title);
    let Some(holdup) = diagnose(facts, now) else { return page.field("Why", &status.message) };
    let is_under_way =
        !matches!(status.phase, Phase::Pending | Phase::Running) && matches!(holdup.reason, Cause::Reported(_));
    explain(page, if is_under_way { "Why" } else { "Held up" }, &holdup);
}

pub fn explain(page: &mut Page, label: &str, holdup: &Holdup) {
    page.field(label, &holdup.message);
    page.field("To do", holdup.remedy);
    if !holdup.command.is_empty() {
        page.command(&holdup.command);
    }
}

fn pod(page: &mut Page, allocation: &Allocation, status: &Status, now: WallTime) {
    let Some(record) = &status.pod else { return };
    let place = join(&status.pod_name, " on ", &status.node_name);
    let state = if record.ended { "ended".into() } else { format!("{} old", age(now.since(record.created_at))) };
    page.field("Pod", format!("{place}, epoch {}, {state}", status.epoch));
    if let Some(heartbeat) = &status.heartbeat {
        let mut parts = vec![allocation.word(".heartbeat.state", heartbeat.state)];
        parts.extend(heartbeat.last_seen_at.map(|time| format!("last seen {} ago", age(now.since(time)))));
        let safe_at = heartbeat.safe_at.filter(|time| *time > now);
        parts.extend(safe_at.map(|time| format!("safe to replace in {}", age(time.since(now)))));
        let timings = record.disconnect.filter(|_| !record.ended);
        parts.extend(timings.map(|timings| format!("the pod stops itself after {} without one", timings.stop_after)));
        if let Some(witnesses) = record.witnesses.as_ref().filter(|_| !record.ended) {
            parts.push(match witnesses.unreachable {
                0 => format!("it rides out an API outage of {}", witnesses.tolerance),
                count => format!("it cannot reach {count} of its witnesses, so it rides out no outage"),
            });
        }
        parts.extend(status.last_outage.map(|outage| {
            format!(
                "rode out an outage of {}, {} ago",
                age(outage.duration.duration()),
                age(now.since(outage.ended_at))
            )
        }));
        let is_amiss = matches!(heartbeat.state, HeartbeatState::Late | HeartbeatState::Lost);
        page.field("Heartbeat", if is_amiss { Tone::Bad } else { Tone::Plain }.of(parts.join("; ")));
    }
    if let Some(request) = &status.restart {
        let state = allocation.word(".restart.state", request.state);
        page.field("Restart", join(&format!("request {} is {state}", request.id), ": ", &request.message));
    }
}

/// What the tables cannot show, since they are of the current pod alone.
fn failures(page: &mut Page, allocation: &Allocation, status: &Status, now: WallTime) {
    if status.total_restarts > status.restarts {
        page.field(
            "Restarts",
            format!("{} in this run, {} of them in this pod", status.total_restarts, status.restarts),
        );
    }
    let Some(first) = &status.run.first_failure else { return };
    let (count, ago) = (status.run.crashes.max(1), age(now.since(first.time)));
    page.field("Failures", format!("{count}; the first was {ago} ago, in pod {}: {}", first.pod_name, first.message));
    if let Some(epoch) =
        first_failed_epoch(status).filter(|epoch| *epoch != status.epoch && status.reason != Reason::CrashLoop)
    {
        let (name, namespace) = (allocation.name_any(), allocation.namespace().unwrap_or_default());
        page.command(&format!("kubectl alloc logs {name} -n {namespace} --epoch {epoch}"));
    }
}

/// What is amiss though it holds nothing up.
fn warnings(page: &mut Page, facts: &Facts) {
    for budget in &facts.budgets {
        page.gap();
        page.field("Warning", Tone::Busy.of(&budget.message));
        page.field("To do", budget.remedy);
        page.command(&budget.command);
    }
    if let Some(place) = facts.allocation.unknown_places().next() {
        page.gap();
        page.field("Warning", Tone::Busy.of(format!("this plugin does not know the value of status{place}")));
        page.field("To do", "Upgrade the plugin to the controller's version.");
    }
}

fn detail(role: Option<TaskRole>, task: &TaskStatus) -> Cell {
    let last_exit = task.events.iter().rfind(|event| event.reason == TaskEventReason::Exited);
    let words = match last_exit {
        Some(exit) if task.message.is_empty() && task.state == TaskState::Running => {
            format!("last run {}", exit.message)
        }
        _ => task.message.clone(),
    };
    join(if role.is_some_and(TaskRole::is_sidecar) { "sidecar" } else { "" }, "; ", &words).into()
}

fn join(first: &str, separator: &str, second: &str) -> String {
    format!("{first}{}{second}", if first.is_empty() || second.is_empty() { "" } else { separator })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::status::facts::ControllerState;
    use crate::testing::cli::{at, screen, shop};

    fn page_of(changes: Value) -> String {
        let facts = Facts::new(shop(changes), ControllerState::Running);
        screen(|page| one(page, &facts, at(100)))
    }

    fn troubled(text: &str) -> Value {
        json!({"status": {
            "reason": "CheckFailing",
            "message": format!("check up of task web fails: {text}"),
            "heartbeat": {"state": "Alive"},
            "pod": {"disconnect": {"stopAfter": 60_000, "grace": 10_000}},
            "tasks": [
                {"name": "web", "state": "Running", "restarts": 1, "startedAt": at(40),
                    "events": [{"number": 2, "time": at(30), "reason": "Exited", "message": "exited with code 3"}],
                    "checks": [{"name": "up", "state": "Failing", "since": at(70), "reason": text, "output": text}]},
                {"name": "upload", "state": "Waiting", "message": "waits for the main tasks and all the others to end"},
                {"name": "proxy", "state": "Running", "startedAt": at(2)},
                {"name": "migrate", "state": "Terminated", "outcome": "Succeeded", "finishedAt": at(9)},
            ],
            "gates": [{"task": "migrate", "object": "StatefulSet db", "state": "Open", "message": text}],
            "history": [{"epoch": 1, "podName": "p", "nodeName": "worker-2", "startedAt": at(0), "endedAt": at(5),
                "reason": "Evicted", "message": text}],
        }})
    }

    #[test]
    fn the_holdup_and_its_remedy_come_first_and_the_tasks_follow_by_stage() {
        assert_eq!(
            page_of(troubled("status 503")),
            "\
shop is Running but not ready
Held up:   check up of task web fails: status 503
To do:     Read the task's log, and check the check's port, path or command.
           kubectl alloc logs shop -n prod --task web

Pod:       shop-4f2a1-1 on worker-1, epoch 1, 1m40s old
Heartbeat: Alive; the pod stops itself after 1m without one

STAGE     TASK     STATE      AGE    RESTARTS  DETAIL
Prestart  migrate  Succeeded  1m31s  0
Prestart  proxy    Running    1m38s  0         sidecar
Main      web      Running    1m     1         last run exited with code 3
Poststop  upload   Waiting           0         waits for the main tasks and all
                                               the others to end

CHECK  TASK  STATE    AGE  DETAIL
up     web   Failing  30s  status 503: status 503

GATE            HOLDS    STATE  AGE  DETAIL
StatefulSet db  migrate  Open        status 503

EPOCH  NODE      LASTED  ENDED      WHY
1      worker-2  5s      1m35s ago  Evicted: status 503
"
        );
    }

    #[test]
    fn a_workloads_text_can_neither_drive_the_terminal_nor_overflow_it() {
        let page = page_of(troubled(&"\x1b]0;title\x07\u{9b}2J\r\u{202e}".repeat(20)));
        assert!(page.contains("title"));
        assert!(page.chars().all(|line| line == '\n' || line == ' ' || line.is_ascii_graphic()), "{page:?}");
        assert!(page.lines().all(|line| line.len() <= 80), "{page}");
    }

    #[test]
    fn the_words_of_a_newer_controller_are_shown_as_they_are() {
        let mut changes = troubled("why");
        for (place, word) in [
            ("/tasks/0/state", "Frozen"),
            ("/tasks/0/checks/0/state", "Flapping"),
            ("/tasks/3/outcome", "Waived"),
            ("/gates/0/state", "Bypassed"),
            ("/history/0/reason", "Moved"),
            ("/heartbeat/state", "Faint"),
        ] {
            *changes["status"].pointer_mut(place).unwrap() = json!(word);
        }
        changes["status"]["phase"] = json!("Suspended");
        changes["status"]["directive"] = json!({"stop": "soon"});
        let page = page_of(changes).split_whitespace().collect::<Vec<_>>().join(" ");
        for shown in [
            "shop is Suspended",
            "Main web Frozen",
            "Prestart proxy Running",
            "up web Flapping",
            "migrate Waived",
            "migrate Bypassed",
            "Moved: why",
            "Heartbeat: Faint",
            "Upgrade the plugin",
        ] {
            assert!(page.contains(shown), "{shown}: {page}");
        }
    }

    fn row_of(changes: Value) -> String {
        let list = screen(|page| {
            many(page, &[Facts::new(shop(changes), ControllerState::Running)], ListScope::Namespace, at(100))
        });
        list.lines().nth(1).unwrap().split_whitespace().take(4).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_crash_loop_shows_the_restarts_of_every_pod_and_the_way_to_the_first_failure() {
        let first =
            json!({"time": at(10), "podName": "shop-4f2a1-2", "message": "task web failed: exited with code 3"});
        let image =
            json!({"image": "shop:2", "pinned": "shop:2@sha256:0a1b", "programs": {"amd64": {"cmd": ["shop"]}}});
        let changes = json!({"status": {"reason": "CrashLoop", "message": "again", "epoch": 8, "running": "0/4",
            "restarts": 2, "totalRestarts": 20, "run": {"crashes": 20, "firstFailure": first, "images": [image]}}});
        let page = page_of(changes.clone()).split_whitespace().collect::<Vec<_>>().join(" ");
        for shown in [
            "kubectl alloc logs shop -n prod --epoch 2",
            "Restarts: 20 in this run, 2 of them in this pod",
            "Failures: 20; the first was 1m30s ago, in pod shop-4f2a1-2: task web failed: exited with code 3",
            "shop:2 shop:2@sha256:0a1b",
        ] {
            assert!(page.contains(shown), "{shown}: {page}");
        }
        assert_eq!(row_of(changes), "shop Running 0/4 20");
    }

    #[test]
    fn what_a_silent_pod_last_said_is_not_shown_as_current() {
        let mut changes = troubled("status 503");
        changes["status"]["reason"] = json!("ReportsStopped");
        changes["status"]["tasks"][0]["checks"][0]["state"] = json!("Passing");
        let page = page_of(changes.clone());
        assert!(page.contains("LAST KNOWN") && page.contains("\nup     web   Unknown\n"), "{page}");
        assert!(page.contains("--task cadenza") && !page.contains("Passing"), "{page}");
        assert_eq!(row_of(changes), "shop Running unknown 0");
    }

    #[test]
    fn with_no_status_the_specs_tasks_are_shown_waiting() {
        let page = page_of(json!({"status": null}));
        assert!(page.starts_with("shop is Pending\nHeld up:   a controller is running, but has not acted"), "{page}");
        assert!(page.contains("\nMain      web      Waiting"), "{page}");
    }
}
