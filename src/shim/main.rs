//! The command line of `cadenza-shim`.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::ExitCode;

use nix::unistd::getpid;

use super::install::install;
use super::log::warn;
use super::runner::{self, Mode};
use super::{children, keeper, send_signal};

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let mut halves = arguments.splitn(2, |argument| argument == "--");
    let (options, command) = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
    let options: Vec<_> = options.iter().map(|option| option.to_str().unwrap_or_default()).collect();
    let result = match options[..] {
        ["task", task, socket] => {
            let _ = hide_arguments(arguments[1..].iter().map(|argument| argument.len() + 1).sum());
            runner::run(task, Path::new(socket), command, Mode::Container)
        }
        ["local", task, socket] => runner::run(task, Path::new(socket), command, Mode::Local),
        ["keep"] => keeper::keep(None, command),
        ["keep", port] => port.parse().map_err(io::Error::other).and_then(|port| keeper::keep(Some(port), command)),
        ["install", path] => install(Path::new(path), "hook").map(|()| 0),
        ["signal", name] => send_signal::to_task(name).map(|()| 0),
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

/// Blanks the last `length` bytes of our command line. Otherwise `pgrep -f` would find the task's command in its shim
/// too, even before its start and after its end.
fn hide_arguments(length: usize) -> io::Result<()> {
    const END_OF_ARGUMENTS: usize = 49;
    let start = children::stat_field(getpid(), END_OF_ARGUMENTS).and_then(|end| end.checked_sub(length as u64));
    File::options()
        .write(true)
        .open("/proc/self/mem")?
        .write_all_at(&vec![0; length], start.ok_or(io::ErrorKind::NotFound)?)
}
