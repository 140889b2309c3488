//! The Allocations whose logs are wanted. Pure.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::set::{REVISION_LABEL, index_of};
use crate::cli::allocation::Allocation;
use crate::cli::set::Set;
use crate::cli::tasks::status_of;

/// An Allocation whose logs are wanted.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub name: String,
    pub uid: String,
    /// The latest epoch that is wanted.
    pub epoch: u32,
    /// No container of it is going to start.
    pub has_ended: bool,
}

impl Source {
    pub fn of(allocation: &Allocation, only_epoch: Option<u32>) -> Self {
        let status = status_of(allocation);
        Self {
            name: allocation.name_any(),
            uid: allocation.uid().unwrap_or_default(),
            epoch: only_epoch.unwrap_or(status.epoch),
            has_ended: status.phase.is_final(),
        }
    }
}

/// A set, and the Allocations that may be its own, as last seen.
pub struct Members {
    pub set: Set,
    pub replicas: Vec<Arc<Allocation>>,
    pub proof: Option<Allocation>,
    /// The UID of the last proof that the set waited for. It stays wanted, since its last lines may be unread.
    awaited_proof: Option<String>,
}

impl Members {
    pub fn new(set: Set, replicas: Vec<Arc<Allocation>>, proof: Option<Allocation>) -> Self {
        Self { set, replicas, proof, awaited_proof: None }
    }

    /// The replicas by index, and then the proof if the set has been seen to wait for it.
    pub fn wanted(&mut self) -> Vec<&Allocation> {
        let (set, name) = (&self.set, self.set.name_any());
        let is_awaited = |proof: &&Allocation| {
            proof.name_any() == set.status.waiting_for
                && proof.labels().get(REVISION_LABEL) == Some(&set.status.update_revision)
        };
        if let Some(proof) = self.proof.as_ref().filter(is_awaited) {
            self.awaited_proof = proof.uid();
        }
        let mut wanted: Vec<_> = self.replicas.iter().map(Arc::as_ref).collect();
        wanted.sort_by_cached_key(|replica| index_of(&name, &replica.name_any()));
        wanted.extend(self.proof.as_ref().filter(|proof| proof.metadata.uid == self.awaited_proof));
        wanted.retain(|allocation| set.controls(*allocation));
        wanted
    }

    pub fn sources(&mut self) -> Vec<Source> {
        self.wanted().into_iter().map(|allocation| Source::of(allocation, None)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::cli::{replica, shop, shop_set};

    fn names(members: &mut Members) -> Vec<String> {
        members.sources().into_iter().map(|source| source.name).collect()
    }

    #[test]
    fn only_the_sets_own_replicas_are_read() {
        let stranger = shop(json!({"metadata": {"name": "shop-1"}}));
        let replicas = [replica(10, json!({})), stranger, replica(2, json!({}))].map(Arc::new).into();
        assert_eq!(names(&mut Members::new(shop_set(json!({})), replicas, None)), ["shop-2", "shop-10"]);
    }

    #[test]
    fn a_proof_is_read_from_when_the_set_waits_for_it() {
        let earlier = replica("once", json!({"metadata": {"uid": "earlier", "labels": {REVISION_LABEL: "aaa"}}}));
        let mut members = Members::new(shop_set(json!({})), Vec::new(), Some(replica("once", json!({}))));
        assert_eq!(names(&mut members), [""; 0]);
        members.set.status.waiting_for = "shop-once".into();
        let present = members.proof.replace(earlier);
        assert_eq!(names(&mut members), [""; 0]);
        members.proof = present;
        assert_eq!(names(&mut members), ["shop-once"]);
        members.set.status.waiting_for = "shop-0".into();
        assert_eq!(names(&mut members), ["shop-once"]);
    }
}
