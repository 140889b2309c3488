use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{LimitRange, Pod, PodSpec, ResourceQuota};
use serde_json::{Value, json};

use super::*;
use crate::api::{ValidatedSpec, quantity};
use crate::base::Millis;
use crate::protocol::Plan;

fn validated(mut spec: Value) -> ValidatedSpec {
    for task in spec["tasks"].as_array_mut().unwrap() {
        (task["image"], task["command"]) = (json!("image"), json!(["program"]));
    }
    crate::api::check("test", &spec).unwrap()
}

fn pod_spec(spec: &ValidatedSpec, supervisor: &SupervisorConfig) -> PodSpec {
    let identity = Identity { namespace: "test", allocation: "test", uid: "uid", epoch: 1 };
    pod(identity, spec, supervisor, &BTreeMap::new(), &[]).spec.unwrap()
}

#[test]
fn the_grace_period_covers_the_slowest_task_of_every_wave_and_of_the_poststops() {
    let spec = validated(json!({"tasks": [
        {"name": "boss", "leader": true, "killTimeout": "1s", "shutdownDelay": "2s"},
        {"name": "quick", "killTimeout": "1s"}, {"name": "slow", "killTimeout": "20s"},
        {"name": "side", "hook": "Prestart", "sidecar": true, "killTimeout": "100500ms"},
        {"name": "last", "hook": "Poststop", "timeout": "1000s", "killTimeout": "4s"},
    ]}));
    assert_eq!(grace_period(&spec), Millis::seconds(3 + 20 + 101 + 1004) + GRACE_SLACK);
}

#[test]
fn containers_are_listed_in_start_order() {
    let spec = validated(json!({"tasks": [
        {"name": "last", "hook": "Poststop"}, {"name": "second", "after": [{"task": "first", "state": "Started"}]},
        {"name": "first"}, {"name": "init", "hook": "Prestart"},
    ]}));
    let names: Vec<_> =
        pod_spec(&spec, &SupervisorConfig::default()).containers.into_iter().map(|container| container.name).collect();
    assert_eq!(names, ["cadenza", "init", "first", "second", "last"]);
}

#[test]
fn a_big_plan_with_dollar_signs_reaches_the_supervisor_whole() {
    let check = |n| json!({"name": format!("c{n}"), "exec": {"command": ["$(HOME) $$ é".repeat(15)]}});
    let task = |n| json!({"name": format!("t{n}"), "checks": (0..16).map(check).collect::<Vec<_>>()});
    let spec = validated(json!({"tasks": (0..16).map(task).collect::<Vec<_>>()}));
    let env = pod_spec(&spec, &SupervisorConfig::default()).containers.remove(0).env.unwrap();
    let part = |part| env.iter().find(|variable| variable.name == crate::protocol::plan_variable(part))?.value.clone();
    let parts: Vec<_> = (0..).map_while(part).collect();
    assert!(parts.len() > 2 && parts.iter().all(|part| part.len() < 128 * 1024 && !part.contains('$')));
    assert_eq!(serde_json::from_str::<Plan>(&parts.concat()).unwrap(), plan(&spec));
}

#[test]
fn a_pods_name_is_a_hostname_however_long_the_allocations_is() {
    let allocation = format!("{}.{}", "a".repeat(40), "b".repeat(22));
    let name = |uid| Identity { namespace: "test", allocation: &allocation, uid, epoch: u32::MAX }.pod_name();
    assert!(name("one").len() <= 63 && !name("one").contains(".-"), "{}", name("one"));
    assert_ne!(name("one"), name("two"));
}

fn chart_resources() -> Value {
    json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}})
}

/// A pod, and the spec that it was made from.
type Built = (Pod, ValidatedSpec);

fn built(configured: Value, spec: Value) -> Built {
    let supervisor = SupervisorConfig { resources: serde_json::from_value(configured).unwrap(), ..Default::default() };
    let spec = validated(spec);
    (Pod { spec: Some(pod_spec(&spec, &supervisor)), ..Pod::default() }, spec)
}

fn pod_with(configured: Value, pod: Value, task: Value) -> Built {
    built(configured, json!({"pod": pod, "tasks": [{"name": "app", "resources": task}]}))
}

/// The supervisor's resources, each as `NAME REQUEST/LIMIT`.
fn shares((pod, _): &Built) -> String {
    listed(&json!(pod)["spec"]["containers"][0]["resources"])
}

fn listed(resources: &Value) -> String {
    let lists = ["requests", "limits"].map(|list| resources[list].as_object().cloned().unwrap_or_default());
    let names: std::collections::BTreeSet<_> = lists.iter().flat_map(|list| list.keys()).collect();
    let part = |list: usize, name: &str| lists[list].get(name).and_then(Value::as_str).unwrap_or("-");
    Vec::from_iter(names.iter().map(|name| format!("{name} {}/{}", part(0, name), part(1, name)))).join(", ")
}

/// `items` are a LimitRange's as the API server stores them, with the defaults that it derives.
fn fitted((mut pod, spec): Built, items: Value, quota: Value) -> String {
    let ranges: [LimitRange; 1] = [serde_json::from_value(json!({"spec": {"limits": items}})).unwrap()];
    let quotas: [ResourceQuota; 1] = [serde_json::from_value(quota).unwrap()];
    let before = pod.clone();
    fit_to_namespace(&mut pod, &spec, &ranges, &quotas);
    let mut again = pod.clone();
    fit_to_namespace(&mut again, &spec, &ranges, &quotas);
    assert_eq!(again, pod, "a second fitting changed it");
    again.spec.as_mut().unwrap().containers[0].clone_from(&before.spec.as_ref().unwrap().containers[0]);
    assert_eq!(again, before, "more than the supervisor changed");
    shares(&(pod, spec))
}

#[test]
fn quantities_are_compared_by_value() {
    let amount = |text: &str| quantity::amount(&serde_json::from_value(json!({"it": text})).unwrap(), "it");
    for (text, thousandths) in [("1", 1000), ("0.07", 70), ("1n", 1), ("1.5Ki", 1_536_000), ("2e3", 2_000_000)] {
        assert_eq!(amount(text), Some(thousandths), "{text}");
        assert_eq!(amount(&quantity::quantity(thousandths).0), Some(thousandths), "{text}");
    }
    assert_eq!(["1e999", "9Ei", "-1"].map(amount), [i64::MAX, i64::MAX, 0].map(|amount| Some(amount.into())));
    assert_eq!(["", "Mi", "1x"].map(amount), [None; 3]);
}

#[test]
fn the_supervisor_does_not_cost_a_pod_its_guaranteed_class() {
    let ours = |configured, task| shares(&pod_with(configured, json!({}), task));
    let limits = json!({"cpu": 1, "memory": "1Gi"});
    let guaranteed = "cpu 200m/200m, memory 64Mi/64Mi";
    assert_eq!(ours(chart_resources(), json!({"limits": limits})), guaranteed);
    assert_eq!(ours(json!({}), json!({"limits": limits})), guaranteed);
    let respelled = json!({"limits": limits, "requests": {"cpu": "1000m", "memory": "1024Mi"}});
    assert_eq!(ours(chart_resources(), respelled), guaranteed);
    assert_eq!(ours(chart_resources(), json!({"requests": {"cpu": 1}})), "cpu 10m/-, memory 16Mi/64Mi");
    assert_eq!(ours(json!({"requests": {"cpu": "500m"}}), json!({"limits": {"cpu": 1}})), "cpu 500m/500m");
}

#[test]
fn the_supervisor_shares_what_the_pod_sets_as_a_whole() {
    let pod = |resources| pod_with(chart_resources(), json!({"resources": resources}), json!({}));
    assert_eq!(shares(&pod(json!({"limits": {"cpu": 1, "memory": "1Gi"}}))), "");
    assert_eq!(shares(&pod(json!({"requests": {"cpu": 1}}))), "memory 16Mi/64Mi");
    let defaults = json!([{"type": "Container", "defaultRequest": {"cpu": 1}}]);
    assert_eq!(fitted(pod(json!({"requests": {"cpu": 1}})), defaults, json!({})), "cpu 0/-, memory 16Mi/64Mi");
}

#[test]
fn the_supervisor_adds_to_a_limit_on_the_pods_storage_and_never_makes_one() {
    let limited = json!({"limits": {"ephemeral-storage": "1Mi"}});
    assert_eq!(shares(&pod_with(json!({}), json!({}), limited.clone())), "ephemeral-storage 0/64Mi");
    assert_eq!(shares(&pod_with(limited, json!({}), json!({}))), "");
}

#[test]
fn the_supervisor_fits_a_limit_range() {
    let task = json!({"requests": {"cpu": "100m", "memory": "100Mi"}, "limits": {"cpu": "150m", "memory": "110Mi"}});
    let container = |field: &str, bounds| json!([{"type": "Container", field: bounds}]);
    let whole = |field: &str, bounds| json!([{"type": "Pod", field: bounds}]);
    for (items, expected) in [
        (json!([]), "cpu 10m/200m, memory 16Mi/64Mi"),
        (container("min", json!({"cpu": "100m", "memory": "90Mi"})), "cpu 100m/200m, memory 90Mi/90Mi"),
        (container("max", json!({"cpu": "150m"})), "cpu 10m/150m, memory 16Mi/64Mi"),
        (container("maxLimitRequestRatio", json!({"cpu": 2, "memory": 1.1})), "cpu 100m/200m, memory 59Mi/64Mi"),
        (container("default", json!({"example.com/gpu": 1})), "cpu 10m/200m, example.com/gpu 0/0, memory 16Mi/64Mi"),
        (whole("max", json!({"cpu": "250m", "memory": "110Mi"})), "cpu 10m/100m, memory 10Mi/-"),
        (whole("maxLimitRequestRatio", json!({"cpu": 2})), "cpu 100m/200m, memory 16Mi/64Mi"),
    ] {
        let pod = pod_with(chart_resources(), json!({}), task.clone());
        assert_eq!(fitted(pod, items.clone(), json!({})), expected, "{items}");
    }
    let unlimited = pod_with(chart_resources(), json!({}), json!({"requests": {"memory": "1Gi"}}));
    assert_eq!(fitted(unlimited, whole("min", json!({"memory": "1Gi"})), json!({})), "cpu 10m/-, memory 16Mi/-");
}

#[test]
fn a_fitted_supervisor_passes_every_mix_of_bounds_as_admission_computes_them() {
    let sizes = || ["1k", "20M", "33554433", "90Mi", "3Gi"];
    for (min, max) in
        sizes().into_iter().enumerate().flat_map(|(at, min)| sizes().into_iter().skip(at).map(move |max| (min, max)))
    {
        for (ratio, thousandths) in [("1", 1000.0), ("1.1", 1100.0), ("1.6", 1600.0), ("3", 3000.0)] {
            let item = json!({"type": "Container", "min": {"memory": min}, "max": {"memory": max},
                "maxLimitRequestRatio": {"memory": ratio}});
            let range: LimitRange = serde_json::from_value(json!({"spec": {"limits": [item]}})).unwrap();
            let (mut pod, spec) = pod_with(chart_resources(), json!({}), json!({"limits": {"memory": max}}));
            fit_to_namespace(&mut pod, &spec, std::slice::from_ref(&range), &[]);
            let ours = pod.spec.unwrap().containers.remove(0).resources.unwrap();
            let bounds = &range.spec.unwrap().limits[0];
            let amounts = [&bounds.min, &ours.requests, &ours.limits, &bounds.max];
            let amounts = amounts.map(|list| quantity::amount(list, "memory").unwrap());
            assert!(amounts.is_sorted(), "{item}: {ours:?}");
            assert!(amounts[2] as f64 / amounts[1] as f64 * 1000.0 <= thousandths, "{item}: {ours:?}");
        }
    }
}

#[test]
fn the_supervisor_fits_what_a_quota_leaves_but_keeps_enough_to_work() {
    let task = json!({"limits": {"cpu": "500m", "memory": "100Mi"}});
    let hard = |hard| json!({"spec": {"hard": hard}, "status": {"used": {"limits.cpu": "400m"}}});
    let for_class = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["low"]}]});
    for (quota, expected) in [
        (hard(json!({"limits.cpu": 1, "limits.memory": "132Mi"})), "cpu 100m/100m, memory 32Mi/32Mi"),
        (hard(json!({"requests.cpu": "600m"})), "cpu 100m/100m, memory 64Mi/64Mi"),
        (hard(json!({"cpu": "500m"})), "cpu 0/200m, memory 64Mi/64Mi"),
        (hard(json!({"limits.cpu": "901m"})), "cpu 200m/200m, memory 64Mi/64Mi"),
        (hard(json!({"requests.cpu": "100m"})), "cpu 200m/200m, memory 64Mi/64Mi"),
        (json!({"spec": {"hard": {"cpu": "600m"}, "scopeSelector": for_class}}), "cpu 200m/200m, memory 64Mi/64Mi"),
    ] {
        let pod = pod_with(chart_resources(), json!({"priorityClassName": "high"}), task.clone());
        assert_eq!(fitted(pod, json!([]), quota.clone()), expected, "{quota}");
    }
}

#[test]
fn the_supervisor_names_what_a_quota_requires_and_stays_out_of_one_that_spares_the_tasks() {
    let requesting = pod_with(json!({}), json!({}), json!({"requests": {"cpu": 1}}));
    assert_eq!(fitted(requesting, json!([]), json!({"spec": {"hard": {"requests.cpu": 8}}})), "cpu 0/-");
    let scoped = json!({"spec": {"hard": {"pods": 0}, "scopes": ["NotBestEffort"]}});
    assert_eq!(fitted(pod_with(chart_resources(), json!({}), json!({})), json!([]), scoped), "");
}

#[test]
fn the_supervisor_names_a_seccomp_profile_only_beside_tasks_that_have_one() {
    let profile = |kind: &str| json!({"seccompProfile": {"type": kind}});
    let has_one = |pod, first, second| {
        let tasks = json!([{"name": "a", "securityContext": first}, {"name": "b", "securityContext": second}]);
        let spec = validated(json!({"pod": {"securityContext": pod}, "tasks": tasks}));
        let ours = pod_spec(&spec, &SupervisorConfig::default()).containers.remove(0);
        ours.security_context.unwrap().seccomp_profile.is_some()
    };
    assert!(has_one(json!({}), profile("RuntimeDefault"), profile("Localhost")));
    assert!(has_one(profile("Localhost"), json!({}), json!({})));
    assert!(!has_one(json!({}), json!({}), json!({})));
    assert!(!has_one(json!({}), profile("RuntimeDefault"), json!({})));
    assert!(!has_one(profile("RuntimeDefault"), profile("RuntimeDefault"), profile("RuntimeDefault")));
}

#[test]
fn the_oldest_token_that_a_kubelet_leaves_outlasts_the_grace_period() {
    for timeout in ["1s", "11m", "1h", "7h", "100h"] {
        let spec = validated(json!({"tasks": [{"name": "app", "killTimeout": timeout}]}));
        let volumes = json!(pod_spec(&spec, &SupervisorConfig::default()).volumes);
        let life = volumes[2]["projected"]["sources"][0]["serviceAccountToken"]["expirationSeconds"].as_u64().unwrap();
        let oldest = (life * 4 / 5).min(24 * 3600) + 150;
        assert!(life - oldest > grace_period(&spec).duration().as_secs(), "{timeout}: {life}");
    }
}

#[test]
fn only_a_service_that_loses_nothing_by_it_is_safe_to_evict() {
    const SAFE: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    const VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    let with = |source: &str, value| json!([{"name": "data", source: value}]);
    let (ours, all) = ("cadenza-shim,cadenza-state", "cadenza-shim,cadenza-state,data");
    for (mut spec, safe, disposable) in [
        (json!({}), Some("true"), ours),
        (json!({"type": "Batch"}), None, ours),
        (json!({"reschedule": {"onDisruption": "Fail"}}), None, ours),
        (json!({"pod": {"annotations": {SAFE: "false"}}}), Some("false"), ours),
        (json!({"pod": {"volumes": with("emptyDir", json!({}))}}), None, ours),
        (json!({"pod": {"volumes": with("hostPath", json!({"path": "/data"}))}}), None, ours),
        (json!({"pod": {"volumes": with("emptyDir", json!({"medium": "Memory"}))}}), Some("true"), ours),
        (json!({"pod": {"volumes": with("emptyDir", json!({})), "annotations": {VOLUMES: "data"}}}), Some("true"), all),
    ] {
        spec["tasks"] = json!([{"name": "app"}]);
        let found = annotations(&validated(spec.clone()));
        assert_eq!((found.get(SAFE).map(String::as_str), &*found[VOLUMES]), (safe, disposable), "{spec}");
    }
}

/// Each container's resources and then the pod's own, once fitted to a LimitRange's `items`.
fn reserved(tasks: Value, items: Value) -> Vec<String> {
    let (mut pod, spec) = built(chart_resources(), json!({"type": "Batch", "reserve": "Peak", "tasks": tasks}));
    let ranges: [LimitRange; 1] = [serde_json::from_value(json!({"spec": {"limits": items}})).unwrap()];
    fit_to_namespace(&mut pod, &spec, &ranges, &[]);
    let pod = json!(pod.spec);
    let containers = pod["containers"].as_array().unwrap().iter().skip(1);
    containers.chain([&pod]).map(|part| listed(&part["resources"])).collect()
}

#[test]
fn a_peak_counts_only_tasks_that_can_run_together() {
    let task = |name: &str, mebibytes: u32, mut fields: Value| {
        (fields["name"], fields["resources"]) =
            (json!(name), json!({"requests": {"memory": format!("{mebibytes}Mi")}}));
        fields
    };
    let after = |task: &str, state: &str| json!({"after": [{"task": task, "state": state}]});
    let (prestart, poststop) = (json!({"hook": "Prestart"}), json!({"hook": "Poststop"}));
    let sidecar = json!({"hook": "Prestart", "sidecar": true});
    for (tasks, peak) in [
        (
            vec![task("fetch", 200, prestart.clone()), task("main", 500, json!({})), task("up", 100, poststop.clone())],
            500,
        ),
        (vec![task("a", 400, prestart.clone()), task("b", 300, prestart.clone()), task("main", 500, json!({}))], 700),
        (vec![task("proxy", 50, sidecar.clone()), task("fetch", 600, prestart), task("main", 500, json!({}))], 650),
        (vec![task("proxy", 50, sidecar), task("main", 100, json!({})), task("up", 400, poststop)], 400),
        (vec![task("first", 300, json!({})), task("second", 200, after("first", "Succeeded"))], 300),
        (vec![task("first", 300, json!({})), task("second", 200, after("first", "Started"))], 500),
    ] {
        let (pod, _) = built(json!({}), json!({"type": "Batch", "reserve": "Peak", "tasks": tasks}));
        let containers = pod.spec.unwrap().containers;
        let requests = containers.iter().filter_map(|it| quantity::amount(&it.resources.as_ref()?.requests, "memory"));
        assert_eq!(requests.sum::<quantity::Amount>(), peak * quantity::MEBIBYTE, "{tasks:?}");
    }
}

#[test]
fn a_peak_keeps_every_limit_and_meets_a_limit_ranges_minimum() {
    let task = |name: &str, hook: Value, memory: &str| json!({"name": name, "hook": hook, "resources": {"limits": {"memory": memory}}});
    let tasks = json!([task("fetch", json!("Prestart"), "200Mi"), task("main", Value::Null, "500Mi")]);
    assert_eq!(
        reserved(tasks.clone(), json!([])),
        ["memory 0/200Mi", "memory -/500Mi", "cpu 10m/-, memory 516Mi/564Mi"]
    );
    let minimum = json!([{"type": "Container", "min": {"memory": "10Mi"}}]);
    assert_eq!(reserved(tasks, minimum)[..2], ["memory 10Mi/200Mi", "memory 490Mi/500Mi"]);
}
