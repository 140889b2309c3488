//! `plan`: what a manifest would do, from the same code that the controller builds pods with.

mod rollout;
mod schedule;

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Result, anyhow};
use k8s_openapi::api::core::v1::Pod;

use super::output::{self, Format};
use super::page::{Cell, Page, Tone};
use super::tasks::stage_name;
use super::validate::{Files, Validation};
use crate::api::cron::{self, Occasion, run_name, run_spec};
use crate::api::set::{Membership, ValidatedSet, replica_name, replica_spec};
use crate::api::{self, Gate, Until, ValidatedSpec, ValidatedTask};
use crate::base::{Millis, WallTime, clock};
use crate::manifest::{Kind, Manifest};
use crate::podspec::{self, Identity, SupervisorConfig};
use crate::protocol::TaskRole;

/// Stands for the UIDs that only a cluster gives.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The supervisor's image in the pod that -o prints; on a cluster the chart sets it
    #[arg(long, value_name = "REFERENCE", default_value = concat!("cadenza:", env!("CARGO_PKG_VERSION")))]
    supervisor_image: String,
}

pub fn run(args: &Args, namespace: Option<&str>, format: Option<Format>) -> Result<()> {
    let validation = Validation::of(&args.files);
    let findings = Page::render(output::style_of(&io::stderr()), |page| validation.render_findings(page));
    let _ = io::stderr().write_all(findings.as_bytes());
    validation.require_valid()?;
    let plans = validation.valid.into_iter().map(|(manifest, spec)| Plan::of(manifest, spec, clock::now().wall));
    let plans = plans.collect::<Result<Vec<_>>>()?;
    let Some(format) = format else {
        let write = |page: &mut Page| plans.iter().for_each(|plan| plan.render(page));
        return output::print(Page::render(output::style_of(&io::stdout()), write));
    };
    let supervisor = SupervisorConfig { image: args.supervisor_image.clone(), ..SupervisorConfig::default() };
    for plan in &plans {
        let pod = plan.pod(namespace, &supervisor);
        output::print(if plans.len() == 1 { format.document(&pod)? } else { format.item(&pod)? })?;
    }
    Ok(())
}

/// The Allocation that a manifest makes. For a set that is its first replica, and for a schedule its next run.
struct Plan {
    manifest: Manifest,
    owner: Owner,
    name: String,
    spec: ValidatedSpec,
}

enum Owner {
    Nobody,
    Set(Box<ValidatedSet>),
    /// With the time from which its next runs are counted.
    Cron(Box<cron::Policy>, WallTime),
}

impl Plan {
    /// `manifest` is valid, and `spec` is what its check gave.
    fn of(manifest: Manifest, spec: ValidatedSpec, now: WallTime) -> Result<Self> {
        let (name, written, owner) = match manifest.kind {
            Kind::AllocationSet => {
                let set = manifest.check_set().map_err(|mut errors| errors.remove(0))?;
                let written = replica_spec(&set.release, manifest.name(), 0);
                (replica_name(manifest.name(), 0), written, Owner::Set(Box::new(set)))
            }
            Kind::CronAllocation => {
                let cron = manifest.check_cron().map_err(|mut errors| errors.remove(0))?;
                let scheduled_at = cron.policy.schedule.next_after(now).unwrap_or(now);
                let name = run_name(manifest.name(), NO_UID, &Occasion { scheduled_at, trigger: String::new() });
                (name, run_spec(&cron.written_template, scheduled_at), Owner::Cron(Box::new(cron.policy), now))
            }
            _ => return Ok(Self { owner: Owner::Nobody, name: manifest.name().into(), spec, manifest }),
        };
        let spec = api::check(&name, &written)
            .map_err(|problems| anyhow!("the Allocation {name} would be refused: {}", problems[0]))?;
        Ok(Self { manifest, owner, name, spec })
    }

    fn render(&self, page: &mut Page) {
        match &self.owner {
            Owner::Nobody => {}
            Owner::Set(set) => rollout::render(page, self.manifest.name(), set),
            Owner::Cron(policy, now) => schedule::render(page, self.manifest.name(), policy, *now),
        }
        render(page, &self.name, &self.spec);
    }

    fn pod(&self, namespace: Option<&str>, supervisor: &SupervisorConfig) -> Pod {
        let namespace = self.manifest.object["metadata"]["namespace"].as_str().or(namespace).unwrap_or("default");
        let identity = Identity { namespace, allocation: &self.name, uid: NO_UID, epoch: 1 };
        let mut pod = podspec::pod(identity, &self.spec, supervisor, &BTreeMap::new(), &[]);
        match &self.owner {
            Owner::Nobody => {}
            Owner::Set(set) => {
                let (set, revision) = (self.manifest.name().into(), set.release.revision(NO_UID));
                let member =
                    Membership { set, set_uid: NO_UID.into(), index: Some(0), revision, ..Membership::default() };
                podspec::join_set(&mut pod, &member);
            }
            Owner::Cron(..) => podspec::join_schedule(&mut pod, self.manifest.name()),
        }
        pod
    }
}

fn render(page: &mut Page, name: &str, spec: &ValidatedSpec) {
    page.gap();
    page.line([Tone::Strong.of(name), format!("({:?})", spec.kind).into()]);
    page.field("Waits for", spec.gates.iter().map(describe_gate).collect::<Vec<_>>().join("; "));

    let (mut starts, mut stops) = (podspec::start_order(spec), Vec::new());
    let poststops = starts.pop_if(|step| step.iter().all(|task| task.plan.role == TaskRole::Poststop));
    let start = |(step, task): (Cell, &ValidatedTask)| {
        [step, (&task.plan.name).into(), stage_name(task.plan.role).into(), describe_start(task).into()]
    };
    page.table(["START", "TASK", "STAGE", "DETAIL"], numbered(&starts).map(start));

    for wave in 0..=2 {
        stops.push(spec.tasks.iter().filter(|task| task.plan.kill_wave() == Some(wave)).collect::<Vec<_>>());
    }
    stops.extend(poststops);
    stops.retain(|wave| !wave.is_empty());
    let stop = |(step, task): (Cell, &ValidatedTask)| [step, (&task.plan.name).into(), describe_stop(task).into()];
    page.table(["STOP", "TASK", "DETAIL"], numbered(&stops).map(stop));

    page.gap();
    page.paragraph(format!("Grace period: {}, the longest that this stop can take.", podspec::grace_period(spec)));
    if let Some(timings) = spec.disconnect {
        let (stop, kill) = (timings.stop_after, timings.stop_after + timings.grace);
        page.paragraph(format!("Cut off from the API server, it begins to stop at {stop} and is killed at {kill}."));
    }
    if let Some(tolerance) = spec.outage_tolerance {
        page.paragraph(format!("If every controller is cut off from it too, the pod runs on for up to {tolerance}."));
    }
}

/// Each task with the number of its step.
fn numbered<'a>(steps: &[Vec<&'a ValidatedTask>]) -> impl Iterator<Item = (Cell, &'a ValidatedTask)> {
    (1..).zip(steps).flat_map(|(number, step)| step.iter().map(move |task| (format!("{number}").into(), *task)))
}

fn describe_start(task: &ValidatedTask) -> String {
    let mut parts = Vec::new();
    parts.extend(task.plan.leader.then(|| "leader".to_owned()));
    parts.extend(task.plan.role.is_sidecar().then(|| "sidecar".to_owned()));
    parts.extend(task.plan.after.iter().map(|after| format!("after {} is {:?}", after.task, after.state)));
    parts.extend(task.gates.iter().map(|gate| format!("waits for {}", describe_gate(gate))));
    parts.extend(task.plan.is_held.then(|| "its container is created only then".to_owned()));
    parts.extend(task.plan.timeout.map(|timeout| format!("must end within {timeout}")));
    parts.extend(podspec::image_to_look_up(task).map(|_| "its command is looked up in its image".to_owned()));
    parts.join("; ")
}

fn describe_stop(task: &ValidatedTask) -> String {
    let usual = if podspec::image_to_look_up(task).is_some() { "its image's signal" } else { "SIGTERM" };
    let task = &task.plan;
    let first = match (task.role, task.timeout, task.shutdown_delay) {
        (TaskRole::Poststop, Some(timeout), _) => format!("runs for up to {timeout}, then "),
        (_, _, Millis(0)) => String::new(),
        (_, _, delay) => format!("waits {delay}, then "),
    };
    let first = if task.pre_stop.is_some() { first + "its preStop hook, then " } else { first };
    let note = if task.role == TaskRole::Prestart { ", if it still runs" } else { "" };
    format!("{first}{}, and SIGKILL {} later{note}", task.kill_signal.as_deref().unwrap_or(usual), task.kill_timeout)
}

fn describe_gate(Gate { target, timeout }: &Gate) -> String {
    let until = match &target.until {
        Until::Ready => "be ready".into(),
        Until::Exists => "exist".into(),
        Until::Deleted => "be deleted".into(),
        Until::Condition { kind, status } => format!("have {kind}={status}"),
        Until::JsonPath { path, value: Some(value) } => format!("have {path}={value}"),
        Until::JsonPath { path, value: None } => format!("have {path}"),
    };
    let namespace = target.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    let limit = timeout.map(|timeout| format!(", for up to {timeout}")).unwrap_or_default();
    format!("{} {namespace}{} to {until}{limit}", target.kind, target.name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::cli::screen;

    #[test]
    fn a_plan_shows_both_orders_and_the_grace_period() {
        let mut spec = json!({
            "waitFor": [{"apiVersion": "batch/v1", "kind": "Job", "name": "load", "timeout": "10m"}],
            "tasks": [
                {"name": "upload", "hook": "Poststop", "timeout": "1m"},
                {"name": "worker", "after": [{"task": "web", "state": "Started"}], "killSignal": "SIGINT"},
                {"name": "web", "leader": true, "shutdownDelay": "2s", "killTimeout": "5s"},
                {"name": "proxy", "hook": "Prestart", "sidecar": true},
                {"name": "migrate", "hook": "Prestart", "timeout": "5m"},
            ],
        });
        for task in spec["tasks"].as_array_mut().unwrap() {
            (task["image"], task["command"]) = (json!("shop:2"), json!(["shop"]));
        }
        let spec = crate::api::check("shop", &spec).unwrap();
        assert_eq!(
            screen(|page| render(page, "shop", &spec)),
            "\
shop (Service)
Waits for: Job load to be ready, for up to 10m

START  TASK     STAGE     DETAIL
1      proxy    Prestart  sidecar
1      migrate  Prestart  must end within 5m
2      web      Main      leader
3      worker   Main      after web is Started

STOP  TASK     DETAIL
1     web      waits 2s, then SIGTERM, and SIGKILL 5s later
2     worker   SIGINT, and SIGKILL 30s later
2     migrate  SIGTERM, and SIGKILL 30s later, if it still runs
3     proxy    SIGTERM, and SIGKILL 30s later
4     upload   runs for up to 1m, then SIGTERM, and SIGKILL 30s later

Grace period: 2m47s, the longest that this stop can take.
"
        );
    }
}
