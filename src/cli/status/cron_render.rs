//! The status page of a schedule. Pure.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::facts::CronFacts;
use super::holdup::{Cause, Holdup, of_the_controller};
use super::render;
use crate::api::cron::{self, Occasion, Outcome, Policy};
use crate::api::{ConditionType, Reason};
use crate::base::WallTime;
use crate::cli::cron::{Cron, local_time};
use crate::cli::page::{Cell, Page, Tone, age};

const TIMES_SHOWN: usize = 3;

/// What `-o` prints.
pub fn data(facts: &CronFacts, now: WallTime) -> Value {
    let cron = &facts.cron;
    json!({
        "name": cron.name_any(),
        "namespace": cron.namespace(),
        "controller": facts.controller,
        "holdup": diagnose(facts, now),
        "oldestActive": facts.oldest_active.as_ref().map(|run| render::data(run, now)),
        "nextTimes": policy_of(cron).map(|policy| next_times(cron, &policy)).unwrap_or_default(),
        "status": cron.stored_status,
    })
}

pub fn render(page: &mut Page, facts: &CronFacts, now: WallTime) {
    let (cron, policy) = (&facts.cron, policy_of(&facts.cron));
    let shown = |time: WallTime| policy.as_ref().map_or_else(|| time.to_string(), |it| local_time(&it.schedule, time));
    page.line([Tone::Strong.of(cron.target().to_string()), "is".into(), state(cron)]);
    if let Some(holdup) = diagnose(facts, now) {
        render::explain(page, "Held up", &holdup);
    }
    if let Some(run) = &facts.oldest_active {
        page.gap();
        render::headline(page, run, now);
    }
    page.gap();
    let status = &cron.status;
    if let Some(policy) = &policy {
        let (schedule, zone) = (cron.spec["schedule"].as_str().unwrap_or_default(), policy.schedule.zone_name());
        page.field("Schedule", format!("{schedule} in {zone}, with policy {:?}", policy.concurrency));
    }
    if let Some(time) = status.last_successful_time {
        page.field("Success", format!("{} ago", age(now.since(time))));
    }
    if let Some(skip) = &status.last_skip {
        let last = format!("the last, for {}, as {}", shown(skip.scheduled_at), skip.message);
        page.field("Skipped", Tone::Busy.of(format!("{}; {last}", status.skipped_runs)));
    }

    let cause = |occasion: &Occasion| if occasion.trigger.is_empty() { "schedule" } else { "trigger" };
    let row = |name: &str, occasion: &Occasion, outcome: Cell, detail: &str| {
        [name.into(), cause(occasion).into(), age(now.since(occasion.scheduled_at)).into(), outcome, detail.into()]
    };
    let active = status.active.iter().rev().map(|run| {
        row(&run.name, &run.occasion, Tone::Busy.of("Active"), if run.replaced { "is being replaced" } else { "" })
    });
    let ended = status.recent.iter().map(|run| {
        let tone = match run.outcome {
            Outcome::Complete => Tone::Good,
            Outcome::Failed | Outcome::Lost => Tone::Bad,
            _ => Tone::Faint,
        };
        row(&run.name, &run.occasion, tone.of(run.outcome.as_str()), &run.message)
    });
    page.table(["RUN", "BY", "AGE", "OUTCOME", "DETAIL"], active.chain(ended));

    let next = policy.iter().flat_map(|policy| next_times(cron, policy));
    page.table(["NEXT", "IN"], next.map(|time| [shown(time).into(), age(time.since(now)).into()]));
}

fn policy_of(cron: &Cron) -> Option<Policy> {
    cron::check(&cron.name_any(), &cron.spec).ok().map(|valid| valid.policy)
}

/// The controller's next time, and those after it. There are none until it has seen the spec.
fn next_times(cron: &Cron, policy: &Policy) -> Vec<WallTime> {
    let first = cron.status.next_schedule_time.filter(|_| cron.is_observed());
    let all = first.into_iter().flat_map(|first| [first].into_iter().chain(policy.schedule.after(first)));
    all.take(TIMES_SHOWN).collect()
}

fn state(cron: &Cron) -> Cell {
    match &cron.status.reason {
        _ if cron.metadata.deletion_timestamp.is_some() => Tone::Busy.of("being deleted"),
        _ if !cron.is_observed() => Tone::Busy.of("waiting for the controller"),
        reason if cron.status.holds(ConditionType::Stalled).is_some() => Tone::Bad.of(format!("stalled ({reason})")),
        Reason::Scheduled => Tone::Good.of("scheduled"),
        Reason::Running => Tone::Good.of("running"),
        Reason::Suspended => Tone::Busy.of("suspended"),
        Reason::WaitingForRun => Tone::Busy.of("waiting to start a run"),
        other => other.as_str().into(),
    }
}

/// What keeps a run from starting, if anything does.
fn diagnose(facts: &CronFacts, now: WallTime) -> Option<Holdup> {
    let (cron, status) = (&facts.cron, &facts.cron.status);
    of_the_controller(facts.controller, &cron.metadata, cron.is_observed(), now).or_else(|| {
        let namespace = cron.namespace().unwrap_or_default();
        let kubectl = |verb: &str, flags: &str| format!("kubectl -n {namespace} {verb} {}{flags}", cron.target());
        let (remedy, command) = match (&status.reason, status.active.first()) {
            (Reason::Scheduled | Reason::Running, _) => return None,
            (Reason::InvalidSpec, _) => ("Correct the spec. Active runs are left alone.", kubectl("edit", "")),
            (Reason::Suspended, _) => {
                ("Resume it when it should run.", kubectl("patch", r#" --type=merge -p '{"spec":{"suspend":false}}'"#))
            }
            (Reason::RunRefused, _) => ("Raise the quota, or change the spec or the policy.", String::new()),
            (Reason::WaitingForRun, Some(run)) if !run.replaced => {
                ("Let that run end, or stop it.", format!("kubectl alloc stop {} -n {namespace}", run.name))
            }
            _ => ("", String::new()),
        };
        Some(Holdup {
            reason: Cause::Reported(status.reason.clone()),
            message: status.message.clone(),
            remedy,
            command,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::status::facts::ControllerState;
    use crate::testing::cli::{at, report_cron, screen};

    const DAY: u64 = 86_400;

    fn page(text: &str) -> String {
        let time = |day: u64| at(day * DAY + 7200);
        let ended = |day: u64, outcome: &str, message: &str| {
            json!({"name": format!("report-{day}"), "scheduledAt": time(day), "endedAt": time(day), "outcome": outcome,
                "message": message})
        };
        let cron = report_cron(json!({"status": {
            "reason": "WaitingForRun", "message": format!("the run for then {text}"),
            "nextScheduleTime": time(5), "lastSuccessfulTime": time(0),
            "active": [{"name": "report-t1", "uid": "u", "scheduledAt": time(2), "trigger": "a"}],
            "recent": [ended(1, "Failed", text), ended(0, "Complete", "")],
            "skippedRuns": 1, "lastSkip": {"scheduledAt": time(3), "reason": "Superseded", "message": text},
        }}));
        let facts = CronFacts { cron, controller: ControllerState::Running, oldest_active: None };
        screen(|page| render(page, &facts, at(4 * DAY + 10_800)))
    }

    #[test]
    fn it_shows_why_a_run_waits_the_last_skip_the_recent_runs_and_the_next_times() {
        assert_eq!(
            page("why"),
            "\
cronalloc/report is waiting to start a run
Held up:   the run for then why
To do:     Let that run end, or stop it.
           kubectl alloc stop report-t1 -n prod

Schedule:  0 3 * * * in Europe/Berlin, with policy Forbid
Success:   4d1h ago
Skipped:   1; the last, for Sun 1970-01-04 03:00:00 CET, as why

RUN        BY        AGE   OUTCOME   DETAIL
report-t1  trigger   2d1h  Active
report-1   schedule  3d1h  Failed    why
report-0   schedule  4d1h  Complete

NEXT                         IN
Tue 1970-01-06 03:00:00 CET  23h
Wed 1970-01-07 03:00:00 CET  1d23h
Thu 1970-01-08 03:00:00 CET  2d23h
"
        );
    }

    #[test]
    fn a_workloads_text_cannot_drive_the_terminal() {
        let page = page("\x1b]0;title\x07\u{9b}2J\r\u{202e}");
        assert!(
            page.contains("title") && page.chars().all(|it| it.is_ascii_graphic() || " \n".contains(it)),
            "{page:?}"
        );
    }
}
