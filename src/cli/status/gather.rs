//! Asks the cluster for what `status` shows besides the object itself.

use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, Stream, StreamExt};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Event;
use kube::Api;
use kube::api::ListParams;
use tokio::time::sleep;

use super::facts::{ControllerState, Facts, Notice};
use crate::api::{ConditionType, LEADER_LEASE};
use crate::base::{WallTime, clock};
use crate::cli::allocation::Allocation;
use crate::cli::args;
use crate::cli::cluster::{Cluster, code_of};
use crate::cli::tasks::status_of;

/// How long to wait for the leader's Lease to change. It is longer than a leader takes between renewals.
const RENEWAL_WAIT: Duration = Duration::from_secs(4);
const WARNINGS_SHOWN: usize = 3;

/// Whether a controller is running. A Lease that looks old may only show that clocks differ, so it gets time to change.
pub async fn find_controller(cluster: &Cluster) -> Result<ControllerState> {
    let api = Api::<Lease>::all(cluster.client.clone());
    let named = ListParams::default().fields(&format!("metadata.name={LEADER_LEASE}"));
    let renewal = |lease: Lease| lease.spec.filter(|spec| spec.holder_identity.is_some())?.renew_time;
    let (began, mut first) = (tokio::time::Instant::now(), None);
    while began.elapsed() < RENEWAL_WAIT {
        let Some(leases) = cluster.request_if_allowed(api.list(&named)).await? else {
            return Ok(ControllerState::Unknown);
        };
        let latest = leases.into_iter().filter_map(renewal).map(|time| WallTime(time.0)).max();
        let is_fresh = |time: WallTime| clock::now().wall.0.duration_since(time.0).unsigned_abs() < RENEWAL_WAIT;
        if latest.is_some_and(is_fresh) || latest > *first.get_or_insert(latest) {
            return Ok(ControllerState::Running);
        }
        sleep(RENEWAL_WAIT / 8).await;
    }
    Ok(ControllerState::Down)
}

/// Whether a controller is running, every few seconds from now on.
pub fn controller_states(cluster: &Cluster) -> impl Stream<Item = ControllerState> {
    stream::repeat(cluster).then(async |cluster| {
        sleep(RENEWAL_WAIT).await;
        find_controller(cluster).await.unwrap_or(ControllerState::Unknown)
    })
}

/// The facts about an Allocation that a status names, if it exists and the user may read it.
pub async fn allocation_if_visible(
    cluster: &Cluster,
    name: &str,
    controller: ControllerState,
) -> Result<Option<Facts>> {
    let Ok(name) = args::name(name) else { return Ok(None) };
    let allocation: Allocation = match cluster.get(&name).await {
        Err(error) if matches!(code_of(&error), Some(403 | 404)) => return Ok(None),
        answer => answer?,
    };
    let warnings = warnings(cluster, &allocation).await?;
    Ok(Some(Facts { warnings, ..Facts::new(allocation, controller) }))
}

pub async fn warnings(cluster: &Cluster, allocation: &Allocation) -> Result<Vec<Notice>> {
    let status = status_of(allocation);
    let Some(pod) = status.pod.as_ref().filter(|pod| !pod.ended && status.holds(ConditionType::Ready).is_none()) else {
        return Ok(Vec::new());
    };
    // The supervisor's probe fails whenever the Allocation is not ready, which is no news.
    events(cluster, &format!("involvedObject.uid={},type=Warning,reason!=Unhealthy", pod.uid), WARNINGS_SHOWN).await
}

/// The latest Events that match a field selector, oldest first. There are none for a user who may not list them.
pub async fn events(cluster: &Cluster, fields: &str, most: usize) -> Result<Vec<Notice>> {
    let events = cluster.request_if_allowed(cluster.api::<Event>().list(&ListParams::default().fields(fields))).await?;
    let notice = |event: Event| {
        let time = event.last_timestamp.or(event.metadata.creation_timestamp).map(|time| time.0);
        // Only this tells apart the Events of one second.
        let exact = event.series.and_then(|series| series.last_observed_time).or(event.event_time).map(|time| time.0);
        Some((exact.or(time), Notice { time: WallTime(time?), reason: event.reason?, message: event.message? }))
    };
    let mut notices: Vec<_> = events.into_iter().flatten().filter_map(notice).collect();
    notices.sort_by_key(|(order, _)| *order);
    Ok(notices.drain(notices.len().saturating_sub(most)..).map(|(_, notice)| notice).collect())
}
