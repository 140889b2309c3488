//! The reasons in a status, which programs act on. Pure.

use crate::base::open_enum;

open_enum! {
    /// Why an Allocation is in its phase, what a set or a schedule is doing, or why a condition has its status.
    pub enum Reason {
        // Before there is a pod.
        /// The spec does not pass validation.
        InvalidSpec,
        /// A gate of the pod or of a task is closed.
        WaitingForGates,
        /// A gate of the pod has failed or timed out.
        GateFailed,
        /// A registry has yet to say what an image runs.
        LookingUpImage,
        /// A registry could not say what an image runs.
        ImageLookupFailed,
        /// A pod of this name that belongs to none of its epochs may still be running.
        WaitingForPredecessor,
        /// The next pod waits out its reschedule delay.
        Rescheduling,
        /// The namespace is being deleted, so no pod is made.
        NamespaceTerminating,
        /// The API server finds the pod invalid.
        InvalidPod,
        /// A quota, Pod Security or a webhook denies the pod.
        PodRefused,
        /// A quota or a policy denies the pod's Lease.
        LeaseRefused,
        /// Someone else's object has the name of the pod or its Lease.
        NameTaken,
        /// Admission takes a part that Cadenza needs out of the pod.
        PodAltered,
        /// A request to create the pod or its Lease met a timeout or a server's error.
        CreateFailed,

        // On the way to Ready.
        /// The pod is being made or is starting, and nothing is known to be wrong.
        Starting,
        /// Another controller's scheduling gate is on the pod.
        SchedulingGated,
        /// The scheduler finds no node for the pod.
        Unschedulable,
        /// The kubelet is slow to mount the pod's volumes or set up its network.
        PodNotStarted,
        /// The pod's disk is still attached to the node of a fenced pod.
        WaitingForDisk,
        /// The kubelet cannot pull a container's image.
        ImagePull,
        /// A container cannot start, or keeps ending.
        ContainerError,
        /// A prestart task is running.
        Prestart,
        /// A task waits for another that its `after` names.
        WaitingForTask,
        /// A check has no result yet.
        CheckPending,
        /// A check fails.
        CheckFailing,
        /// A task is being stopped for a restart, or waits out its restart delay.
        TaskRestarting,
        /// A container that is not a task, or a readiness gate, keeps the pod from being Ready.
        PodNotReady,
        /// The tasks are ready, and the kubelet says so too.
        Ready,
        /// A Service's tasks or pods keep failing.
        CrashLoop,
        /// A Service has not become Ready within its progress deadline.
        ProgressDeadlineExceeded,

        // Out of touch with the pod.
        /// A silent pod may be running on the word of witnesses that cannot be heard.
        WaitingForWitnesses,
        /// The pod's Role or RoleBinding cannot be written.
        GrantFailed,
        /// The supervisor runs, but has never reported.
        NoReport,
        /// A pod with no heartbeats has news and does not report it, or has lost its token.
        ReportsStopped,
        /// The node of a pod with no heartbeats is unreachable, so the pod cannot be replaced.
        NodeUnreachable,
        /// A pod with no heartbeats is gone from the API, and may run until its grace period is over.
        PodVanished,
        /// No heartbeat has come for `stopAfter`.
        HeartbeatLate,

        // Ending, or ended. All but the first are also an `EndReason`.
        /// The pod is stopping its tasks of its own accord.
        Ending,
        /// The tasks have done their work.
        Complete,
        /// A task failed, or the pod brought its end on itself.
        TaskFailed,
        /// `spec.stop` is true.
        Stopped,
        /// An edit of the spec needs a new pod.
        Edited,
        /// The restart annotation asks for a new pod.
        RestartRequested,
        /// The Allocation was deleted.
        Deleted,
        /// The cluster evicted the pod.
        Evicted,
        /// Someone deleted the pod.
        PodDeleted,
        /// The pod's containers ended before its tasks had, as when a node restarts.
        Disrupted,
        /// The pod's node never started it.
        NeverStarted,
        /// The pod's heartbeats stopped.
        HeartbeatLost,

        // The steps of a set. It also has InvalidSpec, ImageLookupFailed, NameTaken, Ready, ProgressDeadlineExceeded
        // and Deleted.
        /// A new revision's `runOnce` tasks are running, or its images are being tried.
        Proving,
        /// That has failed, or is stuck, so no replica gets the revision.
        ProofFailed,
        /// The canaries are getting a new revision.
        Canary,
        /// The canaries are available, and the rest wait for a promotion.
        AwaitingPromotion,
        /// The replicas are getting a new revision.
        RollingOut,
        /// The replicas are getting new pods, on request.
        Restarting,
        /// `update.paused` holds a rollout back.
        Paused,
        /// The replicas are going back to the stable revision.
        Reverting,
        /// The replicas are back at the stable revision, until the template changes.
        Reverted,
        /// Replicas are being added or removed.
        Scaling,
        /// Every replica is up to date, and one is not ready.
        ReplicaNotReady,
        /// A replica has failed for good, or has stalled.
        ReplicaFailed,
        /// A quota or a policy keeps refusing a replica, a claim or a revision.
        Refused,

        // What a schedule is doing. It also has InvalidSpec, Running and Deleted.
        /// It waits for its next time.
        Scheduled,
        /// `spec.suspend` is true.
        Suspended,
        /// A run is due, and waits for an earlier one to end.
        WaitingForRun,
        /// A run is due, and the API server does not take its Allocation.
        RunRefused,
        /// The controller's clock is well behind a time that has already had its turn.
        ClockBehind,

        // A condition that is false has the phase for its reason. Complete and Stopped are above.
        /// The phase is Pending.
        Pending,
        /// The phase is Running.
        Running,
        /// The phase is Stopping.
        Stopping,
        /// The phase is Failed.
        Failed,
        /// The phase is Lost.
        Lost,
    }
}
