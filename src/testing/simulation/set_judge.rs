//! The invariants of a set that must hold at every step: its budgets, one Allocation for each index, and one migration
//! for each revision. They are judged from the writes that the API server takes, and from what processes do.

use std::rc::Rc;

use serde_json::Value;

use super::cron_record::run_of;
use super::set_record::{PROOF, REPLICAS, ReplicaRecord, SET};
use super::world::{Invariant, World};
use crate::api::set::{REVISION_LABEL, claim_name};
use crate::api::{self, EPOCH_LABEL, RESTART_ANNOTATION};
use crate::base::rest::{Key, Resource, Verb};
use crate::controller::runtime::View;
use crate::controller::set::SetView;
use crate::testing::api_server::Change;

pub const MIGRATION: &str = "migrate";
pub const CLAIM_TEMPLATE: &str = "data";

pub fn revision_of(object: &Value) -> &str {
    object["metadata"]["labels"][REVISION_LABEL].as_str().unwrap_or_default()
}

/// Whether an Allocation or a set says that it is Ready as it now is.
pub fn is_ready(object: &Value) -> bool {
    let (metadata, status) = (&object["metadata"], &object["status"]);
    let request = metadata["annotations"][RESTART_ANNOTATION].as_str();
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    status["observedGeneration"] == metadata["generation"]
        && request.is_none_or(|request| status["restart"]["id"].as_str().is_some_and(|id| request.contains(id)))
        && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or_default() as usize
}

impl World {
    pub fn set(&self) -> &Value {
        self.api.get(SetView::RESOURCE, &SET.key()).map_or(&Value::Null, AsRef::as_ref)
    }

    /// Notes a version of an Allocation, if it is the set's.
    pub fn note_member(&mut self, Change { key, object, is_deleted, .. }: &Change) {
        let Some(owner) = REPLICAS.into_iter().chain([PROOF]).find(|owner| owner.is(key)).or_else(|| run_of(key))
        else {
            return;
        };
        let (uid, generation) = (object["metadata"]["uid"].to_string(), object["metadata"]["generation"].as_i64());
        if self.set_record.generations.insert(uid, generation.unwrap_or_default()) != generation {
            let spec = api::check(owner.name, &object["spec"]).expect("an owner writes valid specs");
            self.specs.push((owner, Some(Rc::new(spec))));
        }
        let Some(index) = REPLICAS.iter().position(|replica| *replica == owner) else {
            let migrates =
                object["spec"]["tasks"].as_array().into_iter().flatten().any(|task| task["name"] == MIGRATION);
            if migrates && object["status"]["phase"] == "Complete" {
                self.set_record.proven.insert(revision_of(object).to_owned());
            }
            return;
        };
        if *is_deleted {
            return drop(self.set_record.replicas.remove(&index));
        }
        let is_surplus = index >= number(&self.set()["spec"]["replicas"]);
        let record = self.set_record.replicas.entry(index).or_default();
        (record.revision, record.is_ready) = (revision_of(object).to_owned(), is_ready(object));
        record.has_been_ready |= record.is_ready;
        record.is_disturbed &= !record.is_ready;
        record.was_surplus |= is_surplus;
    }

    /// Serves a request of the set's reconciler about an Allocation, and judges it if it is taken.
    pub fn serve_set<T, E>(
        &mut self,
        key: &Key,
        verb: &Verb,
        serve: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let index = REPLICAS.iter().position(|replica| replica.is(key));
        let before = index.and_then(|index| self.set_record.replicas.get(&index));
        let before = before.map(|it| ReplicaRecord { revision: it.revision.clone(), ..*it }).unwrap_or_default();
        let response = serve(self)?;
        match (index, verb) {
            (Some(_), Verb::Delete { .. })
                if !before.was_surplus && self.set()["metadata"]["deletionTimestamp"].is_null() =>
            {
                self.violate(
                    Invariant::OneForEachIndex,
                    format!("the set deleted {key}, whose index it has always wanted"),
                );
            }
            (Some(index), Verb::Create(body) | Verb::Update(body)) => {
                if revision_of(body) != before.revision {
                    self.judge_new_revision(key, revision_of(body));
                }
                let is_up = self.set_record.replicas.get(&index).is_some_and(|after| after.is_ready);
                if before.is_ready && !is_up && !self.set_record.is_edited_by_hand {
                    self.judge_budget(index);
                }
            }
            _ => {}
        }
        Ok(response)
    }

    fn judge_new_revision(&mut self, key: &Key, revision: &str) {
        let (update, status) = (&self.set()["spec"]["update"], &self.set()["status"]);
        let holders = self.set_record.replicas.iter().filter(|(_, it)| it.revision == revision);
        let is_staying = |index: &usize| {
            self.allocation(REPLICAS[*index]).is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null())
        };
        let holders =
            holders.filter(|(index, _)| is_staying(index) && **index < self.set_record.least_size.unwrap_or(0)).count();
        let awaits_promotion = status["updateRevision"] == revision
            && status["stableRevision"].as_str().is_some_and(|stable| stable != revision)
            && status["rollout"]["promoted"] != true;
        if !update["runOnce"].is_null() && !self.set_record.migrated.contains(revision) {
            self.violate(Invariant::Order, format!("{key} got revision {revision} before its migration had succeeded"));
        } else if awaits_promotion && (1..holders).contains(&number(&update["canary"])) {
            self.violate(
                Invariant::Budget,
                format!("{holders} replicas have revision {revision} before its promotion"),
            );
        }
    }

    /// Judges a write that has taken a ready replica down. What faults have taken down does not count.
    fn judge_budget(&mut self, index: usize) {
        self.set_record.replicas.entry(index).or_default().is_disturbed = true;
        let (update, replicas) = (&self.set()["spec"]["update"], &self.set_record.replicas);
        let size = self.set_record.least_size.unwrap_or(0);
        let down = replicas.range(..size).filter(|(_, it)| it.is_disturbed).count();
        let extra = replicas.range(size..).filter(|(_, it)| it.has_been_ready).count().min(number(&update["maxSurge"]));
        let allowed = number(&update["maxUnavailable"]) + extra;
        if index < size && down > allowed {
            self.violate(Invariant::Budget, format!("the set has taken {down} replicas down, and may take {allowed}"));
        }
    }

    /// Judges the start of a task of one of the set's pods.
    pub fn judge_member_start(&mut self, id: usize, task: usize) {
        let sandbox = &self.sandboxes[id];
        let (owner, revision) = (sandbox.owner, sandbox.labels[REVISION_LABEL].as_str().unwrap_or_default());
        if sandbox.plan.tasks[task].name == MIGRATION && (owner != PROOF || self.set_record.proven.contains(revision)) {
            return self.violate(Invariant::Once, format!("{} migrates to revision {revision} again", sandbox.key));
        }
        let claim = self.api.get(Resource::CLAIM, &owner.key().sibling(&claim_name(CLAIM_TEMPLATE, owner.name)));
        let Some(claim) = claim.filter(|_| !sandbox.was_forced) else { return };
        let epoch: u64 = sandbox.labels[EPOCH_LABEL].as_str().and_then(|epoch| epoch.parse().ok()).unwrap_or_default();
        let highest = self.set_record.epochs.entry(claim["metadata"]["uid"].to_string()).or_default();
        if epoch < std::mem::replace(highest, epoch) {
            self.violate(
                Invariant::OneForEachIndex,
                format!("the epoch of {} went back to {epoch} on its claim", owner.name),
            );
        }
    }

    pub fn note_member_exit(&mut self, id: usize, task: usize, code: i32) {
        let sandbox = &self.sandboxes[id];
        if code == 0 && sandbox.plan.tasks[task].name == MIGRATION {
            self.set_record.migrated.extend(sandbox.labels[REVISION_LABEL].as_str().map(String::from));
        }
    }
}
