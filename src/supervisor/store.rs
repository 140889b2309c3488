//! The saved state: one JSON file, replaced atomically.
//!
//! It has to survive a crash of the supervisor, not of the machine: after a reboot nothing starts, whatever the file
//! says. So only the first save waits for the disk, to leave proof that the pod has run.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use nix::libc;
use serde::{Deserialize, Serialize};

use crate::lifecycle::State;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved<'a> {
    version: u32,
    boot: Cow<'a, str>,
    state: Cow<'a, State>,
}

pub enum Found {
    Nothing,
    State(Box<State>),
    Unusable(String),
}

pub struct Store {
    dir: PathBuf,
    boot: String,
    last: Option<State>,
}

impl Store {
    pub fn open(dir: &Path) -> (Self, Found) {
        let store = Self { dir: dir.to_owned(), boot: boot_identity(), last: None };
        let found = match fs::read(store.path()) {
            Ok(bytes) => decode(&bytes, &store.boot),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Found::Nothing,
            Err(error) => unreadable(error),
        };
        (store, found)
    }

    fn path(&self) -> PathBuf {
        self.dir.join("state.json")
    }

    /// Whether `state` is the one last given to `save`, even if that failed.
    pub fn has(&self, state: &State) -> bool {
        self.last.as_ref() == Some(state)
    }

    /// A failure empties the file, which takes no space. The pod is about to end, and a later supervisor that
    /// found an older state, or none, would try to carry on.
    pub fn save(&mut self, state: &State) -> io::Result<()> {
        self.write(state).inspect_err(|_| drop(File::create(self.path())))
    }

    fn write(&mut self, state: &State) -> io::Result<()> {
        let is_first = self.last.replace(state.clone()).is_none();
        let saved = Saved { version: VERSION, boot: Cow::Borrowed(&self.boot), state: Cow::Borrowed(state) };
        let bytes = serde_json::to_vec(&saved)?;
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

pub fn decode(bytes: &[u8], boot: &str) -> Found {
    match serde_json::from_slice::<Saved>(bytes) {
        Ok(saved) if saved.version != VERSION => unreadable(format!("it has version {}", saved.version)),
        Ok(saved) if saved.boot != boot => Found::Unusable("the pod's node or sandbox has restarted".into()),
        Ok(saved) => Found::State(Box::new(saved.state.into_owned())),
        Err(error) => unreadable(error),
    }
}

fn unreadable(why: impl std::fmt::Display) -> Found {
    Found::Unusable(format!("the supervisor's saved state cannot be read: {why}"))
}

fn exchange(one: &Path, other: &Path) -> nix::Result<()> {
    use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
    renameat2(AT_FDCWD, one, AT_FDCWD, other, RenameFlags::RENAME_EXCHANGE)
}

/// Changes when the machine reboots, and when the pod gets a new sandbox, as on a node that is itself a container.
fn boot_identity() -> String {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{}/{}", boot_id.trim(), network_cookie().unwrap_or_default())
}

/// Unique to a network namespace until the next boot. Kernels before 5.14 have none.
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
    use crate::testing::fuzzing::sample;

    #[test]
    fn a_save_that_fails_leaves_nothing_for_a_later_supervisor_to_carry_on_from() {
        let text = sample("state.json");
        let state = serde_json::from_str::<Saved>(&text).unwrap().state;
        for has_saved_before in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let (mut store, _) = Store::open(folder.path());
            if has_saved_before {
                store.save(&state).unwrap();
                assert!(matches!(Store::open(folder.path()).1, Found::State(_)));
            }
            fs::create_dir(folder.path().join("state.spare")).unwrap();
            store.save(&state).unwrap_err();
            assert!(matches!(Store::open(folder.path()).1, Found::Unusable(_)));
        }
    }
}
