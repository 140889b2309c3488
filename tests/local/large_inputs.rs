//! Files that are large, or that stand for something large. Each program runs under limits on its memory and its
//! processor time, which work that grows faster than the file would break many times over.

use std::fs::{self, File};
use std::process::Command;

const HEAD: &str = "\
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata: {name: big}
spec:
  type: Batch
  tasks:
  - name: app
    image: app
";
const COMMAND: &str = "    command: [busybox, 'true']\n";
const RUN: &[&str] = &[env!("CARGO_BIN_EXE_cadenza"), "run"];
const VALIDATE: &[&str] = &[env!("CARGO_BIN_EXE_kubectl-alloc"), "validate", "-f"];
const PLAN: &[&str] = &[env!("CARGO_BIN_EXE_kubectl-alloc"), "plan", "-f"];

/// The exit code, and all that it printed.
fn confined(program: &[&str], file: &str) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f"), file).unwrap();
    let output = File::create(folder.path().join("output")).unwrap();
    let mut command = Command::new("busybox");
    command.args(["sh", "-c", r#"ulimit -v 1000000 && ulimit -t 60 && exec "$@" f"#, "sh"]).args(program);
    let status = command.current_dir(&folder).stdout(output.try_clone().unwrap()).stderr(output).status().unwrap();
    (status.code(), fs::read_to_string(folder.path().join("output")).unwrap())
}

#[track_caller]
fn assert_ends(program: &[&str], file: &str, code: i32, phrases: &[&str]) -> String {
    let (found, output) = confined(program, file);
    let start: String = output.chars().take(2000).collect();
    assert!(
        found == Some(code) && phrases.iter().all(|phrase| output.contains(phrase)),
        "{program:?}: {found:?}: {start}"
    );
    output
}

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

/// V0 has 8 bytes, and each later one twice as many as the one before.
fn doubling(count: usize) -> String {
    let rest = repeated(count, |n| format!("    - {{name: V{}, value: '$(V{n})$(V{n})'}}\n", n + 1));
    format!("{HEAD}    env:\n    - {{name: V0, value: 8 bytes.}}\n{rest}")
}

#[test]
fn references_that_double_are_refused_with_the_field_and_the_limit() {
    let many = ["'$(V13)'"; 40].join(", ");
    for (file, place, limit) in [
        (doubling(40) + COMMAND, "spec.tasks[0].env[15].value", "128 KiB"),
        (doubling(13) + "    command: [echo, '$(V13)$(V13)$(V13)']", "spec.tasks[0].command[1]", "128 KiB"),
        (doubling(13) + COMMAND + "    args: ['$(V13)$(V13)$(V13)']", "spec.tasks[0].args[0]", "128 KiB"),
        (doubling(13) + COMMAND + &format!("    args: [{many}]"), "spec.tasks[0].args[30]", "2 MiB"),
    ] {
        for program in [RUN, VALIDATE, PLAN] {
            assert_ends(program, &file, 2, &[place, limit]);
        }
    }
}

#[test]
fn references_within_the_limits_reach_the_task_whole() {
    let file = doubling(13) + "    command: [busybox, sh, -c, 'echo $${#V13} $${#0}', '$(V13)']";
    assert_ends(RUN, &file, 0, &["app | 65536 65536\n"]);
}

#[test]
fn a_hundred_thousand_unknown_keys_get_a_short_answer() {
    let keys = repeated(100_000, |n| format!("    key{n}: 1\n"));
    for program in [RUN, VALIDATE] {
        let output = assert_ends(program, &format!("{HEAD}{COMMAND}{keys}"), 2, &["error: "]);
        assert!(output.lines().count() <= 100, "{program:?}");
    }
}

#[test]
fn many_long_keys_that_are_no_plain_words_are_each_located() {
    let keys = repeated(20_000, |n| format!("a.b/{n}{}: 1\n", "-".repeat(60)));
    assert_ends(RUN, &format!("{HEAD}{COMMAND}{keys}"), 2, &["f:10: [a.b/0---"]);
}

#[test]
fn many_repeated_keys_and_aliases_are_read() {
    let anchors = repeated(20_000, |n| format!("  key: &a{n} 1\n  key: *a{n}\n"));
    assert_ends(VALIDATE, &format!("{HEAD}{COMMAND}status:\n{anchors}"), 0, &["f:40009: warning: key is set again"]);
}

#[test]
fn many_documents_are_each_judged() {
    let file = repeated(5000, |n| format!("---\n{}{COMMAND}", HEAD.replace("big", &format!("a{n}"))));
    assert_ends(VALIDATE, &file, 0, &["a4999: valid"]);
    assert_ends(RUN, &file, 2, &["choose one with --name: a0, a1"]);
}
