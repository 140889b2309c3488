//! Which files `cadenza run` takes, and how it refuses the others.

use std::io::Write;
use std::process::Stdio;

use crate::harness::Run;

const HELLO: &str = "\
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata: {name: hello}
spec:
  type: Batch
  tasks:
  - name: greet
    command: [busybox, echo, héllo]
";
const GATE: &str = "waitFor: [{apiVersion: batch/v1, kind: Job, name: load}]";

/// Gives standard error.
#[track_caller]
fn greets(mut run: Run) -> String {
    assert_eq!(run.exit_code(), Some(0));
    assert!(run.read("stdout").starts_with("greet | héllo\n"));
    run.read("stderr")
}

/// Gives standard error.
#[track_caller]
fn refused(mut run: Run) -> String {
    assert_eq!((run.exit_code(), &*run.read("stdout")), (Some(2), ""));
    run.read("stderr")
}

#[test]
fn a_file_saved_on_windows_beside_other_objects_runs() {
    let text = format!("\u{feff}apiVersion: v1\nkind: Service\n---\n{HELLO}---\n").replace('\n', "\r\n");
    greets(Run::of_file(&text, &[]));
    greets(Run::of_file(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[]));
}

#[test]
fn a_dash_reads_standard_input() {
    let mut run = Run::with("", |command| command.arg("-").stdin(Stdio::piped()));
    run.child.stdin.take().unwrap().write_all(HELLO.as_bytes()).unwrap();
    greets(run);
}

#[test]
fn one_of_several_allocations_is_chosen_by_name() {
    let both = format!("{}---\n{HELLO}", HELLO.replace("hello", "other").replace("héllo", "wrong"));
    assert!(refused(Run::of_file(&both, &[])).contains("choose one with --name: other, hello"));
    assert!(refused(Run::of_file(&both, &["--name", "third"])).contains("no Allocation called third"));
    greets(Run::of_file(&both, &["--name", "hello"]));
}

#[test]
fn every_error_is_given_with_its_line_and_remedy() {
    assert_eq!(
        refused(Run::of_file(format!("{HELLO}    kilTimeout: 5s\n    sidecar: true\n"), &[])),
        "error: manifest:9: spec.tasks[0].kilTimeout: unknown field; did you mean killTimeout?\n\
         error: manifest:10: spec.tasks[0].sidecar: a main task cannot be a sidecar; add hook: Prestart or hook: Poststart\n"
    );
}

#[test]
fn files_that_cannot_run_here_are_refused_with_the_cause() {
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (file, cause) in [
        (String::new(), "manifest: has no Allocation"),
        (format!("{HELLO}#{}", " ".repeat(16 << 20)), "manifest: is larger than 16 MiB"),
        (format!("{HELLO}a0: &a0 x\n{bomb}"), "aliases that expand"),
        (HELLO.replace("command", "args"), "manifest:7: spec.tasks[0].command: is required"),
        (format!("{HELLO}    workingDir: /no/such/folder"), "manifest:9: spec.tasks[0].workingDir: is not a folder"),
    ] {
        assert!(refused(Run::of_file(file, &[])).contains(cause), "{cause}");
    }
    assert!(refused(Run::with("", |command| command.arg("missing.yaml"))).contains("missing.yaml: cannot be read"));
}

#[test]
fn gates_are_refused_unless_they_are_skipped() {
    let gated = format!("{HELLO}    {GATE}\n  {GATE}\n");
    let errors = refused(Run::of_file(&gated, &[]));
    assert!(errors.contains(":9: spec.tasks[0].waitFor: ") && errors.contains(":10: spec.waitFor: "));
    assert_eq!(errors.matches("use --skip-gates").count(), 2);
    greets(Run::of_file(&gated, &["--skip-gates"]));
}

#[test]
fn fields_that_need_a_cluster_are_named_and_ignored() {
    let extras = "    image: app\n    resources: {}\n  disconnect: {stopAfter: 5s}\n  pod: {nodeSelector: {a: b}}\n";
    let stderr = greets(Run::of_file(format!("{HELLO}{extras}"), &[]));
    let named: Vec<_> = stderr.lines().filter_map(|line| Some(line.split_once(": is ignored")?.0)).collect();
    let expected =
        ["9: spec.tasks[0].image", "10: spec.tasks[0].resources", "11: spec.disconnect", "12: spec.pod.nodeSelector"];
    assert_eq!(named, expected.map(|place| format!("warning: manifest:{place}")));
}
