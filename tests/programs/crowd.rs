//! A workload that starves its own shim: 250 busy workers that ignore SIGTERM. It uses only `std`, so that a test can
//! build it with `rustc` alone.
//!
//! `crowd FILE SHAPE [OPTION...]` appends `POD_UID SECONDS` to FILE, from each worker whenever it gets the processor.
//! It makes its workers once `FILE.grow` exists, creates `FILE.grown`, and sets them going once `FILE.go` exists. It
//! ends once `FILE.done` exists. Only the first run, which creates `FILE.first`, makes workers.
//!
//! | shape | |
//! |---|---|
//! | `threads` | |
//! | `group` | processes in one group |
//! | `groups` | each in a session of its own, as PostgreSQL's are |
//! | `forks` | a fork loop |
//!
//! | option | |
//! |---|---|
//! | `stop-parent` | sends its parent SIGSTOP as the work begins |
//! | `change-user` | begins by becoming another user |
//!
//! It refuses to grow with no CPU limit, or to loop with no limit on processes, and no worker outlasts two minutes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::exit;
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const WORKERS: usize = 250;
const LONGEST_LOAD: Duration = Duration::from_secs(120);
const SIGTERM: i32 = 15;
const SIGCHLD: i32 = 17;
const SIGSTOP: i32 = 19;
const SIG_IGN: usize = 1;

#[allow(unsafe_code)]
mod system {
    // SAFETY: none takes a pointer, and the program never forks once it has threads.
    unsafe extern "C" {
        pub safe fn fork() -> i32;
        pub safe fn setsid() -> i32;
        pub safe fn setuid(user: u32) -> i32;
        pub safe fn kill(pid: i32, signal: i32) -> i32;
        pub safe fn signal(signal: i32, disposition: usize) -> usize;
    }
}

struct Log {
    file: File,
    pod: String,
}

impl Log {
    fn write(&self) {
        let line = format!("{} {:.6}\n", self.pod, SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64());
        (&self.file).write_all(line.as_bytes()).unwrap();
    }
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, shape, options @ ..] = &arguments[..] else { panic!("usage: crowd FILE SHAPE [OPTION...]") };
    let has = |option: &str| options.iter().any(|given| given == option);
    let file = File::options().append(true).open(path).expect("the file exists");
    let log: &Log = Box::leak(Box::new(Log { file, pod: std::env::var("POD_UID").unwrap() }));
    let wait_for = |step: &str| {
        while !Path::new(&format!("{path}.{step}")).exists() {
            if Path::new(&format!("{path}.done")).exists() {
                exit(0);
            }
            log.write();
            thread::sleep(Duration::from_millis(100));
        }
    };
    system::signal(SIGTERM, SIG_IGN);
    system::signal(SIGCHLD, SIG_IGN);
    assert!(!has("change-user") || system::setuid(4321) == 0, "cannot change user");
    if File::create_new(format!("{path}.first")).is_ok() {
        wait_for("grow");
        assert!(
            limit(["cpu.max", "cpu/cpu.cfs_quota_us"]).is_some_and(|quota| quota <= 50_000),
            "there is no CPU limit"
        );
        assert!(
            shape != "forks" || limit(["pids.max", "pids/pids.max"]).is_some_and(|most| most <= 500),
            "no pids limit"
        );
        let go = grow(shape, log);
        File::create(format!("{path}.grown")).unwrap();
        wait_for("go");
        if has("stop-parent") {
            let parent = std::os::unix::process::parent_id().cast_signed();
            assert!(parent > 1 && system::kill(parent, SIGSTOP) == 0, "cannot stop the parent");
        }
        drop(go);
    }
    wait_for("done");
}

/// The number in whichever of the container's cgroup files exists, for version 2 or 1.
fn limit(files: [&str; 2]) -> Option<u64> {
    let text = files.iter().find_map(|file| fs::read_to_string(format!("/sys/fs/cgroup/{file}")).ok())?;
    text.split_whitespace().next()?.parse().ok()
}

/// The workers begin when what this returns is dropped.
fn grow(shape: &str, log: &'static Log) -> io::PipeWriter {
    let (mut gate, go) = io::pipe().unwrap();
    for _ in 0..if shape == "forks" { 1 } else { WORKERS } {
        if shape == "threads" {
            let mut gate = gate.try_clone().unwrap();
            thread::spawn(move || gate.read(&mut [0]).map(|_| work(log, || ())));
            continue;
        }
        let child = system::fork();
        assert!(child >= 0, "cannot fork");
        if child == 0 {
            drop(go);
            if shape == "groups" {
                system::setsid();
            }
            let _ = gate.read(&mut [0]);
            let mut children = 0;
            // Each gives way after two children, so that new processes never stop coming.
            work(log, || match if shape == "forks" { system::fork() } else { -1 } {
                0 => children = 0,
                1.. if children == 1 => exit(0),
                1.. => children += 1,
                _ => {}
            });
            exit(0);
        }
    }
    go
}

fn work(log: &Log, mut step: impl FnMut()) {
    let (began_at, mut written_at) = (Instant::now(), Instant::now());
    while began_at.elapsed() < LONGEST_LOAD {
        if written_at.elapsed() > Duration::from_millis(50) {
            log.write();
            written_at = Instant::now();
        }
        step();
    }
}
