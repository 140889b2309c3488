//! The gates' bookkeeping: when each wait begins, when it ends, and what follows. `status.gates` is in the order of
//! the spec, the pod's gates first.

use super::context::{Context, PodState};
use super::reschedule;
use crate::api::{Gate, GateState, GateStatus, Reason, RunStatus, Target, ValidatedSpec};
use crate::base::{Deadlines, Millis, excerpt};
use crate::kstatus::GateResult;
use crate::protocol::{Directive, TaskReason, TaskState, TaskStatus};

/// What stands for a task's name in a gate that holds back the whole pod.
pub const POD: &str = "";
/// How long a new wait, or a new controller, allows for a watch to sync, before a deadline counts without it.
const SYNC_WAIT: Millis = Millis::seconds(30);

/// Every gate of the spec, with the name of its task or [`POD`].
fn gates_of(spec: &ValidatedSpec) -> impl Iterator<Item = (&str, &Gate)> {
    let of_tasks = spec.tasks.iter().flat_map(|task| task.gates.iter().map(|gate| (task.plan.name.as_str(), gate)));
    spec.gates.iter().map(|gate| (POD, gate)).chain(of_tasks)
}

/// The gates of a new revision, all Pending.
pub fn list(spec: &ValidatedSpec) -> Vec<GateStatus> {
    let pending = |(task, gate): (&str, &Gate)| {
        let namespace = gate.target.namespace.as_ref().map(|namespace| format!("{namespace}/"));
        let object = format!("{} {}{}", gate.target.kind, namespace.unwrap_or_default(), gate.target.name);
        GateStatus {
            task: task.to_owned(),
            object: excerpt(&object, usize::MAX),
            state: GateState::Pending,
            message: String::new(),
            started_at: None,
        }
    };
    gates_of(spec).map(pending).collect()
}

/// Opens the gates that the live pod has passed already.
pub fn open_those_passed(ctx: &Context, gates: &mut [GateStatus]) {
    let passed = ctx.stored.directive.as_ref().map_or(&[][..], |directive| &directive.open_gates);
    for gate in gates.iter_mut().filter(|gate| gate.task == POD || passed.contains(&gate.task)) {
        gate.state = GateState::Open;
    }
}

/// Makes the chosen gates Pending again, but for those that are open. An open gate stays open.
pub fn reset(gates: &mut [GateStatus], is_chosen: impl Fn(&GateStatus) -> bool) {
    for gate in gates.iter_mut().filter(|gate| gate.state != GateState::Open && is_chosen(gate)) {
        (gate.state, gate.started_at) = (GateState::Pending, None);
        gate.message.clear();
    }
}

fn cancel_waits(gates: &mut [GateStatus], task: &str) {
    reset(gates, |gate| gate.task == task && gate.state == GateState::Waiting);
}

pub fn are_open(gates: &[GateStatus], task: &str) -> bool {
    gates.iter().all(|gate| gate.task != task || gate.state == GateState::Open)
}

/// The first gate of `task` in that state.
pub fn find<'a>(gates: &'a [GateStatus], task: &str, state: GateState) -> Option<&'a GateStatus> {
    gates.iter().find(|gate| gate.task == task && gate.state == state)
}

/// A gate in a user's words.
pub fn describe(gate: &GateStatus) -> String {
    if gate.message.is_empty() { gate.object.clone() } else { format!("{}: {}", gate.object, gate.message) }
}

/// Names the object in the message of each task that waits for a gate. The pod does not know which it is.
pub fn describe_waits(gates: &[GateStatus], tasks: &mut [TaskStatus]) {
    for task in tasks.iter_mut().filter(|task| task.reason == TaskReason::Gates) {
        if let Some(gate) = find(gates, &task.name, GateState::Waiting) {
            task.message = format!("waits for {}", describe(gate));
        }
    }
}

/// Waits for the pod's gates while a pod is due, and returns what to watch. A failure spends a reschedule attempt.
pub fn advance_for_pod(
    ctx: &Context,
    gates: &mut [GateStatus],
    run: &mut RunStatus,
    deadlines: &mut Deadlines,
) -> Vec<Target> {
    let Some(spec) = ctx.spec else {
        // An invalid edit must not cost a wait its start time.
        if ctx.deleting {
            cancel_waits(gates, POD);
        }
        return Vec::new();
    };
    if !reschedule::is_pod_due(ctx, run, deadlines) {
        cancel_waits(gates, POD);
        return Vec::new();
    }
    reset(gates, |gate| gate.task == POD && gate.state == GateState::Failed);
    let watched = evaluate(ctx, spec, POD, gates, deadlines);
    if let Some(failure) = find(gates, POD, GateState::Failed).map(describe) {
        cancel_waits(gates, POD);
        reschedule::spend_attempt(ctx, spec.reschedule, Reason::GateFailed, &failure, run);
    }
    watched
}

/// Waits for the gates of each task whose turn has come, tells the pod the results, and returns what to watch.
pub fn advance_for_tasks(
    ctx: &Context,
    pod: PodState,
    run: &RunStatus,
    tasks: &[TaskStatus],
    gates: &mut [GateStatus],
    directive: &mut Option<Directive>,
    deadlines: &mut Deadlines,
) -> Vec<Target> {
    let mut watched = Vec::new();
    let Some(spec) = ctx.spec else { return watched };
    let is_current = ctx.pod_is_current(run);
    // An edit takes the old pod's gates with it. If no new pod is coming, nothing else would end their waits.
    if !is_current && pod != PodState::Over && run.result.is_some() {
        let failed = &mut directive.get_or_insert_default().failed_gates;
        for task in tasks.iter().filter(|task| task.reason == TaskReason::Gates) {
            failed.entry(task.name.clone()).or_insert("its gates were replaced by an edit".into());
        }
    }
    for name in spec.tasks.iter().filter(|task| !task.gates.is_empty()).map(|task| &task.plan.name) {
        let waiting = tasks.iter().find(|task| task.name == *name && task.state == TaskState::Waiting);
        let has_begun = find(gates, name, GateState::Waiting).is_some();
        let is_its_turn = waiting.is_some_and(|task| has_begun || task.reason == TaskReason::Gates);
        if !is_current || pod != PodState::Active || !is_its_turn {
            cancel_waits(gates, name);
            continue;
        }
        if find(gates, name, GateState::Failed).is_none() {
            watched.extend(evaluate(ctx, spec, name, gates, deadlines));
        }
        let directive = directive.get_or_insert_default();
        if let Some(gate) = find(gates, name, GateState::Failed) {
            directive.failed_gates.insert(name.clone(), describe(gate));
            cancel_waits(gates, name);
        } else if are_open(gates, name) && !directive.open_gates.contains(name) {
            directive.open_gates.push(name.clone());
        }
    }
    watched
}

/// Brings the gates of one task, or of the pod, up to date, and returns the objects that are still awaited.
fn evaluate(
    ctx: &Context,
    spec: &ValidatedSpec,
    waiter: &str,
    gates: &mut [GateStatus],
    deadlines: &mut Deadlines,
) -> Vec<Target> {
    let mut awaited = Vec::new();
    for ((task, gate), status) in gates_of(spec).zip(gates) {
        if task != waiter || status.state == GateState::Open {
            continue;
        }
        let started_at = *status.started_at.get_or_insert(ctx.now.wall);
        let result = ctx.seen.gate_results.get(&gate.target);
        (status.state, status.message) = match result.cloned() {
            Some(GateResult::Open(message)) => (GateState::Open, message),
            Some(GateResult::Failed(message)) => (GateState::Failed, message),
            Some(GateResult::Closed(message)) => (GateState::Waiting, message),
            None => (GateState::Waiting, std::mem::take(&mut status.message)),
        };
        if status.state != GateState::Waiting {
            continue;
        }
        let may_time_out = result.is_some()
            || (deadlines.reached(ctx.first_seen_at + SYNC_WAIT)
                && deadlines.reached_wall(started_at.plus(SYNC_WAIT.duration())));
        match gate.timeout {
            Some(timeout) if may_time_out && deadlines.reached_wall(started_at.plus(timeout.duration())) => {
                let last = if status.message.is_empty() { "it could not be read" } else { &status.message };
                (status.state, status.message) = (GateState::Failed, format!("timed out after {timeout}: {last}"));
            }
            _ => awaited.push(gate.target.clone()),
        }
    }
    awaited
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
                witnesses: Default::default(),
                outage_ended_at: None,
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
