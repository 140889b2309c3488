//! What can befall the control plane and a pod.

use serde_json::json;

use super::uplink::GRANT;
use super::world::{NEIGHBOURS, World};
use crate::api::ALLOCATION_LABEL;
use crate::base::Millis;
use crate::base::rest::Resource;
use crate::protocol::REPORT_ANNOTATION;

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

impl World {
    fn draw_span(&mut self) -> Millis {
        let longest = self.rng.pick(&[2000, 12_000, 30_000]);
        self.rng.millis(100..longest)
    }

    /// `watched` has the resources whose watches may suffer.
    pub fn harm_control_plane(&mut self, watched: &[Resource]) {
        use ControlFault::*;
        let faults =
            [Crash, CrashAfterSomeRequests, SecondController, StaleWatch, BrokenWatch, ApiOutage, ControllerCutOff];
        let (fault, term, span) = (self.rng.pick(&faults), self.replicas.len() - 1, self.draw_span());
        let resource = self.rng.pick(watched);
        self.trace(|| format!("FAULT: {fault:?} ({}, {span})", resource.kind));
        let Some(replica) = &mut self.replicas[term] else { return };
        // Leases have two watches where there are witnesses.
        let watches =
            Vec::from_iter((0..replica.streams.len()).filter(|it| replica.streams[*it].watch.resource == resource));
        let Some(&index) =
            (if replica.witness.is_some() && self.rng.one_in(2) { watches.last() } else { watches.first() })
        else {
            return;
        };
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

    /// Holds back what one controller hears of a resource.
    pub fn stall_watch(&mut self, term: usize, resource: Resource, span: Millis) {
        self.trace(|| format!("FAULT: controller {term} hears nothing of {} for {span}", resource.kind));
        let streams = self.replicas[term].iter_mut().flat_map(|replica| &mut replica.streams);
        for stream in streams.filter(|stream| stream.watch.resource == resource) {
            stream.stalled_until = stream.stalled_until.max(self.now + span);
        }
        self.stragglers_until = self.stragglers_until.max(self.now + span);
    }

    /// Makes one controller's requests fail, while its watches go on.
    pub fn fail_requests(&mut self, term: usize, span: Millis) {
        self.trace(|| format!("FAULT: the requests of controller {term} fail for {span}"));
        self.replicas[term].iter_mut().for_each(|replica| replica.cut_until = self.now + span);
        self.stragglers_until = self.stragglers_until.max(self.now + span);
    }

    pub fn harm_a_running_pod(&mut self) {
        let live = Vec::from_iter((0..self.sandboxes.len()).filter(|id| self.sandboxes[*id].runs_anything()));
        if !live.is_empty() {
            let id = self.rng.pick(&live);
            self.harm_pod(id);
        }
    }

    pub fn harm_pod(&mut self, id: usize) {
        use PodFault::*;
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
