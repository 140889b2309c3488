//! The gates' bookkeeping: when each wait begins, when it ends, and what follows. `status.gates` is in the order of
//! the spec, the pod's gates first.

use super::Pass;
use crate::api::{Gate, GateState, GateStatus, Reason, ValidatedSpec};
use crate::base::{Millis, excerpt};
use crate::kstatus::GateResult;
use crate::protocol::{TaskReason, TaskState};

/// How long a new wait, or a new controller, allows for a watch to sync, before a deadline counts without it.
const SYNC_WAIT: Millis = Millis::seconds(30);

/// With the name of the task, or an empty one for the pod.
fn gates_of(spec: &ValidatedSpec) -> impl Iterator<Item = (&str, &Gate)> {
    let of_tasks = spec.tasks.iter().flat_map(|task| task.gates.iter().map(|gate| (task.plan.name.as_str(), gate)));
    spec.gates.iter().map(|gate| ("", gate)).chain(of_tasks)
}

impl GateStatus {
    pub(super) fn sentence(&self) -> String {
        if self.message.is_empty() { self.object.clone() } else { format!("{}: {}", self.object, self.message) }
    }
}

impl Pass<'_> {
    /// For a new revision. `is_undone` says that the running pod has it already, and so has passed some gates.
    pub(super) fn list_gates(&mut self, is_undone: bool) {
        let passed = self.status.directive.as_ref().map_or(&[][..], |directive| &directive.open_gates);
        let status = |(task, gate): (&str, &Gate)| {
            let is_open = is_undone && (task.is_empty() || passed.iter().any(|name| name == task));
            let namespace = gate.target.namespace.as_ref().map(|namespace| format!("{namespace}/"));
            let object = format!("{} {}{}", gate.target.kind, namespace.unwrap_or_default(), gate.target.name);
            GateStatus {
                task: task.to_owned(),
                object: excerpt(&object, usize::MAX),
                state: if is_open { GateState::Open } else { GateState::Pending },
                message: String::new(),
                started_at: None,
            }
        };
        self.status.gates = self.spec.into_iter().flat_map(gates_of).map(status).collect();
    }

    /// An open gate stays open.
    pub(super) fn reset_gates(&mut self, chosen: impl Fn(&GateStatus) -> bool) {
        for gate in self.status.gates.iter_mut().filter(|gate| gate.state != GateState::Open && chosen(gate)) {
            (gate.state, gate.started_at) = (GateState::Pending, None);
            gate.message.clear();
        }
    }

    pub(super) fn are_gates_open(&self, task: &str) -> bool {
        self.status.gates.iter().all(|gate| gate.task != task || gate.state == GateState::Open)
    }

    /// The first gate of `task` in that state, in a user's words.
    pub(super) fn describe_gate(&self, task: &str, state: GateState) -> Option<String> {
        self.status.gates.iter().find(|gate| gate.task == task && gate.state == state).map(GateStatus::sentence)
    }

    fn cancel_waits(&mut self, task: &str) {
        self.reset_gates(|gate| gate.task == task && gate.state == GateState::Waiting);
    }

    pub(super) fn advance_pod_gates(&mut self) {
        if !self.is_pod_due() {
            // An invalid edit must not cost a wait its start time.
            if self.spec.is_some() || self.seen.allocation.deleting {
                self.cancel_waits("");
            }
            return;
        }
        self.reset_gates(|gate| gate.task.is_empty() && gate.state == GateState::Failed);
        self.judge_gates("");
        if let Some(failure) = self.describe_gate("", GateState::Failed) {
            self.cancel_waits("");
            self.fail(Reason::GateFailed, &failure);
        }
    }

    /// An edit takes the old pod's gates with it. If no new pod is coming, nothing else would end their waits.
    fn fail_orphaned_gates(&mut self) {
        if self.pod_is_current() || self.live_record().is_none() || self.status.run.result.is_none() {
            return;
        }
        let directive = self.status.directive.get_or_insert_default();
        for task in self.status.tasks.iter().filter(|task| task.reason == TaskReason::Gates) {
            directive.failed_gates.entry(task.name.clone()).or_insert("its gates were replaced by an edit".into());
        }
    }

    pub(super) fn advance_task_gates(&mut self) {
        let Some(spec) = self.spec else { return };
        self.fail_orphaned_gates();
        let is_running = self.pod_is_current() && self.live_record().is_some() && !self.is_stopping();
        for task in spec.tasks.iter().filter(|task| !task.gates.is_empty()).map(|task| &task.plan.name) {
            let reported = self.status.tasks.iter().find(|it| it.name == *task && it.state == TaskState::Waiting);
            let has_begun = self.describe_gate(task, GateState::Waiting).is_some();
            if !is_running || !reported.is_some_and(|it| has_begun || it.reason == TaskReason::Gates) {
                self.cancel_waits(task);
                continue;
            }
            if self.describe_gate(task, GateState::Failed).is_none() {
                self.judge_gates(task);
            }
            let (failure, is_open) = (self.describe_gate(task, GateState::Failed), self.are_gates_open(task));
            let directive = self.status.directive.get_or_insert_default();
            if let Some(failure) = failure {
                directive.failed_gates.insert(task.clone(), failure);
                self.cancel_waits(task);
            } else if is_open && !directive.open_gates.contains(task) {
                directive.open_gates.push(task.clone());
            }
        }
    }

    fn judge_gates(&mut self, waiter: &str) {
        let now = self.now();
        for ((task, gate), status) in self.spec.into_iter().flat_map(gates_of).zip(&mut self.status.gates) {
            if task != waiter || status.state == GateState::Open {
                continue;
            }
            let started_at = *status.started_at.get_or_insert(now.wall);
            let gate_result = self.seen.gate_results.get(&gate.target);
            (status.state, status.message) = match gate_result.cloned() {
                Some(GateResult::Open(message)) => (GateState::Open, message),
                Some(GateResult::Failed(message)) => (GateState::Failed, message),
                Some(GateResult::Closed(message)) => (GateState::Waiting, message),
                None => (GateState::Waiting, std::mem::take(&mut status.message)),
            };
            if status.state != GateState::Waiting {
                continue;
            }
            let may_time_out = gate_result.is_some()
                || (self.deadlines.reached(self.memory.first_seen_at + SYNC_WAIT)
                    && self.deadlines.reached_wall(started_at.plus(SYNC_WAIT.duration())));
            match gate.timeout {
                Some(timeout) if may_time_out && self.deadlines.reached_wall(started_at.plus(timeout.duration())) => {
                    let last = if status.message.is_empty() { "it could not be read" } else { &status.message };
                    (status.state, status.message) = (GateState::Failed, format!("timed out after {timeout}: {last}"));
                }
                _ => self.wants.gates.push(gate.target.clone()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::api::{self, Phase};
    use crate::base::rest::Key;
    use crate::base::{Moment, Now};
    use crate::controller::allocation::decide::{Action, Decision, Memory, Snapshot, decide};
    use crate::controller::allocation::view::{AllocationView, FINALIZER, LeaseView, PodView};
    use crate::podspec::SupervisorConfig;
    use crate::protocol::{Report, TaskStatus};

    /// One Allocation, on a virtual clock, whose pods and Leases appear as soon as they are asked for.
    struct World {
        seen: Snapshot,
        memory: Memory,
    }

    fn job(timeout: &str) -> Value {
        json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "load", "timeout": timeout}])
    }

    fn spec(kind: &str, pod_gates: Value, task_gates: Value) -> Value {
        let task = json!({"name": "main", "image": "app", "command": ["app"], "waitFor": task_gates});
        json!({"type": kind, "waitFor": pod_gates, "tasks": [task]})
    }

    fn second(second: u64) -> Moment {
        Moment(0) + Millis::seconds(second)
    }

    impl World {
        fn new(spec: Value) -> Self {
            let object = json!({"metadata": {"name": "app", "uid": "uid", "finalizers": [FINALIZER]}, "spec": spec});
            let seen = Snapshot {
                namespace_terminating: false,
                access_fault: None,
                key: Key { namespace: "shop".into(), name: "app".into() },
                allocation: Arc::new(AllocationView::new(&serde_json::from_value(object).unwrap(), None)),
                pods: Vec::new(),
                leases: Vec::new(),
                deleted_pod: None,
                unreachable_nodes: Vec::new(),
                gate_results: Default::default(),
                images: Default::default(),
            };
            Self { seen, memory: Memory::default() }
        }

        fn edit(&mut self, spec: Value) {
            Arc::make_mut(&mut self.seen.allocation).spec = Arc::new(api::check("app", &spec));
        }

        fn judge(&mut self, gate_result: Option<GateResult>) {
            let gates = gates_of(self.seen.allocation.spec.as_ref().as_ref().unwrap());
            self.seen.gate_results =
                gates.filter_map(|(_, gate)| Some((gate.target.clone(), gate_result.clone()?))).collect();
        }

        fn report_task(&mut self, reason: &str) {
            let task = TaskStatus { name: "main".into(), reason: reason.into(), ..TaskStatus::default() };
            Arc::make_mut(&mut self.seen.leases[0]).report = Some(Report { tasks: vec![task], ..Report::default() });
        }

        fn settle_at(&mut self, time: u64) -> Decision {
            for _ in 0..10 {
                let decision =
                    decide(&self.seen, &mut self.memory, &SupervisorConfig::default(), Now::at(second(time)));
                match (&decision.status, decision.actions.first().cloned()) {
                    (Some(status), _) => Arc::make_mut(&mut self.seen.allocation).status = status.clone(),
                    (None, Some(Action::CreatePod(mut pod))) => {
                        pod.metadata.uid.clone_from(&pod.metadata.name);
                        self.seen.pods.push(Arc::new(PodView::new(&pod)));
                    }
                    (None, Some(Action::CreateLease(lease))) => self.seen.leases.push(Arc::new(LeaseView::new(&lease))),
                    (None, _) => return decision,
                }
            }
            panic!("the decisions never settle");
        }

        fn status(&self) -> &api::Status {
            &self.seen.allocation.status
        }

        fn gate(&self) -> (GateState, &str) {
            (self.status().gates[0].state, &self.status().gates[0].message)
        }
    }

    #[test]
    fn a_deadline_survives_a_restart_and_names_the_last_status() {
        let mut world = World::new(spec("Batch", job("2m"), json!([])));
        world.judge(Some(GateResult::closed("suspended")));
        assert_eq!(world.settle_at(10).wake_at, Some(second(130)));
        world.memory = Memory::default();
        assert_eq!(world.settle_at(129).wake_at, Some(second(130)));
        assert_eq!(world.settle_at(130).wants.gates, []);
        assert_eq!(world.status().phase, Phase::Failed);
        assert_eq!(world.status().message, "Job load: timed out after 2m: suspended");
    }

    #[test]
    fn a_new_controller_looks_at_the_object_before_it_enforces_a_past_deadline() {
        let mut world = World::new(spec("Batch", job("2m"), json!([])));
        world.judge(Some(GateResult::closed("suspended")));
        world.settle_at(0);
        world.memory = Memory::default();
        world.judge(None);
        world.settle_at(500);
        assert_eq!(world.gate(), (GateState::Waiting, "suspended"));
        world.judge(Some(GateResult::open("complete")));
        world.settle_at(501);
        assert_eq!(world.status().epoch, 1);
    }

    #[test]
    fn a_tasks_wait_begins_at_its_turn_and_allows_for_its_watch_to_sync() {
        let mut world = World::new(spec("Batch", json!([]), job("1s")));
        world.settle_at(0);
        world.report_task("After");
        assert_eq!(world.settle_at(100).wants.gates, []);
        world.report_task("Gates");
        assert_eq!(world.settle_at(200).wants.gates.len(), 1);
        world.settle_at(229);
        assert_eq!(world.gate().0, GateState::Waiting);
        world.settle_at(230);
        let failures = &world.status().directive.as_ref().unwrap().failed_gates;
        assert_eq!(failures["main"], "Job load: timed out after 1s: it could not be read");
    }

    #[test]
    fn a_service_whose_gate_times_out_waits_anew_after_its_reschedule_delay() {
        let mut world = World::new(spec("Service", job("1m"), json!([])));
        world.judge(Some(GateResult::closed("not found")));
        world.settle_at(0);
        assert_eq!(world.settle_at(60).wake_at, Some(second(65)));
        assert_eq!((world.status().phase, world.gate().0), (Phase::Pending, GateState::Failed));
        assert_eq!(world.settle_at(65).wake_at, Some(second(125)));
        assert_eq!(world.gate(), (GateState::Waiting, "not found"));
    }

    #[test]
    fn an_open_gate_stays_open_until_an_edit_whose_wait_spares_the_old_pod() {
        let mut world = World::new(spec("Service", job("1m"), json!([])));
        let is_stopping = |world: &World| world.status().directive.as_ref().unwrap().stop;
        world.judge(Some(GateResult::open("complete")));
        world.settle_at(0);
        world.judge(Some(GateResult::closed("not found")));
        assert_eq!(world.settle_at(100).wants.gates, []);
        assert_eq!(world.gate(), (GateState::Open, "complete"));

        let mut edited = spec("Service", job("1m"), json!([]));
        edited["tasks"][0]["image"] = "app:2".into();
        world.edit(edited);
        for (time, state) in [(101, GateState::Waiting), (161, GateState::Failed), (166, GateState::Waiting)] {
            world.settle_at(time);
            assert_eq!((world.gate().0, is_stopping(&world)), (state, false), "at {time}");
        }
        world.judge(Some(GateResult::open("complete")));
        world.settle_at(167);
        assert!(is_stopping(&world));
    }
}
