//! What a decision about a set asks of its caller. Pure.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::view::{ClaimOwner, Written};
use crate::api::set::{ClaimTemplate, Membership, ProofPlan, Release};
use crate::controller::runtime::Child;

#[derive(Clone, Debug)]
pub enum Action {
    SetFinalizers(Vec<String>),
    /// Read what a revision runs, for the next decision.
    ReadRevision(String),
    CreateRevision {
        revision: String,
        number: i64,
        release: Arc<Release>,
    },
    /// Make a revision that has come back the newest.
    Renumber(Child, i64),
    MarkRanOnce(Child),
    DeleteRevision(Child),
    CreateAllocation(Box<Desired>),
    /// Let a proof that is held begin.
    ReleaseProof(Child),
    /// Edit a replica, unless it has changed since the decision saw it.
    EditReplica(Child, Box<Desired>),
    /// Give a replica a new serial number and nothing else, likewise. An edit or deletion on its way then fails.
    CancelUpdate(Child, Box<Written>),
    /// Delete an Allocation, unless it has changed since the decision saw it.
    DeleteAllocation(Child),
    /// Make a replica's claim, or take over the one that has its name.
    ProvideClaim {
        name: String,
        index: u32,
        template: Box<ClaimTemplate>,
    },
    SetClaimOwner {
        claim: Child,
        index: u32,
        owner: Option<ClaimOwner>,
    },
    GrowClaim(Child, Quantity),
}

/// An Allocation as the set wants it. Its spec is made only when the request is, since it may be large.
#[derive(Clone, Debug)]
pub struct Desired {
    pub member: Membership,
    pub release: Arc<Release>,
    /// It has no generation yet.
    pub written: Written,
    /// What it does, if it is the proof.
    pub proof: Option<ProofPlan>,
    /// The ID of a request for a new pod, which goes with the edit.
    pub new_pod: Option<String>,
}

/// What an action is about, for [`Refusals`](super::refusals::Refusals).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Set,
    Revision(String),
    Allocation(String),
    Claim(String),
    ClaimSize(String),
}

impl Action {
    pub fn subject(&self) -> Subject {
        match self {
            Self::SetFinalizers(_) => Subject::Set,
            Self::ReadRevision(revision) | Self::CreateRevision { revision, .. } => Subject::Revision(revision.clone()),
            Self::Renumber(it, _) | Self::MarkRanOnce(it) | Self::DeleteRevision(it) => {
                Subject::Revision(it.name.clone())
            }
            Self::CreateAllocation(desired) => Subject::Allocation(desired.member.name()),
            Self::ReleaseProof(it)
            | Self::EditReplica(it, _)
            | Self::CancelUpdate(it, _)
            | Self::DeleteAllocation(it) => Subject::Allocation(it.name.clone()),
            Self::ProvideClaim { name, .. } => Subject::Claim(name.clone()),
            Self::SetClaimOwner { claim, .. } => Subject::Claim(claim.name.clone()),
            Self::GrowClaim(claim, _) => Subject::ClaimSize(claim.name.clone()),
        }
    }
}
