//! `trigger`: asks a schedule for a run now, by an annotation.

use anyhow::Result;
use serde_json::json;

use super::args;
use super::cluster::Cluster;
use super::cron::Cron;
use super::output::Format;
use super::patch;
use super::wait::{self, Goal, Subject};
use crate::api::cron::TRIGGER_ANNOTATION;
use crate::base::Millis;

#[derive(clap::Args)]
pub struct Args {
    /// The CronAllocation
    #[arg(value_name = "NAME", value_parser = args::cron_name)]
    cron: String,
    /// Wait until the run has ended, and fail unless it is complete
    #[arg(long)]
    wait: bool,
    /// When to give up waiting; the request stands [default: 1m, or never with --wait]
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    timeout: Option<Millis>,
}

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let id = patch::request_id();
    let annotation = json!({"metadata": {"annotations": {TRIGGER_ANNOTATION: format!("id={id}")}}});
    let cron: Cron = patch::merge(cluster, &args.cron, &annotation).await?;
    let (goal, patience) = match args.wait {
        true => (Goal::RunComplete(id), Millis(0)),
        false => (Goal::TriggerAnswered(id), patch::ACKNOWLEDGEMENT_WAIT),
    };
    let subject = Subject::new(cron.target(), cron.metadata.uid, goal);
    wait::until(cluster, vec![subject], args.timeout.unwrap_or(patience), format).await
}
