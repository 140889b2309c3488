//! One seed's scenario: an Allocation, perhaps with neighbours, a spell of edits and faults, then calm.

use serde_json::{Value, json};

use super::api::{ALLOCATION, uid};
use super::specs::{self, AWAITED};
use super::uplink::GRANT;
use super::world::{Bug, NEIGHBOURS, SUBJECT, Violation, World};
use crate::api::ALLOCATION_LABEL;
use crate::base::Millis;
use crate::base::rest::Resource;
use crate::kstatus::GateResult;
use crate::protocol::REPORT_ANNOTATION;

#[derive(Clone, Copy, Debug)]
enum UserAction {
    EditImage,
    EditInPlace,
    EditBadly,
    Rewrite,
    UndoEdit,
    ToggleStop,
    RequestRestart,
    Delete,
    DeleteInForeground,
    Recreate,
    ChangeAwaited,
}

#[derive(Clone, Copy, Debug)]
enum ControlFault {
    Crash,
    CrashAfterSomeRequests,
    SecondController,
    StaleWatch,
    BrokenWatch,
    ApiOutage,
    ControllerCutOff,
}

#[derive(Clone, Copy, Debug)]
enum PodFault {
    SupervisorCrash,
    SupervisorCrashAfterSomeSteps,
    SupervisorFreeze,
    TornState,
    FullVolume,
    ReadOnlyVolumeAndSupervisorCrash,
    ContainerKilled,
    ContainerStopped,
    PodCutOff,
    NodeCutOff,
    NodeCutOffAndSupervisorFrozen,
    KubeletDown,
    Reboot,
    Eviction,
    PressureEviction,
    ForcedDeletion,
    LeaseDeleted,
    ReportGarbled,
    LabelChanged,
    RoleDeleted,
}

struct Scenario {
    world: World,
    spec: Value,
    earlier_spec: Value,
    actions: u64,
}

pub fn play(seed: u64, bug: Option<Bug>) -> Option<Violation> {
    let mut world = World::new(seed);
    (world.bug, world.is_stormy) = (bug, true);
    if world.rng.one_in(8) {
        world.has_one_worker = world.rng.one_in(2);
        if world.rng.one_in(2) {
            world.namespaces = NEIGHBOURS.map(|neighbour| neighbour.namespace.to_owned()).into();
        }
        NEIGHBOURS.into_iter().for_each(|neighbour| _ = world.apply_as(neighbour, &specs::plain_service()));
    }
    world.start_controller();
    for name in AWAITED {
        let delay = world.rng.millis(0..8000);
        world.after(delay, move |world| world.set_awaited(name, GateResult::Open("done".into())));
    }
    let spec = specs::draw(&mut world.rng);
    let mut scenario = Scenario { world, earlier_spec: spec.clone(), spec, actions: 0 };
    scenario.apply();
    let head_start = scenario.world.rng.pick(&[0, 600, 1200, 3000]);
    scenario.world.pass(Millis(head_start));
    // Some storms are a burst, in which faults meet half-done work; others give each fault time to take effect.
    for _ in 0..2 + scenario.world.rng.below(9) {
        let longest = scenario.world.rng.pick(&[30, 300, 2000, 2000, 8000]);
        let pause = scenario.world.rng.millis(0..longest);
        scenario.world.pass(pause);
        match scenario.world.rng.below(10) {
            0..4 => scenario.act(),
            4..6 => scenario.world.harm_control_plane(),
            _ => scenario.world.harm_pod(),
        }
    }
    let mut world = scenario.world;
    let aftermath = world.rng.millis(0..10_000);
    world.pass(aftermath);
    world.trace(|| "CALM".into());
    world.is_stormy = false;
    AWAITED.into_iter().for_each(|name| world.set_awaited(name, GateResult::Open("done".into())));
    world.judge_convergence();
    if world.has_one_worker && world.rng.one_in(2) {
        world.keep_subject_busy();
    }
    world.violation
}

impl Scenario {
    fn apply(&mut self) {
        assert!(self.world.apply(&self.spec), "{:?}", crate::api::check(SUBJECT.name, &self.spec).err());
    }

    fn act(&mut self) {
        use UserAction::*;
        let Self { world, spec, earlier_spec, actions } = self;
        let common = [EditImage, EditInPlace, ToggleStop, RequestRestart, RequestRestart, RequestRestart];
        let rare = [EditBadly, Rewrite, UndoEdit, Delete, DeleteInForeground, Recreate, ChangeAwaited];
        let action = if world.rng.one_in(3) { world.rng.pick(&rare) } else { world.rng.pick(&common) };
        *actions += 1;
        world.trace(|| format!("USER: {action:?}"));
        match action {
            EditImage => {
                earlier_spec.clone_from(spec);
                spec["tasks"][0]["image"] = format!("app:{}", *actions + 1).into();
            }
            EditInPlace => {
                spec["restart"] = specs::draw_restart(&mut world.rng);
                spec["pod"]["labels"] = json!({"edit": actions.to_string()});
            }
            Rewrite => *earlier_spec = std::mem::replace(spec, specs::draw(&mut world.rng)),
            UndoEdit => std::mem::swap(spec, earlier_spec),
            ToggleStop => spec["stop"] = (spec["stop"] != true).into(),
            EditBadly => return assert!(!world.apply(&json!({"tasks": []}))),
            RequestRestart => {
                let task = format!(",task={}", spec["tasks"][0]["name"].as_str().unwrap_or_default());
                let scope = world.rng.pick(&["", &task, ",scope=all-tasks", ",scope=new-pod"]);
                world.trace(|| format!("  id=r{actions}{scope}"));
                return world.request_restart(&format!("id=r{actions}{scope}"));
            }
            Delete => return world.delete_allocation(),
            DeleteInForeground => {
                let uid = world.allocation(SUBJECT).map(|allocation| uid(allocation).to_owned());
                world.delete_allocation();
                return uid.into_iter().for_each(|uid| world.collect_garbage(&uid));
            }
            Recreate => {
                world.delete_allocation();
                for _ in 0..300 {
                    world.pass(Millis(if world.allocation(SUBJECT).is_some() { 50 } else { 0 }));
                }
            }
            ChangeAwaited => {
                let gate_result =
                    world.rng.pick(&[GateResult::Closed("no".into()), GateResult::Failed("never".into())]);
                let name = world.rng.pick(&AWAITED);
                return world.set_awaited(name, gate_result);
            }
        }
        self.apply();
    }
}

impl World {
    fn draw_span(&mut self) -> Millis {
        let longest = self.rng.pick(&[2000, 12_000, 30_000]);
        self.rng.millis(100..longest)
    }

    /// For a while the subject always has more to do, and its requests are slow. Then the neighbours ask for something.
    fn keep_subject_busy(&mut self) {
        self.trace(|| "BUSY".into());
        self.slow_webhook_until = self.now + Millis::seconds(10);
        for number in 0..30 {
            self.request_restart(&format!("id=busy{number},task=none"));
            self.pass(Millis(300));
            if number == 2 {
                NEIGHBOURS.into_iter().for_each(|neighbour| self.request_restart_of(neighbour, "id=1,task=none"));
            }
        }
        self.judge_fairness();
    }

    fn harm_control_plane(&mut self) {
        use ControlFault::*;
        let faults =
            [Crash, CrashAfterSomeRequests, SecondController, StaleWatch, BrokenWatch, ApiOutage, ControllerCutOff];
        let (fault, term, span) = (self.rng.pick(&faults), self.replicas.len() - 1, self.draw_span());
        let resource = self.rng.pick(&[
            ALLOCATION,
            ALLOCATION,
            Resource::POD,
            Resource::POD,
            Resource::LEASE,
            Resource::LEASE,
            Resource::ROLE,
        ]);
        self.trace(|| format!("FAULT: {fault:?} ({}, {span})", resource.kind));
        let Some(replica) = &mut self.replicas[term] else { return };
        let Some(index) = replica.streams.iter().position(|stream| stream.watch.resource == resource) else { return };
        let stream = &mut replica.streams[index];
        match fault {
            Crash => self.crash_controller(term),
            CrashAfterSomeRequests => replica.requests_left = Some(1 + self.rng.below(16)),
            SecondController => {
                self.start_controller();
                self.after(span, move |world| world.crash_controller(term));
            }
            StaleWatch => stream.stalled_until = stream.stalled_until.max(self.now + span),
            BrokenWatch => {
                stream.is_broken = true;
                self.after(span, move |world| world.list(term, index));
            }
            ApiOutage => self.api_down_until = self.api_down_until.max(self.now + span),
            ControllerCutOff => {
                // Its requests get through again before its watches have noticed that they were dead.
                replica.cut_until = replica.cut_until.max(self.now + span);
                let until = replica.cut_until + self.rng.millis(0..4000);
                replica.streams.iter_mut().for_each(|stream| stream.stalled_until = stream.stalled_until.max(until));
            }
        }
        self.stragglers_until = self.stragglers_until.max(self.now + span);
    }

    fn harm_pod(&mut self) {
        use PodFault::*;
        let Some(id) = self.sandboxes.iter().rposition(|sandbox| sandbox.owner == SUBJECT) else { return };
        let common = [SupervisorCrash, SupervisorCrashAfterSomeSteps, SupervisorFreeze, ContainerKilled, NodeCutOff];
        let rare = [
            ContainerStopped,
            TornState,
            FullVolume,
            ReadOnlyVolumeAndSupervisorCrash,
            PodCutOff,
            NodeCutOffAndSupervisorFrozen,
            KubeletDown,
            Reboot,
            Eviction,
            PressureEviction,
            ForcedDeletion,
            LeaseDeleted,
            ReportGarbled,
            LabelChanged,
            RoleDeleted,
        ];
        let fault = if self.rng.one_in(2) { self.rng.pick(&rare) } else { self.rng.pick(&common) };
        let span = self.draw_span();
        self.trace(|| format!("FAULT: {fault:?} ({}, {span})", self.sandboxes[id].key));
        let sandbox = &mut self.sandboxes[id];
        let (node, key) = (sandbox.node, sandbox.key.clone());
        match fault {
            SupervisorCrash => self.crash_supervisor(id),
            SupervisorCrashAfterSomeSteps => {
                sandbox
                    .supervisor
                    .iter_mut()
                    .for_each(|supervisor| supervisor.outputs_left = Some(1 + self.rng.below(12)));
            }
            SupervisorFreeze => self.freeze_supervisor(id, span),
            TornState => {
                sandbox.disk.spoil();
                self.crash_supervisor(id);
            }
            FullVolume => sandbox.disk.full_until = self.now + span,
            ReadOnlyVolumeAndSupervisorCrash => {
                sandbox.disk.read_only_until = self.now + span;
                self.after(span, move |world| world.crash_supervisor(id));
            }
            ContainerKilled => {
                let task = self.rng.index(sandbox.containers.len());
                self.end_container(id, task, 137, None);
            }
            ContainerStopped => {
                let task = self.rng.index(sandbox.containers.len());
                self.stop_container(id, task);
            }
            PodCutOff => sandbox.cut_until = self.now + span,
            NodeCutOff => self.cut_off_node(node, span),
            NodeCutOffAndSupervisorFrozen => {
                self.cut_off_node(node, span);
                self.freeze_supervisor(id, span);
            }
            KubeletDown => sandbox.unattended_until = self.now + span,
            Reboot => {
                self.cut_off_node(node, span);
                self.reboot(node);
            }
            Eviction => self.evict(id),
            PressureEviction => {
                self.terminate_pod(id, Some(span));
                self.sync_soon(id);
            }
            ForcedDeletion => self.force_delete(id),
            LeaseDeleted => self.delete_by_name(Resource::LEASE, key),
            // Only the pod itself can do this, and until it has heartbeats nothing would put it right.
            ReportGarbled if sandbox.supervisor.as_ref().is_none_or(|running| !running.machine.wants_renewals()) => {}
            ReportGarbled => {
                self.patch(Resource::LEASE, key, json!({"metadata": {"annotations": {REPORT_ANNOTATION: "{"}}}))
            }
            LabelChanged => {
                let label = self.rng.pick(&[None, Some(NEIGHBOURS[0].name)]);
                self.patch(Resource::POD, key, json!({"metadata": {"labels": {ALLOCATION_LABEL: label}}}));
            }
            RoleDeleted => self.delete_by_name(Resource::ROLE, key.sibling(GRANT)),
        }
    }
}
