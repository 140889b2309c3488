//! The one program that every benchmark runs as its tasks, under Cadenza and under each peer.
//!
//! `stamp FILE LABEL STEP...` appends `LABEL start NANOSECONDS` to FILE, takes the steps, and appends `LABEL end ...`.
//!
//! | step | |
//! |---|---|
//! | `sleep=MILLISECONDS` | |
//! | `await=PATH` | until the path exists |
//! | `poll=PATH` | the same, looking every 2 s |
//! | `listen=PORT` | stamps `open`, and answers HTTP from then on |
//! | `beat` | stamps `beat` four times a second, for ever |
//! | `idle` | for ever |

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

fn main() {
    let started_at = SystemTime::now();
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [file, label, steps @ ..] = &arguments[..] else { panic!("usage: stamp FILE LABEL STEP...") };
    let mut file = File::options().append(true).open(file).expect("the trace exists");
    let mut stamp = |event: &str, at: SystemTime| {
        let line = format!("{label} {event} {}\n", at.duration_since(UNIX_EPOCH).unwrap().as_nanos());
        file.write_all(line.as_bytes()).unwrap();
    };
    stamp("start", started_at);
    for step in steps {
        match step.split_once('=').unwrap_or((step, "")) {
            ("sleep", length) => thread::sleep(Duration::from_millis(length.parse().unwrap())),
            ("await", path) => look_for(path, Duration::from_millis(50)),
            ("poll", path) => look_for(path, Duration::from_secs(2)),
            ("listen", port) => {
                // First, since a check can pass and its waiter start before this process runs again.
                stamp("open", SystemTime::now());
                let listener = TcpListener::bind(format!("0.0.0.0:{port}")).unwrap();
                thread::spawn(move || serve(&listener));
            }
            ("beat", _) => loop {
                thread::sleep(Duration::from_millis(250));
                stamp("beat", SystemTime::now());
            },
            ("idle", _) => loop {
                thread::park();
            },
            _ => panic!("there is no step {step}"),
        }
    }
    stamp("end", SystemTime::now());
}

fn look_for(path: &str, pause: Duration) {
    while !Path::new(path).exists() {
        thread::sleep(pause);
    }
}

fn serve(listener: &TcpListener) {
    for mut stream in listener.incoming().flatten() {
        if stream.read(&mut [0; 1024]).is_ok_and(|length| length > 0) {
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        }
    }
}
