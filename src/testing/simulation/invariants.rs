//! The five invariants, judged from the spec, from what processes did, and from the objects that a user can see.

use serde_json::Value;

use super::api::{owner_reference, uid};
use super::sandbox::{History, Owner, Sandbox};
use super::world::{Invariant, NEIGHBOURS, RecordedPod, SUBJECT, World};
use crate::api::{ALLOCATION_LABEL, ALLOCATION_UID_LABEL, RESTART_ANNOTATION, ValidatedSpec};
use crate::base::rest::{Key, Resource};
use crate::base::{Millis, Moment};
use crate::protocol::{AllocationType, Milestone, TaskRole};

/// Longer than every wait that a drawn spec can cause, all in a row.
pub const CONVERGENCE_LIMIT: Millis = Millis::seconds(400);
pub const QUIET_SPELL: Millis = Millis::seconds(12);

pub fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Sandbox {
    fn histories(&self) -> impl Iterator<Item = (TaskRole, &History)> {
        self.spec.tasks.iter().zip(&self.containers).map(|(task, container)| (task.plan.role, &container.history))
    }

    fn all(&self, role: TaskRole, holds: impl Fn(&History) -> bool) -> bool {
        self.histories().all(|(its_role, history)| its_role != role || holds(history))
    }

    pub fn runs_anything(&self) -> bool {
        self.containers.iter().any(|container| container.history.is_running)
    }

    /// The one exception that the contract makes.
    pub fn may_overlap(&self) -> bool {
        self.was_forced && self.spec.disconnect.is_none()
    }

    fn check_stage(&self, role: TaskRole) -> Result<(), String> {
        if role == TaskRole::Poststop {
            return require(
                self.histories().all(|(role, history)| role == TaskRole::Poststop || !history.is_running),
                "before the rest had ended",
            );
        }
        require(self.all(TaskRole::Poststop, |history| history.starts == 0), "after a poststop")?;
        match role {
            TaskRole::Prestart => {
                require(self.all(TaskRole::Main, |history| !history.is_running), "beside a main task")
            }
            TaskRole::Main => {
                require(
                    self.all(TaskRole::Prestart, |history| history.has_succeeded),
                    "before the prestarts had succeeded",
                )?;
                require(self.all(TaskRole::PrestartSidecar, History::has_started), "before a prestart sidecar")
            }
            TaskRole::Poststart | TaskRole::PoststartSidecar => {
                require(self.all(TaskRole::Main, History::has_started), "before a main task")
            }
            TaskRole::PrestartSidecar | TaskRole::Poststop => Ok(()),
        }
    }

    fn check_order(&self, index: usize, ever_open: &[String]) -> Result<(), String> {
        let spec = &self.spec;
        let task = &spec.tasks[index];
        self.check_stage(task.plan.role)?;
        let mut gates = spec.gates.iter().chain(&task.gates);
        require(gates.all(|gate| ever_open.contains(&gate.target.name)), "behind a closed gate")?;
        for after in task.plan.after.iter().filter(|_| !self.containers[index].history.has_started()) {
            let awaited = spec.tasks.iter().zip(&self.containers).find(|(task, _)| task.plan.name == after.task);
            let holds = awaited.is_some_and(|(_, container)| match after.state {
                Milestone::Started => container.history.has_started(),
                Milestone::Healthy => container.history.was_healthy,
                Milestone::Succeeded => container.history.has_succeeded,
            });
            require(holds, "before its `after` held")?;
        }
        Ok(())
    }

    fn has_done_its_work(&self) -> bool {
        let mut tasks = self.spec.tasks.iter().zip(&self.containers);
        tasks.any(|(task, container)| task.plan.leader && container.history.has_succeeded)
            || self.all(TaskRole::Main, |history| history.has_succeeded)
    }
}

impl World {
    fn running_pod(&self, owner: Owner, except: usize) -> Option<&Sandbox> {
        let others = self.sandboxes.iter().enumerate().filter(|(id, other)| *id != except && other.owner == owner);
        others.map(|(_, other)| other).find(|other| other.runs_anything() && !other.may_overlap())
    }

    pub fn judge_start(&mut self, id: usize, task: usize) {
        self.trace(|| format!("{}: STARTS", self.name_of(id, task)));
        self.judge_member_start(id, task);
        self.judge_run_start(id);
        let sandbox = &self.sandboxes[id];
        let (role, history) = (sandbox.spec.tasks[task].plan.role, &sandbox.containers[task].history);
        let is_hook = role != TaskRole::Main && !role.is_sidecar();
        let breach = if let Err(when) = sandbox.check_order(task, &self.ever_open) {
            Some((Invariant::Order, when))
        } else if is_hook && history.finishes > history.replays.len() {
            Some((Invariant::Once, "again after it had finished".into()))
        } else {
            let other = self.running_pod(sandbox.owner, id).filter(|_| !sandbox.may_overlap());
            other.map(|other| (Invariant::AtMostOne, format!("while {} ran", other.key)))
        };
        if let Some((invariant, when)) = breach {
            self.violate(invariant, format!("{} started {when}", self.name_of(id, task)));
        }
        let history = &mut self.sandboxes[id].containers[task].history;
        (history.starts, history.is_running, history.has_succeeded) = (history.starts + 1, true, false);
    }

    /// Judges a version of an Allocation. People act on a final phase, and on Complete above all.
    pub fn judge_status(&mut self, key: &Key, allocation: &Value) {
        let status = &allocation["status"];
        let (Some(phase), Some(pod_uid)) = (status["phase"].as_str(), status["pod"]["uid"].as_str()) else { return };
        let is_its = |sandbox: &&Sandbox| sandbox.allocation_uid == uid(allocation);
        let running =
            self.sandboxes.iter().filter(is_its).find(|sandbox| sandbox.runs_anything() && !sandbox.may_overlap());
        if let Some(running) = running.filter(|_| !matches!(phase, "Pending" | "Running" | "Stopping")) {
            self.violate(Invariant::AtMostOne, format!("the phase was {phase} while {} ran", running.key));
        }
        let last = self.sandboxes.iter().find(|sandbox| sandbox.uid == pod_uid);
        if phase == "Complete"
            && !last.is_some_and(|last| last.plan.kind == AllocationType::Batch && last.has_done_its_work())
        {
            self.violate(Invariant::Convergence, "the phase was Complete with the work not done".into());
        }
        // An epoch has one pod for ever, and tasks fence their writes by its number.
        let epoch = status["epoch"].as_u64().unwrap_or_default();
        let new = RecordedPod { epoch, uid: pod_uid.to_owned(), has_ended: status["pod"]["ended"] == true };
        if let Some(old) = self.recorded_pods.insert(uid(allocation).to_owned(), new.clone())
            && ((new.epoch, new.has_ended) < (old.epoch, old.has_ended)
                || (new.epoch == old.epoch && new.uid != old.uid))
        {
            self.violate(Invariant::AtMostOne, format!("the status of {key} went back from {old:?} to {new:?}"));
        }
    }

    /// Judges a report that has just been stored. A pod writes only when it has news, so one that is buried stays so.
    pub fn judge_report(&mut self, id: usize, sent_at: Moment) {
        if sent_at < std::mem::replace(&mut self.sandboxes[id].report_sent_at, sent_at) {
            self.violate(
                Invariant::Convergence,
                format!("a late write buried the report of {}", self.sandboxes[id].key),
            );
        }
    }

    /// Runs until the cluster has matched the spec, and no controller has sent a request, for a whole quiet spell.
    pub fn judge_convergence(&mut self) {
        let deadline = self.now + CONVERGENCE_LIMIT;
        let (mut requests, mut quiet_since) = (self.requests, self.now);
        while self.violation.is_none() && self.now < (quiet_since + QUIET_SPELL).max(self.stragglers_until) {
            self.pass(Millis::seconds(2));
            let neighbours = NEIGHBOURS.into_iter().try_for_each(|neighbour| self.check_neighbour(neighbour));
            let verdict = neighbours.map_err(|what| (Invariant::Containment, what)).and_then(|()| {
                let quiet = require(self.requests == requests, "the requests do not cease");
                self.check_match(SUBJECT).and(quiet).map_err(|what| (Invariant::Convergence, what))
            });
            if let Err((invariant, what)) = verdict {
                (requests, quiet_since) = (self.requests, self.now);
                if self.now > deadline {
                    self.violate(invariant, what);
                }
            }
        }
    }

    /// Checks that each neighbour's restart request has been answered by now.
    pub fn judge_fairness(&mut self) {
        let is_starved =
            |neighbour: &Owner| self.allocation(*neighbour).is_some_and(|allocation| !is_answered(allocation));
        if let Some(starved) = NEIGHBOURS.into_iter().find(is_starved) {
            self.violate(Invariant::Containment, format!("{} had no turn while the subject was busy", starved.key()));
        }
    }

    fn check_neighbour(&self, neighbour: Owner) -> Result<(), String> {
        let sandboxes = self.sandboxes.iter().filter(|sandbox| sandbox.owner == neighbour);
        let starts: usize = sandboxes.flat_map(Sandbox::histories).map(|(_, history)| history.starts).sum();
        require(starts <= 1, "a neighbour's task was restarted")?;
        self.check_match(neighbour).map_err(|what| format!("{}: {what}", neighbour.key()))
    }

    /// How many pods or Leases are labelled as an Allocation's, or, once it is gone, with its name.
    ///
    /// The controller leaves two kinds of leftover until the Allocation is deleted: an ended pod that has lost its label,
    /// and a Lease whose creation for an earlier Allocation of this name arrived late.
    fn count(&self, resource: Resource, owner: Owner) -> usize {
        let owner_uid = self.allocation(owner).map(uid);
        let is_its = |child: &Value| {
            let (labels, reference) = (&child["metadata"]["labels"], owner_reference(child));
            let has_uid = owner_uid.is_none_or(|uid| labels[ALLOCATION_UID_LABEL] == uid);
            labels[ALLOCATION_LABEL] == owner.name
                && has_uid
                && (reference.is_null() || reference["name"] == owner.name)
        };
        self.api.list(resource, Some(owner.namespace)).filter(|(_, child)| is_its(child)).count()
    }

    pub fn check_match(&self, owner: Owner) -> Result<(), String> {
        let (pods, leases) = (self.count(Resource::POD, owner), self.count(Resource::LEASE, owner));
        let running: Vec<_> =
            self.sandboxes.iter().filter(|sandbox| sandbox.owner == owner && sandbox.runs_anything()).collect();
        let Some(allocation) = self.allocation(owner) else {
            return require(pods + leases + running.len() == 0, "something outlives the Allocation");
        };
        let (metadata, status) = (&allocation["metadata"], &allocation["status"]);
        require(metadata["deletionTimestamp"].is_null(), "the deletion does not end")?;
        require(status["observedGeneration"] == metadata["generation"], "the edit is not observed")?;
        let Some((_, Some(spec))) = self.specs.iter().rfind(|(its_owner, _)| *its_owner == owner) else {
            return require(status["reason"] == "InvalidSpec", "no word of the bad spec");
        };
        require(is_answered(allocation), "the restart request is not answered")?;
        let kept = 1 + usize::from(!status["run"]["firstFailure"].is_null());
        require(pods <= running.len() + kept && leases <= running.len(), "a pod or a Lease is left over")?;
        let may_fail = spec.reschedule.attempts.is_some() || !spec.reschedule.replace_on_disruption;
        // An edit whose gates fail leaves the old pod running.
        let has_failed_edit = status["run"]["result"]["reason"] == "GateFailed";
        match (status["phase"].as_str().unwrap_or_default(), &running[..]) {
            ("Stopped", []) if spec.stop => Ok(()),
            ("Complete", []) => Ok(()),
            ("Failed", []) if may_fail || spec.stop => Ok(()),
            ("Lost", []) if !spec.reschedule.replace_on_disruption => Ok(()),
            ("Running", [_]) if has_failed_edit && may_fail && !spec.stop => Ok(()),
            ("Running", [sandbox]) if !spec.stop && spec.kind == AllocationType::Service => {
                self.check_service(status, spec, sandbox)
            }
            (phase, _) => Err(format!("it stays {phase} ({}) with {} pods running", status["reason"], running.len())),
        }
    }

    fn check_service(&self, status: &Value, spec: &ValidatedSpec, sandbox: &Sandbox) -> Result<(), String> {
        require(sandbox.spec.revision == spec.revision, "the pod is of an older spec")?;
        let is_in_place =
            |(role, history): (TaskRole, &History)| history.is_running != role.is_meant_to_end(AllocationType::Service);
        require(sandbox.histories().all(is_in_place), "the wrong tasks run")?;
        require(sandbox.all(TaskRole::Poststart, |history| history.has_succeeded), "a poststart was left out")?;
        let labels = &self.pod_of(sandbox).ok_or("its pod is gone")?["metadata"]["labels"];
        require(spec.labels.iter().all(|(key, value)| labels[key] == *value), "old labels")?;
        require(labels[ALLOCATION_LABEL] == sandbox.owner.name, "our label is not put back")?;
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let is_ready = conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
        require(is_ready && status["podName"] == sandbox.key.name, "the status does not say that it is Ready")
    }
}

/// Whether an Allocation has no restart request, or a status that answers it.
fn is_answered(allocation: &Value) -> bool {
    let Some(request) = allocation["metadata"]["annotations"][RESTART_ANNOTATION].as_str() else { return true };
    let answer = &allocation["status"]["restart"];
    answer["state"] != "Pending" && answer["id"].as_str().is_some_and(|id| request.contains(id))
}
