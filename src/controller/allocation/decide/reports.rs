//! The pod's report: what it says, whether that is still true, and why not.
//!
//! A pod with no heartbeats writes only when it has news, so silence alone means nothing. It has stopped reporting once
//! it has owed a report for [`REPORT_WAIT`], or if its ServiceAccount has been deleted.

use super::context::{Context, Recorded, is_heartbeat_late, live_record};
use super::decision::Action;
use super::effects::Effects;
use super::launch;
use super::memory::{NewsMemory, Timer};
use super::refusal::Refusals;
use super::snapshot::AccessFault;
use crate::api::{Heartbeat, HeartbeatState, PodRecord, Reason, RestartState, RestartStatus, Status};
use crate::base::{Deadlines, Millis};
use crate::controller::allocation::view::{ExitReason, LeaseView, PodView};
use crate::protocol::{CheckState, Directive, Report, TaskReason, TaskState, TaskStatus};

const REPORT_WAIT: Millis = Millis::seconds(30);
/// The API server goes on accepting a void token for 10 s.
const TOKEN_CACHE_WAIT: Millis = Millis::seconds(15);
/// Reports echo `directive.newLease`. With this suffix it asks a pod to prove that it can still read and write.
const PING: &str = "/ping";
const NEW_POD: &str = "ask for a new pod with the annotation cadenza.dev/restart=id=ID,scope=new-pod";
const UNKNOWN: &str = "unknown, since the pod has stopped reporting";

/// Whether a pod with no heartbeats has stopped reporting.
#[derive(Clone, Copy, PartialEq)]
pub enum Reporting {
    /// Nothing says that it has.
    Current,
    Stopped,
}

/// Copies the reported state of each task. A report cannot add a task that the pod is not known to have.
pub fn copy_tasks(ctx: &Context, tasks: &mut [TaskStatus]) {
    let Some(report) = ctx.recorded.report else { return };
    for task in tasks {
        if let Some(reported) = report.tasks.iter().find(|reported| reported.name == task.name) {
            task.clone_from(reported);
        }
        // Only the kubelet knows why a whole container died.
        if task.reason == TaskReason::ContainerDied
            && let Some(pod) = ctx.recorded.pod
            && pod.container_exits.get(&task.name).is_some_and(|exit| exit.reason == ExitReason::OOMKilled)
        {
            task.reason = TaskReason::OOMKilled;
        }
    }
}

/// Replaces a deleted Lease that only carried reports. One that carried heartbeats is never replaced.
///
/// The pod writes only when it has news, and its gates wait on its report, so the directive asks for that again.
pub fn replace_lost_lease(
    ctx: &Context,
    record: &PodRecord,
    pod: &PodView,
    new_lease: &mut String,
    refusals: &mut Refusals,
    deadlines: &mut Deadlines,
) -> Effects {
    if let Some(lease) = ctx.recorded.lease
        && lease.meta.uid != record.lease_uid
        && new_lease.strip_suffix(PING) != Some(&lease.meta.uid)
    {
        new_lease.clone_from(&lease.meta.uid);
    }
    let is_name_taken = ctx.seen.leases.iter().any(|lease| lease.meta.name == ctx.stored.pod_name);
    if is_name_taken || record.disconnect.is_some() || ctx.deleting || pod.meta.deleting {
        return Effects::default();
    }
    let (may_create, mut effects) = refusals.may_create(ctx, deadlines);
    if may_create {
        effects.actions.push(Action::CreateLease(launch::new_lease(ctx.identity(ctx.stored.epoch), &record.uid, None)));
    }
    effects
}

/// Whether the pod has ever reported, perhaps on a Lease that is gone.
pub fn has_reported(ctx: &Context, tasks: &[TaskStatus]) -> bool {
    ctx.recorded.report.is_some() || tasks.iter().any(|task| !task.events.is_empty())
}

/// Whether the pod renews its Lease. One with `disconnect` begins only when its first task is about to start.
pub fn has_heartbeats(heartbeat: &Option<Heartbeat>) -> bool {
    heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.state != HeartbeatState::Pending)
}

/// Says why a pod's first report has not come, once that is known or overdue.
pub fn await_first(ctx: &Context, pod: &PodView, unreported: &mut Timer, deadlines: &mut Deadlines) -> Effects {
    if let Some(AccessFault::GrantFailed(why)) = &ctx.seen.access_fault {
        Effects::blocked(Reason::GrantFailed, format!("the pod cannot report: {why}"))
    } else if pod.supervisor_started && unreported.has_lasted(REPORT_WAIT, deadlines) {
        let message = format!("the pod has sent no report that can be read; {}", why_no_access(ctx));
        Effects::blocked(Reason::NoReport, message)
    } else {
        Effects::default()
    }
}

/// Says so if a pod with no heartbeats has stopped reporting.
pub fn await_news(
    ctx: &Context,
    pod: &PodView,
    restart: &Option<RestartStatus>,
    directive: &mut Directive,
    memory: &mut NewsMemory,
    deadlines: &mut Deadlines,
) -> Option<Effects> {
    let lease = ctx.recorded.lease?;
    if ctx.recorded.is_stopping(directive) || ctx.is_unreachable(pod) {
        return None;
    }
    let is_void = has_void_token(ctx, lease, &mut directive.new_lease, &mut memory.account_deleted, deadlines);
    let mut is_overdue = false;
    if lease.report.as_ref().is_none_or(|report| is_outdated(report, pod, restart, directive)) {
        // Any write to the Lease begins the wait afresh.
        memory.outdated.take_if(|(version, _)| *version != lease.meta.resource_version);
        let (_, timer) = memory.outdated.get_or_insert_with(|| (lease.meta.resource_version.clone(), Timer::default()));
        is_overdue = timer.has_lasted(REPORT_WAIT, deadlines);
    } else {
        memory.outdated = None;
    }
    if !is_void && !is_overdue {
        return None;
    }
    let message = format!("the pod has stopped reporting, and gets no gates or requests; {}", why_no_access(ctx));
    Some(Effects::blocked(Reason::ReportsStopped, message))
}

/// Whether the pod's ServiceAccount was deleted and the pod has not answered a ping since, which this sends.
///
/// The kubelet renews a token within the hour, and the pod then answers.
fn has_void_token(
    ctx: &Context,
    lease: &LeaseView,
    new_lease: &mut String,
    account_deleted: &mut Timer,
    deadlines: &mut Deadlines,
) -> bool {
    if ctx.seen.access_fault != Some(AccessFault::AccountDeleted) {
        return false;
    }
    let ping = format!("{}{PING}", lease.meta.uid);
    if lease.report.as_ref().is_some_and(|report| report.new_lease == ping) {
        return false;
    }
    if account_deleted.has_lasted(TOKEN_CACHE_WAIT, deadlines) {
        *new_lease = ping;
    }
    true
}

/// Whether the kubelet's probe gets another answer than the report has, or a directive is still unanswered.
fn is_outdated(report: &Report, pod: &PodView, restart: &Option<RestartStatus>, directive: &Directive) -> bool {
    let is_settled = |task: &String| directive.open_gates.contains(task) || directive.failed_gates.contains_key(task);
    (pod.supervisor_started && pod.supervisor_ready != report.ready)
        || restart.as_ref().is_some_and(|request| request.state == RestartState::Pending)
        || report.tasks.iter().any(|task| task.reason == TaskReason::Gates && is_settled(&task.name))
}

/// Why the pod cannot use the API, as far as is known, and the remedy.
pub fn why_no_access(ctx: &Context) -> String {
    let account = ctx.stored.pod.as_ref().map_or("", |record| &record.service_account);
    match &ctx.seen.access_fault {
        Some(AccessFault::AccountDeleted) => format!(
            "its ServiceAccount {account} was deleted, which voided its token. Once the account exists again, {NEW_POD}"
        ),
        Some(AccessFault::GrantFailed(why)) => why.clone(),
        None => "it needs egress to the API server, and the log of its container cadenza says what fails".into(),
    }
}

/// Whether a live pod is silent or out of reach, so that its last report may no longer be true.
pub fn is_stale(ctx: &Context, status: &Status, recorded: Recorded, reporting: Reporting) -> bool {
    let is_out_of_reach = !has_heartbeats(&status.heartbeat) && recorded.pod.is_none_or(|pod| ctx.is_unreachable(pod));
    live_record(status).is_some() && (reporting == Reporting::Stopped || is_heartbeat_late(status) || is_out_of_reach)
}

/// Keeps what a silent pod last said from reading as the present.
pub fn mark_stale(tasks: &mut [TaskStatus]) {
    for task in tasks.iter_mut().filter(|task| task.state == TaskState::Running) {
        task.message = "as last reported; the pod has stopped reporting".into();
        for check in &mut task.checks {
            (check.state, check.reason, check.output) = (CheckState::Pending, UNKNOWN.into(), String::new());
        }
    }
}
