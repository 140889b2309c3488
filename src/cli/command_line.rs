//! The command line of `kubectl alloc`: its verbs, and the flags that they all take.

use clap::{Parser, Subcommand};

use super::connection::Connection;
use super::output::Format;
use super::{convert, exec, logs, patch, plan, restart, rollout, status, timeline, trigger, validate, wait};

/// Inspect and control Cadenza Allocations, AllocationSets and CronAllocations
#[derive(Parser)]
#[command(name = "kubectl-alloc", bin_name = "kubectl alloc", version, max_term_width = 100)]
pub struct CommandLine {
    #[command(subcommand)]
    pub verb: Verb,
    /// Print data, not a page for people
    #[arg(short, long, global = true, value_name = "FORMAT", display_order = 100)]
    pub output: Option<Format>,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Show what holds an Allocation, a set or a schedule up, and its tasks, replicas or runs
    Status(status::Args),
    /// Print the logs of all tasks, merged in time order
    Logs(logs::Args),
    /// Chart when each task waited, ran and stopped
    Timeline(timeline::Args),
    /// Wait until Allocations or sets are ready, complete, stopped or deleted
    Wait(wait::Args),
    /// Run a command in a task's container
    Exec(exec::ExecArgs),
    /// Send a signal to a task, whatever its image has
    Signal(exec::SignalArgs),
    /// Restart the running tasks, one task, all tasks, or the whole pod
    Restart(restart::Args),
    /// Stop the tasks in order, and keep the Allocation
    Stop(patch::Args),
    /// Run a stopped Allocation anew
    Start(patch::Args),
    /// Follow and steer the rollouts of an AllocationSet
    #[command(subcommand)]
    Rollout(rollout::Verb),
    /// Ask a CronAllocation for a run now, under its concurrency policy
    Trigger(trigger::Args),
    /// Check manifests, with no cluster
    Validate(validate::Files),
    /// Show the start and stop order, or with -o the pod, with no cluster
    Plan(plan::Args),
    /// Turn Deployments, StatefulSets, Jobs, CronJobs, Pods and Nomad jobs into Cadenza's kinds, with no cluster
    ///
    /// It exits 0 if the result is faithful, 1 if something is left to do, and 2 for a file that it refuses.
    Convert(convert::Args),
    /// Print the script that lets kubectl complete this plugin's words
    ///
    /// Save it as an executable file named kubectl_complete-alloc, in a folder on your PATH.
    Completion,
    /// Print the plugin's version
    Version,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_flags_clash() {
        CommandLine::command().debug_assert();
    }
}
