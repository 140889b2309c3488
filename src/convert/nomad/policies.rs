//! `restart`, `reschedule`, `disconnect`, `update`, `migrate` and `periodic`, with Nomad's defaults where ours differ.

use serde_json::{Value, json};

use super::group::{Group, Output, Settings};
use super::notes::Notes;
use crate::api::cron::Expression;
use crate::api::entries;
use crate::base::{Millis, capitalized};
use crate::convert::document::{LOST_NODE, set};
use crate::convert::stanza::Stanza;

const SHORTEST_STOP: Millis = Millis::seconds(5);
const HEALTHY_DEADLINE: Millis = Millis::seconds(5 * 60);

fn text(duration: Option<Millis>) -> Option<String> {
    duration.map(|duration| duration.to_string())
}

/// The `restart` block of a group or a task. The defaults are the same.
pub fn restart(parent: &Stanza) -> Value {
    let mut policy = json!({});
    if let Some(block) = parent.block("restart") {
        set(&mut policy, "attempts", block.number("attempts"));
        set(&mut policy, "interval", text(block.duration("interval")));
        set(&mut policy, "delay", text(block.duration("delay")));
        set(&mut policy, "mode", block.text("mode").map(|mode| capitalized(&mode)));
    }
    policy
}

/// `Prestart` for `prestart`.
pub fn reschedule(group: &Group, notes: &mut Notes) -> Value {
    let settings = group.inherited("reschedule");
    let (is_unlimited, attempts, delay, function) =
        if group.is_service() { (true, 0, 30, "exponential") } else { (false, 1, 5, "constant") };
    let delay = settings.get("delay", Stanza::duration).unwrap_or(Millis::seconds(delay));
    let longest = settings.get("max_delay", Stanza::duration).unwrap_or(Millis::seconds(3600)).max(delay);
    let given = settings.find("delay_function", Stanza::text);
    let function = given.as_ref().map_or(function, |(_, function)| function);
    if let Some((block, _)) = given.as_ref().filter(|_| function == "fibonacci") {
        notes.note(block, "delay_function", "is now a doubling");
    }
    let longest = if function == "constant" { delay } else { longest };
    let mut policy = json!({"delay": delay.to_string(), "maxDelay": longest.to_string()});
    let attempts = settings.get("attempts", Stanza::number).unwrap_or(attempts);
    let interval = settings.find("interval", Stanza::duration);
    if !settings.get("unlimited", Stanza::flag).unwrap_or(is_unlimited) {
        policy["attempts"] = attempts.into();
        if let Some((block, _)) = interval.filter(|_| attempts > 0 && group.is_service()) {
            notes.note(block, "interval", "is left out, so the attempts are counted until the next edit");
        }
    } else if !group.is_service() {
        policy["attempts"] = i32::MAX.into();
    }
    if attempts == 0 && policy["attempts"] == 0 {
        policy = json!({"attempts": 0});
    }
    let is_replaced = group.stanza.block("disconnect").and_then(|disconnect| disconnect.flag("replace")) != Some(false);
    if group.stanza.is_on("prevent_reschedule_on_lost") || !is_replaced {
        notes.note(group.stanza, "disconnect", "is onDisruption: Fail, which also holds after an eviction or a drain");
        policy["onDisruption"] = "Fail".into();
    }
    policy
}

pub fn disconnect(group: &Stanza, notes: &mut Notes) -> Option<Value> {
    let given = group.block("disconnect").and_then(|disconnect| disconnect.duration("stop_on_client_after"));
    let Some(after) = given.or(group.duration("stop_after_client_disconnect")).filter(|after| *after > Millis(0))
    else {
        notes.note(group, "", LOST_NODE);
        return None;
    };
    if after < SHORTEST_STOP {
        notes.note(group, "disconnect", format!("is raised to {SHORTEST_STOP}, the least stopAfter"));
    }
    Some(json!({"stopAfter": after.max(SHORTEST_STOP).to_string()}))
}

/// A set's `update`. It also gives the template, `spec`, the time in which a replica must be healthy.
pub fn update(group: &Group, spec: &mut Value, output: &mut Output) -> Value {
    let (settings, mut update) = (group.inherited("update"), json!({}));
    match settings.get("max_parallel", Stanza::number) {
        Some(0) => update["maxUnavailable"] = "100%".into(),
        count => set(&mut update, "maxUnavailable", count),
    }
    let healthy_deadline = settings.get("healthy_deadline", Stanza::duration).unwrap_or(HEALTHY_DEADLINE);
    spec["progressDeadline"] = healthy_deadline.to_string().into();
    let deadline = settings.get("progress_deadline", Stanza::duration);
    set(&mut update, "progressDeadline", text(deadline.map(|it| if it == Millis(0) { healthy_deadline } else { it })));
    set(&mut update, "minHealthyTime", text(settings.get("min_healthy_time", Stanza::duration)));
    for (name, field) in [("auto_revert", "autoRevert"), ("auto_promote", "autoPromote")] {
        set(&mut update, field, settings.get(name, Stanza::flag).filter(|is_on| *is_on));
    }
    if let Some((block, canaries @ 1..)) = settings.find("canary", Stanza::number) {
        update["canary"] = canaries.into();
        let has_claim = entries(&output.pod["volumes"]).any(|volume| volume.get("persistentVolumeClaim").is_some());
        if spec.get("disconnect").is_some() || has_claim || !output.claim_templates.is_empty() {
            let message = "takes the place of a replica, since one with disconnect or a claim cannot start beside it";
            output.notes.note(block, "canary", message);
        } else {
            update["maxSurge"] = canaries.into();
        }
    }
    health_check(&settings, spec, &mut output.notes);
    update
}

fn health_check(settings: &Settings, spec: &Value, notes: &mut Notes) {
    let has_checks = entries(&spec["tasks"]).any(|task| task.get("checks").is_some());
    match settings.find("health_check", Stanza::text) {
        Some((block, how)) if how == "manual" => {
            notes.todo(block, "health_check", "is left out; to judge a release by hand, use a canary and promote it");
        }
        Some((block, how)) if how == "task_states" && has_checks => {
            notes.note(block, "health_check", "is left out, so a rollout also waits for the checks");
        }
        _ => {}
    }
}

/// Adds the PodDisruptionBudget that paces a drain as `migrate` does.
pub fn migrate(group: &Group, output: &mut Output) {
    let settings = group.inherited("migrate");
    let Some(block) = settings.0.first() else { return };
    let spec = json!({
        "maxUnavailable": settings.get("max_parallel", Stanza::positive).unwrap_or(1),
        "selector": {"matchLabels": {crate::api::set::SET_LABEL: group.name}},
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    });
    let metadata = group.metadata(&group.name);
    output.add(
        block,
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}),
    );
}

/// A schedule's spec but for its template, if the job is periodic or parameterized.
pub fn schedule(job: &Stanza, notes: &mut Notes) -> Option<Value> {
    let on_request = json!({"schedule": "@yearly", "suspend": true, "concurrencyPolicy": "Allow"});
    if let Some(block) = job.block("parameterized") {
        block.skip_all();
        let message = "is a suspended schedule, which kubectl alloc trigger runs; that passes no meta and no payload, so \
                       give the tasks their input in another way";
        notes.todo(block, "", message);
        return Some(on_request);
    }
    let (periodic, mut spec) = (job.block("periodic")?, on_request);
    let all = Vec::from_iter(periodic.text("cron").into_iter().chain(periodic.texts("crons")));
    let name = if periodic.text("cron").is_some() { "cron" } else { "crons" };
    let first = five_fields(all.first().map_or("", String::as_str));
    match Expression::parse(&first) {
        Ok(_) => spec = json!({"schedule": first, "concurrencyPolicy": "Allow"}),
        Err(why) => notes.todo(periodic, name, format!("is left out, and the schedule is suspended, as it {why}")),
    }
    if all.len() > 1 {
        notes.todo(
            periodic,
            "crons",
            format!("has only its first; copy the schedule for each of: {}", all[1..].join("; ")),
        );
    }
    set(&mut spec, "concurrencyPolicy", periodic.is_on("prohibit_overlap").then_some("Skip"));
    set(&mut spec, "timeZone", periodic.text("time_zone"));
    set(&mut spec, "suspend", (periodic.flag("enabled") == Some(false)).then_some(true));
    Some(spec)
}

/// Drops a year that is any, and seconds that are 0. Nomad's sixth field is the year, and a seventh goes in front.
fn five_fields(schedule: &str) -> String {
    match Vec::from_iter(schedule.split_whitespace())[..] {
        ["0", ref five @ .., "*"] if five.len() == 5 => five.join(" "),
        [ref five @ .., "*"] if five.len() == 5 => five.join(" "),
        _ => schedule.into(),
    }
}
