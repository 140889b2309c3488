//! The I/O of the real [`Controller`]: its watches, its requests and its look-ups, with all that can befall them.

use std::collections::BTreeMap;
use std::sync::Arc;

use prometheus_client::registry::Registry;
use serde_json::Value;

use super::api::ALLOCATION;
use super::replica::{Replica, SharedLookups, Stream};
use super::world::{Bug, SUBJECT, World};
use crate::api::Target;
use crate::base::Millis;
use crate::base::rest::{Error, Key, Request, Verb};
use crate::controller::allocation::AllocationMetrics;
use crate::controller::cron::CronMetrics;
use crate::controller::machine::{Config, Controller, Output, RequestId};
use crate::controller::runtime::{Watch, WatchEvent};
use crate::controller::set::SetMetrics;
use crate::kstatus::GateResult;
use crate::podspec::{ResolvedImage, SupervisorConfig};
use crate::protocol::Program;
use crate::testing::api_server::Change;

const WEBHOOK_DELAY: Millis = Millis(400);

fn selects(watch: &Watch, labels: &Value) -> bool {
    watch.label.is_none_or(|label| !labels[label].is_null())
}

impl World {
    pub fn start_controller(&mut self) {
        let witness = (!self.witnesses.is_empty()).then(|| self.next_leader());
        let config = Config {
            witness: witness.and_then(|index| Some(self.witnesses[index].as_ref()?.machine.clone())),
            namespaces: self.namespaces.clone(),
            instance: self.replicas.len().to_string(),
            supervisor: SupervisorConfig::default(),
            release_drivers: Vec::new(),
            most_workers: if self.has_one_worker { 1 } else { usize::MAX },
        };
        let (lookups, registry) = (SharedLookups::default(), &mut Registry::default());
        let for_allocations = (Box::new(lookups.clone()) as _, AllocationMetrics::new(registry));
        let for_sets = (Box::new(lookups.clone()) as _, SetMetrics::new(registry));
        let machine = Controller::new(config, for_allocations, for_sets, CronMetrics::new(registry));
        let (streams, timer, cut_until, requests_left) = Default::default();
        self.replicas.push(Some(Replica { machine, streams, lookups, timer, cut_until, requests_left, witness }));
        self.drive_controller(self.replicas.len() - 1);
    }

    pub fn crash_controller(&mut self, term: usize) {
        self.trace(|| format!("controller {term} crashes"));
        if self.replicas[term].take().is_some() && self.replicas.iter().all(Option::is_none) {
            let pause = self.rng.millis(10..4000);
            self.after(pause, World::start_controller);
        }
    }

    /// Gives the machine an input, unless it has crashed, and does all that it then asks for.
    fn tell_controller(&mut self, term: usize, input: impl FnOnce(&mut Replica)) {
        if let Some(replica) = &mut self.replicas[term] {
            input(replica);
            self.drive_controller(term);
        }
    }

    pub fn drive_controller(&mut self, term: usize) {
        let now = self.clock();
        while let Some(output) = self.replicas[term].as_mut().and_then(|replica| replica.machine.poll_output(now)) {
            match output {
                Output::Watch(id, watch) => {
                    let streams = &mut self.replicas[term].as_mut().expect("it has just spoken").streams;
                    streams.push(Stream { id, watch, stalled_until: now.moment, is_broken: true });
                    let stream = streams.len() - 1;
                    self.list(term, stream);
                }
                Output::Request(id, request) => self.send_request(term, id, request),
                Output::Reconciled(_, done) => {
                    assert!(!done.result.is_err_and(|error| error.message.contains("panicked")))
                }
            }
        }
        let Some(replica) = &mut self.replicas[term] else { return };
        let asked = std::mem::take(&mut replica.lookups.0.lock().asked);
        if let Some(at) = replica.timer.set(replica.machine.poll_timeout())
            && self.bug != Some(Bug::ControllerSetsNoTimers)
        {
            self.at(at, move |world| world.tell_controller(term, |replica| _ = replica.timer.fires(at)));
        }
        for key in asked {
            self.soon(move |world| world.look_up(term, key));
        }
    }

    fn send_request(&mut self, term: usize, id: RequestId, Request { resource, key, verb }: Request) {
        self.requests += 1;
        let mut latency = self.request_latency();
        if self.now < self.slow_webhook_until && matches!(&id, RequestId::Allocation(key) if SUBJECT.is(key)) {
            latency = latency + WEBHOOK_DELAY;
        }
        let Some(replica) = &mut self.replicas[term] else { return };
        let is_cut_off = self.now < replica.cut_until;
        replica.requests_left = replica.requests_left.map(|left| left.saturating_sub(1));
        if replica.requests_left == Some(0) {
            self.crash_controller(term);
        }
        let is_of_a_set = matches!(id, RequestId::Set(_)) && resource == ALLOCATION;
        let respond = move |world: &mut World, response: Result<Arc<Value>, Error>| {
            world.soon(move |world| {
                let now = world.clock();
                let response = response.as_deref().map_err(Clone::clone);
                world.tell_controller(term, |replica| replica.machine.handle_response(id, response, now));
            });
        };
        let serve = move |world: &mut World| {
            let story = world.is_traced.then(|| format!("{} {key}: {}", resource.kind, describe(&verb)));
            let is_lost = is_cut_off || world.now < world.api_down_until || world.mishap(40);
            let response = if is_lost {
                Err(Error::other("no answer"))
            } else if is_of_a_set {
                world.serve_set(&key.clone(), &verb.clone(), |world| world.call(resource, key, verb))
            } else {
                world.call(resource, key, verb)
            };
            let result = response.as_ref().map(drop).map_err(|error| error.kind);
            world.trace(|| format!("controller {term}: {} -> {result:?}", story.unwrap_or_default()));
            response
        };
        if self.mishap(25) {
            // The connection breaks, and the request goes on to the server all the same.
            self.after(latency, move |world| drop(serve(world)));
            respond(self, Err(Error::other("the connection was reset")));
        } else {
            self.after(latency, move |world| {
                let response = serve(world);
                respond(world, response);
            });
        }
    }

    /// Delivers something on a watch's connection, after all that was sent before.
    fn send_on_stream(&mut self, term: usize, stream: usize, deliver: impl FnOnce(&mut World) + 'static) {
        let earliest = self.now + self.latency();
        let Some(replica) = &mut self.replicas[term] else { return };
        let stalled_until = &mut replica.streams[stream].stalled_until;
        *stalled_until = earliest.max(*stalled_until);
        let at = *stalled_until;
        self.at(at, deliver);
    }

    /// Lists a watch's objects, and watches from there on.
    pub fn list(&mut self, term: usize, stream: usize) {
        self.send_on_stream(term, stream, move |world| {
            if world.now < world.api_down_until {
                return world.at(world.api_down_until, move |world| world.list(term, stream));
            }
            let Some(Replica { machine, streams, .. }) = &mut world.replicas[term] else { return };
            let Stream { id, watch, is_broken, .. } = &mut streams[stream];
            if !std::mem::take(is_broken) {
                return;
            }
            let objects = world.api.list(watch.resource, watch.namespace.as_deref()).map(|(_, object)| object.clone());
            let objects: Vec<_> = objects.filter(|object| selects(watch, &object["metadata"]["labels"])).collect();
            let id = *id;
            machine.handle_event(id, WatchEvent::ListBegan);
            world.send_on_stream(term, stream, move |world| {
                world.tell_controller(term, |Replica { machine, .. }| {
                    objects.iter().for_each(|object| machine.handle_event(id, WatchEvent::Applied(object)));
                    machine.handle_event(id, WatchEvent::ListEnded);
                });
            });
        });
    }

    pub fn tell_controllers(&mut self, change: &Change) {
        for term in 0..self.replicas.len() {
            let Some(Replica { streams, .. }) = &self.replicas[term] else { continue };
            let covers = |Stream { watch, is_broken, .. }: &Stream| {
                // No Allocation is in the witnesses' namespace.
                let is_elsewhere = watch.namespace.is_none() && change.key.namespace == "system";
                watch.resource == change.resource
                    && !is_elsewhere
                    && change.key.is_in(watch.namespace.as_deref())
                    && !is_broken
            };
            let Some(stream) = streams.iter().position(covers) else { continue };
            let (Stream { id, watch, .. }, mut object) = (&streams[stream], change.object.clone());
            let is_selected = selects(watch, &object["metadata"]["labels"]);
            match &change.former_labels {
                _ if is_selected => {}
                // An object that the selector no longer matches is shown as deleted, with the labels that it had.
                Some(labels) if selects(watch, labels) => {
                    Arc::make_mut(&mut object)["metadata"]["labels"] = labels.clone()
                }
                _ => continue,
            }
            let (id, is_deleted) = (*id, change.is_deleted || !is_selected);
            self.send_on_stream(term, stream, move |world| {
                let event = if is_deleted { WatchEvent::Deleted(&object) } else { WatchEvent::Applied(&object) };
                world.tell_controller(term, |replica| replica.machine.handle_event(id, event));
            });
        }
    }

    /// Brings the results of an Allocation's look-ups up to date.
    pub fn look_up(&mut self, term: usize, key: Key) {
        let Some(replica) = &self.replicas[term] else { return };
        let mut state = replica.lookups.0.lock();
        let Some(lookup) = state.by_allocation.get_mut(&key) else { return };
        let judge = |target: &Target| self.awaited.get(&target.name).cloned().unwrap_or(GateResult::closed("no"));
        let resolve = |image: &str| {
            let latest = self.registry.ok_or("the registry is down")?;
            let pinned = if image.contains('@') { image.to_owned() } else { format!("{image}@{latest}") };
            Ok(ResolvedImage { pinned, programs: BTreeMap::from([("amd64".to_owned(), Program::default())]) })
        };
        let gate_results = lookup.wants.gates.iter().map(|target| (target.clone(), judge(target))).collect();
        let images = lookup.wants.images.iter().map(|image| (image.clone(), resolve(image))).collect();
        if (&gate_results, &images) != (&lookup.gate_results, &lookup.images) {
            (lookup.gate_results, lookup.images) = (gate_results, images);
            drop(state);
            self.tell_controller(term, |replica| replica.machine.handle_lookup(key));
        }
    }
}

fn describe(verb: &Verb) -> String {
    match verb {
        Verb::UpdateStatus(body) => {
            ["phase", "epoch", "reason", "message"].map(|field| body["status"][field].to_string()).join(" ")
        }
        Verb::Create(body) | Verb::Update(body) if body["kind"] == ALLOCATION.kind => {
            format!("Write {}", body["metadata"]["annotations"])
        }
        Verb::Create(body) => format!("Create {}", body["note"]),
        Verb::Update(body) => format!("Update {}", body["rules"][1]["resourceNames"]),
        Verb::MergePatch(body) | Verb::StrategicPatch(body) => format!("Patch {body}"),
        verb => format!("{verb:?}"),
    }
}
