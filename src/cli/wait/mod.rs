//! `wait`, and the waiting that `restart`, `stop` and `start` do.

mod goal;
mod progress;
mod runner;

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{StreamExt, select_all};
use tokio::signal::unix::{SignalKind, signal};

pub use self::goal::Goal;
use self::progress::Progress;
pub use self::runner::Subject;
use self::runner::{Happening, Runner};
use super::cluster::{Cluster, expiry};
use super::output::Format;
use super::watch::{self, Sight};
use super::{Exit, args};
use crate::base::Millis;

#[derive(clap::Args)]
pub struct Args {
    /// The Allocations
    #[arg(value_name = "NAME", required = true, value_parser = args::allocation_name)]
    names: Vec<String>,
    /// What to wait for [default: ready for a Service, complete for a Batch]
    #[arg(long = "for", value_name = "GOAL", ignore_case = true)]
    goal: Option<Wanted>,
    /// When to give up; 0 means never
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = args::duration)]
    timeout: Millis,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Wanted {
    #[value(alias = "condition=Ready")]
    Ready,
    #[value(alias = "condition=Complete")]
    Complete,
    Stopped,
    #[value(alias = "delete")]
    Deleted,
}

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let goal = args.goal.map_or(Goal::Usual, |wanted| match wanted {
        Wanted::Ready => Goal::Ready,
        Wanted::Complete => Goal::Complete,
        Wanted::Stopped => Goal::Stopped,
        Wanted::Deleted => Goal::Deleted,
    });
    let mut seen = BTreeSet::new();
    let names = args.names.iter().filter(|name| seen.insert(*name));
    let subjects = names.map(|name| Subject::new(name, None, goal.clone())).collect();
    until(cluster, subjects, args.timeout, format).await
}

/// Waits for all `subjects`. However it ends, it closes its watches and says where each one stood.
pub async fn until(cluster: &Cluster, subjects: Vec<Subject>, timeout: Millis, format: Option<Format>) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let watches = subjects.iter().enumerate();
    let mut sights = select_all(watches.map(|(index, it)| watch::follow(cluster, &it.name).map(move |it| (index, it))));
    let (mut runner, mut progress) = (Runner { subjects }, Progress::new(format));
    let mut deadline = pin!(expiry(timeout));
    let (result, message, exit) = loop {
        let events = tokio::select! {
            Some((index, sight)) = sights.next() => match sight {
                Ok(Sight::Object(latest)) => [progress.trouble(String::new()), runner.observe(index, latest)].concat(),
                Ok(Sight::Trouble(trouble)) => progress.trouble(trouble),
                Err(error) => break (Happening::Failed, super::explain(&error), Exit::Failed),
            },
            () = tokio::time::sleep(Duration::from_secs(1)) => Vec::new(),
            () = &mut deadline => break (Happening::TimedOut, format!("timed out after {timeout}"), Exit::Failed),
            _ = interrupt.recv() => break (Happening::Interrupted, "interrupted".into(), Exit::Interrupted),
            _ = terminate.recv() => break (Happening::Interrupted, "terminated".into(), Exit::Terminated),
        };
        progress.tell(&runner, &events)?;
        if let Some(result) = runner.result() {
            break (result, String::new(), Exit::Failed);
        }
    };
    drop(sights);
    progress.finish(&runner, &runner.finish(result, &message), &message)?;
    if result == Happening::Reached { Ok(()) } else { Err(exit.into()) }
}
