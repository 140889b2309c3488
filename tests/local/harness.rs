//! Runs `cadenza run` in a folder of its own, which its tasks share and which holds their trace.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigHandler, Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Ends a script that runs until it is stopped, and lets its traps fire.
pub const IDLE: &str = "while :; do sleep 0.05; done";

/// A task whose script has `mark WORDS`, which appends to the trace, and `await WORDS`, which waits for that line.
pub fn task(name: &str, script: &str, mut fields: Value) -> Value {
    let prelude = r#"mark() { echo "$*" >> trace; }; await() { until grep -qsx "$*" trace; do sleep 0.02; done; }"#;
    fields["name"] = json!(name);
    fields["command"] = json!(["busybox", "sh", "-c", format!("{prelude}\n{script}").replace('$', "$$")]);
    fields
}

/// Sets what the program inherits for SIGHUP. The last call holds.
#[allow(unsafe_code)]
pub fn ignore_hangup(command: &mut Command, ignore: bool) -> &mut Command {
    let handler = if ignore { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: it installs no handler, and makes one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(nix::sys::signal::signal(Signal::SIGHUP, handler).map(drop)?)) }
}

/// Tasks that get no restart unless they ask for one.
pub fn spec(kind: &str, tasks: &[Value]) -> Value {
    json!({"type": kind, "restart": {"attempts": 0, "delay": "0s"}, "tasks": tasks})
}

pub fn manifest(spec: &Value) -> String {
    json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "Allocation", "metadata": {"name": "shop"}, "spec": spec})
        .to_string()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Run {
    pub child: Child,
    folder: TempDir,
}

impl Run {
    /// With JSON output.
    pub fn start(spec: &Value) -> Self {
        Self::of_file(manifest(spec), &["-o", "json"])
    }

    pub fn of_file(file: impl AsRef<[u8]>, options: &[&str]) -> Self {
        Self::with(file, |command| command.arg("manifest").args(options))
    }

    /// `adjust` adds what follows `cadenza run`.
    pub fn with(file: impl AsRef<[u8]>, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("manifest"), file).unwrap();
        let create = |name| File::create(folder.path().join(name)).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_cadenza"));
        command.arg("run").current_dir(&folder).env("TMPDIR", folder.path()).process_group(0);
        command.stdin(Stdio::null()).stdout(create("stdout")).stderr(create("stderr"));
        // The tests may themselves be under `nohup`.
        ignore_hangup(&mut command, false);
        Self { child: adjust(&mut command).spawn().unwrap(), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Such as `stdout`, `stderr` or `trace`. Empty if there is no such file yet.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into()
    }

    pub fn trace(&self) -> Vec<String> {
        self.read("trace").lines().map(String::from).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, line: &str) {
        eventually(line, || self.trace().iter().any(|marked| marked == line).then_some(()));
    }

    /// To the whole group, as a terminal sends it.
    pub fn signal(&self, signal: Signal) {
        killpg(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// None after a death by signal.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("cadenza run to exit", || self.child.try_wait().unwrap()).code()
    }

    /// The whole lines of JSON so far.
    pub fn changes(&self) -> Vec<Value> {
        let output = self.read("stdout");
        let lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The phase and the tasks, as the changes so far give them.
    pub fn status(&self) -> Value {
        let (mut phase, mut tasks) = (Value::Null, Vec::<Value>::new());
        for change in self.changes() {
            if change["type"] == "allocation" {
                phase = change["phase"].clone();
            } else if change["type"] == "task" {
                match tasks.iter_mut().find(|task| task["name"] == change["name"]) {
                    Some(task) => *task = change,
                    None => tasks.push(change),
                }
            }
        }
        json!({"phase": phase, "tasks": tasks})
    }

    pub fn task(&self, name: &str) -> Value {
        self.status()["tasks"].as_array().unwrap().iter().find(|task| task["name"] == name).cloned().unwrap_or_default()
    }

    /// Waits for the end, and checks the phase, its exit code, and each task's outcome in the order of the spec.
    #[track_caller]
    pub fn ends(&mut self, phase: &str, outcomes: &[&str]) {
        let code = self.exit_code();
        let last = self.changes().pop().unwrap();
        let found: Vec<_> =
            last["tasks"].as_array().unwrap().iter().map(|task| task["outcome"].as_str().unwrap()).collect();
        assert_eq!(
            (last["phase"].as_str(), &found[..], code),
            (Some(phase), outcomes, Some((phase == "Failed").into()))
        );
    }

    /// The id that a task wrote to the file `name`.
    pub fn pid(&self, name: &str) -> Pid {
        Pid::from_raw(eventually(name, || self.read(name).strip_suffix('\n')?.parse().ok()))
    }

    /// The processes, zombies aside, that work in this run's folder.
    pub fn processes(&self) -> Vec<PathBuf> {
        let folder = self.folder.path().canonicalize().unwrap();
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        processes.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == folder)).collect()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            for name in ["trace", "stdout", "stderr"] {
                eprintln!("--- {name}\n{}", self.read(name).chars().take(8000).collect::<String>());
            }
        }
    }
}
