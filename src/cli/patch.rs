//! What `restart`, `stop` and `start` all do: make one patch, and wait for it to be acknowledged.

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::Value;
use tokio::time::Instant;

use super::allocation::Allocation;
use super::args;
use super::cluster::Cluster;
use super::output::Format;
use super::wait::{self, Goal, Subject};
use crate::base::Millis;

const ACKNOWLEDGEMENT_WAIT: Millis = Millis::seconds(60);

#[derive(clap::Args)]
#[group(id = "patch")]
pub struct Args {
    /// The Allocation
    #[arg(value_parser = args::allocation_name)]
    pub name: String,
    /// Go on to wait until it has stopped, or is ready or complete
    #[arg(long)]
    wait: bool,
    /// When to give up waiting; the request stands [default: 1m for the acknowledgement]
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    timeout: Option<Millis>,
}

/// What to wait for after a patch.
pub struct Goals {
    pub acknowledgement: Goal,
    /// What `--wait` goes on to wait for.
    pub effect: Goal,
}

pub async fn send(cluster: &Cluster, args: &Args, patch: Value, goals: Goals, format: Option<Format>) -> Result<()> {
    let began = Instant::now();
    let options = PatchParams { field_manager: Some("kubectl-alloc".into()), ..PatchParams::default() };
    let patched: Allocation = cluster.request(cluster.api().patch(&args.name, &options, &Patch::Merge(patch))).await?;
    let subject = |goal| vec![Subject::new(&args.name, patched.metadata.uid.clone(), goal)];
    wait::until(cluster, subject(goals.acknowledgement), args.timeout.unwrap_or(ACKNOWLEDGEMENT_WAIT), format).await?;
    if !args.wait {
        return Ok(());
    }
    let left = args.timeout.filter(|limit| limit.0 > 0).map(|limit| limit.duration().saturating_sub(began.elapsed()));
    wait::until(
        cluster,
        subject(goals.effect),
        left.map_or(Millis(0), |left| Millis::from(left).max(Millis(1))),
        format,
    )
    .await
}
