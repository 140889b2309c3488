//! Text that would reorder a terminal's lines or drive it stays text.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use serde_json::json;

use crate::harness::*;

/// An override, an isolate, two marks, an 8-bit control and a new title.
const HOSTILE: &str = "a\u{202e}b\u{2067}c\u{200f}d\u{61c}e\u{85}f\x1b]0;title\x07g";

#[track_caller]
fn assert_only_text(output: &str) {
    assert!(output.chars().all(|letter| letter.is_ascii_graphic() || " \r\n".contains(letter)), "{output:?}");
}

fn printing_task() -> String {
    manifest(&spec("Batch", &[task("app", &format!("echo '{HOSTILE}'; echo '{HOSTILE}' >&2"), json!({}))]))
}

#[test]
fn a_terminal_gets_the_text_of_a_tasks_output_and_a_pipe_gets_its_bytes() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let (stdout, stderr) = (terminal.slave.try_clone().unwrap(), terminal.slave);
    let mut run = Run::with(printing_task(), |command| command.arg("manifest").stdout(stdout).stderr(stderr));
    let (mut screen, mut terminal) = (Vec::new(), File::from(terminal.master));
    while !String::from_utf8_lossy(&screen).contains("Allocation shop: ") {
        let mut chunk = [0; 4096];
        let length = terminal.read(&mut chunk).unwrap();
        screen.extend(&chunk[..length]);
    }
    let screen = String::from_utf8(screen).unwrap();
    assert_only_text(&screen);
    assert_eq!((screen.matches("app | a b c d e fg").count(), run.exit_code()), (2, Some(0)), "{screen}");

    let mut run = Run::of_file(printing_task(), &[]);
    assert_eq!(run.exit_code(), Some(0));
    assert!(run.read("stdout").contains(HOSTILE));
}

#[test]
fn events_and_the_table_quote_a_program_and_a_check_as_text() {
    let check = json!({"name": "up\u{200f}", "exec": {"command": ["busybox", "touch", "checked"]}});
    let checked =
        task("checked", "until grep -q Passing stdout stderr; do sleep 0.02; done", json!({"checks": [check]}));
    let missing = json!({"name": "missing", "hook": "Poststop", "command": [HOSTILE]});
    let file = manifest(&spec("Batch", &[checked, missing]));
    let mut run = Run::of_file(&file, &["-o", "json"]);
    run.exit_code();
    assert_only_text(&run.read("stdout"));
    assert!(run.changes().iter().any(|change| change["name"] == "up\u{200f}"));

    let mut run = Run::of_file(&file, &[]);
    run.exit_code();
    let ours = run.read("stderr").lines().filter(|line| line.starts_with("cadenza: ")).collect::<String>();
    assert!(ours.contains("Passing") && run.read("stdout").contains("a b c d e f"));
    assert_only_text(&(ours + &run.read("stdout")));
}

#[test]
fn errors_and_data_quote_fields_files_and_arguments_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let (valid, invalid) = (folder.path().join("valid"), folder.path().join(HOSTILE));
    let app = json!({"name": "app", "image": "app", "command": [HOSTILE]});
    std::fs::write(&valid, manifest(&spec("Batch", std::slice::from_ref(&app)))).unwrap();
    std::fs::write(&invalid, manifest(&json!({"tasks": [app], HOSTILE: 1}))).unwrap();
    let (valid, invalid) = (valid.to_str().unwrap(), invalid.to_str().unwrap());
    let (cadenza, plugin) = (env!("CARGO_BIN_EXE_cadenza"), env!("CARGO_BIN_EXE_kubectl-alloc"));
    for words in [
        &[cadenza, "run", invalid][..],
        &[cadenza, "run", valid, "--name", HOSTILE],
        &[cadenza, HOSTILE],
        &[plugin, "validate", "-f", invalid],
        &[plugin, "validate", "-f", invalid, "-o", "json"],
        &[plugin, "validate", "-f", invalid, "-o", "yaml"],
        &[plugin, "plan", "-f", valid, "-o", "json"],
        &[plugin, "plan", "-f", valid, "-o", "yaml"],
        &[plugin, "status", HOSTILE],
    ] {
        let output = Command::new(words[0]).args(&words[1..]).env_clear().output().unwrap();
        let output = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.contains("a b c d e") || output.contains(r"a\u202eb\u2067c"), "{words:?}: {output}");
        assert_only_text(&output);
    }
}
