//! PodDisruptionBudgets that can never allow an Allocation's pod to be evicted.
//!
//! For `maxUnavailable` or a percentage, Kubernetes asks each pod's owner for its number of replicas. An Allocation has
//! none, so the budget allows no disruption, and a drain hangs. A whole `minAvailable` only counts pods. The pod of a
//! replica has its set for that owner, so any budget works for it.

use std::collections::HashMap;

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ListParams;
use kube::core::Selector;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::facts::Budget;
use crate::cli::allocation::Allocation;
use crate::cli::cluster::Cluster;
use crate::cli::scope::ListScope;
use crate::cli::set::owning_set;

const REQUESTS_AT_ONCE: usize = 8;
const REMEDY: &str = "Give the budget a whole minAvailable, below the number of pods that it selects.";

/// The blocking budgets, by the UID of each pod that they select.
#[derive(Default)]
pub struct Budgets(HashMap<String, Vec<Budget>>);

impl Budgets {
    pub fn of(&self, allocation: &Allocation) -> Vec<Budget> {
        let pod = allocation.status.as_ref().and_then(|status| status.pod.as_ref()).filter(|pod| !pod.ended);
        pod.and_then(|pod| self.0.get(&pod.uid)).cloned().unwrap_or_default()
    }
}

/// Finds the blocking budgets. This is only advice, so whatever cannot be read is left out without a word.
pub async fn find(cluster: &Cluster, scope: ListScope) -> Budgets {
    let api = cluster.api_in::<PodDisruptionBudget>(scope);
    let all = cluster.request(api.list(&ListParams::default())).await.into_iter().flatten();
    let mut answers = stream::iter(all).map(|budget| selected_pods(cluster, budget)).buffered(REQUESTS_AT_ONCE);
    let mut found = Budgets::default();
    while let Some(answer) = answers.next().await {
        let Some((budget, pods)) = answer else { continue };
        for uid in pods {
            found.0.entry(uid).or_default().push(budget.clone());
        }
    }
    found
}

/// A blocking budget and the UIDs of its pods that are in no set. None for one that allows a disruption or needs no owner's scale.
async fn selected_pods(cluster: &Cluster, budget: PodDisruptionBudget) -> Option<(Budget, Vec<String>)> {
    let is_shut = budget.status.as_ref().is_none_or(|status| status.disruptions_allowed.unwrap_or(0) == 0);
    let spec = budget.spec.as_ref().filter(|spec| is_shut && scaled_field(spec).is_some())?;
    let selector = Selector::try_from(spec.selector.clone()?).ok()?;
    let live = ListParams::default().labels_from(&selector).fields("status.phase!=Succeeded,status.phase!=Failed");
    let api = Api::<Pod>::namespaced(cluster.client.clone(), &budget.namespace()?);
    let pods = cluster.request(api.list_metadata(&live)).await.ok()?;
    let pods: Vec<_> = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()).collect();
    let uids = pods.iter().filter(|pod| owning_set(**pod).is_none()).filter_map(|pod| pod.uid()).collect();
    Some((advise(&budget, pods.len())?, uids))
}

/// The field that needs the owners' scale, and its value.
fn scaled_field(spec: &PodDisruptionBudgetSpec) -> Option<(&'static str, &IntOrString)> {
    let percentage = spec.min_available.as_ref().filter(|value| matches!(value, IntOrString::String(_)));
    let most = spec.max_unavailable.as_ref().map(|value| ("maxUnavailable", value));
    most.or(percentage.map(|value| ("minAvailable", value)))
}

/// What to say of a budget. The remedy keeps as many of the `pods` available as the budget meant to, and lets at
/// least one go.
fn advise(budget: &PodDisruptionBudget, pods: usize) -> Option<Budget> {
    let (field, value) = scaled_field(budget.spec.as_ref()?)?;
    let (written, count) = match value {
        IntOrString::Int(count) => (count.to_string(), usize::try_from(*count).ok()?),
        // Kubernetes rounds both fields up.
        IntOrString::String(text) => {
            (text.clone(), pods.saturating_mul(text.strip_suffix('%')?.parse().ok()?).div_ceil(100))
        }
    };
    let least = if field == "minAvailable" { count } else { pods.saturating_sub(count) }.min(pods.saturating_sub(1));
    let (name, namespace) = (budget.name_any(), budget.namespace()?);
    let patch = json!({"spec": {"maxUnavailable": null, "minAvailable": least}});
    Some(Budget {
        message: format!(
            "PodDisruptionBudget {name} never allows this pod to be evicted, so a drain of its node hangs: \
             {field}: {written} needs an owner with replicas, and an Allocation has none"
        ),
        remedy: REMEDY,
        command: format!("kubectl -n {namespace} patch pdb {name} --type=merge -p '{patch}'"),
        name,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn advised(spec: Value, pods: usize) -> Option<u64> {
        let budget = json!({"metadata": {"name": "shops", "namespace": "prod"}, "spec": spec});
        let command = advise(&serde_json::from_value(budget).unwrap(), pods)?.command;
        serde_json::from_str::<Value>(command.split('\'').nth(1).unwrap()).unwrap()["spec"]["minAvailable"].as_u64()
    }

    #[test]
    fn the_remedy_keeps_what_the_budget_meant_and_lets_one_pod_go() {
        assert_eq!(advised(json!({"maxUnavailable": 1}), 1), Some(0));
        assert_eq!(advised(json!({"maxUnavailable": 2}), 5), Some(3));
        assert_eq!(advised(json!({"maxUnavailable": "30%"}), 5), Some(3));
        assert_eq!(advised(json!({"minAvailable": "50%"}), 5), Some(3));
        assert_eq!(advised(json!({"minAvailable": "100%"}), 5), Some(4));
        assert_eq!(advised(json!({"minAvailable": 1}), 5), None);
    }
}
