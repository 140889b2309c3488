//! `kubectl alloc`, run through kubectl as a user runs it.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

const FOR_EVER: &str = "trap exit TERM; sleep 3600 & wait";

/// A running command, which is killed if the test fails first.
struct Plugin {
    child: Child,
    folder: TempDir,
}

struct Ended {
    code: Option<i32>,
    output: String,
    errors: String,
}

impl Plugin {
    fn start(test: &Test, line: &str) -> Self {
        Self::spawn("kubectl", &format!("alloc {line} -n {}", test.namespace))
    }

    fn spawn(program: &str, line: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let programs = Path::new(env!("CARGO_BIN_EXE_kubectl-alloc")).parent().unwrap();
        let file = |name| fs::File::create(folder.path().join(name)).unwrap();
        let mut command = Command::new(program);
        command.args(line.split(' ')).env("KUBECONFIG", cluster_file("kubeconfig")).env_remove("CLICOLOR_FORCE");
        command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        let child = command.stdin(Stdio::null()).stdout(file("output")).stderr(file("errors")).spawn().unwrap();
        Self { child, folder }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        let all = || self.read("output") + &self.read("errors");
        eventually(text, || if all().contains(text) { Ok(()) } else { Err(all()) });
    }

    #[track_caller]
    fn end(mut self) -> Ended {
        let status =
            eventually("the plugin to end", || self.child.try_wait().unwrap().ok_or_else(|| self.read("errors")));
        Ended { code: status.code(), output: self.read("output"), errors: self.read("errors") }
    }
}

impl Drop for Plugin {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Ended {
    fn json_lines(&self) -> Vec<Value> {
        self.output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
fn succeeds(test: &Test, line: &str) -> String {
    let Ended { code, output, errors } = Plugin::start(test, line).end();
    assert_eq!(code, Some(0), "{line}: {output}{errors}");
    output
}

#[track_caller]
fn fails(test: &Test, line: &str, why: &str) {
    let Ended { code, output, errors } = Plugin::start(test, line).end();
    assert!(code == Some(1) && errors.contains(why), "{line}: {code:?} {output}{errors}");
}

/// Waits until the first paragraph of the status has all of `words`, and gives the whole page.
#[track_caller]
fn opens_with(test: &Test, name: &str, words: &[&str]) -> String {
    eventually(&format!("the status of {name} to open with {words:?}"), || {
        let page = succeeds(test, &format!("status {name}"));
        let opening = page.split("\n\n").next().unwrap();
        if words.iter().all(|word| opening.contains(word)) { Ok(page) } else { Err(page) }
    })
}

fn gated(test: &Test, name: &str) -> Value {
    let gate = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "go"});
    test.allocation(name, json!({"type": "Batch", "waitFor": [gate], "tasks": [test.task("app", "true", json!({}))]}))
}

#[test]
fn a_batch_is_awaited_then_its_logs_are_merged_and_its_run_is_charted() {
    let test = Test::start();
    let turn = |name| format!("until [ -e $SHARED/{name} ]; do sleep 0.1; done; sleep 0.5");
    test.apply(&test.allocation(
        "job",
        json!({"type": "Batch", "tasks": [
            test.task("last", "echo five", json!({"hook": "Poststop"})),
            test.task("ping", &format!("echo two; touch $SHARED/a; {}; echo four >&2", turn("b")), json!({})),
            test.task("pong", &format!("{}; echo three; touch $SHARED/b", turn("a")), json!({})),
            test.task("init", "echo one; sleep 0.5", json!({"hook": "Prestart"})),
        ]}),
    ));
    let events = Plugin::start(&test, "wait job -o json").end().json_lines();
    let names: Vec<_> =
        events.iter().map(|event| event["event"].as_str().unwrap()).filter(|name| *name != "Progress").collect();
    assert_eq!(names, ["Synced", "Started", "Reached", "Finished"]);
    assert_eq!(test.get(ALLOCATION, "job")["status"]["phase"], "Complete");

    let merged = succeeds(&test, "logs job");
    assert!(merged.starts_with("init | one\nping | two\npong | three\n"), "{merged}");
    assert!(merged.lines().count() == 5 && merged.contains("ping | four\n") && merged.contains("last | five\n"));
    assert_eq!(succeeds(&test, "logs job -f"), merged);
    assert_eq!(succeeds(&test, "logs job --task ping --tail 1"), "four\n");
    fails(&test, "logs job --task pang", "its tasks are init, ping, pong, last");
    fails(&test, "logs job --epoch 2", "has had no epoch 2");

    let chart = succeeds(&test, "timeline job");
    let start = |task| {
        chart.lines().find(|line| line.starts_with(task)).unwrap().chars().position(|stroke| stroke == '█').unwrap()
    };
    assert!(start("init") <= start("ping") && start("init") < start("last"), "{chart}");
    fails(&test, "wait job --for ready", "will not be ready");
    fails(&test, "start job", "--new-pod");
}

#[test]
fn a_service_is_restarted_stopped_and_started_while_its_logs_are_followed() {
    let test = Test::start();
    let says = |task| format!("mark {task}; echo epoch $CADENZA_EPOCH");
    test.apply(&test.allocation(
        "shop",
        json!({"tasks": [
            test.task("init", &says("init"), json!({"hook": "Prestart"})),
            test.task("web", &format!("{}; {FOR_EVER}", says("web")), json!({"restart": {"delay": "100ms"}})),
        ]}),
    ));
    let follower = Plugin::start(&test, "logs shop -f --task web");
    assert_eq!(succeeds(&test, "wait shop"), "shop: ready\n");
    follower.wait_for("epoch 1");

    assert_eq!(succeeds(&test, "restart shop --task web"), "shop: restart accepted\n");
    test.trace.wait_for_count("web", 2);
    fails(&test, "restart shop --task init", "restart refused: init is not running");
    succeeds(&test, "restart shop --all-tasks --wait");
    test.trace.wait_for_count("web", 3);
    test.trace.assert_counts(&[("init", 2)]);
    test.processes(&test.pod_of("shop"), "web")[0].signal("KILL");
    test.trace.wait_for_count("web", 4);
    follower.wait_for(&"epoch 1\n".repeat(4));
    succeeds(&test, "restart shop --new-pod --wait");
    assert_eq!(test.get(ALLOCATION, "shop")["status"]["epoch"], 2);
    follower.wait_for("epoch 2");
    assert_eq!(succeeds(&test, "logs shop --epoch 1 --task init"), "epoch 1\nepoch 1\n");

    assert!(succeeds(&test, "stop shop --wait").ends_with("shop: stopped\n"));
    assert_eq!(test.get(ALLOCATION, "shop")["status"]["phase"], "Stopped");
    let followed = follower.end();
    assert_eq!((followed.code, followed.output.as_str()), (Some(0), "epoch 1\nepoch 1\nepoch 1\nepoch 1\nepoch 2\n"));

    assert_eq!(succeeds(&test, "start shop --wait"), "shop: starting\nshop: ready\n");
    let page = opens_with(&test, "shop", &["shop is Running and ready"]);
    assert!(page.contains("epoch 3") && page.contains("RestartRequested"), "{page}");
}

#[test]
fn status_opens_with_what_holds_an_allocation_up_and_what_to_do() {
    let test = Test::start();
    let service = |name, fields, pod| {
        test.apply(&test.allocation(name, json!({"pod": pod, "tasks": [test.task("app", FOR_EVER, fields)]})))
    };
    let check = json!({"name": "up", "exec": {"command": ["sh", "-c", r"printf '\033]0;owned\007'; exit 2"]}});
    test.apply(&gated(&test, "gate"));
    service("check", json!({"checks": [check]}), json!({}));
    service("image", json!({"image": "cadenza.local/absent:1", "imagePullPolicy": "Never"}), json!({}));
    service("place", json!({}), json!({"nodeSelector": {"no-such": "label"}}));
    let mount = json!({"volumeMounts": [{"name": "settings", "mountPath": "/settings"}]});
    service("mount", mount, json!({"volumes": [{"name": "settings", "configMap": {"name": "absent"}}]}));

    opens_with(&test, "gate", &["ConfigMap go", "remove it from waitFor"]);
    opens_with(&test, "image", &["cannot pull its image", "imagePullSecrets"]);
    opens_with(&test, "place", &["cannot be scheduled", "add a node"]);
    opens_with(&test, "mount", &["configmap \"absent\" not found", "describe pod"]);
    let page = opens_with(&test, "check", &["check up of task app fails", "--task app"]);
    assert!(page.contains("owned") && !page.contains(['\x1b', '\x07']), "{page:?}");
    assert_eq!(succeeds(&test, "status").lines().count(), 6);

    let completer = env!("CARGO_BIN_EXE_kubectl-alloc");
    let complete = |words| Plugin::spawn(completer, &format!("__complete logs -n {} {words}", test.namespace)).end();
    assert_eq!(complete("g").output, "gate\n:4\n");
    assert_eq!(complete("gate --task ").output, "app\n:4\n");
}

#[test]
fn status_tells_a_quota_from_an_admission_policy() {
    let (limited, restricted) = (Test::start(), "pod-security.kubernetes.io/enforce=restricted");
    let guarded = limited.sibling();
    limited.kubectl(&["create", "quota", "none", "--hard=pods=0"]);
    limited.wait_until(Kind("v1", "ResourceQuota"), "none", "to count", |quota| quota["status"]["used"].is_object());
    guarded.kubectl(&["label", "namespace", &guarded.namespace, restricted]);
    for (test, words) in
        [(&limited, ["exceeded quota", "describe quota"]), (&guarded, ["PodSecurity", "Give the tasks"])]
    {
        test.apply(&test.allocation("a", json!({"tasks": [test.task("app", FOR_EVER, json!({}))]})));
        opens_with(test, "a", &words);
    }
}

#[test]
fn status_says_when_no_controller_is_running() {
    let test = Alone::start();
    let stopped = test.stop_controller();
    test.apply(&gated(&test, "a"));
    opens_with(&test, "a", &["no controller is running"]);
    fails(&test, "stop a --timeout 1s", "waits for the controller");
    let watcher = Plugin::start(&test, "status a -w");
    stopped.heal();
    watcher.wait_for("a is Stopped");
}

#[test]
fn a_wait_ends_on_a_failure_a_timeout_an_interrupt_or_a_deletion() {
    let test = Test::start();
    test.apply(&gated(&test, "held"));
    let task = test.task("app", "exit 3", json!({"restart": {"attempts": 0}}));
    test.apply(&test.allocation("bad", json!({"type": "Batch", "tasks": [task]})));
    fails(&test, "wait held absent", "absent: does not exist");
    fails(&test, "wait held --timeout 1s", "timed out after 1s");
    fails(&test, "wait held bad", "exited with code 3");

    let [interrupted, complete, deleted] = ["complete", "complete", "deleted"].map(|goal| {
        let waiter = Plugin::start(&test, &format!("wait held --for {goal} -o json"));
        waiter.wait_for("Progress");
        waiter
    });
    kill(Pid::from_raw(interrupted.child.id().cast_signed()), Signal::SIGINT).unwrap();
    let interrupted = interrupted.end();
    assert_eq!(
        (interrupted.code, &interrupted.json_lines().pop().unwrap()["result"]),
        (Some(130), &json!("Interrupted"))
    );
    test.delete(ALLOCATION, "held");
    assert_eq!((complete.end().code, deleted.end().code), (Some(1), Some(0)));
}

#[test]
fn a_role_for_one_name_is_enough_to_see_it_and_to_wait_for_it() {
    let test = Test::start();
    test.apply(&gated(&test, "a"));
    test.kubectl(&["create", "role", "a", "--verb=get,list,watch", "--resource=allocations", "--resource-name=a"]);
    test.kubectl(&["create", "rolebinding", "a", "--role=a", "--user=dev"]);
    let line = format!("wait a --namespace={} --for=complete --timeout=3m --as=dev", test.namespace);
    let waiter = Plugin::spawn(env!("CARGO_BIN_EXE_cadenza"), &line);
    waiter.wait_for("ConfigMap go");
    let status: Value = serde_json::from_str(&succeeds(&test, "status a --as dev -o json")).unwrap();
    assert_eq!((&status["controller"], &status["holdup"]["reason"]), (&json!("Unknown"), &json!("WaitingForGates")));
    fails(&test, "stop a --as dev", "cannot patch");
    fails(&test, "wait b --as dev --for deleted", "cannot list");
    test.kubectl(&["create", "configmap", "go"]);
    let ended = waiter.end();
    assert_eq!((ended.code, ended.output.as_str()), (Some(0), "a: complete\n"));
}

#[test]
fn status_names_a_budget_that_allows_no_eviction_and_its_remedy_lets_one_through() {
    const BUDGET: Kind = Kind("policy/v1", "PodDisruptionBudget");
    let test = Test::start();
    let budgets = [("fixed", json!({"maxUnavailable": 1})), ("share", json!({"minAvailable": "50%"}))];
    for (name, app) in [("fixed", "fixed"), ("fixed-2", "fixed"), ("share", "share")] {
        let task = test.task("app", FOR_EVER, json!({}));
        test.apply(&test.allocation(name, json!({"pod": {"labels": {"app": app}}, "tasks": [task]})));
    }
    for name in ["fixed", "fixed-2", "share"] {
        test.wait_ready(ALLOCATION, name);
    }
    let evict = |pod: &str| {
        let mut body = tempfile::NamedTempFile::new().unwrap();
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        serde_json::to_writer(&mut body, &eviction).unwrap();
        let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", test.namespace);
        test.try_kubectl(&["create", "--raw", &path, "--filename", body.path().to_str().unwrap()])
    };
    test.kubectl(&["create", "role", "see", "--verb=get", "--resource=allocations"]);
    test.kubectl(&["create", "rolebinding", "see", "--role=see", "--user=dev"]);

    for ((name, spec), least) in budgets.into_iter().zip([1, 0]) {
        let warning = format!("PodDisruptionBudget {name} never allows");
        assert!(!succeeds(&test, &format!("status {name}")).contains("PodDisruptionBudget"));
        let spec = merged(spec, json!({"selector": {"matchLabels": {"app": name}}}));
        test.apply(&json!({"apiVersion": BUDGET.0, "kind": BUDGET.1, "metadata": {"name": name}, "spec": spec}));
        test.wait_until(BUDGET, name, "to fail", |budget| {
            condition(budget, "DisruptionAllowed")["reason"] == "SyncFailed"
        });
        let pod = test.pod_of(name);
        assert!(evict(&pod).unwrap_err().contains("disruption budget"));

        let page = succeeds(&test, &format!("status {name}"));
        assert!(page.contains(&warning) && page.contains(&format!(r#""minAvailable":{least}"#)), "{page}");
        assert!(succeeds(&test, "status").contains(&format!("PodDisruptionBudget {name} allows no eviction")));
        let unprivileged = Plugin::start(&test, &format!("status {name} --as dev")).end();
        assert_eq!((unprivileged.code, &*unprivileged.errors), (Some(0), ""));
        assert!(unprivileged.output.contains("and ready") && !unprivileged.output.contains(&warning));

        run("sh", &["-c", page.lines().find(|line| line.contains("patch pdb")).unwrap()]);
        assert!(!succeeds(&test, &format!("status {name}")).contains(&warning));
        eventually("the eviction", || evict(&pod));
        test.wait_until(ALLOCATION, name, "a new pod", |allocation| allocation["status"]["epoch"] == 2);
    }
}

#[test]
fn status_leads_from_a_crash_loop_to_the_log_of_its_first_failure() {
    let test = Test::start();
    let task = test.task("app", "echo \"cause\u{202e}$CADENZA_EPOCH\"; exit 3", json!({"restart": {"attempts": 0}}));
    test.apply(&test.allocation("loop", json!({"reschedule": {"delay": "2s", "maxDelay": "10s"}, "tasks": [task]})));
    let page = opens_with(&test, "loop", &["the log of the first failure", "--epoch 1"]);
    assert!(page.contains(" in this run, 0 of them in this pod") && page.contains("exited with code 3"), "{page}");
    let log = succeeds(&test, "logs loop --epoch 1 -o json");
    assert!(log.contains(r#""line":"cause\u202e1""#), "{log}");
}

#[test]
fn exec_and_signal_reach_the_main_task_or_the_one_that_is_named() {
    let test = Test::start();
    let folder = tempfile::tempdir().unwrap();
    fs::copy(static_busybox(), folder.path().join("sleep")).unwrap();
    load_image("cadenza.local/bare:1", folder.path(), &json!({}));
    let web = format!("trap 'mark web hangup' HUP; mark web start; while :; do {FOR_EVER}; done");
    let bare = json!({"name": "bare", "image": "cadenza.local/bare:1", "command": ["/sleep", "3600"], "hook": "Prestart", "sidecar": true});
    let tasks = [
        test.task("init", "true", json!({"hook": "Prestart"})),
        bare,
        test.task("web", &web, json!({})),
        crate::scripts::poststop(&test),
    ];
    let pod = json!({"shareProcessNamespace": true});
    test.apply(&test.allocation("a", json!({"pod": pod, "restart": {"delay": "100ms"}, "tasks": tasks})));
    test.wait_ready(ALLOCATION, "a");
    test.trace.wait_for("web start");

    let exec = |words: &str| Plugin::spawn("kubectl", &format!("alloc exec a -n {} {words}", test.namespace)).end();
    assert_eq!(exec("-- sh -c echo${IFS}$CADENZA_TASK").output, "web\n");
    assert_eq!(exec("--task init -i -- sh -c echo${IFS}$CADENZA_TASK").output, "init\n");
    assert_eq!(exec("-- expr").code, Some(2));
    assert!(exec("--task webb -- true").errors.contains("choose one with --task: init, bare, web, last"));
    assert!(exec("--as nobody -- true").errors.contains("forbidden"));
    let line = format!("{} exec a -n {} -it -- tty", env!("CARGO_BIN_EXE_kubectl-alloc"), test.namespace);
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", &line]).env("KUBECONFIG", cluster_file("kubeconfig")).stdin(terminal.slave);
    let named = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(named.starts_with("/dev/pts/"), "{named:?}");

    assert_eq!(succeeds(&test, "signal a SIGHUP"), "Sent SIGHUP to task web.\n");
    test.trace.wait_for("web hangup");
    test.kubectl(&["exec", &test.pod_of("a"), "-c", "web", "--", "/.cadenza/shim", "signal", "HUP"]);
    test.trace.wait_for_count("web hangup", 2);
    succeeds(&test, "signal a kill --task bare");
    let restarted = test.wait_until(ALLOCATION, "a", "a restart", |allocation| allocation["status"]["restarts"] == 1);
    assert_eq!((&task_status(&restarted, "bare")["exitCode"], &restarted["status"]["epoch"]), (&json!(137), &json!(1)));
    fails(&test, "signal a HUP --task init", "task init has ended");
    fails(&test, "signal a HUP --task last", "the task is not running");
    assert_eq!(Plugin::start(&test, "signal a RELOAD").end().code, Some(2));
}

#[test]
fn a_selector_chooses_what_is_listed_and_awaited() {
    let test = Test::start();
    for (name, team) in [("one", "shop"), ("two", "shop"), ("three", "bank")] {
        let mut allocation = merged(gated(&test, name), json!({"metadata": {"labels": {"team": team}}}));
        allocation["spec"]["stop"] = json!(team == "shop");
        test.apply(&allocation);
    }
    assert_eq!(succeeds(&test, "wait -l team=shop --for stopped").lines().count(), 2);
    let listed = succeeds(&test, "status -l team!=shop");
    assert!(listed.contains("three") && listed.lines().count() == 2, "{listed}");
    fails(&test, "wait -l team=none", "matches team=none");
    fails(&test, "status -l team=a&watch=1", "unable to parse");
    succeeds(&test, "wait -l team=none --for deleted");
}
