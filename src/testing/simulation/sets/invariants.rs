//! What a set must have come to, once edits and faults have ceased.

use serde_json::Value;

use crate::api::ALLOCATION_LABEL;
use crate::api::set::{SET_LABEL, claim_name};
use crate::base::rest::Resource;
use crate::testing::simulation::api::owner_reference;
use crate::testing::simulation::invariants::require;
use crate::testing::simulation::set_judge::{CLAIM_TEMPLATE, is_ready, revision_of};
use crate::testing::simulation::set_record::{PROOF, REPLICAS, SET};
use crate::testing::simulation::world::World;

impl World {
    /// Checks that the set is Ready or Reverted, and that this is the truth.
    pub fn check_set(&self) -> Result<(), String> {
        let (spec, status) = (&self.set()["spec"], &self.set()["status"]);
        let size = spec["replicas"].as_u64().unwrap_or_default() as usize;
        let is_done = self.set().is_null() || is_ready(self.set()) || self.set_reason() == "Reverted";
        require(is_done, &format!("it stays {}: {}", status["reason"], status["message"]))?;
        require(self.set()["metadata"]["deletionTimestamp"].is_null(), "its deletion does not end")?;
        let revision = &status[if self.set_reason() == "Reverted" { "stableRevision" } else { "updateRevision" }];
        for (index, replica) in REPLICAS.into_iter().enumerate() {
            let allocation = self.allocation(replica);
            require(allocation.is_some() == (index < size), &format!("{} is missing, or is left over", replica.name))?;
            require(allocation.is_none_or(|it| revision == revision_of(it)), "a replica has another revision")?;
            require(allocation.is_none_or(|it| it["spec"]["restart"]["attempts"] != 9), "an edit by hand stays")?;
            self.check_match(replica).map_err(|what| format!("{}: {what}", replica.name))?;
            let claim = self.api.get(Resource::CLAIM, &SET.key().sibling(&claim_name(CLAIM_TEMPLATE, replica.name)));
            require(index >= size || claim.is_some() != spec["volumeClaimTemplates"].is_null(), "a claim is missing")?;
        }
        require(self.allocation(PROOF).is_none_or(|proof| proof["status"]["phase"] != "Running"), "a proof runs on")?;

        // A pod that has lost its Allocation's label, and has ended, is out of the controller's sight.
        let is_selected = |pod: &&Value| {
            let labels = &pod["metadata"]["labels"];
            labels[SET_LABEL] == SET.name && labels[ALLOCATION_LABEL] == owner_reference(pod)["name"]
        };
        let selected = Vec::from_iter(self.api.list(Resource::POD, None).map(|(_, pod)| &**pod).filter(is_selected));
        require(selected.len() == size, "the selector picks other pods than the live ones")?;
        require(selected.iter().all(|pod| revision == revision_of(pod)), "a pod is labelled with another revision")?;
        let counts = ["replicas", "readyReplicas", "availableReplicas"];
        require(self.set().is_null() || counts.iter().all(|count| status[count] == size), "the counts are wrong")
    }
}
