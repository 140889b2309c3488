//! Checks against nginx, Redis and etcd, which run as tasks, and against servers that misbehave.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

const PASSING: &str = "Passing";

fn check(name: &str, kind: &str, probe: Value) -> Value {
    json!({"name": name, kind: probe, "interval": "200ms", "timeout": "30s"})
}

/// The latest result of each check that has one: why it fails, or `PASSING`.
fn verdicts(run: &Run) -> BTreeMap<String, String> {
    let results = run.changes().into_iter().filter(|change| change["type"] == "check" && change["state"] != "Pending");
    let text = |value: &Value| value.as_str().unwrap_or(PASSING).to_owned();
    results.map(|result| (text(&result["name"]), text(&result["reason"]))).collect()
}

#[track_caller]
fn wait_verdicts(run: &Run, expected: &[(&str, &str)]) {
    for &(name, verdict) in expected {
        eventually(&format!("check {name}: {verdict}"), || (verdicts(run).get(name)? == verdict).then_some(()));
    }
}

fn stop(mut run: Run) {
    run.signal(Signal::SIGINT);
    assert_eq!(run.exit_code(), Some(0));
}

#[track_caller]
fn run_tool(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; use hack/with-tools"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A folder with `key` and `certificate` for `shop.test`, and the certificate's text.
fn certificate() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=shop -addext subjectAltName=DNS:shop.test \
                   -keyout key -out certificate";
    run_tool(Command::new("openssl").args(request.split(' ')).current_dir(&folder));
    let text = std::fs::read_to_string(folder.path().join("certificate")).unwrap();
    (folder, text)
}

#[test]
fn nginx_is_judged_over_http_and_https_and_through_its_redirects() {
    let (plain, secure, (folder, ca)) = (free_port(), free_port(), certificate());
    let home = folder.path().display();
    let temporary =
        ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let config = format!(
        r#"daemon off; user root; master_process off; pid pid; events {{}}
        http {{
          access_log off; {}
          server {{
            listen 127.0.0.1:{plain}; listen 127.0.0.1:{secure} ssl;
            ssl_certificate certificate; ssl_certificate_key key;
            location = /ok {{ return 200 ok; }}
            location = /busy {{ return 429; }}
            location = /down {{ return 503; }}
            location = /moved {{ return 302 /down; }}
            location = /temporary {{ return 307 /down; }}
            location = /away {{ return 302 http://localhost:{plain}/down; }}
            location = /upgrade {{ return 301 https://127.0.0.1:{secure}/ok; }}
            location = /loop {{ return 302 /loop; }}
            location = /picky {{
              set $seen "$request_method $host $http_x_key $content_length";
              if ($seen = "PUT shop.test open 4") {{ return 204; }}
              return 400;
            }}
          }}
        }}"#,
        temporary.join(" ")
    );
    std::fs::write(folder.path().join("nginx.conf"), config).unwrap();

    let get = |path: &str| json!({"port": "http", "path": path});
    let https = |tls: Value| json!({"port": secure, "path": "/ok", "scheme": "HTTPS", "tls": tls});
    let headers = json!([{"name": "Host", "value": "shop.test"}, {"name": "X-Key", "value": "open"}]);
    let untrusted = "the server's certificate is not signed by a trusted CA";
    let cases = [
        ("ok", get("/ok"), PASSING),
        ("busy", get("/busy"), "HTTP 429"),
        ("moved", get("/moved"), "HTTP 503"),
        ("temporary", get("/temporary"), PASSING),
        ("away", get("/away"), PASSING),
        ("upgrade", get("/upgrade"), untrusted),
        ("loop", get("/loop"), "stopped after 10 redirects"),
        ("bare", get("/picky"), "HTTP 400"),
        (
            "full",
            json!({"port": plain, "path": "/picky", "method": "PUT", "headers": headers, "body": "ping"}),
            PASSING,
        ),
        ("skipped", https(json!({"skipVerify": true})), PASSING),
        ("neighbour", https(json!({"serverName": "shop.test"})), untrusted),
        ("verified", https(json!({"serverName": "shop.test", "ca": ca})), PASSING),
        ("misnamed", https(json!({"ca": ca})), "the server's certificate is not for 127.0.0.1"),
        ("not-tls", json!({"port": plain, "scheme": "HTTPS"}), "the server does not speak TLS"),
    ];
    let nginx = json!({
        "name": "nginx",
        "command": ["nginx", "-e", "stderr", "-p", home.to_string(), "-c", "nginx.conf"],
        "ports": [{"name": "http", "containerPort": plain}],
        "checks": Vec::from_iter(cases.iter().map(|(name, probe, _)| check(name, "http", probe.clone()))),
    });
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let variables = ["http_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
    let variables = variables.map(|name| (name, format!("http://{}", proxy.local_addr().unwrap())));
    let run = Run::with(manifest(&spec("Service", &[nginx])), |command| {
        command.args(["manifest", "-o", "json"]).envs(variables).env_remove("NO_PROXY").env_remove("no_proxy")
    });
    wait_verdicts(&run, &cases.map(|(name, _, verdict)| (name, verdict)));
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err(), "a check went through the proxy");
    stop(run);
}

#[test]
fn redis_is_waited_for_by_tcp_and_exec_and_restarted_when_it_hangs() {
    let port = free_port();
    let mut ping = check("ping", "exec", json!({"command": ["redis-cli", "-e", "-p", port.to_string(), "ping"]}));
    ping["timeout"] = json!("2s");
    ping["checkRestart"] = json!({"limit": 2, "grace": "1h"});
    let redis = task(
        "redis",
        &format!("await go; echo $$ > pid; exec redis-server --bind 127.0.0.1 --port {port} --save ''"),
        json!({"checks": [check("open", "tcp", json!({"port": port})), ping], "restart": {"attempts": 1}, "killTimeout": "200ms"}),
    );
    let after = json!({"hook": "Poststart", "after": [{"task": "redis", "state": "Healthy"}]});
    let run =
        Run::start(&spec("Service", &[redis, task("seed", &format!("mark $(redis-cli -p {port} incr n)"), after)]));
    let refused = format!("cannot connect to 127.0.0.1:{port}: connection refused");
    wait_verdicts(&run, &[("open", &refused), ("ping", "exited with code 1")]);

    std::fs::write(run.path("trace"), "go\n").unwrap();
    run.wait_for("1");
    let hung = run.pid("pid");
    nix::sys::signal::kill(hung, Signal::SIGSTOP).unwrap();
    eventually("a new Redis", || (run.pid("pid") != hung).then_some(()));
    eventually("the restart to show", || (run.task("redis")["restarts"] == 1).then_some(()));
    wait_verdicts(&run, &[("open", PASSING), ("ping", PASSING)]);
    assert!(run.changes().iter().any(|change| change["name"] == "ping" && change["reason"] == "timed out after 2s"));
    assert_eq!(run.trace(), ["go", "1"]);
    stop(run);
}

#[test]
fn etcd_is_judged_by_its_grpc_health_with_and_without_tls() {
    let (plain, secure, peer, (folder, ca)) = (free_port(), free_port(), free_port(), certificate());
    let home = folder.path().display();
    let script = format!(
        "exec etcd --data-dir data --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:{peer} \
         --initial-advertise-peer-urls http://127.0.0.1:{peer} --initial-cluster default=http://127.0.0.1:{peer} \
         --listen-client-urls http://127.0.0.1:{plain},https://127.0.0.1:{secure} \
         --advertise-client-urls http://127.0.0.1:{plain} --cert-file {home}/certificate --key-file {home}/key"
    );
    let cases = [
        ("plain", json!({"port": plain}), PASSING),
        ("secure", json!({"port": secure, "tls": {"serverName": "shop.test", "ca": ca}}), PASSING),
        ("untrusted", json!({"port": secure, "tls": {}}), "the server's certificate is not signed by a trusted CA"),
        ("unknown", json!({"port": plain, "service": "shop.Cart"}), "the gRPC server does not know the service"),
        ("not-grpc", json!({"port": secure}), "the server gave no gRPC answer"),
    ];
    let checks = Vec::from_iter(cases.iter().map(|(name, probe, _)| check(name, "grpc", probe.clone())));
    let run = Run::start(&spec("Service", &[task("etcd", &script, json!({"checks": checks, "killTimeout": "1s"}))]));
    wait_verdicts(&run, &cases.map(|(name, _, verdict)| (name, verdict)));
    stop(run);
}

/// Misbehaves as the request's path says, until the client hangs up.
fn misbehave(mut stream: &TcpStream, floods: &AtomicUsize) -> std::io::Result<()> {
    let mut lines = BufReader::new(stream).lines();
    let head: Vec<_> = lines.by_ref().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (start, filling, pause): (&[u8], &[u8], _) = match head.first().and_then(|line| line.split(' ').nth(1)) {
        Some("/drip") => (b"HTTP/1.1 200 OK\r\n\r\n", b".", 50),
        Some("/flood") => (b"HTTP/1.1 500 No\r\nContent-Length: 9000000000\r\n\r\n", &[b'x'; 1 << 16], 0),
        Some("/headers") => (b"HTTP/1.1 200 OK\r\nX-Long: ", &[b'x'; 1 << 16], 0),
        Some("/binary") => (b"HTTP/1.1 502 No\r\n\r\n", &[0xff; 1 << 16], 0),
        _ => return lines.try_for_each(|line| line.map(drop)),
    };
    floods.fetch_add((pause == 0).into(), Ordering::Relaxed);
    stream.write_all(start)?;
    loop {
        stream.write_all(filling)?;
        std::thread::sleep(Duration::from_millis(pause));
    }
}

#[test]
fn servers_that_misbehave_get_clear_reasons_and_cost_no_growing_memory_or_sockets() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, floods) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let count = floods.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let count = count.clone();
            std::thread::spawn(move || misbehave(&stream, &count));
        }
    });
    let cases = [
        ("silent", "timed out after 500ms waiting for an answer"),
        ("drip", "timed out after 500ms reading the body of HTTP 200"),
        ("flood", "HTTP 500"),
        ("headers", "the answer's headers are too large"),
        ("binary", "HTTP 502"),
    ];
    let checks = cases.map(|(name, _)| json!({"name": name, "http": {"port": port, "path": format!("/{name}")}, "timeout": "500ms", "interval": "100ms"}));
    let run = Run::start(&spec("Service", &[task("app", IDLE, json!({"checks": checks}))]));
    wait_verdicts(&run, &cases);
    let outputs = run.changes().into_iter().filter_map(|change| change["output"].as_str().map(str::len));
    assert!(outputs.max().is_some_and(|longest| longest <= 256));

    let kibibytes_after = |more_floods: usize| {
        let goal = floods.load(Ordering::Relaxed) + more_floods;
        eventually("more tries", || (floods.load(Ordering::Relaxed) >= goal).then_some(()));
        let status = std::fs::read_to_string(format!("/proc/{}/status", run.child.id())).unwrap();
        status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    let (before, after) = (kibibytes_after(50), kibibytes_after(200));
    assert!(after < before + 1024, "it grew from {before} to {after} KiB");
    let open_files = std::fs::read_dir(format!("/proc/{}/fd", run.child.id())).unwrap().count();
    assert!(open_files < 40, "{open_files}");
    stop(run);
}

#[test]
fn a_check_that_hangs_never_overlaps_itself_and_delays_nothing_else() {
    let exec = |script: &str| json!({"command": ["busybox", "sh", "-c", script]});
    let mut slow = check("slow", "exec", exec("echo slow >> trace; exec sleep 3600"));
    slow["timeout"] = json!("1h");
    let quick = check("quick", "exec", exec("grep -q slow trace && echo quick >> trace"));
    let script = "await slow; until [ $(grep -c quick trace) -ge 5 ]; do sleep 0.02; done";
    let mut run = Run::start(&spec("Batch", &[task("app", script, json!({"checks": [slow, quick]}))]));
    run.ends("Complete", &["Succeeded"]);
    assert_eq!(run.trace().iter().filter(|line| *line == "slow").count(), 1);
    assert_eq!(run.processes(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_stop_ends_the_tries_in_flight_while_the_task_still_runs() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    let checks = [
        json!({"name": "http", "http": {"port": port}, "timeout": "1h"}),
        json!({"name": "exec", "exec": {"command": ["busybox", "sh", "-c", "echo $$ > pid; exec sleep 3600"]}, "timeout": "1h"}),
    ];
    let fields = json!({"checks": checks, "killTimeout": "1h"});
    let mut run = Run::start(&spec("Service", &[task("app", "trap '' TERM; mark start; await go", fields)]));
    run.wait_for("start");
    let (process, (mut connection, _)) = (run.pid("pid"), silent.accept().unwrap());

    run.signal(Signal::SIGINT);
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    std::io::copy(&mut connection, &mut std::io::sink()).expect("the check kept its connection");
    eventually("the check's process to go", || nix::sys::signal::kill(process, None).err());
    std::fs::write(run.path("trace"), "go\n").unwrap();
    run.ends("Stopped", &["Killed"]);
}

#[test]
fn a_header_with_a_line_break_is_refused_before_anything_runs() {
    let probe = json!({"port": 1, "headers": [{"name": "X-One", "value": "a\r\nX-Two: b"}]});
    let mut run =
        Run::start(&spec("Batch", &[task("app", "mark ran", json!({"checks": [check("up", "http", probe)]}))]));
    assert_eq!(run.exit_code(), Some(2));
    assert!(run.read("stderr").contains("spec.tasks[0].checks[0].http.headers[0].value"));
    assert_eq!(run.trace(), [""; 0]);
}
