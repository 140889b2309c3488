//! `stop`: sets `spec.stop`.

use anyhow::Result;
use serde_json::json;

use super::cluster::Cluster;
use super::output::Format;
use super::patch::{self, Args, Goals};
use super::wait::Goal;

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    patch::send(
        cluster,
        args,
        json!({"spec": {"stop": true}}),
        Goals { acknowledgement: Goal::StopSeen, effect: Goal::Stopped },
        format,
    )
    .await
}
