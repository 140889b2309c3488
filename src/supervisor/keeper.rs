//! Hands the hard deadline to the keeper, which holds it while the supervisor is frozen or dead.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::base::Moment;
use crate::protocol::{DEADLINE_FILE, KEEPER_SOCKET_FILE, TRIPWIRE_FILE};

pub struct Keeper {
    folder: PathBuf,
    has_laid_tripwire: bool,
}

impl Keeper {
    pub fn new(socket: &Path) -> Self {
        Self { folder: socket.parent().unwrap_or(socket).to_owned(), has_laid_tripwire: false }
    }

    /// Writes the deadline and wakes the keeper. After a failure the keeper still holds the one before.
    pub fn set_deadline(&mut self, deadline: Moment) -> io::Result<()> {
        if !self.has_laid_tripwire {
            self.has_laid_tripwire = true;
            if let Err(error) = self.lay_tripwire() {
                tracing::warn!("cannot make the tripwire, so only the shims hold the hard deadline: {error}");
            }
        }
        // In place, so that a disk that has filled up since the first time is no obstacle.
        let file = File::options().write(true).create(true).truncate(false).open(self.folder.join(DEADLINE_FILE))?;
        file.write_all_at(&deadline.0.to_le_bytes(), 0)?;
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        // A keeper whose queue is full has news enough.
        let _ = socket.send_to(&[0], self.folder.join(KEEPER_SOCKET_FILE));
        Ok(())
    }

    /// Makes the FIFO, unless it is there. It is never replaced, since the shims have armed that one.
    fn lay_tripwire(&self) -> io::Result<()> {
        let path = self.folder.join(TRIPWIRE_FILE);
        match mkfifo(&path, Mode::empty()) {
            // Each task may run as a different user.
            Ok(()) | Err(Errno::EEXIST) => fs::set_permissions(path, Permissions::from_mode(0o666)),
            Err(error) => Err(error.into()),
        }
    }
}
