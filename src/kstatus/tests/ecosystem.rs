//! The status shapes of well-known kinds, from the first that a new object has to the one that means ready.

use super::*;

const NO_STATUS: &str = "closed: its controller has not yet reported a status";

fn lacks(condition: &str) -> String {
    format!("closed: its controller has not yet reported the condition {condition}")
}

#[test]
fn an_ingress_waits_for_an_address() {
    let waiting = "closed: has no address yet; if its controller publishes none, use until: Exists";
    let table = [
        ("status.loadBalancer={}", waiting),
        ("status.loadBalancer.ingress=[]", waiting),
        (r#"status.loadBalancer.ingress=[{"hostname":"lb.example"}]"#, "open: has an address"),
    ];
    check("Ingress.networking.k8s.io", &table);
}

#[test]
fn a_gateway_waits_to_be_programmed_and_its_class_to_be_accepted() {
    let stale = r#"status.conditions=[{"type":"Programmed","status":"True","observedGeneration":1}]"#;
    let table = [
        ("Accepted:Unknown:Pending Programmed:Unknown:Pending", "closed: not programmed: Pending"),
        ("Accepted:True", &lacks("Programmed")),
        ("Accepted:True Programmed:False:AddressNotAssigned", "closed: not programmed: AddressNotAssigned"),
        ("Accepted:False:ListenersNotValid Programmed:False", "closed: not accepted: ListenersNotValid"),
        (stale, UNSEEN),
        ("Accepted:True Programmed:True", "open: programmed"),
        ("Programmed:True Ready:Unknown", "open: programmed"),
        ("Scheduled:True Ready:True", "open: ready"),
    ];
    check("Gateway.gateway.networking.k8s.io", &table);
    let table = [("Accepted:Unknown:Pending", "closed: not accepted: Pending"), ("Accepted:True", "open: accepted")];
    check("GatewayClass.gateway.networking.k8s.io", &table);
}

#[test]
fn a_route_waits_for_each_parent_that_it_names() {
    let entry = |reference: Value, edits: &str| json!({"parentRef": reference, "conditions": edited(json!({}), edits)["status"]["conditions"]});
    let public = |edits| entry(json!({"name": "public", "namespace": "prod", "kind": "Gateway"}), edits);
    let inner = |section| entry(json!({"name": "inner", "namespace": "mesh", "sectionName": section}), "Accepted:True");
    let mut stale = public("Accepted:True");
    stale["conditions"][0]["observedGeneration"] = json!(1);
    let named = json!([{"name": "public"}, {"name": "inner", "namespace": "mesh", "sectionName": "https"}]);
    for (parents, expected) in [
        (json!([]), "closed: its parent public has not yet reported on it"),
        (json!([public("Accepted:True")]), "closed: its parent inner has not yet reported on it"),
        (json!([public("Accepted:True"), inner("http")]), "closed: its parent inner has not yet reported on it"),
        (json!([public("Accepted:False:NotAllowed"), inner("https")]), "closed: not accepted by public: NotAllowed"),
        (
            json!([public("Accepted:True ResolvedRefs:False:BackendNotFound"), inner("https")]),
            "closed: public cannot resolve its references: BackendNotFound",
        ),
        (json!([stale, inner("https")]), UNSEEN),
        (
            json!([entry(json!({"name": "old"}), "Accepted:False"), inner("https"), public("Accepted:True")]),
            "open: accepted",
        ),
    ] {
        let edits = format!("metadata.namespace=prod spec.parentRefs={named} status.parents={parents}");
        check("HTTPRoute.gateway.networking.k8s.io", &[(&edits, expected)]);
        check("GRPCRoute.gateway.networking.k8s.io", &[(&edits, expected)]);
    }
    let policy = |status| {
        let ancestor =
            json!({"ancestorRef": {"name": "public"}, "conditions": [{"type": "Accepted", "status": status}]});
        format!("status.ancestors=[{ancestor}]")
    };
    let table = [
        ("status.ancestors=[]", NO_STATUS),
        (&policy("False"), "closed: not accepted by public"),
        (&policy("True"), "open: accepted"),
    ];
    check("BackendTLSPolicy.gateway.networking.k8s.io", &table);
}

#[test]
fn a_rollout_is_read_with_its_generation_as_a_number_in_text_or_as_a_hash() {
    let table = [
        ("status=null", &*lacks("Available")),
        (r#"status.observedGeneration="1" status.phase=Healthy"#, UNSEEN),
        (r#"status.observedGeneration="2" status.phase=Paused Available:True"#, "closed: in phase Paused"),
        (r#"status.observedGeneration="2" status.phase=Healthy"#, "open: healthy"),
        ("status.observedGeneration=7bcdbf7bd9 Available:True", "open: available"),
    ];
    check("Rollout.argoproj.io", &table);
}

#[test]
fn operators_that_write_other_conditions_first_are_awaited_until_ready() {
    for (name, first) in [
        ("Certificate.cert-manager.io", "Issuing:True"),
        ("CertificateRequest.cert-manager.io", "Approved:True"),
        ("GitRepository.source.toolkit.fluxcd.io", "ArtifactInStorage:True"),
        ("Revision.serving.knative.dev", "ResourcesAvailable:True"),
        ("Bucket.s3.aws.upbound.io", "spec.forProvider={} status.atProvider.id=b Synced:True"),
        ("XDatabase.example.com", "spec.crossplane={} Synced:True"),
    ] {
        check(name, &[(first, &lacks("Ready")), (&format!("{first} Ready:True"), "open: ready")]);
    }
    check("Provider.pkg.crossplane.io", &[("Installed:True", &lacks("Healthy")), ("Healthy:True", "open: healthy")]);
}

#[test]
fn configuration_that_no_controller_reports_on_only_has_to_exist() {
    let table =
        [("status.observedGeneration=-1", UNSEEN), ("status.observedGeneration=-1 spec.type=oci", "open: exists")];
    check("HelmRepository.source.toolkit.fluxcd.io", &table);
    check("ProviderConfig.aws.upbound.io", &[("status=null", "open: exists")]);
}

#[test]
fn snapshots_volumes_namespaces_nodes_and_api_services_have_their_own_signs() {
    let table = [
        ("status.readyToUse=false status.boundVolumeSnapshotContentName=c", "closed: not ready to use"),
        ("status.error.message=full", "closed: not ready to use: full"),
        ("status.readyToUse=true", "open: ready to use"),
    ];
    check("VolumeSnapshot.snapshot.storage.k8s.io", &table);
    let table = [
        ("status.phase=Pending", "closed: in phase Pending"),
        ("status.phase=Released", "closed: in phase Released"),
        ("status.phase=Available", "open: available"),
        ("status.phase=Bound", "open: bound"),
    ];
    check("PersistentVolume", &table);
    check("Namespace", &[("status.phase=Active", "open: active"), ("status=null", NO_STATUS)]);
    let table = [
        ("status.daemonEndpoints.kubeletEndpoint.Port=0", &*lacks("Ready")),
        ("MemoryPressure:False Ready:True", "open: ready"),
    ];
    check("Node", &table);
    let table = [
        ("Available:False:MissingEndpoints", "closed: not available: MissingEndpoints"),
        ("Available:True", "open: available"),
    ];
    check("APIService.apiregistration.k8s.io", &table);
}

#[test]
fn an_autoscaler_opens_once_it_can_read_its_metrics() {
    let table = [
        ("status.desiredReplicas=0", "closed: not scaling yet"),
        ("AbleToScale:False:FailedGetScale", "closed: not scaling: FailedGetScale"),
        (
            "AbleToScale:True ScalingActive:False:FailedGetResourceMetric",
            "closed: not scaling: FailedGetResourceMetric",
        ),
        ("AbleToScale:True ScalingActive:False:ScalingDisabled", "open: its target is scaled to zero"),
        ("AbleToScale:True ScalingActive:True", "open: scaling is active"),
    ];
    let name = "HorizontalPodAutoscaler.autoscaling";
    check(name, &table);
    let conditions = json!([{"type": "ScalingActive", "status": "True"}]).to_string();
    let old = json!({"metadata": {"annotations": {"autoscaling.alpha.kubernetes.io/conditions": conditions}}});
    assert_eq!(words(evaluate(&kind(name), &Until::Ready, &old)), "open: scaling is active");
}

#[test]
fn an_unknown_kind_waits_while_its_status_is_empty_undecided_or_plainly_unready() {
    let table = [
        (r#"status.loadBalancer={} status.endpoint.host="" status.nodes=[]"#, NO_STATUS),
        ("status.url=here Built:Unknown:Pending Pushed:Unknown", "closed: its conditions are all Unknown: Pending"),
        ("Built:True Pushed:Unknown", "open: its controller has reported a status"),
        ("Accepted:True Programmed:False", "closed: not programmed"),
        ("Available:False Degraded:False", "closed: not available"),
        ("Succeeded:Unknown:Running", "closed: not succeeded: Running"),
        ("Synced:False Ready:True", "open: ready"),
        ("status.ready=false", "closed: not ready"),
        ("status.ready=1/3 status.phase=provisioning", "closed: in phase provisioning"),
    ];
    check("Gadget.example.com", &table);
}

#[test]
fn what_kubectl_wait_takes_for_ready_opens_a_gate() {
    let holding = |fields: &str| format!(r#"status.conditions=[{{"type":"Ready","status":"True",{fields}}}]"#);
    for edits in [
        "ready:true",
        "READY:TRUE",
        "Ready:True status.observedGeneration=5c9f7d",
        r#"Ready:True status.observedGeneration="2""#,
        "Ready:True status.observedGeneration=3",
        &holding(r#""observedGeneration":"2","reason":7,"message":{}"#),
        &format!("status.observedGeneration=1 {}", holding(r#""observedGeneration":2"#)),
        r#"status.conditions=[{"type":"Other","status":1},{"status":"False"},{"type":"Ready","status":"True"}]"#,
    ] {
        let named = Until::Condition { kind: "Ready".into(), status: "True".into() };
        for until in [Until::Ready, named] {
            let found = words(evaluate(&kind("Gadget.example.com"), &until, &edited(ready("Gadget"), edits)));
            assert!(found.starts_with("open: "), "{until:?} with {edits}: {found}");
        }
    }
    check("Gadget.example.com", &[("ready:false", "closed: not ready"), ("stalled:true", "closed: stalled")]);
}
