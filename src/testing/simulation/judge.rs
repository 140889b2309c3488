//! The five invariants, judged from the spec and from what processes did. No supervisor's word counts.

use super::World;
use super::api_server::Owner;
use super::kubelet::Sandbox;
use super::world::{NEIGHBOUR, SUBJECT};
use crate::api::{Phase, RestartState, Status, ValidatedSpec};
use crate::base::Millis;
use crate::controller::pure::AllocationView;
use crate::protocol::{AllocationType, Milestone, RestartRequest, TaskRole};

/// Longer than every wait that a drawn spec can cause, all in a row.
const CONVERGENCE_LIMIT: Millis = Millis::seconds(400);
const QUIET_SPELL: Millis = Millis::seconds(12);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Invariant {
    Order,
    Once,
    AtMostOne,
    Convergence,
    Containment,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub invariant: Invariant,
    pub what: String,
}

/// What one task's processes have done in one pod.
#[derive(Default)]
pub struct Record {
    pub starts: usize,
    is_running: bool,
    /// Its last run ended by itself with 0.
    has_succeeded: bool,
    pub was_healthy: bool,
    /// Its container died with a run ordered, so nobody can know how far that got.
    is_in_doubt: bool,
    finishes: usize,
    /// The IDs of the requests to restart all tasks that have reached the pod.
    replays: Vec<String>,
}

impl Record {
    pub fn note_exit(&mut self, has_succeeded: bool) {
        (self.is_running, self.has_succeeded) = (false, has_succeeded);
        self.finishes += usize::from(has_succeeded);
    }

    /// A shim that dies counts as one failed run, whatever result it held.
    pub fn note_container_death(&mut self, is_run_ordered: bool) {
        self.is_running = false;
        self.is_in_doubt = true;
        self.finishes -= usize::from(is_run_ordered && self.has_succeeded && self.finishes > 0);
    }

    pub fn note_request(&mut self, request: &RestartRequest) {
        if request.all_tasks && !self.replays.contains(&request.id) {
            self.replays.push(request.id.clone());
        }
    }

    fn has_started(&self) -> bool {
        self.starts > 0 || self.is_in_doubt
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Sandbox {
    fn records(&self) -> impl Iterator<Item = (TaskRole, &Record)> {
        self.spec().tasks.iter().zip(&self.containers).map(|(task, container)| (task.plan.role, &container.record))
    }

    fn all(&self, role: TaskRole, holds: impl Fn(&Record) -> bool) -> bool {
        self.records().all(|(its_role, record)| its_role != role || holds(record))
    }

    pub fn runs_anything(&self) -> bool {
        self.containers.iter().any(|container| container.record.is_running)
    }

    /// The one exception that the contract makes.
    fn may_overlap(&self) -> bool {
        self.was_forced && self.spec().disconnect.is_none()
    }

    fn check_stage(&self, role: TaskRole) -> Result<(), String> {
        if role == TaskRole::Poststop {
            return require(
                self.records().all(|(role, it)| role == TaskRole::Poststop || !it.is_running),
                "before the rest had ended",
            );
        }
        require(self.all(TaskRole::Poststop, |it| it.starts == 0), "after a poststop")?;
        match role {
            TaskRole::Prestart => require(self.all(TaskRole::Main, |it| !it.is_running), "beside a main task"),
            TaskRole::Main => {
                require(self.all(TaskRole::Prestart, |it| it.has_succeeded), "before the prestarts had succeeded")?;
                require(self.all(TaskRole::PrestartSidecar, Record::has_started), "before a prestart sidecar")
            }
            TaskRole::Poststart | TaskRole::PoststartSidecar => {
                require(self.all(TaskRole::Main, Record::has_started), "before a main task")
            }
            TaskRole::PrestartSidecar | TaskRole::Poststop => Ok(()),
        }
    }

    fn check_order(&self, index: usize, ever_open: &[String]) -> Result<(), String> {
        let spec = self.spec();
        let task = &spec.tasks[index];
        self.check_stage(task.plan.role)?;
        let mut gates = spec.gates.iter().chain(&task.gates);
        require(gates.all(|gate| ever_open.contains(&gate.target.name)), "behind a closed gate")?;
        for after in task.plan.after.iter().filter(|_| !self.containers[index].record.has_started()) {
            let awaited = spec.tasks.iter().zip(&self.containers).find(|(task, _)| task.plan.name == after.task);
            let holds = awaited.is_some_and(|(_, container)| match after.state {
                Milestone::Started => container.record.has_started(),
                Milestone::Healthy => container.record.was_healthy,
                Milestone::Succeeded => container.record.has_succeeded,
            });
            require(holds, "before its `after` held")?;
        }
        Ok(())
    }

    fn has_done_its_work(&self) -> bool {
        let mut tasks = self.spec().tasks.iter().zip(&self.containers);
        tasks.any(|(task, it)| task.plan.leader && it.record.has_succeeded)
            || self.all(TaskRole::Main, |it| it.has_succeeded)
    }
}

impl World {
    pub fn violate(&mut self, invariant: Invariant, what: String) {
        self.trace(|| format!("VIOLATION of {invariant:?}: {what}"));
        self.violation.get_or_insert(Violation { invariant, what });
    }

    fn running_pod(&self, owner: Owner, except: Option<usize>) -> Option<&Sandbox> {
        let others = self.sandboxes.iter().enumerate().filter(|(id, it)| Some(*id) != except && it.owner == owner);
        others.map(|(_, it)| it).find(|it| it.runs_anything() && !it.may_overlap())
    }

    pub fn judge_start(&mut self, id: usize, task: usize) {
        self.trace(|| format!("{}: STARTS", self.name_of(id, task)));
        let sandbox = &self.sandboxes[id];
        let (role, record) = (sandbox.spec().tasks[task].plan.role, &sandbox.containers[task].record);
        let is_hook = role != TaskRole::Main && !role.is_sidecar();
        let breach = if let Err(when) = sandbox.check_order(task, &self.ever_open) {
            Some((Invariant::Order, when))
        } else if is_hook && record.finishes > record.replays.len() {
            Some((Invariant::Once, "again after it had finished".into()))
        } else {
            let other = self.running_pod(sandbox.owner, Some(id)).filter(|_| !sandbox.may_overlap());
            other.map(|other| (Invariant::AtMostOne, format!("while {} ran", other.pod.name)))
        };
        if let Some((invariant, when)) = breach {
            self.violate(invariant, format!("{} started {when}", self.name_of(id, task)));
        }
        let record = &mut self.sandboxes[id].containers[task].record;
        (record.starts, record.is_running, record.has_succeeded) = (record.starts + 1, true, false);
    }

    /// People act on a final phase, and on Complete above all.
    pub fn judge_status(&mut self, owner: Owner) {
        let Some(allocation) = self.api.allocations.get(owner).cloned() else { return };
        let Status { phase, pod, .. } = &allocation.status;
        let running = self.running_pod(owner, None).filter(|it| it.pod.allocation_uid == allocation.uid);
        if let Some(running) = running.filter(|_| phase.is_final()) {
            self.violate(Invariant::AtMostOne, format!("the phase was {phase:?} while {} ran", running.pod.name));
        }
        let last = self.sandboxes.iter().find(|sandbox| pod.as_ref().is_some_and(|pod| pod.uid == sandbox.pod.uid));
        if *phase == Phase::Complete
            && !last.is_some_and(|it| it.plan.kind == AllocationType::Batch && it.has_done_its_work())
        {
            self.violate(Invariant::Convergence, "the phase was Complete with the work not done".into());
        }
    }

    /// Runs until the cluster has matched the spec, and no controller has written, for a whole quiet spell.
    pub fn judge_convergence(&mut self) {
        let deadline = self.now + CONVERGENCE_LIMIT;
        let (mut writes, mut quiet_since) = (self.api.writes, self.now);
        while self.violation.is_none() && self.now < quiet_since + QUIET_SPELL {
            self.pass(Millis::seconds(2));
            let neighbour = self.check_neighbour().map_err(|what| (Invariant::Containment, what));
            let verdict = neighbour.and_then(|()| {
                let quiet = require(self.api.writes == writes, "the writes do not cease");
                self.check_match(SUBJECT).and(quiet).map_err(|what| (Invariant::Convergence, what))
            });
            if let Err((invariant, what)) = verdict {
                (writes, quiet_since) = (self.api.writes, self.now);
                if self.now > deadline {
                    self.violate(invariant, what);
                }
            }
        }
    }

    fn check_neighbour(&self) -> Result<(), String> {
        let sandboxes = self.sandboxes.iter().filter(|sandbox| sandbox.owner == NEIGHBOUR);
        let starts: usize = sandboxes.flat_map(Sandbox::records).map(|(_, record)| record.starts).sum();
        require(starts <= 1, "the neighbour's task was restarted")?;
        self.check_match(NEIGHBOUR).map_err(|what| format!("the neighbour: {what}"))
    }

    fn check_match(&self, owner: Owner) -> Result<(), String> {
        let pods = self.api.pods.values().filter(|pod| pod.owner == owner).count();
        let leases = self.api.leases.values().filter(|(its_owner, _)| *its_owner == owner).count();
        let running: Vec<_> = self.sandboxes.iter().filter(|it| it.owner == owner && it.runs_anything()).collect();
        let Some(allocation) = self.api.allocations.get(owner) else {
            return require(pods + leases + running.len() == 0, "something outlives the Allocation");
        };
        let status = &allocation.status;
        require(!allocation.deleting, "the deletion does not end")?;
        require(status.observed_generation == allocation.generation, "the edit is not observed")?;
        let Ok(spec) = &*allocation.spec else {
            return require(status.reason == "InvalidSpec", "no word of the bad spec");
        };
        let request = allocation.restart_request.as_deref().unwrap_or_default();
        let is_answered =
            status.restart.as_ref().is_some_and(|it| it.state != RestartState::Pending && request.contains(&it.id));
        require(request.is_empty() || is_answered, "the restart request is not answered")?;
        let kept = 1 + usize::from(status.run.first_failure.is_some());
        require(pods <= running.len() + kept && leases <= running.len(), "a pod or a Lease is left over")?;
        let may_fail = spec.reschedule.attempts.is_some() || !spec.reschedule.replace_on_disruption;
        // An edit whose gates fail leaves the old pod running.
        let has_failed_edit = status.run.result.as_ref().is_some_and(|result| result.reason == "GateFailed");
        match (status.phase, &running[..]) {
            (Phase::Stopped, []) if spec.stop => Ok(()),
            (Phase::Complete, []) => Ok(()),
            (Phase::Failed, []) if may_fail || spec.stop => Ok(()),
            (Phase::Lost, []) if !spec.reschedule.replace_on_disruption => Ok(()),
            (Phase::Running, [_]) if has_failed_edit && may_fail && !spec.stop => Ok(()),
            (Phase::Running, [sandbox]) if !spec.stop && spec.kind == AllocationType::Service => {
                self.check_service(allocation, spec, sandbox)
            }
            (phase, _) => Err(format!("it stays {phase:?} ({}) with {} pods running", status.reason, running.len())),
        }
    }

    fn check_service(
        &self,
        allocation: &AllocationView,
        spec: &ValidatedSpec,
        sandbox: &Sandbox,
    ) -> Result<(), String> {
        require(sandbox.spec().revision == spec.revision, "the pod is of an older spec")?;
        let is_in_place =
            |(role, it): (TaskRole, &Record)| it.is_running != role.is_meant_to_end(AllocationType::Service);
        require(sandbox.records().all(is_in_place), "the wrong tasks run")?;
        require(sandbox.all(TaskRole::Poststart, |it| it.has_succeeded), "a poststart was left out")?;
        let labels = self.api.pod(&sandbox.pod).and_then(|stored| stored.pod.metadata.labels.as_ref());
        require(spec.labels.iter().all(|(key, value)| labels.and_then(|it| it.get(key)) == Some(value)), "old labels")?;
        let is_ready = allocation.status.conditions.iter().any(|it| it.kind == "Ready" && it.status == "True");
        require(is_ready && allocation.status.pod_name == sandbox.pod.name, "the status does not say that it is Ready")
    }
}
