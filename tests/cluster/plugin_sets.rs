//! `kubectl alloc` on AllocationSets.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::*;
use crate::plugin_command::{Running, command, data, says};

const FOR_EVER: &str = "trap exit TERM; sleep 3600 & wait";

fn web(test: &Test, version: &str) -> Value {
    test.task("web", &format!("mark {version} $CADENZA_INDEX; echo {version} here; {FOR_EVER}"), json!({}))
}

fn release(test: &Test, cause: &str, tasks: &[Value], spec: Value) {
    let annotated = json!({"metadata": {"annotations": {"kubernetes.io/change-cause": cause}}});
    test.apply(&merged(test.set("shop", tasks, merged(json!({"replicas": 2}), spec)), annotated));
}

#[test]
fn a_canary_is_followed_promoted_and_undone_while_the_logs_go_on() {
    let test = Test::start();
    release(&test, "first", &[web(&test, "one")], json!({}));
    let logs = Running::start(&test, "logs allocset/shop -f --task web");
    says(&test, "wait allocset/shop", 0, &["allocset/shop: ready\n"]);
    let replica_logs = Running::start(&test, "logs shop-1 -f");
    replica_logs.prints("web | one here");
    says(&test, "rollout undo shop", 1, &["has no earlier revision"]);
    says(&test, "rollout promote shop", 1, &["promotion refused: no canary"]);
    says(&test, "status shop", 1, &["write allocset/shop"]);

    release(&test, "second", &[web(&test, "two")], json!({"serviceName": "shop", "update": {"canary": 1}}));
    let rollout = Running::start(&test, "rollout status shop");
    rollout.prints(&format!("run `kubectl alloc rollout promote shop -n {}`", test.namespace));
    says(&test, "rollout status shop --watch=false", 0, &["AwaitingPromotion"]);
    says(&test, "rollout status shop --timeout 1s", 1, &["timed out"]);
    says(&test, "status allocset/shop", 0, &["in progress (AwaitingPromotion)", "rollout promote", "(old)"]);
    says(&test, "rollout promote allocset/shop", 0, &["promotion accepted"]);
    assert!(rollout.exits(0).ends_with("allocset/shop: ready\n"));

    let history = data(&test, "rollout history shop");
    let row = |it: &Value| json!([it["number"], it["changeCause"], it["stable"], it["current"], it["images"]]);
    let rows = [json!([1, "first", false, false, [BUSYBOX]]), json!([2, "second", true, true, [BUSYBOX]])];
    assert_eq!(Vec::from_iter(history.as_array().unwrap().iter().map(row)), rows);
    says(&test, "rollout history shop --revision 2", 0, &["stable, current", "echo two", "serviceName: shop"]);
    says(&test, "rollout undo shop --to-revision 9", 1, &["it has 1, 2"]);
    says(&test, "rollout undo shop --to-revision 2", 0, &["nothing was changed"]);

    test.patch(SET, "shop", &json!({"spec": {"update": {"canary": 0}}}));
    says(&test, "rollout undo shop", 0, &["goes back to revision 1"]);
    says(&test, "rollout status shop", 0, &[]);
    assert_eq!(test.get(SET, "shop")["status"]["stableRevision"], history[0]["revision"]);

    test.kubectl(&["scale", "allocset", "shop", "--replicas=3"]);
    logs.prints("shop-2 | one here");
    test.delete(SET, "shop");
    says(&test, "wait allocset/shop --for deleted", 0, &["deleted"]);
    assert_eq!(replica_logs.exits(0).matches("web | ").count(), 3);
    let followed = logs.exits(0);
    for replica in ["shop-0 | ", "shop-1 | "] {
        let lines: Vec<_> = followed.lines().filter_map(|line| line.strip_prefix(replica)).collect();
        assert_eq!(lines, ["one here", "two here", "one here"], "{followed}");
    }
}

#[test]
fn status_leads_to_the_failing_task_and_an_abort_takes_the_replicas_back() {
    let test = Test::start();
    release(&test, "good", &[web(&test, "good")], json!({}));
    says(&test, "rollout status shop", 0, &[]);
    says(&test, "rollout abort shop", 1, &["abort refused: no new revision"]);
    let watcher = Running::start(&test, "status allocset/shop -w");
    watcher.prints("allocset/shop is ready");

    let check = json!({"checks": [{"name": "up", "exec": {"command": ["false"]}}]});
    release(&test, "bad", &[merged(web(&test, "bad"), check)], json!({}));
    watcher.prints(&format!("-n {} --task web", test.namespace));
    let status = data(&test, "status allocset/shop");
    assert_eq!(status["waitingFor"]["name"], status["status"]["waitingFor"]);
    assert_eq!(status["waitingFor"]["holdup"]["reason"], "CheckFailing");
    assert_eq!(status["replicas"].as_array().unwrap().iter().filter(|it| it["ready"] == true).count(), 1);

    says(&test, "rollout abort shop", 0, &["abort accepted"]);
    says(&test, "rollout status shop", 1, &["has stalled", "aborted"]);
    says(&test, "rollout status shop --watch=false", 1, &["has stalled"]);
    watcher.prints("stalled (Reverted)");
    says(&test, "rollout undo shop", 0, &["goes back to revision 1"]);
    says(&test, "wait allocset/shop shop-0 shop-1", 0, &["allocset/shop: ready\nshop-0: ready\n"]);
    test.delete(SET, "shop");
    assert!(watcher.exits(0).ends_with("allocset/shop was deleted\n"));
}

#[test]
fn a_failed_migration_is_explained_and_a_restart_tries_it_again() {
    let test = Test::start();
    let fields = json!({"hook": "Prestart", "restart": {"attempts": 0}});
    let migrate = test.task("migrate", "[ -e $SHARED/db ] || { echo no database; exit 3; }; echo migrated", fields);
    release(&test, "first", &[migrate, web(&test, "one")], json!({"update": {"runOnce": ["migrate"]}}));
    says(&test, "wait allocset/shop", 1, &["ProofFailed", "exited with code 3"]);
    says(&test, "status allocset/shop", 0, &["rollout restart", "shop-once is Failed", "--task migrate"]);
    let follower = Running::start(&test, "logs allocset/shop -f");
    follower.prints("no database");
    says(&test, "logs allocset/shop", 0, &["shop-once/migrate | no database\n"]);

    test.trace.touch("db");
    says(&test, "rollout restart shop", 0, &["restart accepted"]);
    says(&test, "rollout status shop", 0, &[]);
    follower.prints("shop-once/migrate | migrated");
    eventually("the replicas' lines", || {
        let printed = follower.printed();
        if printed.matches("| one here").count() == 2 { Ok(()) } else { Err(printed) }
    });
    let logs = says(&test, "logs allocset/shop", 0, &[]);
    assert!(logs.lines().count() == 2 && logs.contains("shop-1/web | one here\n"), "{logs}");
    says(&test, "logs allocset/shop --task wbe", 1, &["its tasks are migrate, web"]);
    says(&test, "logs allocset/shop --max-log-requests 1", 1, &["has 2 logs"]);
}

#[test]
fn a_pause_holds_an_edit_and_a_restart_is_drawn_on_a_terminal() {
    let test = Test::start();
    release(&test, "first", &[web(&test, "one")], json!({}));
    says(&test, "rollout status shop", 0, &[]);
    says(&test, "rollout pause shop", 0, &["allocset/shop: paused\n"]);
    release(&test, "second", &[web(&test, "two")], json!({}));
    let rollout = Running::start(&test, "rollout status shop");
    rollout.prints("run `kubectl alloc rollout resume shop");
    test.trace.assert_counts(&[("two 0", 0), ("two 1", 0)]);
    says(&test, "rollout resume shop", 0, &["allocset/shop: resumed\n"]);
    rollout.exits(0);

    says(&test, "rollout restart shop", 0, &["restart accepted"]);
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut child = (command(&test, "rollout status shop --timeout 3m").env("TERM", "xterm").env("NO_COLOR", "1"))
        .stdout(Stdio::null())
        .stderr(terminal.slave)
        .spawn()
        .unwrap();
    let (mut screen, mut terminal) = (Vec::new(), File::from(terminal.master));
    while child.try_wait().unwrap().is_none() && !String::from_utf8_lossy(&screen).contains("\n1      ") {
        let mut chunk = [0; 4096];
        let length = terminal.read(&mut chunk).unwrap_or(0);
        screen.extend(&chunk[..length]);
    }
    let _ = child.kill().and_then(|()| child.wait());
    let screen = String::from_utf8_lossy(&screen);
    assert!(["Restarting", "INDEX", "\n0      ", "\n1      "].iter().all(|text| screen.contains(text)), "{screen}");
    says(&test, "rollout status shop", 0, &[]);
    test.trace.wait_for_count("two 0", 2);
    test.trace.wait_for_count("two 1", 2);
}

#[test]
fn a_right_to_one_kind_is_enough_for_that_kind_and_a_replicas_budget_gets_no_warning() {
    let test = Test::start();
    release(&test, "first", &[web(&test, "one")], json!({"replicas": 1}));
    let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": "shop"}}});
    test.apply(
        &json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "a"}, "spec": spec}),
    );
    for (user, resource) in [("old", "--resource=allocations"), ("new", "--resource=allocationsets")] {
        test.kubectl(&["create", "role", user, "--verb=get,list,watch", resource]);
        test.kubectl(&["create", "rolebinding", user, "--role", user, "--user", user]);
    }
    says(&test, "rollout status shop --as new", 0, &["allocset/shop: ready"]);
    says(&test, "status allocset/shop --as new", 0, &["is ready", "you may not list Allocations"]);
    says(&test, "rollout pause shop --as new", 1, &["cannot patch"]);
    says(&test, "status shop-0 --as old", 0, &["and ready"]);
    says(&test, "status allocset/shop --as old", 1, &["cannot get resource \"allocationsets\""]);
    says(&test, "rollout history shoe", 1, &["there is no AllocationSet shoe"]);
    assert_eq!(data(&test, "status shop-0")["blockingBudgets"], json!([]));

    let complete = |words: &str| {
        let line = format!("__complete -n {} {words}", test.namespace);
        run(env!("CARGO_BIN_EXE_kubectl-alloc"), &Vec::from_iter(line.split(' ')))
    };
    assert_eq!(complete("status "), "shop-0\nallocset/shop\n:4\n");
    assert_eq!(complete("--as old status "), "shop-0\n:4\n");
    assert_eq!(complete("rollout undo s"), "shop\n:4\n");
    assert_eq!(complete("logs allocset/shop --task "), "web\n:4\n");
}
