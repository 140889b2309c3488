//! `status`: gathers the facts about an Allocation, once or as they change.

mod budgets;
mod facts;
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
use serde_json::{Value, json};
use tokio::time::sleep;

use self::facts::{ControllerState, Facts, Warning};
use super::allocation::Allocation;
use super::args;
use super::cluster::Cluster;
use super::output::{self, Format, Live};
use super::page::{Page, Tone};
use super::scope::ListScope;
use super::tasks::status_of;
use super::watch::{self, Update};
use crate::api::{ConditionType, LEADER_LEASE};
use crate::base::WallTime;
use crate::base::clock;

/// How long to wait for the leader's Lease to change. It is longer than a leader takes between renewals.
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
    /// List only those with these labels, such as team=shop,tier!=test
    #[arg(short = 'l', long, conflicts_with = "name")]
    selector: Option<String>,
}

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let scope = if args.all_namespaces { ListScope::AllNamespaces } else { ListScope::Namespace };
    let Some(name) = &args.name else { return list(cluster, scope, args.selector.as_deref(), format).await };
    let allocation = cluster.allocation(name).await?;
    let (controller, warnings) = tokio::try_join!(find_controller(cluster), warnings(cluster, &allocation))?;
    let budgets = budgets::find(cluster, ListScope::Namespace).await.of(&allocation);
    let (facts, now) = (Facts { allocation, controller, warnings, budgets }, clock::now().wall);
    if args.watch {
        return output::while_read(keep_showing(cluster, facts, format)).await;
    }
    output::show(format, &data(&facts, now), |page| render::one(page, &facts, now))
}

/// What `-o` prints.
fn data(facts: &Facts, now: WallTime) -> Value {
    json!({
        "name": facts.allocation.name_any(),
        "namespace": facts.allocation.namespace(),
        "controller": facts.controller,
        "holdup": holdup::diagnose(facts, now),
        "warnings": facts.warnings,
        "blockingBudgets": facts.budgets,
        "status": facts.allocation.status_data(),
    })
}

async fn list(cluster: &Cluster, scope: ListScope, selector: Option<&str>, format: Option<Format>) -> Result<()> {
    let api = cluster.api_in::<Allocation>(scope);
    let allocations = cluster.request(api.list(&ListParams::default().labels(selector.unwrap_or_default()))).await?;
    let (controller, now) = (find_controller(cluster).await?, clock::now().wall);
    let budgets = budgets::find(cluster, scope).await;
    let facts = |allocation| Facts { budgets: budgets.of(&allocation), ..Facts::new(allocation, controller) };
    let all: Vec<_> = allocations.into_iter().map(facts).collect();
    if all.is_empty() && format.is_none() {
        let place = match scope {
            ListScope::AllNamespaces => "any namespace".into(),
            ListScope::Namespace => format!("namespace {}", cluster.namespace),
        };
        let which = if selector.is_some() { " with those labels" } else { "" };
        output::remark(&format!("There are no Allocations{which} in {place}."));
    }
    let data: Value = all.iter().map(|facts| data(facts, now)).collect();
    output::show(format, &data, |page| render::many(page, &all, scope, now))
}

/// Redraws on a terminal, and elsewhere prints again after each change. It ends when the Allocation is deleted.
async fn keep_showing(cluster: &Cluster, mut facts: Facts, format: Option<Format>) -> Result<()> {
    let name = facts.allocation.name_any();
    let mut updates = watch::follow(cluster, &name);
    let mut polls = pin!(stream::repeat(()).then(async |()| {
        sleep(RENEWAL_WAIT).await;
        (find_controller(cluster).await, budgets::find(cluster, ListScope::Namespace).await)
    }));
    let mut live = Live::on(io::stdout()).filter(|_| format.is_none());
    let (mut shown, mut trouble) = (Value::Null, String::new());
    loop {
        let now = clock::now().wall;
        let data = data(&facts, now);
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
            Some(update) = updates.next() => match update? {
                Update::Object(Some(allocation)) => (facts.allocation, trouble) = (*allocation, String::new()),
                Update::Object(None) => break,
                Update::Disconnected(words) => {
                    if live.is_none() && words != trouble {
                        output::remark(&format!("warning: {words}; trying again"));
                    }
                    trouble = words;
                    continue;
                }
            },
            Some((controller, budgets)) = polls.next() => {
                facts.controller = controller.unwrap_or(ControllerState::Unknown);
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

/// Whether a controller is running. A Lease that looks old may only show that clocks differ, so it gets time to change.
async fn find_controller(cluster: &Cluster) -> Result<ControllerState> {
    let api = Api::<Lease>::all(cluster.client.clone());
    let named = ListParams::default().fields(&format!("metadata.name={LEADER_LEASE}"));
    let renewal = |lease: Lease| lease.spec.filter(|spec| spec.holder_identity.is_some())?.renew_time;
    let (began, mut first) = (tokio::time::Instant::now(), None);
    while began.elapsed() < RENEWAL_WAIT {
        let Some(leases) = cluster.request_if_allowed(api.list(&named)).await? else {
            return Ok(ControllerState::Unknown);
        };
        let latest = leases.into_iter().filter_map(renewal).map(|time| WallTime(time.0)).max();
        let is_fresh = |time: WallTime| clock::now().wall.0.duration_since(time.0).unsigned_abs() < RENEWAL_WAIT;
        if latest.is_some_and(is_fresh) || latest > *first.get_or_insert(latest) {
            return Ok(ControllerState::Running);
        }
        sleep(RENEWAL_WAIT / 8).await;
    }
    Ok(ControllerState::Down)
}

async fn warnings(cluster: &Cluster, allocation: &Allocation) -> Result<Vec<Warning>> {
    let status = status_of(allocation);
    let Some(pod) = status.pod.as_ref().filter(|pod| !pod.ended && status.holds(ConditionType::Ready).is_none()) else {
        return Ok(Vec::new());
    };
    let about_pod = ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", pod.uid));
    let events = cluster.request_if_allowed(cluster.api::<Event>().list(&about_pod)).await?;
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
