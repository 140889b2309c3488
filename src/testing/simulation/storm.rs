//! One seed's story: an Allocation, a spell of edits and faults, then calm.

use serde_json::{Value, json};

use super::World;
use super::controller::KINDS;
use super::judge::Violation;
use super::specs::{self, AWAITED};
use super::world::{Bug, NEIGHBOUR, SUBJECT};
use crate::base::Millis;
use crate::controller::pure::{Deletion, LeaseView};
use crate::kstatus::GateResult;

#[derive(Clone, Copy, Debug)]
enum Deed {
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
}

struct Storm {
    world: World,
    spec: Value,
    earlier_spec: Value,
    deeds: u64,
}

pub fn play(seed: u64, bug: Option<Bug>) -> Option<Violation> {
    let mut world = World::new(seed);
    (world.bug, world.is_stormy) = (bug, true);
    if world.dice.one_in(8) {
        world.apply_as(NEIGHBOUR, &specs::plain_service());
    }
    for name in AWAITED {
        let delay = world.dice.millis(0..8000);
        world.after(delay, move |world| world.set_awaited(name, GateResult::Open("done".into())));
    }
    let spec = specs::draw(&mut world.dice);
    let mut storm = Storm { world, earlier_spec: spec.clone(), spec, deeds: 0 };
    storm.apply();
    let head_start = storm.world.dice.pick(&[0, 600, 1200, 3000]);
    storm.world.pass(Millis(head_start));
    // Some storms are a burst, in which faults meet half-done work; others give each fault time to take effect.
    for _ in 0..2 + storm.world.dice.below(9) {
        let longest = storm.world.dice.pick(&[30, 300, 2000, 2000, 8000]);
        let pause = storm.world.dice.millis(0..longest);
        storm.world.pass(pause);
        match storm.world.dice.below(10) {
            0..4 => storm.act(),
            4..6 => storm.world.harm_control_plane(),
            _ => storm.world.harm_pod(),
        }
    }
    let mut world = storm.world;
    let aftermath = world.dice.millis(0..10_000);
    world.pass(aftermath);
    world.trace(|| "CALM".into());
    world.is_stormy = false;
    AWAITED.into_iter().for_each(|name| world.set_awaited(name, GateResult::Open("done".into())));
    world.judge_convergence();
    world.violation
}

impl Storm {
    fn apply(&mut self) {
        assert!(self.world.apply(&self.spec), "{:?}", crate::api::check(SUBJECT, &self.spec).err());
    }

    fn act(&mut self) {
        use Deed::*;
        let Self { world, spec, earlier_spec, deeds } = self;
        let common = [EditImage, EditInPlace, ToggleStop, RequestRestart, RequestRestart, RequestRestart];
        let rare = [EditBadly, Rewrite, UndoEdit, Delete, DeleteInForeground, Recreate, ChangeAwaited];
        let deed = if world.dice.one_in(3) { world.dice.pick(&rare) } else { world.dice.pick(&common) };
        *deeds += 1;
        world.trace(|| format!("USER: {deed:?}"));
        match deed {
            EditImage => {
                earlier_spec.clone_from(spec);
                spec["tasks"][0]["image"] = format!("app:{}", *deeds + 1).into();
            }
            EditInPlace => {
                spec["restart"] = specs::draw_restart(&mut world.dice);
                spec["pod"] = json!({"labels": {"edit": deeds.to_string()}});
            }
            Rewrite => *earlier_spec = std::mem::replace(spec, specs::draw(&mut world.dice)),
            UndoEdit => std::mem::swap(spec, earlier_spec),
            ToggleStop => spec["stop"] = (spec["stop"] != true).into(),
            EditBadly => return assert!(!world.apply(&json!({"tasks": []}))),
            RequestRestart => {
                let task = format!(",task={}", spec["tasks"][0]["name"].as_str().unwrap_or_default());
                let scope = world.dice.pick(&["", &task, ",scope=all-tasks", ",scope=new-pod"]);
                world.trace(|| format!("  id=r{deeds}{scope}"));
                return world.request_restart(&format!("id=r{deeds}{scope}"));
            }
            Delete => return world.delete_allocation(),
            DeleteInForeground => {
                let uid = world.api.allocations.get(SUBJECT).map(|allocation| allocation.uid.clone());
                world.delete_allocation();
                return uid.into_iter().for_each(|uid| world.collect_garbage(&uid));
            }
            Recreate => {
                world.delete_allocation();
                for _ in 0..300 {
                    world.pass(Millis(if world.api.allocations.contains_key(SUBJECT) { 50 } else { 0 }));
                }
            }
            ChangeAwaited => {
                let gate_result =
                    world.dice.pick(&[GateResult::Closed("no".into()), GateResult::Failed("never".into())]);
                let name = world.dice.pick(&AWAITED);
                return world.set_awaited(name, gate_result);
            }
        }
        self.apply();
    }
}

impl World {
    fn draw_span(&mut self) -> Millis {
        let longest = self.dice.pick(&[2000, 12_000, 30_000]);
        self.dice.millis(100..longest)
    }

    fn harm_control_plane(&mut self) {
        use ControlFault::*;
        let fault =
            self.dice.pick(&[Crash, CrashAfterSomeRequests, SecondController, StaleWatch, BrokenWatch, ApiOutage]);
        let (term, kind, span) = (self.controllers.len() - 1, self.dice.pick(&KINDS), self.draw_span());
        self.trace(|| format!("FAULT: {fault:?} ({kind:?}, {span})"));
        let Some(controller) = &mut self.controllers[term] else { return };
        let watch = &mut controller.watches[kind as usize];
        match fault {
            Crash => self.crash_controller(term),
            CrashAfterSomeRequests => controller.requests_left = Some(1 + self.dice.below(8)),
            SecondController => {
                self.start_controller();
                self.after(span, move |world| world.crash_controller(term));
            }
            StaleWatch => watch.stalled_until = watch.stalled_until.max(self.now + span),
            BrokenWatch => {
                watch.is_broken = true;
                self.after(span, move |world| world.list_again(term, kind));
            }
            ApiOutage => self.api.down_until = self.api.down_until.max(self.now + span),
        }
    }

    fn harm_pod(&mut self) {
        use PodFault::*;
        let Some(id) = self.latest_pod() else { return };
        let common = [SupervisorCrash, SupervisorCrashAfterSomeSteps, SupervisorFreeze, ContainerKilled, NodeCutOff];
        let rare = [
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
        ];
        let fault = if self.dice.one_in(2) { self.dice.pick(&rare) } else { self.dice.pick(&common) };
        let span = self.draw_span();
        self.trace(|| format!("FAULT: {fault:?} ({}, {span})", self.sandboxes[id].pod.name));
        let sandbox = &mut self.sandboxes[id];
        let (node, lease) = (sandbox.node, self.api.leases.get(&sandbox.pod.name).map(|(_, lease)| lease.clone()));
        match fault {
            SupervisorCrash => self.crash_supervisor(id),
            SupervisorCrashAfterSomeSteps => {
                sandbox.supervisor.iter_mut().for_each(|it| it.steps_left = Some(1 + self.dice.below(12)));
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
                let task = self.dice.index(sandbox.containers.len());
                self.end_container(id, task, 137, None);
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
            Eviction => self.evict(id, Deletion::Graceful),
            PressureEviction => {
                self.terminate_pod(id, Some(span));
                self.sync_soon(id);
            }
            ForcedDeletion => self.evict(id, Deletion::Forced),
            LeaseDeleted => lease.into_iter().for_each(|lease| _ = self.delete_lease(&lease.meta, false)),
            // Only the pod itself can do this, and with no heartbeats nothing would put it right.
            ReportGarbled if sandbox.plan.disconnect.is_none() => {}
            ReportGarbled => lease.into_iter().for_each(|lease| {
                let _ = self.store_lease(SUBJECT, LeaseView { report: None, ..LeaseView::clone(&lease) });
            }),
        }
    }
}
