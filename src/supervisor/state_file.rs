//! The saved state: one JSON file, replaced atomically.
//!
//! It has to survive a crash of the supervisor, not of the machine: after a reboot nothing starts, whatever the file
//! says. So only the first save waits for the disk, to leave proof that the pod has run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use nix::libc;

use super::saved_state::{SavedState, decode_state, encode_state};
use crate::lifecycle::State;

pub struct StateFile {
    dir: PathBuf,
    boot: String,
    has_written: bool,
}

impl StateFile {
    pub fn open(dir: &Path) -> (Self, SavedState) {
        let state_file = Self { dir: dir.to_owned(), boot: boot_identity(), has_written: false };
        let found = match fs::read(state_file.path()) {
            Ok(bytes) => decode_state(&bytes, &state_file.boot),
            Err(error) if error.kind() == io::ErrorKind::NotFound => SavedState::Nothing,
            Err(error) => SavedState::unreadable(error),
        };
        (state_file, found)
    }

    fn path(&self) -> PathBuf {
        self.dir.join("state.json")
    }

    /// Replaces the file's contents. A failure empties it, which takes no space: the pod is about to end, and a later
    /// supervisor that found an older state, or none, would try to carry on.
    pub fn save(&mut self, state: &State) -> io::Result<()> {
        self.write(state).inspect_err(|_| drop(File::create(self.path())))
    }

    fn write(&mut self, state: &State) -> io::Result<()> {
        let is_first = !std::mem::replace(&mut self.has_written, true);
        let bytes = encode_state(state, &self.boot)?;
        // Truncating to nothing, or renaming over a file, makes ext4 write to disk first. This does neither.
        let spare = self.dir.join("state.spare");
        let mut file = File::options().write(true).create(true).truncate(false).open(&spare)?;
        file.write_all(&bytes)?;
        file.set_len(bytes.len() as u64)?;
        exchange(&spare, &self.path()).or_else(|_| fs::rename(&spare, self.path()))?;
        if is_first {
            File::open(&self.dir)?.sync_all()?;
        }
        Ok(())
    }
}

fn exchange(one: &Path, other: &Path) -> nix::Result<()> {
    use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
    renameat2(AT_FDCWD, one, AT_FDCWD, other, RenameFlags::RENAME_EXCHANGE)
}

/// The identity of this boot and this sandbox. Only the sandbox changes when a node that is a container restarts.
fn boot_identity() -> String {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{}/{}", boot_id.trim(), network_cookie().unwrap_or_default())
}

/// A number that is unique to this network namespace until the next boot. Kernels before 5.14 have none.
#[allow(unsafe_code)]
fn network_cookie() -> Option<u64> {
    const SO_NETNS_COOKIE: libc::c_int = 71;
    let socket = UnixDatagram::unbound().ok()?;
    let (mut cookie, mut length) = (0u64, size_of::<u64>() as libc::socklen_t);
    // SAFETY: both pointers outlive the call, and `length` is the size of `cookie`.
    let result = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            SO_NETNS_COOKIE,
            (&raw mut cookie).cast(),
            &raw mut length,
        )
    };
    (result == 0).then_some(cookie)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::samples::sample;

    #[test]
    fn a_save_that_fails_leaves_nothing_for_a_later_supervisor_to_carry_on_from() {
        let saved: serde_json::Value = serde_json::from_str(&sample("state.json")).unwrap();
        let state = serde_json::from_value(saved["state"].clone()).unwrap();
        for has_saved_before in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let (mut state_file, _) = StateFile::open(folder.path());
            if has_saved_before {
                state_file.save(&state).unwrap();
                assert!(matches!(StateFile::open(folder.path()).1, SavedState::State(_)));
            }
            fs::create_dir(folder.path().join("state.spare")).unwrap();
            state_file.save(&state).unwrap_err();
            assert!(matches!(StateFile::open(folder.path()).1, SavedState::Unusable(_)));
        }
    }
}
