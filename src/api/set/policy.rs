//! A set's spec less its template, with every default filled in.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde_json::Value;

use super::spec::{ClaimRetention, REPLICA_LIMIT, SetSpec, StartOrder};
use crate::base::Millis;

pub const DEFAULT_REPLICAS: u32 = 1;
const DEFAULT_MIN_HEALTHY_TIME: Millis = Millis::seconds(10);
const DEFAULT_PROGRESS_DEADLINE: Millis = Millis::seconds(600);
const DEFAULT_HISTORY: u32 = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    pub replicas: u32,
    pub start_order: StartOrder,
    pub claim_retention: ClaimRetention,
    pub update: UpdatePolicy,
    pub revision_history_limit: u32,
}

/// `spec.update`, with its budgets worked out for the present number of replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UpdatePolicy {
    pub max_unavailable: u32,
    pub max_surge: u32,
    pub min_healthy_time: Millis,
    pub progress_deadline: Millis,
    pub canary: u32,
    pub auto_promote: bool,
    pub auto_revert: bool,
    pub paused: bool,
}

/// A number of replicas, as `maxUnavailable` and `maxSurge` give it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    Count(u32),
    Percent(u32),
}

impl Budget {
    pub fn parse(given: &IntOrString) -> Option<Self> {
        match given {
            IntOrString::Int(count) => u32::try_from(*count).ok().filter(|n| *n <= REPLICA_LIMIT).map(Self::Count),
            IntOrString::String(text) => {
                let digits = text.strip_suffix('%')?;
                let percent: u32 = digits.parse().ok()?;
                (percent <= 100 && percent.to_string() == digits).then_some(Self::Percent(percent))
            }
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Count(0) | Self::Percent(0))
    }
}

impl Policy {
    /// Reads a stored spec whatever its template is, so that a bad edit of that does not keep the set from scaling.
    pub fn read(spec: &Value) -> Option<Self> {
        SetSpec::deserialize(spec).ok().map(|spec| Self::of(&spec))
    }

    pub(super) fn of(spec: &SetSpec) -> Self {
        let (replicas, update) = (spec.replicas.unwrap_or(DEFAULT_REPLICAS).min(REPLICA_LIMIT), &spec.update);
        let max_surge = match update.max_surge.as_ref().and_then(Budget::parse) {
            Some(Budget::Count(count)) => count,
            Some(Budget::Percent(percent)) => (replicas * percent).div_ceil(100),
            None => 0,
        };
        let max_unavailable = match update.max_unavailable.as_ref().and_then(Budget::parse) {
            Some(Budget::Count(count)) => count,
            Some(Budget::Percent(percent)) => replicas * percent / 100,
            None => 1,
        };
        let progress_deadline = update.progress_deadline.map_or(DEFAULT_PROGRESS_DEADLINE, |duration| duration.0);
        Self {
            replicas,
            start_order: spec.start_order.unwrap_or_default(),
            claim_retention: spec.claim_retention,
            update: UpdatePolicy {
                max_unavailable: if max_surge == 0 { max_unavailable.max(1) } else { max_unavailable },
                max_surge,
                min_healthy_time: update.min_healthy_time.map_or(DEFAULT_MIN_HEALTHY_TIME, |duration| duration.0),
                progress_deadline,
                canary: update.canary,
                auto_promote: update.auto_promote,
                auto_revert: update.auto_revert,
                paused: update.paused,
            },
            revision_history_limit: spec.revision_history_limit.unwrap_or(DEFAULT_HISTORY),
        }
    }
}
