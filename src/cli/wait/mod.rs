//! `wait`, and the waiting that `restart`, `stop`, `start`, `rollout` and `trigger` do.

mod cron_goal;
mod goal;
mod progress;
mod set_goal;
mod waiter;

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::stream::{self, StreamExt, select_all};
use kube::ResourceExt;
use kube::api::ListParams;
use tokio::signal::unix::{SignalKind, signal};

pub use self::goal::Goal;
use self::goal::GoalState;
use self::progress::Progress;
pub use self::waiter::Subject;
use self::waiter::{Object, WaitEventKind, Waiter};
use super::allocation::Allocation;
use super::args;
use super::cluster::{Cluster, expiry};
use super::error::{Exit, explain};
use super::output::{self, Format};
use super::set::Set;
use super::target::Target;
use super::watch::{self, Update, Updates};
use crate::api::set::selector;
use crate::base::Millis;

/// The most changes of a set's replicas that one redraw takes in.
const CHANGES_AT_ONCE: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    /// The Allocations, sets as allocset/NAME, and schedules as cronalloc/NAME
    #[arg(value_name = "NAME", required_unless_present = "selector", value_parser = args::target)]
    targets: Vec<Target>,
    /// Wait for all Allocations that have these labels now, such as team=shop,tier!=test
    #[arg(short = 'l', long, conflicts_with = "targets")]
    selector: Option<String>,
    /// What to wait for [default: ready for a Service, a set or a schedule, complete for a Batch]
    #[arg(long = "for", value_name = "GOAL", ignore_case = true)]
    goal: Option<GoalArg>,
    /// When to give up; 0 means never
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = args::duration)]
    timeout: Millis,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum GoalArg {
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
        GoalArg::Ready => Goal::Ready,
        GoalArg::Complete => Goal::Complete,
        GoalArg::Stopped => Goal::Stopped,
        GoalArg::Deleted => Goal::Deleted,
    });
    let subjects = match &args.selector {
        Some(selector) => select(cluster, selector, &goal).await?,
        None => {
            let mut seen = BTreeSet::new();
            let targets = args.targets.iter().filter(|target| seen.insert(*target));
            targets.map(|target| Subject::new(target.clone(), None, goal.clone())).collect()
        }
    };
    until(cluster, subjects, args.timeout, format).await
}

/// The Allocations that match a selector. As in kubectl, to find none is an error, unless they are to be deleted.
async fn select(cluster: &Cluster, selector: &str, goal: &Goal) -> Result<Vec<Subject>> {
    let (api, labelled) = (cluster.api::<Allocation>(), ListParams::default().labels(selector));
    let found = cluster.request(api.list_metadata(&labelled)).await?.items;
    let namespace = &cluster.namespace;
    ensure!(
        matches!(goal, Goal::Deleted) || !found.is_empty(),
        "no Allocation in namespace {namespace} matches {selector}"
    );
    Ok(found
        .iter()
        .map(|found| Subject::new(Target::Allocation(found.name_any()), found.uid(), goal.clone()))
        .collect())
}

fn follow(cluster: &Cluster, target: &Target) -> Updates<Option<Object>> {
    match target {
        Target::Allocation(name) => watch::converted(watch::follow(cluster, name), |seen| seen.map(Object::Allocation)),
        Target::Set(name) => watch::converted(watch::follow(cluster, name), |seen| seen.map(Object::Set)),
        Target::Cron(name) => watch::converted(watch::follow(cluster, name), |seen| seen.map(Object::Cron)),
    }
}

/// Says where a set's rollout stands, and fails only if it cannot succeed.
pub fn look_once(set: Set, format: Option<Format>) -> Result<()> {
    let mut waiter = Waiter { subjects: vec![Subject::new(set.target(), None, Goal::Ready)] };
    let verdict = waiter.observe(0, Some(Object::Set(set.into()))).pop();
    let Subject { target, state, words, .. } = &waiter.subjects[0];
    output::show(format, &verdict, |page| page.line([format!("{target}: {words}").into()]))?;
    if *state == GoalState::Impossible { Err(Exit::Failed.into()) } else { Ok(()) }
}

/// Waits for all `subjects`. However it ends, it closes its watches and says where each one stood.
pub async fn until(cluster: &Cluster, subjects: Vec<Subject>, timeout: Millis, format: Option<Format>) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let watches = subjects.iter().enumerate();
    let mut updates =
        select_all(watches.map(|(index, subject)| follow(cluster, &subject.target).map(move |update| (index, update))));
    let (mut waiter, mut progress) = (Waiter { subjects }, Progress::new(format));
    let mut replicas = match &waiter.subjects[..] {
        [Subject { target: Target::Set(name), .. }] if progress.is_live() => {
            watch::follow_all(cluster, &selector(name))
        }
        _ => stream::empty().boxed(),
    }
    // The table is an extra, which a user with no right to the replicas does without.
    .take_while(|update| std::future::ready(update.is_ok()))
    .ready_chunks(CHANGES_AT_ONCE);
    let mut deadline = pin!(expiry(timeout));
    let (result, message, exit) = loop {
        if let Some(result) = waiter.result() {
            break (result, String::new(), Exit::Failed);
        }
        let events = tokio::select! {
            Some((index, update)) = updates.next() => match update {
                Ok(Update::Seen(latest)) => [progress.trouble(String::new()), waiter.observe(index, latest)].concat(),
                Ok(Update::Disconnected(trouble)) => progress.trouble(trouble),
                Err(error) => break (WaitEventKind::Failed, explain(&error), Exit::Failed),
            },
            Some(mut changes) = replicas.next() => {
                if let Some(Ok(Update::Seen(latest))) = changes.pop() {
                    progress.replicas = latest;
                }
                Vec::new()
            }
            () = tokio::time::sleep(Duration::from_secs(1)) => Vec::new(),
            () = &mut deadline => break (WaitEventKind::TimedOut, format!("timed out after {timeout}"), Exit::Failed),
            _ = interrupt.recv() => break (WaitEventKind::Interrupted, "interrupted".into(), Exit::Interrupted),
            _ = terminate.recv() => break (WaitEventKind::Interrupted, "terminated".into(), Exit::Terminated),
        };
        progress.show(&waiter, &events)?;
    };
    drop((updates, replicas));
    progress.finish(&waiter, &waiter.finish(result, &message), &message)?;
    if result == WaitEventKind::Reached { Ok(()) } else { Err(exit.into()) }
}
