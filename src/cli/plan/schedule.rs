//! The part of a schedule's plan that says when it runs. Pure.

use crate::api::cron::{ConcurrencyPolicy, Policy};
use crate::base::WallTime;
use crate::cli::cron::local_time;
use crate::cli::page::{Page, Tone, age};
use crate::cli::target::Target;

const TIMES_SHOWN: usize = 5;

pub fn render(page: &mut Page, name: &str, policy: &Policy, now: WallTime) {
    page.gap();
    page.line([Tone::Strong.of(Target::Cron(name.into()).to_string())]);
    page.field(
        "Overlap",
        match policy.concurrency {
            ConcurrencyPolicy::Forbid => "a run that is due waits for the last to end",
            ConcurrencyPolicy::Skip => "a run is skipped if the last has not ended",
            ConcurrencyPolicy::Replace => "a run that is due stops the last, and waits for it to end",
            ConcurrencyPolicy::Allow => "runs may overlap",
        },
    );
    if let Some(limit) = policy.starting_deadline {
        page.field("Deadline", format!("a run that cannot start within {limit} is skipped"));
    }
    page.field("Keeps", format!("{} complete and {} failed", policy.complete_runs_kept, policy.failed_runs_kept));
    if policy.suspend {
        page.field("Suspended", Tone::Busy.of("none of these runs until spec.suspend is cleared"));
    }
    let schedule = &policy.schedule;
    let row =
        |time: WallTime| [local_time(schedule, time).into(), time.to_string().into(), age(time.since(now)).into()];
    page.table(["NEXT", "UTC", "IN"], schedule.after(now).take(TIMES_SHOWN).map(row));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::cron::check;
    use crate::testing::cli::{report_cron, screen};

    #[test]
    fn the_next_five_times_are_shown_in_both_zones_across_a_change_of_the_clocks() {
        let spec = report_cron(json!({"spec": {"schedule": "30 2 * * *", "startingDeadline": "1h"}})).spec;
        let (policy, now) = (check("report", &spec).unwrap().policy, WallTime("2027-03-26T12:00Z".parse().unwrap()));
        assert_eq!(
            screen(|page| render(page, "report", &policy, now)),
            "\
cronalloc/report
Overlap:   a run that is due waits for the last to end
Deadline:  a run that cannot start within 1h is skipped
Keeps:     3 complete and 1 failed

NEXT                          UTC                   IN
Sat 2027-03-27 02:30:00 CET   2027-03-27T01:30:00Z  13h30m
Sun 2027-03-28 03:00:00 CEST  2027-03-28T01:00:00Z  1d13h
Mon 2027-03-29 02:30:00 CEST  2027-03-29T00:30:00Z  2d12h
Tue 2027-03-30 02:30:00 CEST  2027-03-30T00:30:00Z  3d12h
Wed 2027-03-31 02:30:00 CEST  2027-03-31T00:30:00Z  4d12h
"
        );
    }
}
