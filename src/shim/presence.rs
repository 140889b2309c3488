//! Shows a restarted supervisor that this shim lives, even while it is too starved to reconnect.
//!
//! The shim locks the byte of the shared folder whose offset is its instance. The kernel lets go when it dies.

use std::fs::File;
use std::io;
use std::path::Path;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

/// Takes the lock. It lasts until the result, or any other descriptor of ours for `folder`, is closed.
pub fn announce(folder: &Path, instance: u64) -> io::Result<File> {
    let folder = File::open(folder)?;
    let (l_type, l_whence) = (libc::F_RDLCK as _, libc::SEEK_SET as _);
    let lock = libc::flock { l_type, l_whence, l_start: instance as _, l_len: 1, l_pid: 0 };
    fcntl(&folder, FcntlArg::F_SETLK(&lock))?;
    Ok(folder)
}

/// Whether any shim holds its lock.
pub fn is_any_alive(folder: &Path) -> bool {
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    let mut lock = libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 };
    File::open(folder).is_ok_and(|folder| fcntl(&folder, FcntlArg::F_GETLK(&mut lock)).is_ok())
        && i32::from(lock.l_type) != libc::F_UNLCK
}
