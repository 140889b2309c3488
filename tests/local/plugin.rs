//! `kubectl alloc` with no cluster: the offline verbs, and what it does when a server cannot help.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-alloc");
const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
pub const VALID: &str = "\
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata: {name: shop}
spec:
  tasks:
    - name: web
      image: shop:2
      command: [shop]
";

/// With no kubeconfig, and no pod's ServiceAccount to fall back on.
pub fn command(line: &str) -> Command {
    let mut command = Command::new(PLUGIN);
    command.args(line.split(' ')).env_clear().env("KUBECONFIG", "/dev/null").current_dir(EXAMPLES);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit code, the output and the errors.
pub fn run(command: &mut Command, input: &str) -> (i32, String, String) {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn broken() -> String {
    format!("{VALID}      killTimeout: soon\n      leeder: true\n---\n{}", VALID.replace("name: web", "name: Web"))
}

/// Gives these answers in turn, and the last for ever. Returns its URL.
pub fn server(answers: Vec<(u16, Value)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let answers = answers.iter().chain(answers.last().into_iter().cycle());
        for (mut stream, (status, body)) in listener.incoming().flatten().zip(answers) {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}");
        }
    });
    url
}

#[test]
fn every_example_is_valid_and_has_a_plan() {
    let (code, output, _) = run(&mut command("validate -f ."), "");
    assert!(code == 0 && output.contains("lifecycle: valid"), "{output}");
    let (code, output, _) = run(&mut command("plan -f ."), "");
    assert!(code == 0 && output.contains("lifecycle (Batch)"), "{output}");
}

#[test]
fn validate_gives_every_error_of_every_input_with_its_line_and_exits_2() {
    let (code, output, _) = run(&mut command("validate -f - -f missing.yaml -o json"), &broken());
    let errors = serde_json::from_str::<Value>(&output).unwrap()["errors"].take();
    let places: Value = errors.as_array().unwrap().iter().map(|error| json!([error["line"], error["field"]])).collect();
    let expected =
        json!([[9, "spec.tasks[0].killTimeout"], [10, "spec.tasks[0].leeder"], [17, "spec.tasks[0].name"], [null, ""]]);
    assert_eq!((code, places), (2, expected));
}

#[test]
fn a_file_saved_on_windows_gives_the_same_errors() {
    let plain = run(&mut command("validate -f -"), &broken());
    assert!(plain.1.starts_with("<stdin>:9: error: spec.tasks[0].killTimeout: must be"), "{plain:?}");
    assert_eq!(run(&mut command("validate -f -"), &format!("\u{feff}{}", broken().replace('\n', "\r\n"))), plain);
}

#[test]
fn plan_prints_the_pod_in_either_format_and_nothing_for_a_bad_spec() {
    let pod: Value = serde_json::from_str(&run(&mut command("plan -f - -o json -n prod"), VALID).1).unwrap();
    assert_eq!((&pod["kind"], &pod["metadata"]["namespace"]), (&json!("Pod"), &json!("prod")));
    assert_eq!(pod["spec"]["terminationGracePeriodSeconds"], 40);
    assert_eq!(serde_saphyr::from_str::<Value>(&run(&mut command("plan -f - -o yaml -n prod"), VALID).1).unwrap(), pod);
    let (code, output, errors) = run(&mut command("plan -f - -o yaml"), &broken());
    assert!(code == 2 && output.is_empty() && errors.contains("killTimeout"), "{errors}");
}

#[test]
fn no_color_beats_a_wish_for_colour() {
    let output = |no_color| run(command("validate -f -").env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color), VALID).1;
    assert_eq!(output(""), "shop: \x1b[32mvalid\x1b[0m\n");
    assert_eq!(output("1"), "shop: valid\n");
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_hides_no_error() {
    for (input, code) in [(VALID, 141), (&broken(), 2)] {
        // A socket, because a pipe's read end could linger in a child that another test is starting.
        let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        ours.shutdown(std::net::Shutdown::Read).unwrap();
        let ended = run(command("validate -f -").stdout(std::os::fd::OwnedFd::from(theirs)), input);
        assert_eq!(ended, (code, String::new(), String::new()));
    }
}

#[test]
fn help_version_and_completion_need_no_cluster() {
    assert!(run(&mut command("wait --help"), "").1.contains("Usage: kubectl alloc wait"));
    assert_eq!(run(&mut command("version"), "").1, concat!("kubectl-alloc ", env!("CARGO_PKG_VERSION"), "\n"));
    assert_eq!(run(&mut command("__complete wait shop --for d"), "").1, "deleted\n:4\n");
    assert_eq!(run(&mut command("__complete status "), ""), (0, ":4\n".into(), String::new()));
    let (code, _, errors) = run(&mut command("status shop"), "");
    assert!(code == 1 && errors.contains("no cluster is configured"), "{errors}");
}

#[test]
fn a_broken_kubeconfig_is_named_and_not_quoted() {
    let (code, _, errors) = run(&mut command("status shop --kubeconfig /dev/stdin"), "users: [{user: {token: hush}\n");
    assert!(
        code == 1 && errors.contains("/dev/stdin is not a valid kubeconfig") && !errors.contains("hush"),
        "{errors}"
    );
}

#[test]
fn a_cluster_without_cadenza_fails_every_verb_and_is_not_taken_for_a_deletion() {
    let url = server(vec![(404, json!("404 page not found"))]);
    for verb in ["status shop", "logs shop -f", "timeline shop", "start shop", "wait shop --for deleted"] {
        let (code, _, errors) = run(&mut command(&format!("{verb} --server {url}")), "");
        assert!(code == 1 && errors.contains("does not know Allocations"), "{verb}: {errors}");
    }
}

#[test]
fn a_wait_outlasts_an_outage_and_sees_what_happened_meanwhile() {
    let list = |phase| {
        let metadata = json!({"name": "job", "uid": "u1", "generation": 1});
        let status = json!({"observedGeneration": 1, "phase": phase});
        let job = json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "Allocation", "metadata": metadata,
            "spec": {"type": "Batch"}, "status": status});
        (200, json!({"metadata": {"resourceVersion": "1"}, "items": [job]}))
    };
    let failure = |code| (code, json!({"status": "Failure", "code": code, "message": "the server is starting"}));
    let url = server(vec![list("Running"), failure(500), failure(403), list("Complete")]);
    let (code, output, errors) = run(&mut command(&format!("wait job --server {url}")), "");
    assert_eq!((code, output.as_str()), (0, "job: complete\n"), "{errors}");
    assert!(errors.contains("warning: the server is starting; trying again"), "{errors}");
}

#[test]
fn a_status_from_a_newer_controller_is_shown_and_settles_no_wait() {
    let job = |phase| {
        let tasks = json!([{"name": "app", "state": "Frozen"}]);
        json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "Allocation", "spec": {"type": "Batch"},
            "metadata": {"name": "job", "uid": "u1", "generation": 1},
            "status": {"observedGeneration": 1, "phase": phase, "tasks": tasks}})
    };
    let list = |phase| (200, json!({"metadata": {"resourceVersion": "1"}, "items": [job(phase)]}));
    let failure = |code| (code, json!({"status": "Failure", "code": code, "message": "no"}));
    let status = |line: &str, answer| {
        let (code, output, errors) =
            run(&mut command(&format!("{line} --server {}", server(vec![answer, failure(403)]))), "");
        assert_eq!((code, &*errors), (0, ""), "{line}");
        output
    };
    let page = status("status job", (200, job("Suspended")));
    assert!(page.starts_with("job is Suspended\n") && page.contains("Frozen"), "{page}");
    assert!(status("status", list("Suspended")).contains("job   Suspended"));
    let data: Value = serde_json::from_str(&status("status job -o json", (200, job("Suspended")))).unwrap();
    assert_eq!(data["status"], job("Suspended")["status"]);

    let url = server(vec![list("Suspended"), failure(500), list("Complete")]);
    let (code, output, errors) = run(&mut command(&format!("wait job --server {url}")), "");
    assert!(code == 0 && output == "job: complete\n" && errors.contains("job: Suspended"), "{output}{errors}");
}

#[test]
fn a_server_that_never_answers_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for verb in ["status", "wait"] {
        let line = format!("{verb} shop --request-timeout 200ms --server http://{}", silent.local_addr().unwrap());
        let (code, _, errors) = run(&mut command(&line), "");
        assert!(code == 1 && errors.contains("did not answer within 200ms"), "{verb}: {errors}");
    }
}

#[test]
fn the_krew_manifest_names_each_archive_with_its_digest() {
    let folder = tempfile::tempdir().unwrap();
    let archive = folder.path().join("kubectl-alloc-linux-arm64.tar.gz");
    std::fs::write(&archive, "abc").unwrap();
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/hack/krew-manifest"));
    let output = script.args(["v1.2.3", "https://example.com/cadenza"]).arg(archive).output().unwrap();
    let manifest: Value = serde_saphyr::from_slice(&output.stdout).unwrap();
    let platform = json!({
        "selector": {"matchLabels": {"os": "linux", "arch": "arm64"}},
        "uri": "https://example.com/cadenza/releases/download/v1.2.3/kubectl-alloc-linux-arm64.tar.gz",
        "sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "bin": "kubectl-alloc",
    });
    assert_eq!((&manifest["metadata"]["name"], &manifest["spec"]["platforms"]), (&json!("alloc"), &json!([platform])));
}
