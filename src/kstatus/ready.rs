//! The default rule: what holds for every kind, then the kind's own rule.

use super::fields::{Fields, Unreadable};
use super::result::{Evaluation, GateResult, UNSEEN_SPEC};
use super::{ObjectKind, common, custom, kinds, routing, workloads};

pub fn evaluate(kind: &ObjectKind, object: Fields) -> Result<Evaluation, Unreadable> {
    if !object.text("metadata.deletionTimestamp")?.is_empty() {
        return Ok(Evaluation::Decided(GateResult::closed("being deleted")));
    }
    if is_configuration(kind, object)? {
        return Ok(Evaluation::Decided(GateResult::open("exists")));
    }
    // A failed Allocation also reads Stalled, which must not hide that the failure is final.
    if kind.is_allocation() {
        return kinds::allocation(object).map(Evaluation::Decided);
    }
    if object.is_stale(object.condition("Ready")?.as_ref())? {
        return Ok(Evaluation::Decided(GateResult::closed(UNSEEN_SPEC)));
    }
    if let Some(closed) = reconciling_or_stalled(object)? {
        return Ok(Evaluation::Decided(closed));
    }
    let is_gateway_api = matches!(&*kind.group, "gateway.networking.k8s.io" | "gateway.networking.x-k8s.io");
    let result = match (kind.group.as_str(), kind.kind.as_str()) {
        ("apps" | "extensions", "Deployment") => workloads::deployment(object),
        ("apps", "StatefulSet") => workloads::stateful_set(object),
        ("apps" | "extensions", "DaemonSet") => workloads::daemon_set(object),
        ("apps" | "extensions", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set(object),
        ("", "Pod") => workloads::pod(object),
        ("batch", "Job") => workloads::job(object),
        ("", "Service") => return kinds::service(object),
        ("", "PersistentVolumeClaim") => kinds::volume_claim(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => kinds::custom_resource_definition(object),
        ("", "Secret" | "ConfigMap") | ("batch", "CronJob") | ("policy", "PodDisruptionBudget") => {
            Ok(GateResult::open("exists"))
        }
        ("", "PersistentVolume") => common::in_phase(object, &["Available", "Bound"]),
        ("", "Namespace") => common::in_phase(object, &["Active"]),
        ("", "Node") => common::by_condition(object, "Ready"),
        ("apiregistration.k8s.io", "APIService") => common::by_condition(object, "Available"),
        ("autoscaling", "HorizontalPodAutoscaler") => kinds::autoscaler(object),
        ("networking.k8s.io" | "extensions", "Ingress") => routing::ingress(object),
        (_, "GatewayClass") if is_gateway_api => common::by_condition(object, "Accepted"),
        (_, "Gateway" | "ListenerSet" | "XListenerSet") if is_gateway_api => routing::gateway(object),
        (_, name) if is_gateway_api && name.ends_with("Route") => routing::route(object),
        _ => custom::evaluate(kind, object),
    };
    result.map(Evaluation::Decided)
}

/// Whether the object is only configuration. No controller reports on it, though it may have a status subresource.
fn is_configuration(kind: &ObjectKind, object: Fields) -> Result<bool, Unreadable> {
    Ok(match (kind.group.as_str(), kind.kind.as_str()) {
        ("source.toolkit.fluxcd.io", "HelmRepository") => object.text("spec.type")? == "oci",
        (group, "ProviderConfig" | "ClusterProviderConfig") => {
            group.ends_with(".crossplane.io") || group.ends_with(".upbound.io")
        }
        _ => false,
    })
}

fn reconciling_or_stalled(object: Fields) -> Result<Option<GateResult>, Unreadable> {
    Ok(object.conditions()?.iter().find_map(|condition| {
        let state = ["reconciling", "stalled"].into_iter().find(|state| condition.is(state, "True"))?;
        Some(GateResult::closed(condition.explain(state)))
    }))
}
