//! A real Prometheus that scrapes the controllers, with the chart's alert rules and its dashboard's queries.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::harness::*;

/// Prometheus, and the forwards by which it reaches the controllers. All listen on loopback.
struct Prometheus {
    url: String,
    processes: Vec<Child>,
    _folder: tempfile::TempDir,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn chart_file(name: &str) -> std::path::PathBuf {
    checkout().join("charts/cadenza/files").join(name)
}

impl Prometheus {
    fn start() -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        let (mut processes, mut targets) = (Vec::new(), Vec::new());
        let mut spawn = |program: &str, line: String| {
            let mut command = Command::new(program);
            command.args(line.split(' ')).env("KUBECONFIG", cluster_file("kubeconfig")).current_dir(&folder);
            processes.push(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        };
        for pod in Api::in_namespace(CONTROLLER_NAMESPACE).list(POD, CONTROLLER_SELECTOR) {
            let (name, port) = (pod["metadata"]["name"].as_str().unwrap(), free_port());
            spawn("kubectl", format!("port-forward -n {CONTROLLER_NAMESPACE} --address=127.0.0.1 {name} {port}:8080"));
            // The labels that a PodMonitor gives.
            targets.push(json!({"targets": [format!("127.0.0.1:{port}")], "labels": {"namespace": CONTROLLER_NAMESPACE, "pod": name}}));
        }
        let config = json!({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": [chart_file("alerts.yaml")],
            "scrape_configs": [{"job_name": "cadenza", "honor_labels": true, "static_configs": targets}],
        });
        fs::write(folder.path().join("config.yaml"), config.to_string()).unwrap();
        spawn(
            "prometheus",
            format!("--config.file=config.yaml --storage.tsdb.path=data --web.listen-address={address}"),
        );
        Self { url: format!("http://{address}"), processes, _folder: folder }
    }

    fn query(&self, query: &str) -> Result<Vec<Value>, String> {
        let answer = try_run("promtool", &["query", "instant", "--format=json", &self.url, query])?;
        Ok(serde_json::from_str::<Option<_>>(&answer).unwrap().unwrap_or_default())
    }

    /// Waits for a query to give a number.
    #[track_caller]
    fn wait_for(&self, query: &str) {
        eventually(query, || match self.query(query)? {
            samples if samples.iter().any(|sample| sample["value"][1] != "NaN") => Ok(()),
            samples => Err(format!("{samples:?}")),
        });
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

/// One workload for each alert.
fn apply_troubles(test: &Test) {
    let task = |script| [test.task("app", script, json!({"killTimeout": "0s"}))];
    let (once, quickly) = (json!({"attempts": 0}), json!({"attempts": 1, "delay": "0s"}));
    let looping = json!({"restart": quickly, "reschedule": {"delay": "1s", "maxDelay": "1s"}, "tasks": task("exit 1")});
    test.apply(&test.allocation("looping", looping));
    test.apply(&test.allocation("failed", json!({"type": "Batch", "restart": once, "tasks": task("exit 1")})));
    test.apply(&test.allocation("done", json!({"type": "Batch", "tasks": task("true")})));
    test.apply(&test.set("web", &task("sleep 3600"), json!({})));
    let nowhere = json!({"pod": {"nodeSelector": {"no": "node"}}});
    test.apply(&test.set(
        "stuck",
        &task("true"),
        json!({"update": {"progressDeadline": "1s"}, "template": {"spec": nowhere}}),
    ));
    for (name, script) in [("good", "true"), ("bad", "exit 1")] {
        test.apply(&test.cron(name, "@yearly", &task(script), json!({"template": {"spec": {"restart": once}}})));
        test.trigger(name, "1");
    }
    let skipping = json!({"concurrencyPolicy": "Skip", "template": {"spec": nowhere}});
    test.apply(&test.cron("skipping", "@every 5s", &task("true"), skipping));
}

#[test]
fn each_workloads_trouble_reaches_its_alert_and_the_dashboard_and_its_series_go_with_it() {
    let (test, prometheus) = (Test::start(), Prometheus::start());
    prometheus.wait_for("cadenza_leader == 1");
    apply_troubles(&test);
    let here = format!("namespace=\"{}\"", test.namespace);
    for query in [
        // Each pod has one restart in place, so this takes several.
        r#"cadenza_allocation_restarts_total{HERE, allocation="looping"} >= 5"#,
        r#"cadenza_allocation_ready{HERE, allocation="web-0", set="web", type="Service"} == 1"#,
        r#"time() - cadenza_allocation_last_success_timestamp_seconds{HERE, allocation="done"} < 600"#,
        r#"cadenza_allocation_phase{HERE, schedule="good", phase="Complete"}"#,
        r#"cadenza_set_ready{HERE, set="web"} + cadenza_set_ready_replicas == 2"#,
        r#"time() - cadenza_schedule_last_success_timestamp_seconds{HERE, schedule="good"} < 600"#,
        r#"cadenza_schedule_ready{HERE, schedule="bad"} == 1"#,
        r#"ALERTS{HERE, alertname="CadenzaCrashLoop", allocation="looping"}"#,
        r#"ALERTS{HERE, alertname="CadenzaServiceIsUnready", allocation="stuck-0"}"#,
        r#"ALERTS{HERE, alertname="CadenzaBatchFailed", allocation="failed"}"#,
        r#"ALERTS{HERE, alertname="CadenzaRunFailed", schedule="bad"}"#,
        r#"ALERTS{HERE, alertname="CadenzaScheduleMissed", schedule="skipping"}"#,
        r#"ALERTS{HERE, alertname="CadenzaRolloutIsStalled", set="stuck"}"#,
        r#"absent(ALERTS{HERE, allocation=~"done|web-0|bad-.*"} or ALERTS{HERE, set="web"} or ALERTS{HERE, schedule="good"})"#,
    ] {
        prometheus.wait_for(&query.replace("HERE", &here));
    }

    let [alerts, dashboard] =
        ["alerts.yaml", "dashboard.json"].map(|name| fs::read_to_string(chart_file(name)).unwrap());
    let words = [&alerts, &dashboard]
        .into_iter()
        .flat_map(|text| text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_'));
    // One has series only with the chart's `namespaces`.
    let is_metric =
        |word: &&str| word.starts_with("cadenza_") && !["cadenza_", "cadenza_namespace_unserved"].contains(word);
    std::collections::BTreeSet::from_iter(words.filter(is_metric))
        .into_iter()
        .for_each(|name| prometheus.wait_for(name));
    let panels = serde_json::from_str::<Value>(&dashboard).unwrap()["panels"].take();
    let targets =
        Vec::from_iter(panels.as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array()).flatten());
    assert!(targets.len() > 20);
    for query in targets.iter().map(|target| target["expr"].as_str().unwrap()) {
        let query = query.replace("$namespace", &test.namespace).replace("$__rate_interval", "1m");
        // A count that falls back on 0 must not, where this test has such a trouble.
        let has_none = query.contains("cadenza_schedule_phase");
        prometheus.wait_for(if has_none { &query } else { query.trim_end_matches(" or vector(0)") });
    }

    test.kubectl(&["delete", "cronalloc,allocset,alloc", "--all", "--wait=false"]);
    prometheus.wait_for(&format!("absent({{__name__=~\"cadenza_.+\", {here}}})"));
}
