//! The command line of `cadenza-shim`.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use super::install::install;
use super::keeper;
use super::log::warn;
use super::runner::{self, Mode};

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let mut halves = arguments.splitn(2, |argument| argument == "--");
    let (options, command) = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
    let options: Vec<_> = options.iter().map(|option| option.to_str().unwrap_or_default()).collect();
    let result = match options[..] {
        ["task", task, socket] => runner::run(task, Path::new(socket), command, Mode::Container),
        ["local", task, socket] => runner::run(task, Path::new(socket), command, Mode::Local),
        ["keep"] => keeper::keep(None, command),
        ["keep", port] => port.parse().map_err(io::Error::other).and_then(|port| keeper::keep(Some(port), command)),
        ["install", path] => install(Path::new(path), "hook").map(|()| 0),
        ["exists", path] => Ok(u8::from(!Path::new(path).exists())),
        _ => {
            warn("this program is started by Cadenza; try `cadenza --help`");
            Ok(2)
        }
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        warn(&error.to_string());
        1
    }))
}
