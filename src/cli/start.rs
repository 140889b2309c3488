//! `start`: clears `spec.stop`.

use anyhow::{Result, bail};
use serde_json::json;

use super::cluster::Cluster;
use super::cron::owning_cron;
use super::output::Format;
use super::patch::{self, Args, Goals};
use super::tasks::{is_observed, status_of};
use super::wait::Goal;

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let allocation = cluster.allocation(&args.name).await?;
    let (name, phase) = (&args.name, status_of(&allocation).phase);
    if let Some(cron) = owning_cron(&allocation).filter(|_| phase.is_final()) {
        bail!("{name} is a schedule's run, which is not repeated; to ask for a new one: kubectl alloc trigger {cron}");
    }
    if allocation.spec["stop"] != true && phase.is_final() && is_observed(&allocation) {
        bail!("{name} is {phase:?}, not stopped; to run it anew: kubectl alloc restart {name} --new-pod");
    }
    // Removed and not set to false, so that we own no field which a later server-side apply would have to take.
    patch::send(
        cluster,
        args,
        json!({"spec": {"stop": null}}),
        Goals { acknowledgement: Goal::StartSeen, effect: Goal::Usual },
        format,
    )
    .await
}
