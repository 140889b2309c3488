//! What `cadenza run` prints, and what it does when nobody reads it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::*;

fn finished(tasks: &[Value]) -> Run {
    let mut run = Run::of_file(manifest(&spec("Batch", tasks)), &[]);
    run.exit_code();
    run
}

#[test]
fn each_line_has_its_tasks_prefix_and_a_table_ends_it_all() {
    let init = task("migrate", "echo one; echo oops >&2; printf two", json!({"hook": "Prestart"}));
    let tasks = [task("app", "echo three; exit 3", json!({})), init];
    let mut run = finished(&tasks);
    let expected = "\
migrate | one
migrate | two
app     | three

TASK      OUTCOME     EXIT   RESTARTS   MESSAGE
";
    let (stdout, stderr) = (run.read("stdout"), run.read("stderr"));
    let rest: Vec<_> = stdout.strip_prefix(expected).expect(&stdout).lines().collect();
    assert!(
        rest[0].starts_with("app       Failed      3      0") && rest[1].starts_with("migrate   Succeeded   0      0")
    );
    assert!(rest[3].starts_with("Allocation shop: Failed: task app failed"));
    assert!(stderr.contains("migrate | oops\n") && stderr.contains("cadenza: app Started\n"));
    assert_eq!(run.exit_code(), Some(1));
}

#[test]
fn huge_lines_and_bytes_that_are_not_text_all_arrive() {
    let run = finished(&[task("a", r"printf '\377\000\n'; head -c 3000000 /dev/zero | tr '\0' '#'", json!({}))]);
    let stdout = std::fs::read(run.path("stdout")).unwrap();
    assert!(stdout.starts_with(b"a | \xff\0\na | ###"));
    assert_eq!(stdout.iter().filter(|byte| **byte == b'#').count(), 3_000_000);
}

#[test]
fn tasks_that_write_at_once_never_share_a_line() {
    let writer = |name| task(name, &format!("for n in $(seq 2000); do printf {name}; echo {name}; done"), json!({}));
    let stdout = finished(&[writer("a"), writer("b")]).read("stdout");
    assert_eq!(["a | aa", "b | bb"].map(|whole| stdout.lines().filter(|line| *line == whole).count()), [2000, 2000]);
}

#[test]
fn json_gives_each_change_of_state_and_leaves_the_tasks_output_to_standard_error() {
    let script =
        "echo hello; [ -e ran ] || { touch ran; exit 5; }; touch up; until grep -q Passing stdout; do sleep 0.02; done";
    let fields = json!({"restart": {"attempts": 1, "delay": "50ms"}, "checks": [{"name": "up", "exec": {"command": ["test", "-e", "up"]}}]});
    let mut run = Run::start(&spec("Batch", &[task("app", script, fields)]));
    run.ends("Complete", &["Succeeded"]);
    let changes = run.changes();
    let sequence = |kind: &str, field: &str| {
        let of_kind = changes.iter().filter(|change| change["type"] == kind);
        let mut values: Vec<_> = of_kind.map(|change| change[field].as_str().unwrap()).collect();
        values.dedup();
        values
    };
    assert_eq!(sequence("task", "state"), ["Waiting", "Running", "Waiting", "Running", "Terminated"]);
    assert_eq!(sequence("allocation", "phase"), ["Pending", "Running", "Complete"]);
    assert_eq!(sequence("check", "state").last(), Some(&"Passing"));
    assert!(changes.iter().all(|change| change["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok()));
    assert_eq!(run.read("stderr"), "app | hello\napp | hello\n");
}

fn chatty() -> Run {
    let app = task("app", "trap 'mark term; exit' TERM; mark start; yes & wait", json!({}));
    let file = manifest(&spec("Service", &[app, task("last", "mark last", json!({"hook": "Poststop"}))]));
    Run::with(file, |command| command.arg("manifest").stdout(Stdio::piped()))
}

#[test]
fn a_closed_pipe_stops_the_tasks_in_order() {
    let mut run = chatty();
    let first = BufReader::new(run.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!((&*first, run.exit_code()), ("app  | y", Some(0)));
    assert_eq!(run.trace(), ["start", "term", "last"]);
}

#[test]
fn a_reader_that_stalls_does_not_hold_up_a_stop() {
    let mut run = chatty();
    run.wait_for("start");
    run.signal(Signal::SIGINT);
    run.wait_for("last");
    drop(run.child.stdout.take());
    assert_eq!(run.exit_code(), Some(0));
}
