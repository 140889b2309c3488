//! `status`: gathers the facts about an Allocation, a set or a schedule, once or as they change.

mod budgets;
mod cron;
mod cron_render;
mod facts;
mod gather;
mod holdup;
mod render;
mod screen;
mod set;
mod set_holdup;
mod set_render;

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::Value;
use tokio::time::sleep;

use self::facts::Facts;
use self::gather::{controller_states, find_controller, warnings};
use self::render::data;
use self::screen::Screen;
use super::allocation::Allocation;
use super::args;
use super::cluster::Cluster;
use super::output::{self, Format};
use super::scope::ListScope;
use super::target::Target;
use super::watch;
use crate::base::clock;

#[derive(clap::Args)]
pub struct Args {
    /// The Allocation, or allocset/NAME, or cronalloc/NAME [default: a line for each Allocation]
    #[arg(value_name = "NAME", value_parser = args::target)]
    target: Option<Target>,
    /// Keep showing it as it changes
    #[arg(short, long, requires = "target")]
    watch: bool,
    /// List the Allocations of every namespace
    #[arg(short = 'A', long, conflicts_with = "target")]
    all_namespaces: bool,
    /// List only those with these labels, such as team=shop,tier!=test
    #[arg(short = 'l', long, conflicts_with = "target")]
    selector: Option<String>,
}

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let scope = if args.all_namespaces { ListScope::AllNamespaces } else { ListScope::Namespace };
    let name = match &args.target {
        Some(Target::Allocation(name)) => name,
        Some(Target::Set(name)) if args.watch => {
            return output::while_read(set::keep_showing(cluster, name, format)).await;
        }
        Some(Target::Set(name)) => return set::show(cluster, name, format).await,
        Some(Target::Cron(name)) if args.watch => {
            return output::while_read(cron::keep_showing(cluster, name, format)).await;
        }
        Some(Target::Cron(name)) => return cron::show(cluster, name, format).await,
        None => return list(cluster, scope, args.selector.as_deref(), format).await,
    };
    let allocation = cluster.allocation(name).await?;
    let (controller, warnings) = tokio::try_join!(find_controller(cluster), warnings(cluster, &allocation))?;
    let budgets = budgets::find(cluster, ListScope::Namespace).await.of(&allocation);
    let (facts, now) = (Facts { allocation, controller, warnings, budgets }, clock::now().wall);
    if args.watch {
        return output::while_read(keep_showing(cluster, facts, format)).await;
    }
    output::show(format, &data(&facts, now), |page| render::one(page, &facts, now))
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

/// Shows the Allocation as it changes, until it is deleted.
async fn keep_showing(cluster: &Cluster, mut facts: Facts, format: Option<Format>) -> Result<()> {
    let name = facts.allocation.name_any();
    let mut updates = watch::follow(cluster, &name);
    let with_budgets = async |controller| (controller, budgets::find(cluster, ListScope::Namespace).await);
    let mut polls = pin!(controller_states(cluster).then(with_budgets));
    let mut screen = Screen::new(format);
    loop {
        let now = clock::now().wall;
        screen.show(data(&facts, now), now, |page| render::one(page, &facts, now))?;
        tokio::select! {
            Some(update) = updates.next() => match screen.note_contact(update?) {
                Some(Some(allocation)) => facts.allocation = *allocation,
                Some(None) => break,
                None => continue,
            },
            Some((controller, budgets)) = polls.next() => {
                facts.controller = controller;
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
