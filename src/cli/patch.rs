//! What `restart`, `stop` and `start` all do: make one patch, and wait for it to be acknowledged.

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::Value;
use tokio::time::Instant;

use super::allocation::Allocation;
use super::args;
use super::cluster::{Cluster, Kind};
use super::output::{self, Format};
use super::set::owning_set;
use super::target::Target;
use super::wait::{self, Goal, Subject};
use crate::base::Millis;

pub const FIELD_MANAGER: &str = "kubectl-alloc";
pub const ACKNOWLEDGEMENT_WAIT: Millis = Millis::seconds(60);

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

/// An ID that no earlier request has had.
pub fn request_id() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

/// Makes a merge patch, and gives the object as it then is.
pub async fn merge<K: Kind>(cluster: &Cluster, name: &str, patch: &Value) -> Result<K> {
    let options = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
    cluster.request_object(cluster.api().patch(name, &options, &Patch::Merge(patch))).await
}

pub async fn send(cluster: &Cluster, args: &Args, patch: Value, goals: Goals, format: Option<Format>) -> Result<()> {
    let began = Instant::now();
    let patched: Allocation = merge(cluster, &args.name, &patch).await?;
    if let Some((set, _)) = owning_set(&patched).filter(|_| patch.get("spec").is_some()) {
        output::remark(&format!("warning: allocset/{set} puts back any edit of {}; scale the set instead", args.name));
    }
    let subject = |goal| vec![Subject::new(Target::Allocation(args.name.clone()), patched.metadata.uid.clone(), goal)];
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
