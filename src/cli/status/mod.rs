//! `status`: gathers the facts about an Allocation, once or as they change.

mod budgets;
mod holdup;
mod render;

use std::io;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, StreamExt};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use self::budgets::Budget;
use super::allocation::Allocation;
use super::args;
use super::cluster::Cluster;
use super::output::{self, Format, Live};
use super::page::{Page, Tone};
use super::tasks::status_of;
use super::watch::{self, Sight};
use crate::api::{ConditionType, LEADER_LEASE};
use crate::base::WallTime;
use crate::base::clock;

/// Longer than a leader takes between renewals.
const RENEWAL_WAIT: Duration = Duration::from_secs(4);
const WARNINGS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The Allocation [default: a line for each]
    #[arg(value_parser = args::allocation_name)]
    name: Option<String>,
    /// Keep showing it as it changes
    #[arg(short, long, requires = "name")]
    watch: bool,
    /// List the Allocations of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
}

struct Facts {
    allocation: Allocation,
    controller: Controller,
    /// The latest about its pod, oldest first, while it is not ready.
    warnings: Vec<Warning>,
    /// Those that let nobody evict its pod.
    budgets: Vec<Budget>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
enum Controller {
    Running,
    Down,
    /// The user may not read its Lease.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Warning {
    time: WallTime,
    reason: String,
    message: String,
}

impl Facts {
    fn new(allocation: Allocation, controller: Controller) -> Self {
        Self { allocation, controller, warnings: Vec::new(), budgets: Vec::new() }
    }

    fn data(&self, now: WallTime) -> Value {
        json!({
            "name": self.allocation.name_any(),
            "namespace": self.allocation.namespace(),
            "controller": self.controller,
            "holdup": holdup::diagnose(self, now),
            "warnings": self.warnings,
            "blockingBudgets": self.budgets,
            "status": self.allocation.status_data(),
        })
    }
}

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let Some(name) = &args.name else { return list(cluster, args.all_namespaces, format).await };
    let allocation = cluster.allocation(name).await?;
    let (controller, warnings) = tokio::try_join!(find_controller(cluster), warnings(cluster, &allocation))?;
    let budgets = budgets::find(cluster, false).await.of(&allocation);
    let (facts, now) = (Facts { allocation, controller, warnings, budgets }, clock::now().wall);
    if args.watch {
        return output::while_read(keep_showing(cluster, facts, format)).await;
    }
    output::show(format, &facts.data(now), |page| render::one(page, &facts, now))
}

async fn list(cluster: &Cluster, everywhere: bool, format: Option<Format>) -> Result<()> {
    let api: Api<Allocation> = if everywhere { Api::all(cluster.client.clone()) } else { cluster.api() };
    let allocations = cluster.ask(api.list(&ListParams::default())).await?;
    let (controller, now) = (find_controller(cluster).await?, clock::now().wall);
    let budgets = budgets::find(cluster, everywhere).await;
    let facts = |allocation| Facts { budgets: budgets.of(&allocation), ..Facts::new(allocation, controller) };
    let all: Vec<_> = allocations.into_iter().map(facts).collect();
    if all.is_empty() && format.is_none() {
        let place = if everywhere { "any namespace".into() } else { format!("namespace {}", cluster.namespace) };
        output::remark(&format!("There are no Allocations in {place}."));
    }
    let data: Value = all.iter().map(|facts| facts.data(now)).collect();
    output::show(format, &data, |page| render::many(page, &all, everywhere, now))
}

/// Redraws on a terminal, and elsewhere prints again after each change. It ends when the Allocation is deleted.
async fn keep_showing(cluster: &Cluster, mut facts: Facts, format: Option<Format>) -> Result<()> {
    let name = facts.allocation.name_any();
    let mut sights = watch::follow(cluster, &name);
    let mut polls = pin!(stream::repeat(()).then(async |()| {
        sleep(RENEWAL_WAIT).await;
        (find_controller(cluster).await, budgets::find(cluster, false).await)
    }));
    let mut live = Live::on(io::stdout()).filter(|_| format.is_none());
    let (mut shown, mut trouble) = (Value::Null, String::new());
    loop {
        let now = clock::now().wall;
        let data = facts.data(now);
        match (&mut live, format) {
            (Some(live), _) => live.draw(|page| {
                page.field("Warning", Tone::Bad.of(&trouble));
                render::one(page, &facts, now);
            })?,
            _ if data == shown => {}
            (None, Some(format)) => output::print(format.item(&data)?)?,
            (None, None) => {
                let page = Page::render(output::style_of(&io::stdout()), |page| render::one(page, &facts, now));
                output::print(format!("--- {now}\n{page}"))?;
            }
        }
        shown = data;
        tokio::select! {
            Some(sight) = sights.next() => match sight? {
                Sight::Object(Some(allocation)) => (facts.allocation, trouble) = (*allocation, String::new()),
                Sight::Object(None) => break,
                Sight::Trouble(words) => {
                    if live.is_none() && words != trouble {
                        output::remark(&format!("warning: {words}; trying again"));
                    }
                    trouble = words;
                    continue;
                }
            },
            Some((controller, budgets)) = polls.next() => {
                facts.controller = controller.unwrap_or(Controller::Unknown);
                facts.budgets = budgets.of(&facts.allocation);
            }
            () = sleep(Duration::from_secs(1)) => continue,
        }
        // An outage is the watch's to report.
        facts.warnings = warnings(cluster, &facts.allocation).await.unwrap_or(facts.warnings);
    }
    output::remark(&format!("{name} was deleted"));
    Ok(())
}

/// A Lease that looks old may only show that clocks differ, so it is given time to change.
async fn find_controller(cluster: &Cluster) -> Result<Controller> {
    let api = Api::<Lease>::all(cluster.client.clone());
    let named = ListParams::default().fields(&format!("metadata.name={LEADER_LEASE}"));
    let renewal = |lease: Lease| lease.spec.filter(|it| it.holder_identity.is_some())?.renew_time;
    let (began, mut first) = (tokio::time::Instant::now(), None);
    while began.elapsed() < RENEWAL_WAIT {
        let Some(leases) = cluster.ask_if_allowed(api.list(&named)).await? else { return Ok(Controller::Unknown) };
        let latest = leases.into_iter().filter_map(renewal).map(|time| WallTime(time.0)).max();
        let is_fresh = |time: WallTime| clock::now().wall.0.duration_since(time.0).unsigned_abs() < RENEWAL_WAIT;
        if latest.is_some_and(is_fresh) || latest > *first.get_or_insert(latest) {
            return Ok(Controller::Running);
        }
        sleep(RENEWAL_WAIT / 8).await;
    }
    Ok(Controller::Down)
}

async fn warnings(cluster: &Cluster, allocation: &Allocation) -> Result<Vec<Warning>> {
    let status = status_of(allocation);
    let Some(pod) = status.pod.as_ref().filter(|pod| !pod.ended && status.holds(ConditionType::Ready).is_none()) else {
        return Ok(Vec::new());
    };
    let about_pod = ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", pod.uid));
    let events = cluster.ask_if_allowed(cluster.api::<Event>().list(&about_pod)).await?;
    // The supervisor's probe fails whenever the Allocation is not ready, which is no news.
    let events = events.into_iter().flatten().filter(|event| event.reason.as_deref() != Some("Unhealthy"));
    let warning = |event: Event| {
        let time = event.last_timestamp.or(event.metadata.creation_timestamp)?;
        Some(Warning { time: WallTime(time.0), reason: event.reason?, message: event.message? })
    };
    let mut warnings: Vec<_> = events.filter_map(warning).collect();
    warnings.sort_by_key(|warning| warning.time);
    Ok(warnings.split_off(warnings.len().saturating_sub(WARNINGS_SHOWN)))
}
