//! The sources of `logs -f` as they change. Each stream ends when there will be no more logs.

use std::sync::Arc;

use futures::future::ready;
use futures::stream::{self, StreamExt, TryStreamExt};
use kube::ResourceExt;

use super::source::{Members, Source};
use crate::api::set::{proof_name, selector};
use crate::cli::allocation::Allocation;
use crate::cli::cluster::Cluster;
use crate::cli::set::Set;
use crate::cli::tasks::{is_observed, status_of};
use crate::cli::watch::{self, Update, Updates};

/// It ends when the Allocation has ended or been deleted, or the chosen epoch has ended.
pub fn of_allocation(cluster: &Cluster, allocation: Allocation, only_epoch: Option<u32>) -> Updates<Vec<Source>> {
    let updates = watch::follow::<Allocation>(cluster, &allocation.name_any());
    let changes = stream::try_unfold((updates, allocation), move |(mut updates, allocation)| async move {
        if is_over(&allocation, only_epoch) {
            return Ok(None);
        }
        Ok(match updates.try_next().await? {
            Some(Update::Seen(Some(latest))) if latest.uid() == allocation.uid() => {
                Some((Update::Seen(vec![Source::of(&latest, only_epoch)]), (updates, *latest)))
            }
            Some(Update::Disconnected(trouble)) => Some((Update::Disconnected(trouble), (updates, allocation))),
            Some(Update::Seen(_)) | None => None,
        })
    });
    changes.boxed()
}

fn is_over(allocation: &Allocation, only_epoch: Option<u32>) -> bool {
    let status = status_of(allocation);
    let has_ended = |epoch| status.epoch > epoch || (status.epoch == epoch && status.pod.iter().any(|pod| pod.ended));
    (status.phase.is_final() && is_observed(allocation)) || only_epoch.is_some_and(has_ended)
}

enum Change {
    Set(Option<Box<Set>>),
    Replicas(Vec<Arc<Allocation>>),
    Proof(Option<Box<Allocation>>),
}

/// It ends when the set has been deleted, and the last of its replicas has gone.
pub fn of_set(cluster: &Cluster, mut members: Members) -> Updates<Vec<Source>> {
    let name = members.set.name_any();
    let changes = stream::select_all([
        watch::converted(watch::follow(cluster, &name), Change::Set),
        watch::converted(watch::follow_all(cluster, &selector(&name)), Change::Replicas),
        watch::converted(watch::follow(cluster, &proof_name(&name)), Change::Proof),
    ]);
    let mut is_deleted = false;
    let sources = watch::converted(changes.boxed(), move |change| {
        match change {
            Change::Set(Some(set)) if set.uid() == members.set.uid() => members.set = *set,
            Change::Set(_) => is_deleted = true,
            Change::Replicas(replicas) => members.replicas = replicas,
            Change::Proof(proof) => members.proof = proof.map(|proof| *proof),
        }
        Some(members.sources()).filter(|sources| !is_deleted || !sources.is_empty())
    });
    let sources = sources.try_take_while(|update| ready(Ok(!matches!(update, Update::Seen(None)))));
    watch::converted(sources.boxed(), Option::unwrap_or_default)
}
