//! Whether the pod's last report is still true, and why not.
//!
//! A pod with no heartbeats writes only when it has news, so silence alone means nothing. It has stopped reporting if
//! it stays silent when it is known to have news, or if it has lost its access to the API.

use super::{AccessFault, Action, Pass, launch};
use crate::api::{HeartbeatState, PodRecord, Reason, RestartState};
use crate::base::Millis;
use crate::controller::allocation::view::{LeaseView, PodView};
use crate::protocol::{CheckState, Report, TaskReason, TaskState};

const REPORT_WAIT: Millis = Millis::seconds(30);
/// The API server goes on accepting a void token for 10 s.
const TOKEN_CACHE_WAIT: Millis = Millis::seconds(15);
/// Reports echo `directive.newLease`. With this suffix it asks a pod to prove that it can still read and write.
const PING: &str = "/ping";
const NEW_POD: &str = "ask for a new pod with the annotation cadenza.dev/restart=id=ID,scope=new-pod";
const UNKNOWN: &str = "unknown, since the pod has stopped reporting";

impl Pass<'_> {
    pub(super) fn expect_reports(&mut self, record: &PodRecord, pod: &PodView) {
        self.replace_lost_lease(record, pod);
        let has_reported = self.report().is_some() || self.status.tasks.iter().any(|task| !task.events.is_empty());
        if !has_reported {
            if let Some(AccessFault::GrantFailed(why)) = &self.seen.access_fault {
                self.hold_up(Reason::GrantFailed, format!("the pod cannot report: {why}"));
            } else if pod.supervisor_started && self.has_lasted(|pod| &mut pod.unreported_at, REPORT_WAIT) {
                self.hold_up(
                    Reason::NoReport,
                    format!("the pod has sent no report that can be read; {}", self.why_no_access()),
                );
            }
        } else if !self.has_heartbeats() && !self.is_stopping() && !self.is_unreachable(pod) {
            let Some(lease) = self.recorded_lease() else { return };
            let (is_void, is_overdue) = (self.has_void_token(lease), self.owes_a_report(lease, pod));
            if is_void || is_overdue {
                let message =
                    format!("the pod has stopped reporting, and gets no gates or requests; {}", self.why_no_access());
                self.silence = Some(message.clone());
                self.hold_up(Reason::ReportsStopped, message);
            }
        }
    }

    /// A pod with `disconnect` begins to renew only when its first task is about to start.
    fn has_heartbeats(&self) -> bool {
        self.status.heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.state != HeartbeatState::Pending)
    }

    /// Why the pod cannot use the API, as far as is known, and the remedy.
    pub(super) fn why_no_access(&self) -> String {
        let account = self.status.pod.as_ref().map_or("", |record| &record.service_account);
        match &self.seen.access_fault {
            Some(AccessFault::AccountDeleted) => format!(
                "its ServiceAccount {account} was deleted, which voided its token. Once the account exists again, {NEW_POD}"
            ),
            Some(AccessFault::GrantFailed(why)) => why.clone(),
            None => "it needs egress to the API server, and the log of its container cadenza says what fails".into(),
        }
    }

    /// The pod writes only when it has news, and its gates wait on its report, so a new Lease must ask for that again.
    fn replace_lost_lease(&mut self, record: &PodRecord, pod: &PodView) {
        let is_taken = self.seen.leases.iter().any(|lease| lease.meta.name == self.status.pod_name);
        let is_mailbox = record.disconnect.is_none() && !self.seen.allocation.deleting && !pod.meta.deleting;
        if is_mailbox && !is_taken && self.may_create() {
            let lease = launch::lease(self.identity(self.status.epoch), &record.uid, None);
            self.actions.push(Action::CreateLease(lease));
        }
        if let Some(lease) = self.recorded_lease().filter(|lease| lease.meta.uid != record.lease_uid) {
            let directive = self.status.directive.get_or_insert_default();
            if directive.new_lease.strip_suffix(PING) != Some(&lease.meta.uid) {
                directive.new_lease.clone_from(&lease.meta.uid);
            }
        }
    }

    /// The kubelet renews a token within the hour, and the pod then answers the ping.
    fn has_void_token(&mut self, lease: &LeaseView) -> bool {
        let ping = format!("{}{PING}", lease.meta.uid);
        let has_answered = lease.report.as_ref().is_some_and(|report| report.new_lease == ping);
        if self.seen.access_fault != Some(AccessFault::AccountDeleted) || has_answered {
            return false;
        }
        if self.has_lasted(|pod| &mut pod.account_deleted_at, TOKEN_CACHE_WAIT) {
            self.status.directive.get_or_insert_default().new_lease = ping;
        }
        true
    }

    /// Whether the Lease has stood still for too long while the pod had something to say.
    fn owes_a_report(&mut self, lease: &LeaseView, pod: &PodView) -> bool {
        let has_news = lease.report.as_ref().is_none_or(|report| self.is_outdated(report, pod));
        let (now, doubted) = (self.now().moment, &mut self.memory.pod.doubted_report);
        doubted.take_if(|(version, _)| !has_news || *version != lease.meta.version);
        if !has_news {
            return false;
        }
        let since = doubted.get_or_insert_with(|| (lease.meta.version.clone(), now)).1;
        self.deadlines.reached(since + REPORT_WAIT)
    }

    /// Whether the kubelet's probe gets another answer than the report has, or a directive is still unanswered.
    fn is_outdated(&self, report: &Report, pod: &PodView) -> bool {
        let Some(directive) = &self.status.directive else { return false };
        let is_settled =
            |task: &String| directive.open_gates.contains(task) || directive.failed_gates.contains_key(task);
        (pod.supervisor_started && pod.supervisor_ready != report.ready)
            || self.status.restart.as_ref().is_some_and(|request| request.state == RestartState::Pending)
            || report.tasks.iter().any(|task| task.reason == TaskReason::Gates && is_settled(&task.name))
    }

    /// Keeps what a silent pod last said from reading as the present.
    pub(super) fn mark_stale_facts(&mut self) {
        let is_late = self.status.heartbeat.as_ref().is_some_and(|it| it.state == HeartbeatState::Late);
        let is_out_of_reach = !self.has_heartbeats() && self.recorded_pod().is_none_or(|it| self.is_unreachable(it));
        if self.live_record().is_none() || !(self.silence.is_some() || is_late || is_out_of_reach) {
            return;
        }
        for task in self.status.tasks.iter_mut().filter(|task| task.state == TaskState::Running) {
            task.message = "as last reported; the pod has stopped reporting".into();
            for check in &mut task.checks {
                (check.state, check.reason, check.output) = (CheckState::Pending, UNKNOWN.into(), String::new());
            }
        }
    }
}
