//! Leader election, on a Lease. It saves duplicate work; safety never depends on it.
//!
//! kube has none, and kube-lease-manager writes with no resourceVersion and judges expiry by the time of day.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::time::{Instant, sleep, timeout};

use crate::api::LEADER_LEASE;

/// A standby takes over once the Lease has not changed for this long, by its own clock.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A leader steps down once it has not renewed for this long.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_PERIOD: Duration = Duration::from_secs(2);
const POLL_PERIOD: Duration = Duration::from_secs(1);
const REQUEST_DEADLINE: Duration = Duration::from_secs(3);

pub struct Election {
    api: Api<Lease>,
    identity: String,
    /// The version last seen, and since when.
    seen: Option<(Option<String>, Instant)>,
}

impl Election {
    pub fn new(client: kube::Client, namespace: &str, identity: String) -> Self {
        Self { api: Api::namespaced(client, namespace), identity, seen: None }
    }

    /// Calls `standing_by` whenever it learns that another replica leads.
    pub async fn win(&mut self, standing_by: impl Fn()) {
        loop {
            match self.try_claim().await {
                Some(true) => return,
                Some(false) => standing_by(),
                None => {}
            }
            sleep(POLL_PERIOD).await;
        }
    }

    /// Returns once the lead is lost.
    pub async fn hold(&mut self) {
        let mut renewed_at = Instant::now();
        while renewed_at.elapsed() < RENEW_DEADLINE {
            sleep(RENEW_PERIOD).await;
            let sent_at = Instant::now();
            match self.try_claim().await {
                Some(true) => renewed_at = sent_at,
                Some(false) => return,
                None => {}
            }
        }
    }

    /// Lets a standby take over without waiting for expiry.
    pub async fn resign(&self) {
        let release = async {
            let mut lease = self.api.get(LEADER_LEASE).await?;
            if lease.spec.get_or_insert_default().holder_identity.take_if(|holder| *holder == self.identity).is_some() {
                self.api.replace(LEADER_LEASE, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        let _ = timeout(REQUEST_DEADLINE, release).await;
    }

    /// Whether we hold the Lease; None if that could not be learnt.
    async fn try_claim(&mut self) -> Option<bool> {
        match timeout(REQUEST_DEADLINE, self.claim()).await.ok()? {
            Ok(holds) => Some(holds),
            Err(kube::Error::Api(status)) if status.code == 409 => None,
            Err(error) => {
                tracing::warn!(%error, "cannot reach the leader Lease");
                None
            }
        }
    }

    async fn claim(&mut self) -> kube::Result<bool> {
        let found = self.api.get_opt(LEADER_LEASE).await?;
        let metadata = ObjectMeta { name: Some(LEADER_LEASE.into()), ..ObjectMeta::default() };
        let mut lease = found.clone().unwrap_or(Lease { metadata, spec: None });
        let version = &lease.metadata.resource_version;
        self.seen.take_if(|(seen, _)| seen != version);
        let unchanged_for = self.seen.get_or_insert_with(|| (version.clone(), Instant::now())).1.elapsed();

        let old = lease.spec.take().unwrap_or_default();
        let holder = old.holder_identity.as_deref().unwrap_or_default();
        let is_ours = holder == self.identity;
        if !is_ours && !holder.is_empty() && unchanged_for < LEASE_DURATION {
            return Ok(false);
        }
        let now = Some(MicroTime(jiff::Timestamp::now()));
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: LEASE_DURATION.as_secs().try_into().ok(),
            lease_transitions: Some(old.lease_transitions.unwrap_or(0).saturating_add((!is_ours).into())),
            acquire_time: if is_ours { old.acquire_time } else { now.clone() },
            renew_time: now,
            ..LeaseSpec::default()
        });
        match found {
            Some(_) => self.api.replace(LEADER_LEASE, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }
}
