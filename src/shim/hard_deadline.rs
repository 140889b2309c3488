//! The keeper's end of the tripwire: it holds the pod's hard deadline, outside every task's cgroup.
//!
//! The supervisor writes the deadline to a file before it tells any shim. So the keeper is never earlier than a shim,
//! and one that has restarted knows all that the last one did.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use nix::libc;

use crate::base::{Deadlines, Millis, Moment};
use crate::protocol::{DEADLINE_FILE, KEEPER_SOCKET_FILE, TRIPWIRE_FILE};

/// The gap between trips of the wire. It is tripped again and again, since a starved shim may arm a group late.
const TRIP_GAP: Millis = Millis(100);

pub struct HardDeadline {
    folder: PathBuf,
    wakeups: UnixDatagram,
}

impl HardDeadline {
    pub fn listen(folder: &Path) -> io::Result<Self> {
        let path = folder.join(KEEPER_SOCKET_FILE);
        let _ = fs::remove_file(&path);
        let wakeups = UnixDatagram::bind(path)?;
        wakeups.set_nonblocking(true)?;
        Ok(Self { folder: folder.to_owned(), wakeups })
    }

    /// A descriptor that becomes readable when the deadline has moved.
    pub fn wakeups(&self) -> BorrowedFd<'_> {
        self.wakeups.as_fd()
    }

    /// Trips the wire if the deadline has passed. A pod with no heartbeats has none, and sets no timer.
    pub fn enforce(&self, deadlines: &mut Deadlines) {
        while self.wakeups.recv(&mut [0]).is_ok() {}
        if read(&self.folder).is_some_and(|at| deadlines.reached(at)) {
            let _ = self.trip();
            deadlines.reached(deadlines.now.moment + TRIP_GAP);
        }
    }

    fn trip(&self) -> io::Result<()> {
        let path = self.folder.join(TRIPWIRE_FILE);
        let mut wire = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        // Some kernels signal only for a write to an empty FIFO.
        let _ = wire.read(&mut [0; 4096]);
        wire.write_all(&[0])
    }
}

/// The deadline that the supervisor last wrote.
pub fn read(folder: &Path) -> Option<Moment> {
    let path = folder.join(DEADLINE_FILE);
    // Noting the time of access could wait for a busy disk. Only the file's owner may ask not to.
    let file =
        File::options().read(true).custom_flags(libc::O_NOATIME).open(&path).or_else(|_| File::open(path)).ok()?;
    let mut last = None;
    // A read that meets a write may see half of each.
    loop {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, 0).ok()?;
        if last.replace(bytes) == Some(bytes) {
            return Some(Moment(u64::from_le_bytes(bytes)));
        }
    }
}
