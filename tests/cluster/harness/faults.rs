//! Faults that every test would feel. Only a test that has the cluster to itself can cause them, and each is
//! undone when its guard is dropped.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::{Value, json};

use super::api::{Api, DEPLOYMENT, LEASE, NODE, POD, condition};
use super::command::{cluster, run, try_run};
use super::lock::ClusterLock;
use super::test::Test;
use super::wait::eventually;

pub const CONTROLLER_NAMESPACE: &str = "cadenza-system";
pub const CONTROLLER_SELECTOR: &str = "app.kubernetes.io/component=controller";

/// Judges a step of cleaning up. A second panic would abort the whole run.
pub(super) fn finish(result: Result<String, String>) {
    match result {
        Err(error) if std::thread::panicking() => eprintln!("cleaning up failed too: {error}"),
        Err(error) => panic!("cleaning up failed: {error}"),
        Ok(_) => {}
    }
}

/// A fault that lasts until it is healed or dropped.
#[must_use = "the fault ends when this is dropped"]
pub struct Fault<'a>(Box<dyn Fn() -> Result<String, String> + 'a>);

impl Fault<'_> {
    pub fn heal(self) {}
}

impl Drop for Fault<'_> {
    fn drop(&mut self) {
        finish((self.0)());
    }
}

/// A test that has the cluster to itself.
pub struct Alone {
    test: Test,
    system: Api,
}

impl Deref for Alone {
    type Target = Test;

    fn deref(&self) -> &Test {
        &self.test
    }
}

impl Alone {
    pub fn start() -> Self {
        let test = Test::holding(Arc::new(ClusterLock::exclusive()));
        Self { test, system: Api::in_namespace(CONTROLLER_NAMESPACE) }
    }

    fn fault(&self, cause: &[&str], cure: &[&str]) -> Fault<'_> {
        let cure: Vec<_> = cure.iter().map(|word| word.to_string()).collect();
        let fault = Fault(Box::new(move || try_run("hack/cluster", &Vec::from_iter(cure.iter().map(String::as_str)))));
        cluster(cause);
        fault
    }

    /// Drops all of a node's traffic.
    pub fn cut(&self, node: &str) -> Fault<'_> {
        self.fault(&["cut", node], &["heal", node])
    }

    /// Requests on a node's open connections reach the API server, and no answer comes back.
    pub fn drop_replies(&self, node: &str) -> Fault<'_> {
        self.fault(&["drop-replies", node], &["heal", node])
    }

    /// Kills the API server. Healing waits until it is ready, which takes as long as the machine needs.
    pub fn stop_api(&self) -> Fault<'_> {
        self.fault(&["api-stop"], &["api-start"])
    }

    /// Drops all traffic to the API server, for an outage whose length the test decides.
    pub fn cut_api(&self) -> Fault<'_> {
        self.fault(&["api-cut"], &["api-heal"])
    }

    /// Makes every write fail with a 500, by a webhook at a port of the API server's own loopback that nothing has.
    pub fn fail_writes(&self) -> Fault<'_> {
        let (name, all) = ("fails.cadenza.test", ["*"]);
        let fault = Fault(Box::new(move || try_run("kubectl", &["delete", "validatingwebhookconfiguration", name])));
        self.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": name},
            "webhooks": [{
                "name": name, "clientConfig": {"url": "https://127.0.0.1:1/"}, "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "rules": [{"apiGroups": all, "apiVersions": all, "operations": ["CREATE", "UPDATE", "DELETE"], "resources": ["*/*"]}],
            }],
        }));
        fault
    }

    /// Keeps new pods off a node.
    pub fn cordon(&self, node: &str) -> Fault<'_> {
        run("kubectl", &["cordon", node]);
        let node = node.to_owned();
        Fault(Box::new(move || try_run("kubectl", &["uncordon", &node])))
    }

    pub fn restart_kubelet(&self, node: &str) {
        cluster(&["restart-kubelet", node]);
    }

    /// Kills every process of a node and starts it again. Nodes share the kernel, so the boot ID stays.
    pub fn restart_node(&self, node: &str) {
        cluster(&["restart-node", node]);
    }

    /// The API as the controller's ServiceAccount sees it.
    pub fn as_controller(&self) -> Api {
        let token = run("kubectl", &["create", "token", "cadenza", "--namespace", CONTROLLER_NAMESPACE]);
        Api::connect(CONTROLLER_NAMESPACE, Some(token.trim()))
    }

    /// The name of the pod that holds the leader's Lease.
    pub fn leader(&self) -> String {
        eventually("a leading controller", || {
            let lease = self.system.try_get(LEASE, "cadenza-controller").map_err(|refusal| refusal.to_string())?;
            let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
            self.controllers().into_iter().find(|pod| holder.starts_with(pod)).ok_or_else(|| lease["spec"].to_string())
        })
    }

    fn controllers(&self) -> Vec<String> {
        let pods = self.system.list(POD, CONTROLLER_SELECTOR);
        pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    /// Kills the leader with no chance to hand over, and gives its pod's name. A new pod takes its place, so that
    /// the kubelet's growing back-off does not slow later tests.
    pub fn kill_leader(&self) -> String {
        let leader = self.leader();
        self.system.processes(&leader, "controller")[0].signal("KILL");
        self.system.force_delete(POD, &leader);
        leader
    }

    /// Ends every replica, and returns once they have gone. Healing waits until all are ready again.
    pub fn stop_controller(&self) -> Fault<'_> {
        let replicas = self.system.get(DEPLOYMENT, "cadenza")["spec"]["replicas"].clone();
        let fault = Fault(Box::new(move || self.scale_controller(&replicas).and_then(|()| controller_rollout())));
        self.scale_controller(&json!(0)).unwrap();
        eventually("the controller to stop", || match self.controllers() {
            pods if pods.is_empty() => Ok(()),
            pods => Err(pods.join(", ")),
        });
        fault
    }

    pub fn restart_controller(&self) {
        self.stop_controller().heal();
    }

    fn scale_controller(&self, replicas: &Value) -> Result<(), String> {
        let patch = json!({"spec": {"replicas": replicas}});
        self.system.try_patch(DEPLOYMENT, "cadenza", &patch).map(drop).map_err(|refusal| refusal.to_string())
    }

    /// Upgrades the release with `values` laid over its own, and waits until only the new controllers run.
    pub fn set_chart_values(&self, values: &Value) -> Fault<'_> {
        let before = run("helm", &["get", "values", "cadenza", "--namespace", CONTROLLER_NAMESPACE, "--output=json"]);
        let before = before.trim().to_owned();
        let layers = [before.clone(), values.to_string()];
        let fault = Fault(Box::new(move || upgrade_chart(std::slice::from_ref(&before))));
        upgrade_chart(&layers).unwrap();
        eventually("the old controllers to go", || {
            let pods = self.system.list(POD, CONTROLLER_SELECTOR);
            let old = pods.iter().find(|pod| pod["metadata"].get("deletionTimestamp").is_some());
            old.map_or(Ok(()), |pod| Err(pod["metadata"]["name"].to_string()))
        });
        fault
    }
}

fn controller_rollout() -> Result<String, String> {
    try_run(
        "kubectl",
        &["rollout", "status", "deployment/cadenza", "--namespace", CONTROLLER_NAMESPACE, "--timeout=3m"],
    )
}

fn upgrade_chart(layers: &[String]) -> Result<String, String> {
    let mut arguments = vec!["upgrade", "cadenza", "charts/cadenza", "--namespace", CONTROLLER_NAMESPACE];
    arguments.extend(["--reset-values", "--force-conflicts", "--wait", "--timeout=3m"]);
    arguments.extend(layers.iter().flat_map(|layer| ["--set-json", layer]));
    try_run("helm", &arguments)
}

impl Drop for Alone {
    /// The next test gets a whole cluster: a healed node stays tainted until its kubelet is heard again.
    fn drop(&mut self) {
        let recovered = |node: &Value| {
            let mut taints = node["spec"]["taints"].as_array().into_iter().flatten();
            condition(node, "Ready")["status"] == "True"
                && taints.all(|taint| taint["key"] == "node-role.kubernetes.io/control-plane")
        };
        let wait = || {
            for node in cluster(&["nodes", "--all"]).lines() {
                self.wait_until(NODE, node, "to recover", recovered);
            }
        };
        if std::thread::panicking() {
            // On a thread of its own, a second failure does not abort the run.
            std::thread::scope(|scope| drop(scope.spawn(wait).join()));
        } else {
            wait();
        }
    }
}
