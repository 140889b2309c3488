//! LimitRanges, quotas, QoS classes and limits on storage.

use serde_json::{Value, json};

use super::{Workload, admit, wait_refused};
use crate::harness::*;

fn object(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "rule"}, "spec": spec})
}

fn limit_range(item: Value) -> Value {
    object("LimitRange", json!({"limits": [item]}))
}

fn batch(resources: Value) -> Workload {
    Workload::new("echo hello", json!({}), json!({"resources": resources}))
}

/// A rule of a namespace, a workload that keeps it, and the words in which it refuses a sidecar that takes no heed.
type Case = (Value, Workload, &'static str);

fn assert_each_runs_as_its_plain_pod_does(cases: Vec<Case>) {
    let first = Test::start();
    let start = |(rule, workload, words): Case| {
        let test = first.sibling();
        test.apply(&rule);
        let mut heedless = workload.plain("heedless");
        let resources = json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}});
        heedless["spec"]["initContainers"] =
            json!([{"name": "side", "image": BUSYBOX, "restartPolicy": "Always", "resources": resources}]);
        wait_refused(&test, &heedless, words);
        let plain = admit(&test, &workload.plain("plain")).unwrap();
        test.apply(&workload.allocation("a", "Batch"));
        (test, plain)
    };
    for (test, plain) in cases.into_iter().map(start).collect::<Vec<_>>() {
        test.wait_phase(ALLOCATION, "a", "Complete");
        assert_eq!(test.kubectl(&["logs", &test.pod_of("a")]), "hello\n");
        let pod = test.get(POD, &test.pod_of("a"));
        assert_eq!(pod["status"]["qosClass"], plain["status"]["qosClass"], "{}", pod["spec"]);
        assert_eq!(pod["spec"]["resources"], plain["spec"]["resources"]);
        assert_eq!(pod["spec"]["containers"][1]["resources"], plain["spec"]["containers"][0]["resources"]);
    }
}

#[test]
fn a_limit_range_that_admits_the_plain_pod_admits_ours() {
    let container = |bounds| limit_range(merged(json!({"type": "Container"}), bounds));
    let pod = |bounds| limit_range(merged(json!({"type": "Pod"}), bounds));
    let requesting = batch(json!({"requests": {"cpu": "100m", "memory": "128Mi"}}));
    let limited = batch(json!({"requests": {"cpu": "100m", "memory": "100Mi"}, "limits": {"memory": "110Mi"}}));
    let own_cpu = batch(json!({"requests": {"cpu": "10m"}, "limits": {"cpu": "300m"}}));
    let floor = json!({"cpu": "100m", "memory": "90Mi", "ephemeral-storage": "100Mi"});
    assert_each_runs_as_its_plain_pod_does(vec![
        (container(json!({"min": floor})), requesting.clone(), "minimum cpu usage per Container"),
        (container(json!({"max": {"cpu": "100m", "memory": "48Mi"}})), batch(json!({})), "maximum memory usage"),
        (container(json!({"maxLimitRequestRatio": {"memory": "1.15"}})), limited.clone(), "ratio per Container"),
        (container(json!({"default": {"cpu": "5m"}})), own_cpu, "less than or equal to cpu limit"),
        (pod(json!({"max": {"memory": "110Mi"}})), limited, "maximum memory usage per Pod"),
        (pod(json!({"min": {"memory": "128Mi"}})), requesting, "minimum memory usage per Pod"),
    ]);
}

#[test]
fn a_limit_ranges_defaults_neither_starve_the_supervisor_nor_cost_the_pod_its_class() {
    let test = Test::start();
    let defaults = json!({"cpu": "20m", "memory": "32Mi", "ephemeral-storage": "1Gi"});
    test.apply(&limit_range(json!({"type": "Container", "default": defaults})));
    let workload = batch(json!({}));
    assert_eq!(admit(&test, &workload.plain("plain")).unwrap()["status"]["qosClass"], "Guaranteed");
    test.apply(&workload.allocation("a", "Batch"));
    test.wait_phase(ALLOCATION, "a", "Complete");
    let pod = test.get(POD, &test.pod_of("a"));
    assert_eq!(pod["status"]["qosClass"], "Guaranteed");
    let requests = json!({"cpu": "200m", "memory": "64Mi", "ephemeral-storage": "0"});
    assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"], requests);
}

#[test]
fn a_quota_that_admits_the_plain_pod_admits_ours() {
    let quota = |hard| object("ResourceQuota", json!({"hard": hard}));
    let for_others = object("ResourceQuota", json!({"hard": {"limits.cpu": 8}, "scopes": ["NotBestEffort"]}));
    let guaranteed = batch(json!({"limits": {"cpu": "200m", "memory": "64Mi"}}));
    assert_each_runs_as_its_plain_pod_does(vec![
        (for_others, batch(json!({})), "must specify limits.cpu"),
        (quota(json!({"limits.cpu": "300m", "limits.memory": "100Mi"})), guaranteed, "must specify limits.cpu"),
        (quota(json!({"requests.cpu": "100m"})), batch(json!({"requests": {"cpu": "100m"}})), "exceeded quota"),
    ]);
}

#[test]
fn resources_of_the_whole_pod_stay_as_their_author_wrote_them() {
    let limits = json!({"cpu": "200m", "memory": "128Mi"});
    let pod = json!({"resources": {"requests": limits, "limits": limits}});
    let spent = Workload { pod, ..batch(json!({"requests": limits})) };
    let defaults = limit_range(json!({"type": "Container", "defaultRequest": {"cpu": "50m", "memory": "32Mi"}}));
    assert_each_runs_as_its_plain_pod_does(vec![(defaults, spent, "aggregate container requests")]);
}

#[test]
fn a_pod_with_only_limits_of_its_own_still_requests_them() {
    let test = Test::start();
    let limits = json!({"cpu": "200m", "memory": "128Mi"});
    let workload = Workload::new("true", json!({"resources": {"limits": limits}}), json!({}));
    test.apply(&workload.allocation("a", "Batch"));
    test.wait_phase(ALLOCATION, "a", "Complete");
    for pod in [admit(&test, &workload.plain("plain")).unwrap(), test.get(POD, &test.pod_of("a"))] {
        assert_eq!(pod["spec"]["resources"]["requests"], limits);
        assert_eq!(pod["status"]["qosClass"], "Guaranteed");
    }
}

#[test]
fn our_files_do_not_get_a_pod_evicted_for_its_limit_on_storage() {
    let limits = json!({"ephemeral-storage": "128Ki"});
    let own = Test::start();
    let by_default = own.sibling();
    by_default.apply(&limit_range(json!({"type": "Container", "default": limits})));
    let idle = |resources| Workload::new("exec sleep 3600", json!({}), json!({"resources": resources}));
    let cases = [(&own, idle(json!({"limits": limits}))), (&by_default, idle(json!({})))];
    for (test, workload) in &cases {
        test.apply(&workload.plain("plain"));
        test.apply(&workload.allocation("a", "Service"));
    }
    for (test, _) in &cases {
        test.wait_ready(ALLOCATION, "a");
        let pod = test.get(POD, &test.pod_of("a"));
        // The kubelet evicts by these figures, once they have every volume that was filled before the task began.
        let node = pod["spec"]["nodeName"].as_str().unwrap();
        let used = eventually("the kubelet to measure the shim's copy", || {
            let summary = test.try_get_text(&format!("/api/v1/nodes/{node}/proxy/stats/summary"));
            let summary: Value = serde_json::from_str(&summary.map_err(|error| error.to_string())?).unwrap();
            let mut pods = summary["pods"].as_array().into_iter().flatten();
            let stats = pods.find(|entry| entry["podRef"]["uid"] == pod["metadata"]["uid"]).unwrap_or(&Value::Null);
            let mut volumes = stats["volume"].as_array().into_iter().flatten();
            let is_measured =
                volumes.any(|volume| volume["name"] == "cadenza-shim" && volume["usedBytes"].as_u64() > Some(1 << 18));
            stats["ephemeral-storage"]["usedBytes"].as_u64().filter(|_| is_measured).ok_or_else(|| stats.to_string())
        });
        assert!(used < 128 * 1024, "the pod is charged {used} bytes");
        assert_eq!(test.wait_ready(ALLOCATION, "a")["status"]["epoch"], 1);
        test.wait_ready(POD, "plain");
    }
}

#[test]
fn with_reserve_peak_a_quota_that_just_fits_the_job_and_the_supervisor_admits_a_fetch_a_main_and_an_upload() {
    let step = |name: &str, cpu: &str, memory: &str| {
        let resources = json!({"limits": {"cpu": cpu, "memory": memory}});
        json!({"name": name, "image": BUSYBOX, "command": ["echo", name], "resources": resources})
    };
    let (fetch, main) = (step("fetch", "200m", "128Mi"), step("main", "500m", "512Mi"));
    let bounds = json!({"type": "Container", "min": {"cpu": "20m", "memory": "16Mi"}, "max": {"memory": "512Mi"},
        "default": {"cpu": "100m", "memory": "256Mi"}});
    let by_default = json!({"name": "upload", "image": BUSYBOX, "command": ["echo", "upload"]});
    let first = Test::start();
    for (rule, upload) in [(None, step("upload", "100m", "256Mi")), (Some(limit_range(bounds)), by_default)] {
        let test = first.sibling();
        rule.iter().for_each(|rule| drop(test.apply(rule)));
        // The Job takes 500m and 512Mi, and the supervisor 50m and 32Mi.
        let hard =
            json!({"requests.cpu": "550m", "limits.cpu": "550m", "requests.memory": "544Mi", "limits.memory": "544Mi"});
        test.apply(&object("ResourceQuota", json!({"hard": hard})));
        let job = |extra: Value| {
            let spec = json!({"initContainers": [fetch, main], "containers": [upload]});
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": merged(spec, extra)})
        };
        wait_refused(&test, &job(json!({"containers": [step("large", "551m", "64Mi")]})), "exceeded quota");
        let class = admit(&test, &job(json!({}))).unwrap()["status"]["qosClass"].clone();

        let tasks = [
            merged(fetch.clone(), json!({"hook": "Prestart"})),
            main.clone(),
            merged(upload.clone(), json!({"hook": "Poststop"})),
        ];
        let supervisor = json!({"resources": {"limits": {"cpu": "50m", "memory": "32Mi"}}});
        let spec = json!({"type": "Batch", "supervisor": supervisor, "tasks": tasks});
        test.apply(&test.allocation("a", spec.clone()));
        test.wait_reason("a", "PodRefused");
        test.apply(&test.allocation("a", merged(spec, json!({"reserve": "Peak"}))));
        test.wait_phase(ALLOCATION, "a", "Complete");

        let pod = test.get(POD, &test.pod_of("a"));
        assert_eq!((&pod["status"]["qosClass"], &class), (&json!("Guaranteed"), &json!("Guaranteed")));
        let limits = [0, 1, 2, 3].map(|place| &pod["spec"]["containers"][place]["resources"]["limits"]["memory"]);
        assert_eq!(limits, ["32Mi", "128Mi", "512Mi", "256Mi"]);
    }
}
