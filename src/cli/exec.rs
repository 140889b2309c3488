//! `exec` and `signal`: they find the pod and the task's container, and leave the rest to `kubectl exec`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::allocation::Allocation;
use super::args;
use super::cluster::Cluster;
use super::connection::Connection;
use super::output::{self, Format};
use super::tasks::{by_stage, declared, status_of};
use crate::base::signal_number;
use crate::podspec::shim_path;
use crate::protocol::{TaskRole, TaskState};

const NO_KUBECTL: &str = "cannot run kubectl, which this verb needs on the PATH";

#[derive(clap::Args)]
pub struct Target {
    /// The Allocation
    #[arg(value_parser = args::allocation_name)]
    name: String,
    /// The task [default: the leader if that is a main task, or else the first main task]
    #[arg(long, short = 'c', visible_alias = "container", value_parser = args::name)]
    task: Option<String>,
}

#[derive(clap::Args)]
pub struct ExecArgs {
    #[command(flatten)]
    target: Target,
    /// Pass standard input on
    #[arg(short = 'i', long)]
    stdin: bool,
    /// Give the command a terminal
    #[arg(short, long)]
    tty: bool,
    /// The program and its arguments. No shell reads them
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct SignalArgs {
    #[command(flatten)]
    target: Target,
    /// Such as SIGHUP, HUP or 1
    #[arg(value_parser = signal)]
    signal: String,
}

fn signal(text: &str) -> Result<String, &'static str> {
    signal_number(text).map(|_| text.to_uppercase()).ok_or("write a Linux signal, such as SIGHUP, SIGUSR1 or SIGQUIT")
}

/// Becomes kubectl, so that the terminal, signals and the exit code are as they are with it.
pub async fn exec(connection: &Connection, args: &ExecArgs) -> Result<()> {
    let cluster = connection.open().await?;
    let (pod, task) = find(&cluster.allocation(&args.target.name).await?, &args.target)?;
    let mut command = kubectl_exec(connection, &cluster, &pod, &task);
    command.args(args.stdin.then_some("--stdin")).args(args.tty.then_some("--tty"));
    Err(command.arg("--").args(&args.command).exec()).context(NO_KUBECTL)
}

pub async fn send_signal(connection: &Connection, args: &SignalArgs, format: Option<Format>) -> Result<()> {
    /// How the shim of a release that has no such verb exits.
    const UNKNOWN_VERB: i32 = 2;
    let (cluster, SignalArgs { target, signal }) = (connection.open().await?, args);
    let allocation = cluster.allocation(&target.name).await?;
    let (pod, task) = find(&allocation, target)?;
    let has_ended = status_of(&allocation).tasks.iter().any(|it| it.name == task && it.state == TaskState::Terminated);
    ensure!(!has_ended, "task {task} has ended, so there is nothing to signal");
    let mut command = kubectl_exec(connection, &cluster, &pod, &task);
    let ended =
        command.args(["--", &shim_path(), "signal", signal]).stdin(Stdio::null()).output().context(NO_KUBECTL)?;
    let errors = String::from_utf8_lossy(&ended.stderr);
    match ended.status.code() {
        Some(0) => {
            output::show(format, &json!({"name": target.name, "pod": pod, "task": task, "signal": signal}), |page| {
                page.paragraph(format!("Sent {signal} to task {task}."));
            })
        }
        Some(UNKNOWN_VERB) => {
            bail!("pod {pod} is from a release that cannot do this; replace it with restart --new-pod")
        }
        _ => {
            let shims = errors.lines().find_map(|line| line.strip_prefix("cadenza-shim: "));
            bail!("cannot signal task {task}: {}", shims.unwrap_or(errors.trim()))
        }
    }
}

fn kubectl_exec(connection: &Connection, cluster: &Cluster, pod: &str, task: &str) -> Command {
    let mut command = Command::new("kubectl");
    command.arg("exec").args(connection.kubectl_flags());
    command.args([format!("--namespace={}", cluster.namespace), format!("--container={task}"), format!("pod/{pod}")]);
    command
}

/// The live pod, and the task that is meant.
fn find(allocation: &Allocation, target: &Target) -> Result<(String, String)> {
    let (status, name) = (status_of(allocation), &target.name);
    let is_live = status.pod.as_ref().is_some_and(|pod| !pod.ended);
    ensure!(
        is_live,
        "{name} is {} and has no running pod; `kubectl alloc status {name}` says why",
        allocation.phase_word()
    );
    let tasks = by_stage(allocation);
    let is_leader = |task: &str| declared(allocation).any(|(name, spec)| name == task && spec["leader"] == true);
    let found = match &target.task {
        Some(wanted) => tasks.iter().find(|(_, task)| task.name == *wanted),
        None => tasks
            .iter()
            .filter(|(role, _)| *role == Some(TaskRole::Main))
            .min_by_key(|(_, task)| !is_leader(&task.name)),
    };
    let Some((_, task)) = found else {
        let names: Vec<_> = tasks.iter().map(|(_, task)| task.name.as_str()).collect();
        let wanted = target.task.as_ref().map_or("main task".into(), |task| format!("task {task}"));
        bail!("the pod has no {wanted}; choose one with --task: {}", names.join(", "));
    };
    Ok((status.pod_name, task.name.clone()))
}
