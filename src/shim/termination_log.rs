//! The container's termination message. The task's own comes first, as in any pod.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use nix::libc;

use crate::protocol::{TERMINATION_LOG, TerminationLog, TerminationMessage, encode_line};

fn open(log: &TerminationLog) -> io::Result<File> {
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open(log.path.as_deref().unwrap_or(TERMINATION_LOG))
}

/// Drops what an earlier execution wrote, as a new container would have none of it.
pub fn clear(log: &TerminationLog) {
    let _ = open(log).and_then(|file| file.set_len(0));
}

/// Leaves the result where the kubelet finds it, in case the pod never reached the API server.
pub fn write(log: &TerminationLog, message: &TerminationMessage, exit_code: u8) {
    if let Ok(mut file) = open(log)
        && file.metadata().is_ok_and(|metadata| metadata.len() == 0)
        && !(log.falls_back_to_logs && exit_code != 0)
    {
        let _ = file.write_all(&encode_line(message));
    }
}
