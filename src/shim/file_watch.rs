//! Watches the paths of `onChange`, as the task sees them, and digests their content.
//!
//! An event only says to look again. So a ConfigMap's swap of links, a rename and a write in place are all alike.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use super::changes::Digests;
use crate::base::{Deadlines, Millis, Moment};
use crate::protocol::OnChange;

/// The time from an event to the look that follows, which bounds the cost of a busy folder.
const LOOK_DELAY: Millis = Millis(250);
/// The time between looks when the kernel has no watch to spare.
const POLL_GAP: Millis = Millis::seconds(5);
/// How much of one path is read, so that a look cannot keep the shim from its deadlines. A file that does not fit counts
/// by its size and its time.
const MOST_BYTES: u64 = 8 * 1024 * 1024;
const MOST_FILES: usize = 2048;
const MOST_DEPTH: usize = 8;

pub struct FileWatch {
    paths: Vec<PathBuf>,
    inotify: Option<Inotify>,
    look_at: Option<Moment>,
}

impl FileWatch {
    pub fn new(entries: &[OnChange]) -> Self {
        let paths = entries.iter().map(|entry| Path::new(".").join(&entry.path)).collect();
        Self { paths, inotify: Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok(), look_at: None }
    }

    /// A descriptor that becomes readable when something may have changed, unless a look is already coming.
    pub fn events(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().filter(|_| self.look_at.is_none()).map(AsFd::as_fd)
    }

    pub fn look_if_due(&mut self, deadlines: &mut Deadlines) -> Option<Digests> {
        if self.look_at.is_none() && self.take_events() {
            self.look_at = Some(deadlines.now.moment + LOOK_DELAY);
        }
        deadlines.reached(self.look_at?).then(|| self.look(deadlines))
    }

    pub fn look(&mut self, deadlines: &mut Deadlines) -> Digests {
        self.take_events();
        let mut is_watched = true;
        let digest = |path: &PathBuf| {
            let mut look = Look::new(self.inotify.as_ref());
            // The path itself may come, go or be replaced.
            if let Some(folder) = path.ancestors().skip(1).find(|folder| folder.is_dir()) {
                look.watch(folder);
            }
            look.read(path, 0);
            is_watched &= look.is_watched;
            look.hasher.finish()
        };
        let digests = self.paths.iter().map(digest).collect();
        self.look_at = (!is_watched).then(|| deadlines.now.moment + POLL_GAP);
        self.look_at.inspect(|at| _ = deadlines.reached(*at));
        digests
    }

    /// Whether there were any.
    fn take_events(&self) -> bool {
        // Bounded, since a busy folder may never run out.
        let batches = (0..256).map_while(|_| self.inotify.as_ref()?.read_events().ok());
        batches.count() > 0
    }
}

/// One look at one path.
struct Look<'a> {
    inotify: Option<&'a Inotify>,
    hasher: DefaultHasher,
    bytes_left: u64,
    files_left: usize,
    is_watched: bool,
}

impl<'a> Look<'a> {
    fn new(inotify: Option<&'a Inotify>) -> Self {
        Self { inotify, hasher: DefaultHasher::new(), bytes_left: MOST_BYTES, files_left: MOST_FILES, is_watched: true }
    }

    fn watch(&mut self, path: &Path) {
        let reads = AddWatchFlags::IN_ACCESS | AddWatchFlags::IN_OPEN | AddWatchFlags::IN_CLOSE_NOWRITE;
        let added = self.inotify.map(|inotify| inotify.add_watch(path, AddWatchFlags::IN_ALL_EVENTS - reads));
        self.is_watched &= matches!(added, Some(Ok(_) | Err(Errno::ENOENT)));
    }

    fn read(&mut self, path: &Path, depth: usize) {
        let Ok(metadata) = fs::metadata(path) else { return };
        // What a link leads to may be outside the folders that are watched.
        if metadata.is_dir() || (metadata.is_file() && path.is_symlink()) || depth == 0 {
            self.watch(path);
        }
        if metadata.is_dir() && depth < MOST_DEPTH {
            self.read_folder(path, depth);
        } else if metadata.is_file() {
            metadata.len().hash(&mut self.hasher);
            if metadata.len() > self.bytes_left || self.read_file(path).is_none() {
                metadata.modified().ok().hash(&mut self.hasher);
            }
        }
    }

    fn read_folder(&mut self, folder: &Path, depth: usize) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        // The kubelet's own entries in a volume begin with two dots, and their names change with every update.
        let mut names: Vec<_> =
            entries.filter(|name| !name.as_bytes().starts_with(b"..")).take(self.files_left).collect();
        names.sort();
        self.files_left -= names.len();
        for name in names {
            name.hash(&mut self.hasher);
            self.read(&folder.join(name), depth + 1);
        }
    }

    fn read_file(&mut self, path: &Path) -> Option<()> {
        // It may have become a FIFO since.
        let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        let mut buffer = [0; 8192];
        while let length @ 1.. = file.read(&mut buffer).ok()? {
            self.hasher.write(&buffer[..length]);
            self.bytes_left = self.bytes_left.checked_sub(length as u64)?;
        }
        Some(())
    }
}
