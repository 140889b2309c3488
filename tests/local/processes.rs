//! What a task finds around it.

use serde_json::json;

use crate::harness::*;

#[test]
fn variables_expand_as_in_a_pod_and_the_users_words_stay_words() {
    let env = json!([
        {"name": "EARLY", "value": "$(LATE)"},
        {"name": "LATE", "value": "$(CADENZA_TASK) of $(CADENZA_ALLOCATION); `id`"},
        {"name": "SECRET", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
    ]);
    let args = ["$(EARLY)", "$(LATE)", "$$(LATE)", "$(CADENZA_EPOCH)", "$(SECRET)", "$(UNDECLARED)", "--", ""];
    let app = json!({"name": "a", "command": ["busybox", "printf", "[%s]"], "args": args, "env": env});
    let mut run = Run::with(manifest(&spec("Batch", &[app])), |command| {
        command.arg("manifest").env("SECRET", "mine").env("UNDECLARED", "x")
    });
    assert_eq!(run.exit_code(), Some(0));
    let expected = "a | [$(LATE)][a of shop; `id`][$(LATE)][1][mine][$(UNDECLARED)][--][]";
    assert_eq!(run.read("stdout").lines().next(), Some(expected));
}

#[test]
fn a_task_inherits_our_environment_but_not_an_outer_allocations() {
    let script = r#"echo "$OUTER [$CADENZA_OUTCOME] $(pwd) ${#CADENZA_ALLOCATION_UID} [$(cat)]""#;
    let file = manifest(&spec("Batch", &[task("a", script, json!({"workingDir": "/"}))]));
    let mut run =
        Run::with(file, |command| command.arg("manifest").env("OUTER", "kept").env("CADENZA_OUTCOME", "Failed"));
    assert_eq!(run.exit_code(), Some(0));
    assert_eq!(run.read("stdout").lines().next(), Some("a | kept [] / 36 []"));
}

#[test]
fn a_task_starts_with_no_signal_blocked_or_ignored_and_no_stray_descriptor() {
    // The C library keeps signals 32 and 33 for itself, and may pass them on ignored.
    let signals = json!({"name": "a", "command": ["busybox", "grep", "-E", "^Sig(Blk|Ign):\t0{7}[01][08]0{7}$", "/proc/self/status"]});
    let descriptors = task("b", "ls -l /proc/$$/fd | grep -c -e socket -e anon_inode; true", json!({}));
    let mut run = Run::of_file(manifest(&spec("Batch", &[signals, descriptors])), &[]);
    assert_eq!(run.exit_code(), Some(0));
    let stdout = run.read("stdout");
    assert!(stdout.matches("a | Sig").count() == 2 && stdout.contains("b | 0\n"));
}

#[test]
fn a_command_that_the_kernel_cannot_take_fails_its_task_instead_of_hanging() {
    let mut run = Run::start(&spec("Batch", &[json!({"name": "a", "command": ["true", "x".repeat(200_000)]})]));
    run.ends("Failed", &["Failed"]);
    assert!(run.task("a")["message"].as_str().unwrap().contains("cannot be started"));
}

#[test]
fn a_tmpdir_too_long_for_a_socket_is_no_obstacle() {
    let file = manifest(&spec("Batch", &[task("a", "true", json!({}))]));
    assert_eq!(
        Run::with(file, |command| command.arg("manifest").env("TMPDIR", "/long".repeat(30))).exit_code(),
        Some(0)
    );
}
