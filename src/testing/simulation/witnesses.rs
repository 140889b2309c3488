//! The I/O of the real [`Witness`], the datagrams between it and the pods, and what can befall it.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::replica::WitnessProcess;
use super::world::World;
use crate::base::rest::{Error, Request};
use crate::base::{Millis, Moment};
use crate::controller::witness::{Identity, Witness};
use crate::supervisor::Input;

const REQUEST_TIMEOUT: Millis = Millis::seconds(3);

impl World {
    /// Starts a process in the pod of this number, and returns its index, which is also its port.
    pub fn start_witness(&mut self, pod: usize) -> usize {
        let index = self.witnesses.len();
        let (namespace, pod_uid, address) = ("system".into(), pod.to_string(), ([10, 0, 0, 1], index as u16).into());
        let machine = Witness::new(Identity { namespace, pod_uid, address, seed: [index as u8; 32] }, self.now);
        self.trace(|| format!("witness {index} starts as {}", machine.id()));
        self.witnesses.push(Some(WitnessProcess { machine: Arc::new(Mutex::new(machine)), pod, cut_until: Moment(0) }));
        self.renew_witness(index);
        index
    }

    pub fn living_witnesses(&self) -> Vec<usize> {
        (0..self.witnesses.len()).filter(|index| self.witnesses[*index].is_some()).collect()
    }

    /// The process that wins the next election: one that reaches the API server and does not lead yet, or a new one.
    pub fn next_leader(&mut self) -> usize {
        let is_free = |index: &usize| {
            self.witnesses[*index].as_ref().is_some_and(|witness| witness.cut_until <= self.now)
                && self.replicas.iter().flatten().all(|replica| replica.witness != Some(*index))
        };
        let free = self.living_witnesses().into_iter().find(is_free);
        free.unwrap_or_else(|| self.start_witness(self.witnesses.len()))
    }

    fn terms_of(&self, index: usize) -> Vec<usize> {
        let is_its = |term: &usize| self.replicas[*term].as_ref().is_some_and(|replica| replica.witness == Some(index));
        (0..self.replicas.len()).filter(is_its).collect()
    }

    /// Kills a process, with any term that it leads. Returns the number of its pod.
    pub fn kill_witness(&mut self, index: usize) -> usize {
        self.trace(|| format!("witness {index} ends"));
        self.terms_of(index).into_iter().for_each(|term| self.crash_controller(term));
        self.witnesses[index].take().expect("it lives").pod
    }

    /// Ends a process as SIGTERM does.
    pub fn retire_witness(&mut self, index: usize) {
        let witness = self.witnesses[index].as_ref().expect("it lives");
        let Request { resource, key, verb } = witness.machine.lock().resign();
        if witness.cut_until.max(self.api_down_until) <= self.now {
            _ = self.call(resource, key, verb);
        }
        self.kill_witness(index);
    }

    /// Cuts a process off from the API server. It is on the side of any pod that is cut off too.
    pub fn cut_off_witness(&mut self, index: usize, span: Millis) {
        let Some(witness) = &mut self.witnesses[index] else { return };
        witness.cut_until = witness.cut_until.max(self.now + span);
        self.stragglers_until = self.stragglers_until.max(self.now + span);
        self.terms_of(index).into_iter().for_each(|term| self.crash_controller(term));
    }

    fn renew_witness(&mut self, index: usize) {
        let Some(witness) = &self.witnesses[index] else { return };
        let (machine, cut_until) = (witness.machine.clone(), witness.cut_until);
        let Request { resource, key, verb } = machine.lock().next_request(self.clock());
        let (latency, gives_up_at) = (self.request_latency(), self.now + REQUEST_TIMEOUT);
        let respond = move |world: &mut World, response| {
            machine.lock().handle_response(response, world.now);
            let next_at = machine.lock().poll_timeout();
            world.at(next_at, move |world| world.renew_witness(index));
        };
        let is_lost = (self.now + latency) < cut_until.max(self.api_down_until);
        if is_lost || latency > REQUEST_TIMEOUT {
            self.at(gives_up_at, move |world| respond(world, Err(Error::other("no answer"))));
            // A request that has left may still arrive.
            self.after(latency, move |world| drop((!is_lost).then(|| world.call(resource, key, verb))));
        } else {
            self.after(latency, move |world| {
                let response = world.call(resource, key, verb).map(Arc::unwrap_or_clone);
                respond(world, response);
            });
        }
    }

    /// Carries a pod's datagram to a witness, and any answer back. Either may be late, or lost, and an answer repeated.
    pub fn ask_witness(&mut self, id: usize, life: Moment, to: SocketAddr, datagram: Vec<u8>) {
        self.soon(move |world| {
            let (Some(witness), sandbox) = (&world.witnesses[usize::from(to.port())], &world.sandboxes[id]) else {
                return;
            };
            let is_pod_cut_off = world.now < sandbox.cut_until.max(world.cut_until[sandbox.node]);
            if world.drops_datagrams || (is_pod_cut_off && witness.cut_until <= world.now) {
                return;
            }
            let Some(answer) = witness.machine.lock().answer(&datagram, world.now) else { return };
            let copies = if world.mishap(10) { world.rng.pick(&[0, 2]) } else { 1 };
            for answer in std::iter::repeat_n(answer, copies) {
                let latency = world.request_latency();
                world.after(latency, move |world| world.tell_supervisor(id, Some(life), Input::Datagram(answer)));
            }
        });
    }
}
