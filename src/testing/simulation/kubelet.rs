//! The scheduler and the kubelet: they place a pod, start and end its containers, and say how those are.

use k8s_openapi::api::core::v1::{
    ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStatus, Pod, PodCondition,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::World;
use super::api_server::{Owner, Spec};
use super::judge::Record;
use super::shim::Shim;
use super::supervisor::{Disk, Input, Supervisor};
use super::world::{Bug, NEIGHBOUR, NODES, SHELTERED_NODE};
use crate::api::{SUPERVISOR_CONTAINER, ValidatedSpec};
use crate::base::{Millis, Moment};
use crate::controller::pure::{ChildMeta, Deletion};
use crate::podspec::LEASE_UID_ANNOTATION;
use crate::protocol::{AllocationType, Plan, TerminationMessage, plan_variable};

/// A pod as its node has it.
pub struct Sandbox {
    pub owner: Owner,
    pub pod: ChildMeta,
    pub node: usize,
    spec: Spec,
    pub plan: Plan,
    pub lease_uid: String,
    /// In the order of the plan.
    pub containers: Vec<Container>,
    pub supervisor: Option<Supervisor>,
    pub keeper: Keeper,
    pub disk: Disk,
    /// Until when the pod alone has no egress.
    pub cut_until: Moment,
    /// Until when the kubelet neither reads the pod nor reports on it.
    pub unattended_until: Moment,
    /// When the kubelet kills whatever is left, once it is ending the pod.
    pub kill_at: Option<Moment>,
    /// Someone other than Cadenza has deleted it with no grace period.
    pub was_forced: bool,
    is_sync_due: bool,
}

/// The supervisor's container.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeper {
    Unstarted,
    Running,
    Signalled,
    Ended,
}

#[derive(Default)]
pub struct Container {
    pub shim: Option<Shim>,
    pub last_exit: Option<ContainerStateTerminated>,
    pub record: Record,
}

impl Sandbox {
    pub fn spec(&self) -> &ValidatedSpec {
        self.spec.as_ref().as_ref().expect("pods are built from valid specs")
    }

    fn is_done(&self, container: &Container) -> bool {
        let is_final = |exit: &ContainerStateTerminated| exit.exit_code == 0 || self.plan.kind == AllocationType::Batch;
        container.shim.is_none() && (self.kill_at.is_some() || container.last_exit.as_ref().is_some_and(is_final))
    }

    fn write_status(&self, pod: &mut Pod, now: Time) {
        let status = |name: &str, is_running: bool, exit: Option<ContainerStateTerminated>| {
            let ended = exit.map(|exit| ContainerState { terminated: Some(exit), ..ContainerState::default() });
            let running = ContainerState { running: Some(ContainerStateRunning::default()), ..Default::default() };
            let (state, last_state) = if is_running { (Some(running), ended) } else { (ended, None) };
            ContainerStatus { name: name.into(), state, last_state, ..ContainerStatus::default() }
        };
        let tasks = self.plan.tasks.iter().zip(&self.containers);
        let tasks = tasks.map(|(task, it)| status(&task.name, it.shim.is_some(), it.last_exit.clone())).collect();
        let supervisor = status(SUPERVISOR_CONTAINER, matches!(self.keeper, Keeper::Running | Keeper::Signalled), None);
        let is_ready = self.supervisor.as_ref().is_some_and(|supervisor| supervisor.uplink.report.ready)
            && self.containers.iter().all(|container| container.shim.is_some());
        let answers_ready = self.supervisor.as_ref().is_some_and(|supervisor| supervisor.uplink.report.ready);
        let supervisor = ContainerStatus { ready: answers_ready, ..supervisor };
        let ready = if is_ready { "True" } else { "False" }.into();
        let status = pod.status.get_or_insert_default();
        status.start_time.get_or_insert(now);
        status.phase = Some(if self.keeper == Keeper::Ended { "Failed" } else { "Running" }.into());
        status.conditions = Some(vec![PodCondition { type_: "Ready".into(), status: ready, ..Default::default() }]);
        (status.container_statuses, status.init_container_statuses) = (Some(tasks), Some(vec![supervisor]));
    }
}

impl World {
    pub fn schedule(&mut self, child: ChildMeta) {
        self.soon(move |world| {
            let Some(stored) = world.api.pod(&child).filter(|stored| stored.view.node.is_empty()) else { return };
            let node = if stored.owner == NEIGHBOUR { SHELTERED_NODE } else { world.dice.index(SHELTERED_NODE) };
            let mut plan = read_plan(&stored.pod).expect("a pod carries its plan");
            if world.bug == Some(Bug::PlansLoseAfter) {
                plan.tasks.iter_mut().for_each(|task| task.after.clear());
            }
            let annotations = stored.pod.metadata.annotations.as_ref();
            world.sandboxes.push(Sandbox {
                owner: stored.owner,
                pod: child.clone(),
                node,
                spec: stored.spec.clone(),
                lease_uid: annotations.and_then(|it| it.get(LEASE_UID_ANNOTATION)).cloned().unwrap_or_default(),
                containers: plan.tasks.iter().map(|_| Container::default()).collect(),
                plan,
                supervisor: None,
                keeper: Keeper::Unstarted,
                disk: Disk::default(),
                cut_until: Moment(0),
                unattended_until: Moment(0),
                kill_at: None,
                was_forced: false,
                is_sync_due: false,
            });
            world.trace(|| format!("{} is bound to node {}", child.name, NODES[node]));
            let _ =
                world.change_pod(&child, |pod| pod.spec.get_or_insert_default().node_name = Some(NODES[node].into()));
            world.tell_kubelet(&child);
        });
    }

    pub fn tell_kubelet(&mut self, pod: &ChildMeta) {
        if let Some(id) = self.sandboxes.iter().position(|sandbox| sandbox.pod.uid == pod.uid) {
            self.sync_soon(id);
        }
    }

    pub fn sync_soon(&mut self, id: usize) {
        if !std::mem::replace(&mut self.sandboxes[id].is_sync_due, true) {
            let delay = self.dice.millis(20..900);
            self.after(delay, move |world| world.sync(id));
        }
    }

    fn sync(&mut self, id: usize) {
        let sandbox = &self.sandboxes[id];
        let reachable_at = self.cut_until[sandbox.node].max(sandbox.unattended_until).max(self.api.down_until);
        if self.now < reachable_at {
            return self.at(reachable_at, move |world| world.sync(id));
        }
        let (child, now) = (self.sandboxes[id].pod.clone(), Time(self.clock().wall.0));
        let stored = self.api.pod(&child).map(|stored| &stored.pod);
        let is_deleting = stored.is_some_and(|pod| pod.metadata.deletion_timestamp.is_some());
        let is_overdue =
            stored.is_none_or(|pod| pod.spec.as_ref().is_some_and(|it| it.active_deadline_seconds.is_some()));
        let grace = stored.and_then(|pod| pod.metadata.deletion_grace_period_seconds);
        if is_deleting || is_overdue {
            self.terminate_pod(id, grace.map(|seconds| Millis::seconds(seconds.cast_unsigned())));
        } else if self.sandboxes[id].keeper == Keeper::Unstarted {
            self.start_pod(id);
        }
        self.sandboxes[id].is_sync_due = false;
        let Some(stored) = self.api.pods.get_mut(&child.name).filter(|it| it.view.meta.uid == child.uid) else {
            return;
        };
        let before = stored.pod.status.clone();
        self.sandboxes[id].write_status(&mut stored.pod, now);
        if stored.pod.status != before {
            let _ = self.change_pod(&child, |_| {});
        }
        if is_deleting && self.sandboxes[id].keeper == Keeper::Ended {
            let _ = self.delete_pod(&child, Deletion::Forced);
        }
    }

    fn start_pod(&mut self, id: usize) {
        self.sandboxes[id].keeper = Keeper::Running;
        self.start_supervisor(id);
        let mut at = self.now;
        for task in 0..self.sandboxes[id].containers.len() {
            let is_pull_slow = self.mishap(20);
            at = at + self.dice.millis(if is_pull_slow { 1000..12_000 } else { 5..150 });
            self.at(at, move |world| world.start_container(id, task));
        }
        self.reap_pod(id);
    }

    fn start_container(&mut self, id: usize, task: usize) {
        let sandbox = &self.sandboxes[id];
        let container = &sandbox.containers[task];
        if sandbox.keeper == Keeper::Running && container.shim.is_none() && !sandbox.is_done(container) {
            self.start_shim(id, task);
            self.sync_soon(id);
        }
    }

    pub fn end_container(&mut self, id: usize, task: usize, code: u8, termination_message: Option<TerminationMessage>) {
        if !self.remove_shim(id, task) {
            return;
        }
        let message = termination_message
            .map(|termination_message| serde_json::to_string(&termination_message).expect("an epitaph is plain data"));
        let exit = ContainerStateTerminated { exit_code: code.into(), message, ..Default::default() };
        self.sandboxes[id].containers[task].last_exit = Some(exit);
        let back_off = self.dice.millis(200..12_000);
        self.after(back_off, move |world| world.start_container(id, task));
        self.reap_pod(id);
        self.sync_soon(id);
    }

    /// The supervisor is signalled last.
    fn reap_pod(&mut self, id: usize) {
        let sandbox = &mut self.sandboxes[id];
        if sandbox.containers.iter().all(|container| sandbox.is_done(container)) {
            match sandbox.keeper {
                Keeper::Unstarted => sandbox.keeper = Keeper::Ended,
                Keeper::Running => {
                    sandbox.keeper = Keeper::Signalled;
                    self.after(Millis(100), move |world| world.tell_supervisor(id, None, Input::Shutdown));
                }
                Keeper::Signalled | Keeper::Ended => {}
            }
        }
    }

    /// No grace period means the pod's own.
    pub fn terminate_pod(&mut self, id: usize, grace: Option<Millis>) {
        let sandbox = &mut self.sandboxes[id];
        let kill_at = self.now + grace.unwrap_or_else(|| crate::podspec::grace_period(sandbox.spec()));
        if sandbox.keeper == Keeper::Ended || sandbox.kill_at.is_some_and(|at| at <= kill_at) {
            return;
        }
        sandbox.kill_at = Some(kill_at);
        self.trace(|| format!("{}: the kubelet ends the pod", self.sandboxes[id].pod.name));
        (0..self.sandboxes[id].containers.len()).for_each(|task| self.signal_shim(id, task));
        self.reap_pod(id);
        self.at(kill_at, move |world| world.kill_pod(id, Keeper::Ended));
    }

    fn kill_pod(&mut self, id: usize, keeper: Keeper) {
        if self.sandboxes[id].keeper != Keeper::Ended {
            self.sandboxes[id].supervisor = None;
            (0..self.sandboxes[id].containers.len()).for_each(|task| self.end_container(id, task, 137, None));
            self.sandboxes[id].keeper = keeper;
            self.sync_soon(id);
        }
    }

    /// A pod that may restart its containers gets a new sandbox.
    pub fn reboot(&mut self, node: usize) {
        for id in 0..self.sandboxes.len() {
            let sandbox = &mut self.sandboxes[id];
            if sandbox.node == node && sandbox.keeper != Keeper::Unstarted {
                let returns = sandbox.plan.kind == AllocationType::Service && sandbox.kill_at.is_none();
                sandbox.disk.spoil();
                self.kill_pod(id, if returns { Keeper::Unstarted } else { Keeper::Ended });
            }
        }
    }
}

fn read_plan(pod: &Pod) -> Option<Plan> {
    let supervisor = pod.spec.as_ref()?.init_containers.as_ref()?.first()?;
    let variable = supervisor.env.as_ref()?.iter().find(|variable| variable.name == plan_variable(0))?;
    serde_json::from_str(variable.value.as_ref()?).ok()
}
