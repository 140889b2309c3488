//! The cluster's own HorizontalPodAutoscaler controller, fed by a metrics API that the test serves.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

const API_SERVICE: Kind = Kind("apiregistration.k8s.io/v1", "APIService");
const METRICS: &str = "v1beta1.metrics.k8s.io";

/// While it is registered and does not answer, no namespace can be deleted.
struct Registration<'a>(&'a Test);

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let _ = self.0.try_kubectl(&["delete", "apiservice", METRICS]);
    }
}

/// The metrics of the pods that a request's selector picks, which share `total` millicores.
fn pod_metrics(api: &Api, path: &str, total: u32) -> Value {
    let query = url::form_urlencoded::parse(path.split_once('?').unwrap_or_default().1.as_bytes());
    let pods = api.list(POD, &query.into_iter().find(|(key, _)| key == "labelSelector").unwrap_or_default().1);
    let usage = json!({"cpu": format!("{}m", total / pods.len().max(1) as u32), "memory": "1Mi"});
    let metrics = |pod: &Value| {
        let metadata = json!({"name": pod["metadata"]["name"], "namespace": api.namespace});
        let containers =
            json!([{"name": "app", "usage": usage}, {"name": "cadenza", "usage": {"cpu": "0", "memory": "0"}}]);
        json!({"metadata": metadata, "timestamp": jiff::Timestamp::now(), "window": "0s", "containers": containers})
    };
    json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetricsList", "items": Vec::from_iter(pods.iter().map(metrics))})
}

fn serve_metrics<'a>(test: &'a Test, total: Arc<AtomicU32>) -> Registration<'a> {
    let api = Api::in_namespace(&test.namespace);
    let server = HttpsServer::start(test, move |path, _| match path {
        _ if path.contains("/pods") => Some(pod_metrics(&api, path, total.load(Ordering::Relaxed))),
        _ if path.starts_with("/apis/metrics.k8s.io/v1beta1") => {
            let pods =
                json!({"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["get"]});
            Some(
                json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": "metrics.k8s.io/v1beta1", "resources": [pods]}),
            )
        }
        _ => Some(json!({})),
    });
    let spec = json!({"type": "ExternalName", "externalName": server.address.ip()});
    test.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "metrics"}, "spec": spec}));
    let registration = Registration(test);
    test.apply(&json!({"apiVersion": API_SERVICE.0, "kind": API_SERVICE.1, "metadata": {"name": METRICS}, "spec": {
        "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "insecureSkipTLSVerify": true, "service": {"namespace": test.namespace, "name": "metrics", "port": server.address.port()},
    }}));
    test.wait_until(API_SERVICE, METRICS, "Available", |it| condition(it, "Available")["status"] == "True");
    registration
}

#[test]
fn the_real_autoscaler_scales_a_set_up_and_down_and_an_apply_leaves_its_count_alone() {
    let test = Alone::start();
    let total = Arc::new(AtomicU32::new(300));
    let _metrics = serve_metrics(&test, total.clone());
    // With the supervisor's 10m, a pod asks for 100m.
    let set = |version| {
        test.set(
            "shop",
            &[test.task("app", &serve(version), json!({"resources": {"requests": {"cpu": "90m"}}}))],
            json!({}),
        )
    };
    test.apply(&set("v1"));
    test.wait_set("shop", "Ready");
    let target = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 100}});
    test.apply(&json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "shop"}, "spec": {
        "scaleTargetRef": {"apiVersion": SET.0, "kind": SET.1, "name": "shop"}, "maxReplicas": 5,
        "metrics": [{"type": "Resource", "resource": target}], "behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}},
    }}));
    let wait_for = |count: u32| {
        test.wait_until(SET, "shop", "its size", |set| {
            set["spec"]["replicas"] == count && set["status"]["readyReplicas"] == count
        })
    };
    wait_for(3);
    assert_eq!(test.apply(&set("v2"))["spec"]["replicas"], 3);
    test.wait_set("shop", "Ready");
    total.store(100, Ordering::Relaxed);
    wait_for(1);
}
