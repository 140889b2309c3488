//! The reasons in a report, which the supervisor writes and the controller and the plugin act on. Pure.

use crate::base::open_enum;

open_enum! {
    /// What a task waits for, why it is being stopped, or why it ended.
    pub enum TaskReason {
        /// It waits for its stage.
        Stage,
        /// It waits for a task that its `after` names.
        After,
        /// Only its gates hold it back. The controller begins their wait when it sees this.
        Gates,
        /// It could start if its container, and those of its stage, were there.
        Container,
        /// It waits for the pod's first heartbeat.
        Heartbeat,
        /// Its process runs, and its `postStart` hook has yet to end.
        PostStartHook,
        /// Its `postStart` hook failed.
        PostStartHookError,
        /// It waits out its restart delay.
        RestartDelay,
        /// It is being stopped.
        Killing,
        /// It is being stopped, or has failed, because a check failed too often.
        Unhealthy,
        /// It exited with code 0, as it was meant to.
        Completed,
        /// It was stopped or skipped through no fault of its own.
        Stopped,
        /// It exited with another code than 0, or was meant to keep running.
        Error,
        /// It, or its whole container, ran out of memory.
        OOMKilled,
        /// Its command could not be started.
        StartFailed,
        /// Its shim stopped it at a deadline.
        Halted,
        /// It did not finish within its timeout.
        TimedOut,
        /// One of its gates failed or timed out.
        GateFailed,
        /// A task that its `after` names ended short of the awaited state.
        DependencyFailed,
        /// Its container died under it.
        ContainerDied,
        /// The pod ended before it reported how the task did. The controller writes this one.
        PodEnded,
    }
}

open_enum! {
    /// What happened to a task.
    pub enum TaskEventReason {
        /// Its process was spawned.
        Started,
        /// Its process ended.
        Exited,
        /// It will be started again.
        Restarting,
        /// It is being stopped because a check failed too often.
        Unhealthy,
        /// Its `preStop` hook failed or ran out of time. The stop goes on.
        FailedPreStopHook,
        /// It was sent a signal, by `onChange`.
        Signalled,
        /// It is being stopped for any other cause.
        Killing,
        /// It is over, with the outcome Succeeded.
        Succeeded,
        /// It is over, with the outcome Failed.
        Failed,
        /// It is over, with the outcome Killed.
        Killed,
        /// It is over, with the outcome Skipped.
        Skipped,
    }
}
