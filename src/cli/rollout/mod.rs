//! `rollout`: follows and steers the rollouts of a set.

mod args;
mod history;
mod undo;

use std::io;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::apps::v1::ControllerRevision;
use kube::ResourceExt;
use kube::api::{ListParams, PostParams};
use serde_json::{Value, json};

pub use self::args::Verb;
use self::args::{ChangeArgs, HistoryArgs, StatusArgs, UndoArgs};
use self::history::History;
use super::cluster::{Cluster, code_of};
use super::output::{self, Format};
use super::page::Page;
use super::patch::{self, FIELD_MANAGER};
use super::set::Set;
use super::target::Target;
use super::wait::{self, Goal, Subject};
use crate::api::set::{RequestKind, SetRequest, selector};
use crate::base::clock;

/// How often an undo is written before it gives up. Each write of the status in between makes it conflict.
const UNDO_TRIES: u32 = 10;

pub async fn run(cluster: &Cluster, verb: &Verb, format: Option<Format>) -> Result<()> {
    let (args, (set, goal)) = match verb {
        Verb::Status(args) => return status(cluster, args, format).await,
        Verb::History(args) => return show_history(cluster, args, format).await,
        Verb::Undo(args) => (&args.change, undo(cluster, args).await?),
        Verb::Promote(args) => (args, request(cluster, args, RequestKind::Promote).await?),
        Verb::Abort(args) => (args, request(cluster, args, RequestKind::Abort).await?),
        Verb::Restart(args) => (args, request(cluster, args, RequestKind::Restart).await?),
        Verb::Pause(args) => (args, set_paused(cluster, args, json!(true), "paused").await?),
        // Removed and not set to false, so that we own no field which a later server-side apply would have to take.
        Verb::Resume(args) => (args, set_paused(cluster, args, Value::Null, "resumed").await?),
    };
    wait::until(cluster, vec![Subject::new(set.target(), set.uid(), goal)], args.timeout, format).await
}

/// A set that has been changed, and what acknowledges the change.
type Change = (Set, Goal);

async fn status(cluster: &Cluster, args: &StatusArgs, format: Option<Format>) -> Result<()> {
    if !args.watch {
        return wait::look_once(cluster.get(&args.set).await?, format);
    }
    let subject = Subject::new(Target::Set(args.set.clone()), None, Goal::Ready);
    wait::until(cluster, vec![subject], args.timeout, format).await
}

async fn read_history(cluster: &Cluster, set: &Set) -> Result<History> {
    let labelled = ListParams::default().labels(&selector(&set.name_any()));
    let stored = cluster.request(cluster.api::<ControllerRevision>().list(&labelled)).await?;
    Ok(History::of(set, stored.items))
}

async fn show_history(cluster: &Cluster, args: &HistoryArgs, format: Option<Format>) -> Result<()> {
    let set: Set = cluster.get(&args.set).await?;
    let (history, now) = (read_history(cluster, &set).await?, clock::now().wall);
    let Some(wanted) = history::chosen(args.revision.as_deref()) else {
        if history.revisions.is_empty() && format.is_none() {
            output::remark(&format!("{} has no revisions yet.", set.target()));
        }
        return output::show(format, &history.revisions, |page| history::table(page, &history.revisions, now));
    };
    let revision = history.find("--revision", wanted)?;
    let spec = undo::revision_fields(revision.release()?);
    if let Some(format) = format {
        let mut data = json!(revision);
        data["spec"] = spec;
        return output::print(format.document(&data)?);
    }
    let row = Page::render(output::style_of(&io::stdout()), |page| history::table(page, [revision], now));
    output::print(format!("{row}\n{}", Format::Yaml.document(&json!({"spec": spec}))?))
}

async fn undo(cluster: &Cluster, args: &UndoArgs) -> Result<Change> {
    let mut set: Set = cluster.get(&args.change.set).await?;
    let history = read_history(cluster, &set).await?;
    let revision = match history::chosen(args.to_revision.as_deref()) {
        Some(wanted) => history.find("--to-revision", wanted)?,
        None => history.to_go_back_to()?,
    };
    let goal = Goal::EditSeen(undo::outcome(&set, revision));
    if revision.current {
        return Ok((set, goal));
    }
    let (api, name) = (cluster.api::<Set>(), &args.change.set);
    let options = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
    for _ in 0..UNDO_TRIES {
        // It carries the resourceVersion that was read, so it overwrites nobody's edit.
        match cluster.request_object(api.replace(name, &options, &undo::restored(&set, revision)?)).await {
            Err(error) if code_of(&error) == Some(409) => {}
            written => return Ok((written?, goal)),
        }
        let latest: Set = cluster.get(name).await?;
        ensure!(
            latest.uid() == set.uid() && undo::has_same_release(&latest, &set),
            "{} was edited meanwhile, so nothing was undone; see `{}`, and try again",
            set.target(),
            set.rollout_command("history")
        );
        set = latest;
    }
    bail!("{} keeps changing, so nothing was undone; try again", set.target())
}

async fn request(cluster: &Cluster, args: &ChangeArgs, kind: RequestKind) -> Result<Change> {
    let revision = match kind {
        RequestKind::Restart => None,
        RequestKind::Promote | RequestKind::Abort => {
            let set: Set = cluster.get(&args.set).await?;
            let (target, revision) = (set.target(), set.status.update_revision);
            ensure!(!revision.is_empty(), "{target} has no revision yet; `kubectl alloc status {target}` says why");
            Some(revision)
        }
    };
    let request = SetRequest { id: patch::request_id(), revision };
    let annotation = json!({"metadata": {"annotations": {kind.annotation(): request.to_string()}}});
    Ok((patch::merge(cluster, &args.set, &annotation).await?, Goal::Answered(kind, request.id)))
}

async fn set_paused(cluster: &Cluster, args: &ChangeArgs, paused: Value, outcome: &str) -> Result<Change> {
    let set = patch::merge(cluster, &args.set, &json!({"spec": {"update": {"paused": paused}}})).await?;
    Ok((set, Goal::EditSeen(outcome.into())))
}
