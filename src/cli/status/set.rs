//! `status` on a set: gathers the facts about it, once or as they change.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, StreamExt};
use kube::ResourceExt;
use kube::api::ListParams;
use tokio::time::{MissedTickBehavior, interval};

use super::facts::SetFacts;
use super::gather::{self, controller_states, find_controller};
use super::screen::Screen;
use super::set_render::{data, render};
use crate::api::set::selector;
use crate::base::clock;
use crate::cli::allocation::Allocation;
use crate::cli::cluster::Cluster;
use crate::cli::output::{self, Format};
use crate::cli::replicas::replicas_of;
use crate::cli::set::Set;
use crate::cli::watch::{self, Update};

const EVENTS_SHOWN: usize = 5;
/// How often `-w` shows what has changed. In a rollout of a large set, something always has.
const REDRAW_PERIOD: Duration = Duration::from_millis(500);

pub async fn show(cluster: &Cluster, name: &str, format: Option<Format>) -> Result<()> {
    let (facts, now) = (gather(cluster, name).await?, clock::now().wall);
    output::show(format, &data(&facts, now), |page| render(page, &facts, now))
}

async fn gather(cluster: &Cluster, name: &str) -> Result<SetFacts> {
    let set: Set = cluster.get(name).await?;
    let (api, labelled) = (cluster.api::<Allocation>(), ListParams::default().labels(&selector(name)));
    let (controller, listed) =
        tokio::try_join!(find_controller(cluster), cluster.request_if_allowed(api.list(&labelled)))?;
    let replicas = listed.map(|listed| replicas_of(&set, &Vec::from_iter(listed.into_iter().map(Arc::new))));
    let mut facts = SetFacts { set, controller, replicas, awaited: None, events: Vec::new() };
    add_details(cluster, &mut facts).await?;
    Ok(facts)
}

/// Reads the set's Events, and the Allocation that it waits for.
async fn add_details(cluster: &Cluster, facts: &mut SetFacts) -> Result<()> {
    let about_set = format!("involvedObject.uid={}", facts.set.uid().unwrap_or_default());
    let awaited = gather::allocation_if_visible(cluster, &facts.set.status.waiting_for, facts.controller);
    (facts.awaited, facts.events) = tokio::try_join!(awaited, gather::events(cluster, &about_set, EVENTS_SHOWN))?;
    Ok(())
}

/// Shows the set as it changes, until it is deleted.
pub async fn keep_showing(cluster: &Cluster, name: &str, format: Option<Format>) -> Result<()> {
    let mut facts = gather(cluster, name).await?;
    let mut sets = watch::follow::<Set>(cluster, name);
    let mut replicas = match facts.replicas {
        Some(_) => watch::follow_all(cluster, &selector(name)),
        None => stream::empty().boxed(),
    };
    let mut controllers = pin!(controller_states(cluster));
    let (mut screen, mut redraws) = (Screen::new(format), interval(REDRAW_PERIOD));
    redraws.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut allocations, mut has_changed) = (None, false);
    loop {
        tokio::select! {
            Some(update) = sets.next() => match screen.note_contact(update?) {
                Some(Some(set)) if set.uid() == facts.set.uid() => (facts.set, has_changed) = (*set, true),
                Some(_) => break,
                None => {}
            },
            Some(update) = replicas.next() => {
                if let Update::Seen(latest) = update? {
                    (allocations, has_changed) = (Some(latest), true);
                }
            }
            Some(controller) = controllers.next() => (facts.controller, has_changed) = (controller, true),
            _ = redraws.tick() => {
                if let Some(allocations) = allocations.take() {
                    facts.replicas = Some(replicas_of(&facts.set, &allocations));
                }
                if std::mem::take(&mut has_changed) {
                    // An outage is the watch's to report.
                    let _ = add_details(cluster, &mut facts).await;
                }
                let now = clock::now().wall;
                screen.show(data(&facts, now), now, |page| render(page, &facts, now))?;
            }
        }
    }
    output::remark(&format!("{} was deleted", facts.set.target()));
    Ok(())
}
