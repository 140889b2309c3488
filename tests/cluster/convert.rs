//! Kubernetes' workloads, each run as it is and after `kubectl alloc convert`, with the same result.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;
use crate::sets::claims::Disks;

const JOB: Kind = Kind("batch/v1", "Job");
const IDLE: &str = "sleep 3600 & wait";

/// Runs a workload in one namespace and its conversion in another. `observe` gives what came of each.
fn both<T: PartialEq + std::fmt::Debug + Send>(
    make: impl Fn(&Test) -> Value + Sync,
    observe: impl Fn(&Test, Kind) -> T + Sync,
) -> T {
    let theirs = Test::start();
    let ours = theirs.sibling();
    let run = |test: &Test, object: Value| {
        test.apply(&object);
        observe(test, Kind(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()))
    };
    std::thread::scope(|scope| {
        let before = scope.spawn(|| run(&theirs, make(&theirs)));
        let object = converted(&make(&ours).to_string()).remove(0);
        assert_eq!(object["apiVersion"], ALLOCATION.0);
        let after = run(&ours, object);
        assert_eq!(before.join().unwrap(), after);
        after
    })
}

fn job_spec(test: &Test, script: &str, policy: &str, spec: Value) -> Value {
    let pod = test.pod("", script, json!({"restartPolicy": policy}))["spec"].take();
    merged(json!({"template": {"spec": pod}}), spec)
}

#[test]
fn a_deployment_starts_restarts_and_stops_its_containers_in_the_same_order() {
    let make = |test: &Test| {
        let serves =
            |name: &str, before: &str| format!("trap 'sleep 1; mark {name} ends; exit' TERM; {before}; {IDLE}");
        let probe = json!({"exec": {"command": ["test", "-f", "/trace/shared/up"]}, "periodSeconds": 1, "failureThreshold": 99});
        let sidecar = json!({"restartPolicy": "Always", "startupProbe": probe});
        let inits = [
            test.task("first", "sleep 1; mark first", json!({})),
            test.task("proxy", &serves("proxy", "sleep 1; mark proxy up; touch $SHARED/up"), sidecar),
            test.task("last", "mark last", json!({})),
        ];
        let crashes_once = "mark web $WORD; test -f $SHARED/again || { touch $SHARED/again; exit 1; }";
        let env = json!([{"name": "A", "value": "a"}, {"name": "WORD", "value": "$(A)-$$(A)"}]);
        let web = test.task("web", &serves("web", crashes_once), json!({"env": env}));
        test.peer(DEPLOYMENT, "web", &web, json!({"template": {"spec": {"initContainers": inits}}}))
    };
    let trace = both(make, |test, kind| {
        test.trace.wait_for_count("web a-$(A)", 2);
        test.kubectl(&["scale", &format!("{}/web", kind.1), "--replicas=0"]);
        test.trace.wait_for("proxy ends");
        test.trace.lines()
    });
    assert_eq!(trace, ["first", "proxy up", "last", "web a-$(A)", "web a-$(A)", "web ends", "proxy ends"]);
}

#[test]
fn a_stateful_sets_replicas_have_the_same_names_indexes_and_data() {
    let test = Test::start();
    let disks = Disks::new(&test, 2);
    let field = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let env = [field("NAME", "metadata.name"), field("INDEX", "metadata.labels['apps.kubernetes.io/pod-index']")];
    let script =
        format!("trap exit TERM; echo -n x >>/data/log; mark $NAME $INDEX $(hostname) $(cat /data/log); {IDLE}");
    let db = test.task("db", &script, json!({"env": env, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}));
    let spec = json!({"replicas": 2, "serviceName": "db", "volumeClaimTemplates": disks.templates("1Gi")});
    let theirs = test.peer(STATEFUL_SET, "db", &db, spec);
    test.apply(&theirs);
    test.trace.wait_for("db-1 1 db-1 x");
    test.delete(STATEFUL_SET, "db");
    test.apply(&converted(&theirs.to_string())[0]);
    test.trace.wait_for("db-1 1 db-1 xx");
    assert_eq!(test.trace.lines(), ["db-0 0 db-0 x", "db-1 1 db-1 x", "db-0 0 db-0 xx", "db-1 1 db-1 xx"]);
}

/// Whether a Job succeeded, and how often its container ran.
fn outcome_of_a_job(script: &str, policy: &str, spec: Value) -> (bool, usize) {
    let script = format!("trap 'exit 1' TERM; mark try; {script}");
    let make = |test: &Test| json!({"apiVersion": JOB.0, "kind": JOB.1, "metadata": {"name": "work"}, "spec": job_spec(test, &script, policy, spec.clone())});
    both(make, |test, kind| {
        let is = |object: &Value, end| condition(object, end)["status"] == "True";
        let ended = test.wait_until(kind, "work", "its end", |object| is(object, "Complete") || is(object, "Failed"));
        (is(&ended, "Complete"), test.trace.count("try"))
    })
}

#[test]
fn a_job_that_keeps_failing_is_tried_as_often() {
    assert_eq!(outcome_of_a_job("exit 3", "Never", json!({"backoffLimit": 1})), (false, 2));
}

#[test]
fn a_job_that_fails_once_is_restarted_and_succeeds() {
    let script = "test -f $SHARED/again || { touch $SHARED/again; exit 1; }";
    assert_eq!(outcome_of_a_job(script, "OnFailure", json!({})), (true, 2));
}

#[test]
fn a_job_that_outlasts_its_deadline_fails_and_is_not_tried_again() {
    assert_eq!(outcome_of_a_job(IDLE, "Never", json!({"activeDeadlineSeconds": 25})), (false, 1));
}

#[test]
fn a_cron_job_runs_in_the_same_minutes_of_its_zone() {
    // Kathmandu is 45 minutes off the hour, so these ten minutes are soon only there.
    let minute = jiff::Timestamp::now().in_tz("Asia/Kathmandu").unwrap().minute();
    let minutes = Vec::from_iter((0..10).map(|later| ((minute + later) % 60).to_string())).join(",");
    let make = |test: &Test| {
        let job = json!({"spec": job_spec(test, "mark ran", "Never", json!({}))});
        let spec = json!({"schedule": format!("{minutes} * * * *"), "timeZone": "Asia/Kathmandu", "jobTemplate": job});
        json!({"apiVersion": CRON_JOB.0, "kind": CRON_JOB.1, "metadata": {"name": "tick"}, "spec": spec})
    };
    let first = both(make, |test, kind| {
        let cron = test.wait_until(kind, "tick", "a success", |cron| cron["status"]["lastSuccessfulTime"].is_string());
        (cron["status"]["lastScheduleTime"].as_str().unwrap()[17..19].to_owned(), test.trace.lines().remove(0))
    });
    assert_eq!(first, ("00".into(), "ran".into()));
}

#[test]
fn a_chart_installs_and_upgrades_with_convert_as_its_post_renderer() {
    let (test, folder) = (Test::start(), tempfile::tempdir().unwrap());
    let web = test.task("web", &format!("trap exit TERM; mark serves VERSION; {IDLE}"), json!({}));
    let hook = json!({
        "apiVersion": JOB.0, "kind": JOB.1, "metadata": {"name": "first", "annotations": {"helm.sh/hook": "pre-install"}},
        "spec": job_spec(&test, "mark hook", "Never", json!({})),
    });
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    let chart = folder.path().join("chart");
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}").unwrap();
    for (name, object) in [("web", test.peer(DEPLOYMENT, "web", &web, json!({}))), ("hook", hook), ("service", service)]
    {
        let text = serde_saphyr::to_string(&object).unwrap().replace("VERSION", "{{ .Values.version }}");
        fs::write(chart.join(format!("templates/{name}.yaml")), text).unwrap();
    }
    let plugins = format!("HELM_DATA_HOME={}", folder.path().join("helm").display());
    let helm = |line: &str| run("env", &Vec::from_iter([&*plugins, "helm"].into_iter().chain(line.split(' '))));
    helm("plugin install integrations/helm");
    for version in [1, 2] {
        let (chart, namespace) = (chart.display(), &test.namespace);
        helm(&format!(
            "upgrade --install shop {chart} -n {namespace} --post-renderer cadenza --wait --set version={version}"
        ));
        assert_eq!(test.get(SET, "web")["status"]["reason"], "Ready");
        test.trace.wait_for(&format!("serves {version}"));
    }
    test.trace.assert_order(&["hook", "serves 1", "serves 2"]);
    assert_eq!(test.list(DEPLOYMENT, ""), [Value::Null; 0]);
    test.get(Kind("v1", "Service"), "web");
}

#[test]
fn a_nomad_job_gets_its_ports_variables_folders_and_templates() {
    let test = Test::start();
    let bind = format!("{}:/trace", test.trace.volume()["hostPath"]["path"].as_str().unwrap());
    let job = r#"
job "shop" {
  meta { team = "till" }
  group "web" {
    count = 2
    update { min_healthy_time = "0s" }
    network {
      port "http" {}
    }
    service {
      name = "shop"
      port = "http"
      check {
        type     = "http"
        path     = "/index.html"
        interval = "1s"
        timeout  = "1s"
      }
    }
    task "render" {
      driver = "docker"
      lifecycle { hook = "prestart" }
      config {
        image      = "IMAGE"
        entrypoint = ["sh", "/local/render.sh", "${NOMAD_ALLOC_INDEX}", "$(literal) $$"]
      }
      template {
        destination = "local/render.sh"
        data        = "echo \"$1 $2 $NOMAD_META_team $MODE {{ env \"NOMAD_TASK_NAME\" }}\" >$NOMAD_ALLOC_DIR/data/index.html"
      }
      template {
        destination = "secrets/env"
        env         = true
        data        = "MODE='a b'"
      }
    }
    task "serve" {
      driver = "docker"
      config {
        image      = "IMAGE"
        ports      = ["http"]
        volumes    = ["BIND", "../alloc/data:/www:ro"]
        entrypoint = ["sh", "-c", "httpd -p $NOMAD_PORT_http -h /www; wget -qO- $NOMAD_ADDR_http/index.html >>/trace/trace; exec sleep 3600"]
      }
    }
  }
}"#;
    converted(&job.replace("IMAGE", BUSYBOX).replace("BIND", &bind)).iter().for_each(|object| drop(test.apply(object)));
    test.wait_set("shop", "Ready");
    (0..2).for_each(|index| test.trace.wait_for(&format!("{index} $(literal) $$ till a b render")));
    eventually("two endpoints", || {
        let slices = test.list(Kind("discovery.k8s.io/v1", "EndpointSlice"), "kubernetes.io/service-name=shop");
        let ready =
            slices.iter().map(|slice| slice["endpoints"].to_string().matches("\"ready\":true").count()).sum::<usize>();
        if ready == 2 && slices[0]["ports"][0]["port"] == 20000 { Ok(()) } else { Err(format!("{slices:?}")) }
    });
}
