//! A pod's way to the API server: the I/O of the real Lease writer and directive reader, and what lets them in.

use std::sync::Arc;

use serde_json::Value;

use super::api::ALLOCATION;
use super::sandbox::Message;
use super::world::{Bug, World};
use crate::base::Moment;
use crate::base::rest::{Error, Key, Request, Resource, Response, Verb};
use crate::protocol::REPORT_ANNOTATION;
use crate::supervisor::{Input, LeaseOutput};

/// The name of the Role and the RoleBinding of every pod here.
pub const GRANT: &str = "cadenza-pods-default";

fn has_report(request: &Request) -> bool {
    matches!(&request.verb, Verb::MergePatch(patch) if patch["metadata"]["annotations"][REPORT_ANNOTATION].is_string())
}

impl World {
    fn connected_at(&self, id: usize) -> Moment {
        let sandbox = &self.sandboxes[id];
        sandbox.cut_until.max(self.cut_until[sandbox.node]).max(self.api_down_until)
    }

    pub fn tell_supervisors(&mut self, key: &Key, allocation: &Value) {
        let directive = &allocation["status"]["directive"];
        for id in 0..self.sandboxes.len() {
            let Some(supervisor) = &self.sandboxes[id].supervisor else { continue };
            if self.bug == Some(Bug::DirectivesReachEveryPod) && !directive.is_null() {
                self.tell_supervisor(id, None, Input::Directive(serde_json::from_value(directive.clone()).unwrap()));
            } else if self.sandboxes[id].owner.is(key) && *directive != supervisor.last_directive {
                self.soon(move |world| world.read_directive(id));
            }
        }
    }

    pub fn read_directive(&mut self, id: usize) {
        if self.now < self.connected_at(id) {
            return self.at(self.connected_at(id), move |world| world.read_directive(id));
        }
        let sandbox = &mut self.sandboxes[id];
        let (Some(supervisor), Some(allocation)) =
            (&mut sandbox.supervisor, self.api.get(ALLOCATION, &sandbox.owner.key()))
        else {
            return;
        };
        supervisor.last_directive = allocation["status"]["directive"].clone();
        let Some(mut directive) = supervisor.directives.read(&allocation["status"]) else { return };
        if let Some(request) = &mut directive.restart {
            for (container, task) in sandbox.containers.iter_mut().zip(&sandbox.plan.tasks) {
                container.history.note_request(request, task);
            }
            request.all_tasks |= self.bug == Some(Bug::EveryRestartIsOfAllTasks);
        }
        self.tell_supervisor(id, None, Input::Directive(directive));
    }

    pub fn drive_lease_writer(&mut self, id: usize, life: Moment) {
        let now = self.clock();
        while let Some(supervisor) = self.supervisor(id, life)
            && let Some(output) = supervisor.lease_writer.poll_output(now)
        {
            match output {
                LeaseOutput::Notify(input) => supervisor.inbox.push_back(Message::Input(input)),
                LeaseOutput::Send { attempt, request, .. } => {
                    let latency = self.request_latency();
                    self.after(latency, move |world| {
                        // A partition swallows a request, and then only a hedge helps.
                        if world.now < world.connected_at(id) {
                            return;
                        }
                        let has_report = has_report(&request);
                        let response = world.serve_pod(id, request);
                        if has_report && response.is_ok() {
                            world.judge_report(id, now.moment);
                        }
                        if !world.mishap(30) {
                            world.soon(move |world| {
                                world.deliver(id, Some(life), Message::LeaseResponse(attempt, response))
                            });
                        }
                    });
                }
                // A request that has left may still arrive.
                LeaseOutput::Abandon(_) | LeaseOutput::Done => {}
            }
        }
        let Some(supervisor) = self.supervisor(id, life) else { return };
        let wake_at = supervisor.lease_writer.poll_timeout();
        if supervisor.lease_writer.is_closed() && wake_at.is_none() {
            return self.retire_supervisor(id);
        }
        if let Some(at) = supervisor.lease_timer.set(wake_at) {
            self.at(at, move |world| {
                if world.supervisor(id, life).is_some_and(|supervisor| supervisor.lease_timer.fires(at)) {
                    world.deliver(id, None, Message::LeaseTimer);
                }
            });
        }
    }

    /// Serves a pod's request, if RBAC names its Lease, and if the chart's admission policy finds that it holds it.
    fn serve_pod(&mut self, id: usize, Request { resource, key, verb }: Request) -> Response {
        let grant = key.sibling(GRANT);
        let role =
            self.api.get(Resource::ROLE, &grant).filter(|_| self.api.get(Resource::ROLE_BINDING, &grant).is_some());
        let mut rules = role.and_then(|role| role["rules"].as_array()).into_iter().flatten();
        let names = |rule: &Value| {
            rule["resourceNames"].as_array().is_some_and(|names| names.iter().any(|name| *name == key.name))
        };
        let is_granted = rules.any(|rule| rule["resources"][0] == resource.plural && names(rule));
        let is_holder =
            self.api.get(resource, &key).is_none_or(|lease| lease["spec"]["holderIdentity"] == self.sandboxes[id].uid);
        let story = self.is_traced.then(|| format!("{key}: {:.150}", format!("{verb:?}")));
        let response = match is_granted && (is_holder || verb == Verb::Get) {
            true => self.call(resource, key, verb).map(Arc::unwrap_or_clone),
            false => Err(Error::from_status(403, "Forbidden", "forbidden")),
        };
        self.trace(|| {
            format!("{} -> {:?}", story.unwrap_or_default(), response.as_ref().map(drop).map_err(|error| error.kind))
        });
        response
    }
}
