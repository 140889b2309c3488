//! What a process sees of itself and of its pod, what others see of it, and what is kept of its end.

use serde_json::{Value, json};

use super::{Case, SERVE};
use crate::harness::*;
use crate::scripts::*;

/// Prints all that should be the same, and nothing that differs between any two pods.
const LOOK_AROUND: &str = r#"
printf '<%s>' "$0" "$@"; echo; pwd; id; umask; ulimit -a
env | grep -Ev '^(CADENZA_|WHO=|POD_UID=|HOSTNAME=)' | sort
grep -E '^(Sig(Blk|Ign)|Cap|NoNewPrivs|Seccomp:|Groups|Cpus_allowed:)' /proc/self/status
cat /proc/self/oom_score_adj /etc/resolv.conf /proc/sys/net/ipv4/ip_unprivileged_port_start; cut -d' ' -f19 /proc/self/stat
cat /sys/fs/cgroup/memory/memory.limit_in_bytes /sys/fs/cgroup/cpu/cpu.cfs_quota_us /sys/fs/cgroup/*.max 2>/dev/null
grep 127.0.0 /etc/hosts; ls /proc/self/fd; for fd in 0 1 2; do [ -t $fd ] && echo $fd is a terminal; done
awk '$2 !~ /^\/\.cadenza/ { print $2, $3, substr($4, 1, 2) }' /proc/mounts | sort
for file in /config/* /facts/*; do [ -f $file ] && stat -Lc "$file %a %u %g $(cat $file)" $file; done
echo to the log >/proc/1/fd/1"#;

fn config_map(test: &Test) {
    let data = json!({"mode": "fast", "odd.key": "$(MODE)", "lines": "one\ntwo"});
    test.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "config"}, "data": data}));
    test.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"user": "u"}}),
    );
}

#[test]
fn arguments_variables_mounts_limits_and_identity_are_the_same() {
    let test = Test::start();
    config_map(&test);
    let from = |name: &str, source: Value| json!({"name": name, "valueFrom": source});
    let variables = json!({
        "args": ["zero", "$(MODE)", "$$(MODE)", "$(ABSENT)", "$(C_mode)", "", "--", "a b\nc", "é"],
        "workingDir": "/made/by/the/runtime",
        "envFrom": [{"prefix": "C_", "configMapRef": {"name": "config"}}, {"secretRef": {"name": "login"}}],
        "env": [
            from("MODE", json!({"configMapKeyRef": {"name": "config", "key": "mode"}})),
            from("NONE", json!({"secretKeyRef": {"name": "absent", "key": "a", "optional": true}})),
            from("SPACE", json!({"fieldRef": {"fieldPath": "metadata.namespace"}})),
            from("MEMORY", json!({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}})),
            {"name": "BOTH", "value": "$(MODE)-$(LATER)-$$(MODE)"}, {"name": "LATER", "value": "x"},
            {"name": "user", "value": "overridden"}, {"name": "an odd-name", "value": ""},
        ],
        "resources": {"limits": {"cpu": "500m", "memory": "64Mi"}},
    });
    let confined = json!({
        "securityContext": {"runAsUser": 1000, "runAsGroup": 2000, "readOnlyRootFilesystem": true,
            "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}},
        "resources": {"requests": {"memory": "1Gi"}},
        "volumeMounts": [{"name": "config", "mountPath": "/config"}, {"name": "facts", "mountPath": "/facts"},
            {"name": "config", "mountPath": "/etc/mode", "subPath": "mode"}, {"name": "memory", "mountPath": "/dev/shm"}],
    });
    let fact = json!({"path": "request", "resourceFieldRef": {"containerName": "app", "resource": "requests.memory"}});
    let confining = json!({
        "automountServiceAccountToken": false, "enableServiceLinks": false,
        "securityContext": {"fsGroup": 3000, "supplementalGroups": [4000],
            "sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "80"}]},
        "hostAliases": [{"ip": "127.0.0.9", "hostnames": ["db"]}],
        "dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.53"], "options": [{"name": "ndots", "value": "1"}]},
        "volumes": [{"name": "config", "configMap": {"name": "config", "defaultMode": 0o440}},
            {"name": "facts", "downwardAPI": {"items": [fact]}}, {"name": "memory", "emptyDir": {"medium": "Memory"}}],
    });
    let terminal = json!({"stdin": true, "tty": true, "resources": {"requests": {"memory": "1Gi"}},
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}});
    let named = json!({"hostname": "a", "subdomain": "b", "setHostnameAsFQDN": true});
    let case =
        |name, script: &str, fields, pod| Case { pod, ..Case::new(name, "Batch", test.task("app", script, fields)) };
    let on_a_terminal = format!("{LOOK_AROUND}; echo by name >/dev/tty; hostname");
    for (case, words) in [
        (
            case("variables", LOOK_AROUND, variables, json!({})),
            "<zero><fast><$(MODE)><$(ABSENT)><fast><><--><a b\nc><é>",
        ),
        (case("confined", LOOK_AROUND, confined, confining), "/config/mode 440 0 3000 fast"),
        (case("terminal", &on_a_terminal, terminal, named), "0 is a terminal"),
    ] {
        let log = case.compare(&test, |twin| twin.log());
        assert!(log.contains(words) && log.contains("to the log"), "{log}");
    }
}

#[test]
fn others_in_a_shared_process_namespace_see_a_task_once_and_only_while_it_runs() {
    let test = Test::start();
    let worker = "trap exit USR1; touch $SHARED/$WHO; while :; do sleep 0.1; done # needle";
    let watcher = "until [ -e $SHARED/$WHO ]; do sleep 0.1; done; \
                   find() { ps -o pid,ppid,args | grep 'needl[e]'; }; \
                   until [ $(find | wc -l) = 1 ]; do sleep 0.1; done; pid=$(find | awk '{print $1}'); \
                   ls /proc/$pid/root/trace; kill -USR1 $pid; while find >/dev/null; do sleep 0.1; done; echo gone";
    let worker = test.task("needle", "", json!({"command": ["sh", "-c", format!("SHARED=/trace/shared; {worker}")]}));
    let containers = vec![test.task("app", watcher, json!({})), worker];
    let case =
        Case { pod: json!({"shareProcessNamespace": true}), containers, ..Case::new("shared", "Batch", json!({})) };
    assert_eq!(case.compare(&test, |twin| twin.outcome().2), "shared\ntrace\ngone\n");
}

#[test]
fn the_exit_code_and_the_termination_message_are_the_tasks_own() {
    let test = Test::start();
    let elsewhere = json!({"terminationMessagePath": "/tmp/why"});
    let fallback = json!({"terminationMessagePolicy": "FallbackToLogsOnError"});
    for (name, script, fields, expected) in [
        ("usual", "echo out of paper >/dev/termination-log; exit 3", json!({}), (3, "out of paper\n")),
        ("elsewhere", "echo done >/tmp/why", elsewhere, (0, "done\n")),
        ("fallback", "echo last line; exit 255", fallback, (255, "last line\n")),
    ] {
        let ended = Case::new(name, "Batch", test.task("app", script, fields)).compare(&test, |twin| {
            let (phase, code, _) = twin.outcome();
            (phase, code, container_status(&twin.pod(), "app")["state"]["terminated"]["message"].clone())
        });
        assert_eq!((ended.1, ended.2), (json!(expected.0), json!(expected.1)));
    }
    test.wait_phase(ALLOCATION, "elsewhere-ours", "Complete");
}

#[test]
fn the_pods_deadline_fails_it_and_its_grace_period_bounds_the_stop() {
    let test = Test::start();
    let late = Case {
        pod: json!({"activeDeadlineSeconds": 15}),
        ..Case::new("late", "Batch", test.task("app", SERVE, json!({})))
    };
    let ended = late.compare(&test, |twin| (twin.outcome().0, twin.pod()["status"]["reason"].clone()));
    assert_eq!(ended, (json!("Failed"), json!("DeadlineExceeded")));
    let failed = test.wait_phase(ALLOCATION, "late-ours", "Failed");
    assert_eq!(endings(&failed), ["TaskFailed"]);
    assert_mentions(&failed["status"]["message"], "DeadlineExceeded");

    // It would finish within the default of 30 s.
    let slow = "trap 'mark $WHO term; sleep 20; mark $WHO finished; exit' TERM; mark $WHO start; sleep 3600 & wait";
    let pod = json!({"terminationGracePeriodSeconds": 3});
    let marks =
        Case { pod, ..Case::new("slow", "Service", test.task("app", slow, json!({}))) }.compare(&test, |twin| {
            twin.wait_for("start", 1);
            twin.delete();
            twin.marks()
        });
    assert_eq!(marks, ["start", "term"]);
}

#[test]
fn a_poststop_whose_image_cannot_be_pulled_is_blamed_for_an_unready_service() {
    let test = Test::start();
    let missing = json!({"image": "cadenza.local/missing:2", "imagePullPolicy": "Never"});
    let tasks = [test.task("app", &serve("app"), json!({})), merged(poststop(&test), missing)];
    test.apply(&test.allocation("a", json!({"tasks": tasks})));
    let held = test.wait_until(ALLOCATION, "a", "the task to run and the image to be blamed", |allocation| {
        task_status(allocation, "app")["state"] == "Running" && allocation["status"]["reason"] == "ImagePull"
    });
    assert_mentions(
        &condition(&held, "Ready")["message"],
        "container last cannot pull its image, cadenza.local/missing:2",
    );
}
