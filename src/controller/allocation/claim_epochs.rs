//! Carries a replica's epoch across its deletion, on its claims. Pure.
//!
//! Tasks fence their writes by the epoch, so it must not go back when an index returns to a claim that was kept. An
//! Allocation writes its last epoch on each claim before it lets itself go, and the next of its name reads them before
//! its first decision. The two never exist at once, so the read follows the write.

use serde_json::{Value, json};

use super::view::AllocationView;
use crate::api::set::LAST_EPOCH_ANNOTATION;
use crate::base::rest::{Key, Request, Resource, Verb};

/// Leaves room for as many epochs again.
const HIGHEST_EPOCH: u32 = u32::MAX / 2;

/// One request about a claim.
pub struct ClaimRequest {
    claim: String,
    step: Step,
}

enum Step {
    /// Read it for a new Allocation, which has this UID.
    Inherit(String),
    /// Read it for an Allocation that is going with this epoch.
    Compare(u32),
    Write {
        epoch: u32,
        resource_version: Value,
    },
}

/// What a new Allocation has read of its claims.
#[derive(Default)]
pub struct Inherited {
    allocation_uid: String,
    epochs: Vec<(String, u32)>,
}

impl Inherited {
    /// The epoch that an Allocation counts on from, or the reads that must come first. It is 0 for all but a replica
    /// that has no status yet.
    pub fn epoch(&mut self, allocation: &AllocationView) -> Result<u32, Vec<ClaimRequest>> {
        let is_new = allocation.status.observed_generation < 0 && allocation.status.epoch == 0;
        if !is_new || self.allocation_uid != allocation.uid {
            *self = Self::default();
        }
        let Some(member) = allocation.member.as_ref().filter(|_| is_new) else { return Ok(0) };
        self.allocation_uid.clone_from(&allocation.uid);
        let unread = member.claim_names().filter(|claim| self.epochs.iter().all(|(read, _)| read != claim));
        let reads =
            Vec::from_iter(unread.map(|claim| ClaimRequest { claim, step: Step::Inherit(allocation.uid.clone()) }));
        if reads.is_empty() { Ok(self.epochs.iter().map(|(_, epoch)| *epoch).max().unwrap_or(0)) } else { Err(reads) }
    }
}

/// The requests that leave an Allocation's last epoch on its claims.
pub fn record(allocation: &AllocationView) -> Vec<ClaimRequest> {
    let claims = allocation.member.iter().flat_map(|member| member.claim_names());
    claims.map(|claim| ClaimRequest { claim, step: Step::Compare(allocation.status.epoch) }).collect()
}

impl ClaimRequest {
    pub fn request(&self, key: &Key) -> Request {
        let verb = match &self.step {
            Step::Inherit(_) | Step::Compare(_) => Verb::Get,
            Step::Write { epoch, resource_version } => {
                let annotations = json!({LAST_EPOCH_ANNOTATION: epoch.to_string()});
                Verb::MergePatch(json!({"metadata": {"resourceVersion": resource_version, "annotations": annotations}}))
            }
        };
        Request { resource: Resource::CLAIM, key: key.sibling(&self.claim), verb }
    }

    /// Takes in the claim, if it exists, and returns the request that follows.
    pub fn handle_response(self, claim: Option<&Value>, inherited: &mut Inherited) -> Option<Self> {
        let noted = claim.and_then(|claim| claim["metadata"]["annotations"][LAST_EPOCH_ANNOTATION].as_str());
        let noted = noted.and_then(|text| text.parse().ok()).unwrap_or(0).min(HIGHEST_EPOCH);
        match self.step {
            Step::Inherit(uid) if uid == inherited.allocation_uid => inherited.epochs.push((self.claim, noted)),
            Step::Compare(epoch) if epoch > noted => {
                let resource_version = claim?["metadata"]["resourceVersion"].clone();
                return Some(Self { step: Step::Write { epoch, resource_version }, ..self });
            }
            Step::Inherit(_) | Step::Compare(_) | Step::Write { .. } => {}
        }
        None
    }
}
