//! The scheduler and the kubelet: they place a pod, start and end its containers, and say how those are.

use serde_json::{Value, json};

use super::api::{owner_reference, uid};
use super::cron_record::run_of;
use super::sandbox::{Container, Disk, Keeper, Sandbox};
use super::set_record::{PROOF, REPLICAS};
use super::world::{Bug, NEIGHBOURS, NODES, SHELTERED_NODE, SUBJECT, World};
use crate::api::SUPERVISOR_CONTAINER;
use crate::base::rest::{Key, Resource, Verb};
use crate::base::{Millis, Moment};
use crate::podspec::{self, BUILT_FROM_ANNOTATION, LEASE_UID_ANNOTATION};
use crate::protocol::{AllocationType, Plan, TaskPlan, TerminationMessage, plan_variable};
use crate::supervisor::Input;
use crate::testing::api_server::Change;

impl Sandbox {
    fn is_done(&self, container: &Container) -> bool {
        let is_final = |(code, _): &(u8, _)| *code == 0 || self.plan.kind == AllocationType::Batch;
        container.shim.is_none() && (self.kill_at.is_some() || container.last_exit.as_ref().is_some_and(is_final))
    }

    fn lacks_image(&self, task: &TaskPlan) -> bool {
        let mut images =
            self.spec.tasks.iter().filter(|it| it.plan.name == task.name).flat_map(|it| &it.container.image);
        images.any(|image| image.starts_with("missing:"))
    }

    fn has_ended(&self) -> bool {
        matches!(self.keeper, Keeper::Ended(_)) && self.containers.iter().all(|container| self.is_done(container))
    }

    fn status(&self) -> Value {
        let running = || json!({"running": {}});
        let task = |(task, container): (&TaskPlan, &Container)| {
            let mut status = json!({"name": task.name});
            if let Some((code, message)) = &container.last_exit {
                let field = if container.shim.is_some() { "lastState" } else { "state" };
                status[field] = json!({"terminated": {"exitCode": code, "message": message}});
            } else if self.lacks_image(task) {
                status["state"] = json!({"waiting": {"reason": "ImagePullBackOff"}});
            } else if task.is_held && !container.is_released {
                let message = format!("failed to prepare subPath for volumeMount {:?}", podspec::SHARED_VOLUME);
                status["state"] = json!({"waiting": {"reason": "CreateContainerConfigError", "message": message}});
            }
            if container.shim.is_some() {
                status["state"] = running();
            }
            status
        };
        let answers_ready = self.supervisor.as_ref().is_some_and(|supervisor| supervisor.is_ready);
        let is_ready = answers_ready && self.containers.iter().all(|container| container.shim.is_some());
        let mut supervisor = json!({"name": SUPERVISOR_CONTAINER, "ready": answers_ready});
        supervisor["state"] = match self.keeper {
            Keeper::Unstarted => Value::Null,
            Keeper::Unpulled => json!({"waiting": {"reason": "ImagePullBackOff"}}),
            Keeper::Running | Keeper::Signalled => running(),
            Keeper::Ended(code) => {
                let message = self.last_words.as_ref().map(|ending| json!(ending).to_string());
                json!({"terminated": {"exitCode": code, "message": message}})
            }
        };
        let mut status = json!({
            "startTime": "1970-01-01T00:00:00Z",
            "phase": if self.has_ended() { "Failed" } else { "Running" },
            "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}],
        });
        let tasks = self.plan.tasks.iter().zip(&self.containers).map(task);
        status["containerStatuses"] = [supervisor].into_iter().chain(tasks).collect();
        status
    }
}

fn is_schedulable(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_null() && pod["spec"]["schedulingGates"][0].is_null()
}

impl World {
    pub fn pod_changed(&mut self, Change { key, object: pod, is_deleted, .. }: &Change) {
        if !is_deleted && is_schedulable(pod) {
            let key = key.clone();
            return self.soon(move |world| world.schedule(key));
        }
        let is_ending =
            !pod["metadata"]["deletionTimestamp"].is_null() || !pod["spec"]["activeDeadlineSeconds"].is_null();
        if is_ending && let Some(id) = self.sandboxes.iter().position(|sandbox| sandbox.uid == uid(pod)) {
            self.sync_soon(id);
        }
    }

    fn schedule(&mut self, key: Key) {
        let Some(pod) = self.api.get(Resource::POD, &key).filter(|pod| is_schedulable(pod)) else { return };
        let parent = key.sibling(owner_reference(pod)["name"].as_str().expect("a pod has an owner"));
        let mut known = NEIGHBOURS.into_iter().chain(REPLICAS).chain([PROOF]);
        let owner = known.find(|known| known.is(&parent)).or_else(|| run_of(&parent)).unwrap_or(SUBJECT);
        let node = if NEIGHBOURS.contains(&owner) { SHELTERED_NODE } else { self.rng.index(SHELTERED_NODE) };
        let mut plan = read_plan(pod).expect("a pod carries its plan");
        if self.bug == Some(Bug::PlansLoseAfter) {
            plan.tasks.iter_mut().for_each(|task| task.after.clear());
        }
        let annotation = |key| pod["metadata"]["annotations"][key].as_str().unwrap_or_default();
        let mut specs =
            self.specs.iter().rev().filter_map(|(its_owner, spec)| spec.as_ref().filter(|_| *its_owner == owner));
        let spec = specs.find(|spec| podspec::built_from(spec) == annotation(BUILT_FROM_ANNOTATION));
        self.sandboxes.push(Sandbox {
            owner,
            allocation_uid: owner_reference(pod)["uid"].as_str().unwrap_or_default().to_owned(),
            key: key.clone(),
            uid: uid(pod).to_owned(),
            lease_uid: annotation(LEASE_UID_ANNOTATION).to_owned(),
            labels: pod["metadata"]["labels"].clone(),
            node,
            spec: spec.expect("a pod is built from a spec that was applied").clone(),
            containers: plan.tasks.iter().map(|_| Container::default()).collect(),
            plan,
            supervisor: None,
            keeper: Keeper::Unstarted,
            last_words: None,
            disk: Disk::default(),
            cut_until: Moment(0),
            unattended_until: Moment(0),
            kill_at: None,
            was_forced: false,
            is_sync_due: false,
            report_sent_at: Moment(0),
        });
        self.trace(|| format!("{key} is bound to node {}", NODES[node]));
        self.call(Resource::POD, key, Verb::MergePatch(json!({"spec": {"nodeName": NODES[node]}}))).unwrap();
        self.sync_soon(self.sandboxes.len() - 1);
    }

    /// A sandbox's pod, if the API server still has it.
    pub fn pod_of(&self, sandbox: &Sandbox) -> Option<&Value> {
        self.api.get(Resource::POD, &sandbox.key).map(AsRef::as_ref).filter(|pod| uid(pod) == sandbox.uid)
    }

    pub fn sync_soon(&mut self, id: usize) {
        if !std::mem::replace(&mut self.sandboxes[id].is_sync_due, true) {
            let delay = self.rng.millis(20..900);
            self.after(delay, move |world| world.sync(id));
        }
    }

    fn sync(&mut self, id: usize) {
        let sandbox = &self.sandboxes[id];
        let reachable_at = self.cut_until[sandbox.node].max(sandbox.unattended_until).max(self.api_down_until);
        if self.now < reachable_at {
            return self.at(reachable_at, move |world| world.sync(id));
        }
        let pod = self.pod_of(sandbox);
        let (exists, grace) =
            (pod.is_some(), pod.and_then(|pod| pod["metadata"]["deletionGracePeriodSeconds"].as_u64()));
        if grace.is_some() || pod.is_none_or(|pod| !pod["spec"]["activeDeadlineSeconds"].is_null()) {
            self.terminate_pod(id, grace.map(Millis::seconds));
        } else if sandbox.keeper == Keeper::Unstarted {
            self.start_pod(id);
        }
        let sandbox = &self.sandboxes[id];
        let (key, uid, has_ended) = (sandbox.key.clone(), sandbox.uid.clone(), sandbox.has_ended());
        if exists {
            let body = Value::from_iter([("status", sandbox.status())]);
            self.call(Resource::POD, key.clone(), Verb::UpdateStatus(body)).unwrap();
        }
        if grace.is_some() && has_ended {
            self.delete(Resource::POD, key, &uid, Some(0));
        }
        self.sandboxes[id].is_sync_due = false;
    }

    fn start_pod(&mut self, id: usize) {
        if !NEIGHBOURS.contains(&self.sandboxes[id].owner) && (self.is_supervisor_unpullable || self.mishap(30)) {
            self.sandboxes[id].keeper = Keeper::Unpulled;
            let back_off = self.rng.millis(100..15_000);
            self.after(back_off, move |world| {
                if world.sandboxes[id].keeper == Keeper::Unpulled && !world.is_supervisor_unpullable {
                    world.start_keeper(id);
                }
            });
        } else {
            self.start_keeper(id);
        }
        let mut at = self.now;
        for task in 0..self.sandboxes[id].containers.len() {
            let is_pull_slow = self.mishap(20);
            at = at + self.rng.millis(if is_pull_slow { 1000..12_000 } else { 5..150 });
            self.at(at, move |world| world.start_container(id, task));
        }
    }

    fn start_keeper(&mut self, id: usize) {
        self.sandboxes[id].keeper = Keeper::Running;
        self.start_supervisor(id);
        self.sync_soon(id);
    }

    fn start_container(&mut self, id: usize, task: usize) {
        let sandbox = &mut self.sandboxes[id];
        let container = &sandbox.containers[task];
        if sandbox.keeper == Keeper::Unstarted || container.shim.is_some() || sandbox.is_done(container) {
            return;
        }
        if sandbox.lacks_image(&sandbox.plan.tasks[task]) {
            return self.sync_soon(id);
        }
        if sandbox.keeper == Keeper::Unpulled {
            let message = format!("exec: {}: no such file or directory", podspec::shim_path());
            sandbox.containers[task].last_exit = Some((128, Some(message)));
            self.start_container_later(id, task);
        } else if container.is_released || !sandbox.plan.tasks[task].is_held {
            self.start_shim(id, task);
        }
        self.sync_soon(id);
    }

    fn start_container_later(&mut self, id: usize, task: usize) {
        let back_off = self.rng.millis(200..12_000);
        self.after(back_off, move |world| world.start_container(id, task));
    }

    pub fn release_container(&mut self, id: usize, name: &str) {
        let sandbox = &mut self.sandboxes[id];
        let task = sandbox.plan.tasks.iter().position(|task| task.name == name).expect("it is a task");
        sandbox.containers[task].is_released = true;
        self.start_container_later(id, task);
    }

    pub fn end_container(&mut self, id: usize, task: usize, code: u8, message: Option<TerminationMessage>) {
        if !self.remove_shim(id, task) {
            return;
        }
        let message = message.map(|message| serde_json::to_string(&message).expect("it is plain data"));
        self.sandboxes[id].containers[task].last_exit = Some((code, message));
        self.start_container_later(id, task);
        self.sync_soon(id);
    }

    /// Stops one container alone, as for a resize.
    pub fn stop_container(&mut self, id: usize, task: usize) {
        let instance =
            move |world: &World| Some(world.sandboxes[id].containers[task].shim.as_ref()?.machine.state().instance);
        let stopped = instance(self);
        if self.sandboxes[id].plan.tasks[task].pre_stop.is_some() {
            self.sandboxes[id].containers[task].history.replays.push("by the kubelet".into());
        }
        self.signal_shim(id, task);
        self.after(podspec::grace_period(&self.sandboxes[id].spec), move |world| {
            if instance(world) == stopped {
                world.end_container(id, task, 137, None);
            }
        });
    }

    /// Begins to end a pod. No grace period means the pod's own.
    pub fn terminate_pod(&mut self, id: usize, grace: Option<Millis>) {
        let sandbox = &mut self.sandboxes[id];
        let kill_at = self.now + grace.unwrap_or_else(|| podspec::grace_period(&sandbox.spec));
        if sandbox.has_ended() || sandbox.kill_at.is_some_and(|at| at <= kill_at) {
            return;
        }
        sandbox.kill_at = Some(kill_at);
        if matches!(sandbox.keeper, Keeper::Unstarted | Keeper::Unpulled) {
            sandbox.keeper = Keeper::Ended(137);
        }
        self.trace(|| format!("{}: the kubelet ends the pod", self.sandboxes[id].key));
        // The signals come in any order, and on a busy node far apart.
        let longest = if self.mishap(10) { 6000 } else { 50 };
        for task in 0..self.sandboxes[id].containers.len() {
            let delay = self.rng.millis(0..longest);
            self.after(delay, move |world| world.signal_shim(id, task));
        }
        let delay = self.rng.millis(0..longest);
        self.after(delay, move |world| {
            if world.sandboxes[id].keeper == Keeper::Running {
                world.sandboxes[id].keeper = Keeper::Signalled;
                world.tell_supervisor(id, None, Input::Shutdown);
            }
        });
        self.at(kill_at, move |world| world.kill_pod(id, Keeper::Ended(137)));
    }

    fn kill_pod(&mut self, id: usize, keeper: Keeper) {
        if !self.sandboxes[id].has_ended() {
            self.sandboxes[id].supervisor = None;
            (0..self.sandboxes[id].containers.len()).for_each(|task| self.end_container(id, task, 137, None));
            self.sandboxes[id].keeper = keeper;
            self.sync_soon(id);
        }
    }

    /// Kills all that runs on a node. A pod that may restart its containers then gets a new sandbox.
    pub fn reboot(&mut self, node: usize) {
        for id in 0..self.sandboxes.len() {
            let sandbox = &mut self.sandboxes[id];
            if sandbox.node == node && sandbox.keeper != Keeper::Unstarted {
                let returns = sandbox.plan.kind == AllocationType::Service && sandbox.kill_at.is_none();
                sandbox.disk.spoil();
                self.kill_pod(id, if returns { Keeper::Unstarted } else { Keeper::Ended(137) });
                if !returns {
                    self.sandboxes[id].kill_at = Some(self.now);
                }
            }
        }
    }
}

fn read_plan(pod: &Value) -> Option<Plan> {
    let (variables, name) = (pod["spec"]["containers"][0]["env"].as_array()?, plan_variable(0));
    serde_json::from_str(variables.iter().find(|variable| variable["name"] == name)?["value"].as_str()?).ok()
}
