//! `status` on a schedule: gathers the facts about it, once or as they change.

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use kube::ResourceExt;
use tokio::time::sleep;

use super::cron_render::{data, render};
use super::facts::{CronFacts, Facts};
use super::gather::{self, controller_states, find_controller};
use super::screen::Screen;
use crate::base::clock;
use crate::cli::cluster::Cluster;
use crate::cli::cron::Cron;
use crate::cli::output::{self, Format};
use crate::cli::watch;

pub async fn show(cluster: &Cluster, name: &str, format: Option<Format>) -> Result<()> {
    let (facts, now) = (gather(cluster, name).await?, clock::now().wall);
    output::show(format, &data(&facts, now), |page| render(page, &facts, now))
}

async fn gather(cluster: &Cluster, name: &str) -> Result<CronFacts> {
    let (cron, controller) = tokio::join!(cluster.get(name), find_controller(cluster));
    let facts = CronFacts { cron: cron?, controller: controller?, oldest_active: None };
    Ok(CronFacts { oldest_active: oldest_active(cluster, &facts).await?, ..facts })
}

async fn oldest_active(cluster: &Cluster, facts: &CronFacts) -> Result<Option<Facts>> {
    let Some(run) = facts.cron.status.active.first() else { return Ok(None) };
    gather::allocation_if_visible(cluster, &run.name, facts.controller).await
}

/// Shows the schedule as it changes, until it is deleted.
pub async fn keep_showing(cluster: &Cluster, name: &str, format: Option<Format>) -> Result<()> {
    let mut facts = gather(cluster, name).await?;
    let (mut crons, mut controllers) = (watch::follow::<Cron>(cluster, name), pin!(controller_states(cluster)));
    let mut screen = Screen::new(format);
    loop {
        let now = clock::now().wall;
        screen.show(data(&facts, now), now, |page| render(page, &facts, now))?;
        tokio::select! {
            Some(update) = crons.next() => match screen.note_contact(update?) {
                Some(Some(cron)) if cron.uid() == facts.cron.uid() => facts.cron = *cron,
                Some(_) => break,
                None => continue,
            },
            Some(controller) = controllers.next() => facts.controller = controller,
            () = sleep(Duration::from_secs(1)) => continue,
        }
        // An outage is the watch's to report.
        facts.oldest_active = oldest_active(cluster, &facts).await.unwrap_or(facts.oldest_active);
    }
    output::remark(&format!("{} was deleted", facts.cron.target()));
    Ok(())
}
