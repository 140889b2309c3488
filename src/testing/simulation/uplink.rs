//! A supervisor's dealings with the API server. It mirrors `uplink::{lease, directives}`.

use std::rc::Rc;

use super::World;
use super::api_server::{Failure, Owner};
use super::supervisor::Input;
use super::world::Bug;
use crate::base::{Millis, Moment};
use crate::controller::pure::{AllocationView, LeaseView};
use crate::protocol::{Directive, Report};

const REPORT_GAP: Millis = Millis(200);

#[derive(Default)]
pub struct Uplink {
    pub report: Report,
    wants_renewals: bool,
    has_news: bool,
    /// A write is under way, or the Lease is gone for good.
    is_busy: bool,
    renew_at: Option<Moment>,
    /// As it was last read or written.
    lease: Option<Rc<LeaseView>>,
    directive: Option<Directive>,
}

/// None means that there is no such Lease.
type Answer = Result<Option<Rc<LeaseView>>, Failure>;

impl World {
    fn uplink(&mut self, id: usize, life: Moment) -> Option<&mut Uplink> {
        self.supervisor(id, life).map(|supervisor| &mut supervisor.uplink)
    }

    fn connected_at(&self, id: usize) -> Moment {
        let sandbox = &self.sandboxes[id];
        sandbox.cut_until.max(self.cut_until[sandbox.node]).max(self.api.down_until)
    }

    pub fn tell_supervisors(&mut self, owner: Owner, allocation: &AllocationView) {
        for id in 0..self.sandboxes.len() {
            let Some(supervisor) = &self.sandboxes[id].supervisor else { continue };
            match &allocation.status.directive {
                Some(directive) if self.bug == Some(Bug::DirectivesReachEveryPod) => {
                    self.tell_supervisor(id, None, Input::Directive(directive.clone()));
                }
                directive if self.sandboxes[id].owner == owner && *directive != supervisor.uplink.directive => {
                    self.soon(move |world| world.read_directive(id));
                }
                _ => {}
            }
        }
    }

    pub fn read_directive(&mut self, id: usize) {
        if self.now < self.connected_at(id) {
            return self.at(self.connected_at(id), move |world| world.read_directive(id));
        }
        let sandbox = &mut self.sandboxes[id];
        let Some(supervisor) = &mut sandbox.supervisor else { return };
        let directive = self.api.allocations.get(sandbox.owner).and_then(|it| it.status.directive.as_ref());
        let is_news =
            |it: &&Directive| it.pod_uid == sandbox.pod.uid && Some(*it) != supervisor.uplink.directive.as_ref();
        let Some(mut directive) = directive.filter(is_news).cloned() else { return };
        supervisor.uplink.directive = Some(directive.clone());
        if let Some(request) = &mut directive.restart {
            sandbox.containers.iter_mut().for_each(|container| container.record.note_request(request));
            request.all_tasks |= self.bug == Some(Bug::EveryRestartIsOfAllTasks);
        }
        self.tell_supervisor(id, None, Input::Directive(directive));
    }

    pub fn publish(&mut self, id: usize, life: Moment, report: Report, wants_renewals: bool) {
        let Some(uplink) = self.uplink(id, life) else { return };
        if (&report, wants_renewals) != (&uplink.report, uplink.wants_renewals) {
            let has_readiness_changed = report.ready != uplink.report.ready;
            (uplink.report, uplink.wants_renewals, uplink.has_news) = (report, wants_renewals, true);
            self.write_if_due(id, life);
            if has_readiness_changed {
                self.sync_soon(id);
            }
        }
    }

    fn write_if_due(&mut self, id: usize, life: Moment) {
        let now = self.now;
        let Some(uplink) = self.uplink(id, life) else { return };
        if !uplink.is_busy && (uplink.has_news || uplink.renew_at.is_some_and(|at| at <= now)) {
            uplink.is_busy = true;
            self.write_lease(id, life, 0);
        }
    }

    fn write_lease(&mut self, id: usize, life: Moment, failures: u32) {
        let (sent_at, lease_uid) = (self.now, self.sandboxes[id].lease_uid.clone());
        let Some(supervisor) = self.supervisor(id, life) else { return };
        let (thaws_at, uplink) = (supervisor.frozen_until, &mut supervisor.uplink);
        if sent_at < thaws_at {
            return self.at(thaws_at, move |world| world.write_lease(id, life, failures));
        }
        let renews = uplink.wants_renewals;
        let patch = match &uplink.lease {
            Some(lease) if renews && lease.meta.uid != lease_uid => {
                return self.take_lease_answer(id, life, failures, Ok(None));
            }
            Some(lease) => Some((lease.meta.version.clone(), uplink.report.clone())),
            None => None,
        };
        let is_write = patch.is_some();
        uplink.has_news &= !is_write;
        self.soon(move |world| {
            let answer = world.serve_lease(id, patch, renews);
            let deadline = world.sandboxes[id].plan.disconnect.map_or(Millis(3000), |it| Millis(it.stop_after.0 / 6));
            let answered_at = world.now + world.latency();
            let is_lost = answer == Err(Failure::NoAnswer) || world.mishap(30);
            if is_lost || answered_at > sent_at + deadline {
                // A slow try stays in flight beside the next, and its answer still counts.
                if !is_lost && is_write && renews && matches!(answer, Ok(Some(_))) {
                    world.at(answered_at, move |world| {
                        world.tell_supervisor(id, Some(life), Input::Renewed { sent_at })
                    });
                }
                let timed_out = Err(Failure::NoAnswer);
                return world
                    .at(sent_at + deadline, move |world| world.take_lease_answer(id, life, failures, timed_out));
            }
            world.at(answered_at, move |world| match answer {
                Ok(Some(lease)) if is_write => world.lease_written(id, life, lease, renews.then_some(sent_at)),
                answer => world.take_lease_answer(id, life, failures, answer),
            });
        });
    }

    /// The API server's side. Its admission policy lets a pod write only the Lease that it holds.
    fn serve_lease(&mut self, id: usize, patch: Option<(String, Report)>, renews: bool) -> Answer {
        if self.now < self.connected_at(id) {
            return Err(Failure::NoAnswer);
        }
        let pod = self.sandboxes[id].pod.clone();
        let Some((owner, lease)) = self.api.leases.get(&pod.name).cloned() else { return Ok(None) };
        match patch {
            Some((version, _)) if version != lease.meta.version => return Err(Failure::Race),
            Some(_) if lease.holder != pod.uid => return Err(Failure::NoAnswer),
            Some((_, report)) => {
                let renewal = if renews { Some(lease.renewal.unwrap_or(0) + 1) } else { lease.renewal };
                let (meta, holder) = (lease.meta.clone(), lease.holder.clone());
                self.store_lease(owner, LeaseView { meta, holder, renewal, report: Some(report) })?;
            }
            None => {}
        }
        Ok(self.api.leases.get(&pod.name).map(|(_, lease)| lease.clone()))
    }

    /// Of a read, or of a write that failed.
    fn take_lease_answer(&mut self, id: usize, life: Moment, failures: u32, answer: Answer) {
        let has_heartbeat = self.sandboxes[id].plan.disconnect.is_some();
        let Some(uplink) = self.uplink(id, life) else { return };
        match answer {
            Ok(Some(lease)) => {
                uplink.lease = Some(lease);
                return self.write_lease(id, life, failures);
            }
            Ok(None) if has_heartbeat => return self.tell_supervisor(id, Some(life), Input::LeaseLost),
            Ok(None) | Err(Failure::Race) => uplink.lease = None,
            Err(Failure::NoAnswer) => {}
        }
        let pause = Millis(20 << failures.min(if has_heartbeat { 3 } else { 7 }));
        self.after(pause, move |world| world.write_lease(id, life, failures + 1));
    }

    fn lease_written(&mut self, id: usize, life: Moment, lease: Rc<LeaseView>, renewed_at: Option<Moment>) {
        let timings = self.sandboxes[id].plan.disconnect;
        let renew_at = renewed_at.zip(timings).map(|(sent_at, timings)| sent_at + Millis(timings.stop_after.0 / 4));
        let Some(uplink) = self.uplink(id, life) else { return };
        (uplink.lease, uplink.renew_at) = (Some(lease), renew_at);
        self.tell_supervisor(id, Some(life), renewed_at.map_or(Input::Reported, |sent_at| Input::Renewed { sent_at }));
        self.after(REPORT_GAP, move |world| {
            world.uplink(id, life).into_iter().for_each(|uplink| uplink.is_busy = false);
            world.write_if_due(id, life);
        });
        renew_at.into_iter().for_each(|at| self.at(at, move |world| world.write_if_due(id, life)));
    }
}
