//! What an earlier container has left for a later one.

use serde_json::{Value, json};

use super::Case;
use crate::harness::*;
use crate::scripts::*;

fn mounts(mounts: Value) -> Value {
    json!({"volumeMounts": mounts})
}

fn volumes() -> Value {
    json!({"volumes": [{"name": "data", "emptyDir": {}}, {"name": "other", "emptyDir": {}}]})
}

fn whole() -> Value {
    mounts(json!([{"name": "data", "mountPath": "/data"}]))
}

#[test]
fn a_sub_path_a_working_directory_and_a_mount_point_are_settled_after_the_earlier_tasks() {
    let test = Test::start();
    // Each step fails if the kubelet or the runtime has been there first.
    let first = "sleep 2; cd /data; [ -z \"$(ls)\" ] && echo port=80 >app.conf && mkdir -m 750 work by-name";
    let second = "echo host=db >>/data/app.conf; echo named >/data/by-name/file";
    let init = vec![test.task("first", first, whole()), test.task("second", second, whole())];
    let by_path = merged(
        mounts(json!([
            {"name": "data", "mountPath": "/etc/app.conf", "subPath": "app.conf"},
            {"name": "data", "mountPath": "/named", "subPathExpr": "$(FOLDER)"},
        ])),
        json!({"env": [{"name": "FOLDER", "value": "by-name"}]}),
    );
    let nested = merged(whole(), mounts(json!([{"name": "other", "mountPath": "/data/cache"}])));
    for (name, script, fields, expected) in [
        ("path", "cat /etc/app.conf /named/file", by_path, "port=80\nhost=db\nnamed\n"),
        ("work", "stat -c %a .", merged(whole(), json!({"workingDir": "/data/work"})), "750\n"),
        ("nested", "ls /data", nested, "app.conf\nby-name\ncache\nwork\n"),
    ] {
        let case =
            Case { pod: volumes(), init: init.clone(), ..Case::new(name, "Batch", test.task("app", script, fields)) };
        assert_eq!(case.compare(&test, |twin| twin.log()), expected);
    }
}

#[test]
fn while_a_container_is_held_the_earlier_task_shows_and_the_pod_can_be_deleted() {
    let test = Test::start();
    let render = test.task(
        "render",
        &format!("echo rendering; {}", serve("render")),
        merged(whole(), json!({"hook": "Prestart"})),
    );
    let app = test.task("app", "mark app", mounts(json!([{"name": "data", "mountPath": "/conf", "subPath": "conf"}])));
    let spec =
        json!({"pod": volumes(), "reschedule": {"onDisruption": "Fail"}, "tasks": [render, app, poststop(&test)]});
    test.apply(&test.allocation("a", spec));
    let pod = test.pod_of("a");
    test.wait_until(POD, &pod, "a try to create it", |pod| {
        container_status(pod, "app")["state"]["waiting"]["reason"] == "CreateContainerConfigError"
    });
    test.trace.wait_for("render start");
    assert_eq!(test.kubectl(&["logs", &pod, "-c", "render"]), "rendering\n");
    test.wait_reason("a", "Prestart");

    test.delete(POD, &pod);
    assert_eq!(outcomes(&test.wait_phase(ALLOCATION, "a", "Failed")), ["Killed", "Skipped", "Succeeded"]);
    test.wait_gone(POD, &pod);
    assert_eq!(test.trace.lines(), ["render start", "render term", "last Stopped"]);
}
