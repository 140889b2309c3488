//! A shim's end of the tripwire, by which the keeper kills a task with no processor time from the task's cgroup.
//!
//! The wire is a FIFO. Each *armed* reader of it asks the kernel to send one process group a signal whenever a byte is
//! written. The kernel sends it from the writer's system call, and checks it against the user who armed the reader.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::libc;
use nix::unistd::{Uid, geteuid, getpgrp, getpid};

use super::children;
use super::log::warn;
use super::sys::{self, Target};
use crate::base::clock;
use crate::base::{Deadlines, Millis, Moment};

/// The shortest gap between searches for new groups, which come closer together as the deadline nears.
const SHORTEST_SEARCH_GAP: Millis = Millis(100);
/// Descriptors that armed readers leave for everything else.
const SPARE_DESCRIPTORS: usize = 128;

pub struct Tripwire {
    path: PathBuf,
    /// A writer that stays open, since closing a FIFO's last writer signals its readers too.
    _writer: File,
    /// A reader that continues this shim at the deadline, if someone has stopped it.
    _waker: File,
    /// The armed readers, by target and by the user that each was armed as, if that is not ours.
    armed: BTreeMap<(Target, Option<u32>), File>,
    capacity: usize,
    /// Whether to arm as each process's user. The root of a user namespace must; the host's root may signal anyone.
    arms_as_each_user: bool,
    /// When the last search was, and the deadline at that time.
    last_search: Option<(Moment, Moment)>,
}

impl Tripwire {
    pub fn open(path: &Path) -> io::Result<Self> {
        let writer = File::options().read(true).write(true).open(path)?;
        let waker = open_reader(path, libc::SIGCONT)?;
        // Not `Target::Process`, which refuses PID 1.
        sys::signal_us_on_input(waker.as_raw_fd())?;
        sys::request_short_time_slices();
        let is_host_namespace = fs::read_to_string("/proc/self/uid_map")
            .map_or(true, |map| map.split_whitespace().eq(["0", "0", "4294967295"]));
        Ok(Self {
            path: path.to_owned(),
            _writer: writer,
            _waker: waker,
            armed: BTreeMap::new(),
            capacity: sys::raise_descriptor_limit().saturating_sub(SPARE_DESCRIPTORS),
            arms_as_each_user: geteuid().is_root() && !is_host_namespace,
            last_search: None,
        })
    }

    /// A reader that kills nobody until it is given a target, and only while it is open.
    pub fn reader(&self) -> io::Result<File> {
        open_reader(&self.path, libc::SIGKILL)
    }

    /// Arms the task's new process groups: after each renewal, and ever more often while one is overdue.
    ///
    /// A third of the time that is left is longer than the gap between renewals, so a healthy pod never wakes for this.
    pub fn keep_armed(&mut self, deadline: Moment, deadlines: &mut Deadlines) {
        let next_after = |at: Moment| at + (deadline.since(at) / 3).max(SHORTEST_SEARCH_GAP.duration());
        if self.last_search.is_none_or(|(at, known)| known != deadline || deadlines.reached(next_after(at))) {
            self.search(deadline);
            self.last_search = Some((deadlines.now.moment, deadline));
            deadlines.reached(next_after(deadlines.now.moment));
        }
    }

    /// Arms every group among our descendants. It breaks off at the deadline, when a starved shim has a better use for
    /// its turn on the processor.
    fn search(&mut self, deadline: Moment) {
        let (our_group, our_user) = (getpgrp(), geteuid().as_raw());
        let (mut found, mut known) = (BTreeSet::new(), Vec::new());
        for (pid, group) in children::descendants(getpid()) {
            if clock::moment() >= deadline {
                return;
            }
            let target = if group == our_group { Target::Process(pid) } else { Target::Group(group) };
            let user = self.arms_as_each_user.then(|| children::user_of(pid)).flatten();
            let key = (target, user.filter(|user| *user != our_user));
            if !found.insert(key) {
                continue;
            }
            if self.armed.contains_key(&key) {
                known.push(key);
            } else if self.armed.len() < self.capacity
                && let Ok(reader) = self.reader().and_then(|reader| arm(&reader, key).map(|()| reader))
            {
                self.armed.insert(key, reader);
                if self.armed.len() == self.capacity {
                    warn("the task has more process groups than this container may open files, to fence them all");
                }
            }
        }
        // A reader is tied to the group and not to its number, which may have passed to another.
        for key in known {
            let _ = arm(&self.armed[&key], key);
        }
        self.armed.retain(|key, _| found.contains(key));
    }

    /// Closes the armed readers, once all the processes of an execution are gone.
    pub fn disarm(&mut self) {
        self.armed.clear();
    }
}

fn open_reader(path: &Path, signal: i32) -> io::Result<File> {
    let reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    sys::choose_signal_on_input(reader.as_raw_fd(), signal)?;
    Ok(reader)
}

fn arm(reader: &File, (target, user): (Target, Option<u32>)) -> io::Result<()> {
    let arm = || sys::signal_on_input(reader.as_raw_fd(), &target);
    Ok(user.map_or_else(arm, |user| children::as_user(Uid::from_raw(user), arm))?)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read};
    use std::process::Command;

    use nix::sys::stat::Mode;
    use nix::sys::wait::{WaitStatus, waitpid};
    use nix::unistd::{Pid, mkfifo};

    use super::*;
    use crate::protocol::{DEADLINE_FILE, TRIPWIRE_FILE};
    use crate::shim::hard_deadline::HardDeadline;
    use crate::shim::sys::{ProcessFence, Terminal};

    #[test]
    fn an_armed_group_dies_at_the_keepers_deadline_and_not_when_a_keeper_comes_or_goes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(TRIPWIRE_FILE);
        mkfifo(&path, Mode::S_IRWXU).unwrap();
        let tripwire = Tripwire::open(&path).unwrap();
        let enforce = |deadline: Moment| {
            fs::write(folder.path().join(DEADLINE_FILE), deadline.0.to_le_bytes()).unwrap();
            HardDeadline::listen(folder.path()).unwrap().enforce(&mut Deadlines::new(clock::now()));
        };
        let ((input, mut ask), (mut answers, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let fenced = ProcessFence { reader: tripwire.reader().ok(), start_by: Moment(u64::MAX) };
        let task = sys::spawn(Command::new("cat").stdin(input).stdout(output), Terminal::Leave, Some(&fenced)).unwrap();

        enforce(Moment(u64::MAX));
        drop(File::options().write(true).open(&path).unwrap());
        io::Write::write_all(&mut ask, b"?").unwrap();
        answers.read_exact(&mut [0]).expect("the task lives");

        enforce(clock::moment());
        drop(ask);
        assert!(matches!(waitpid(task, None), Ok(WaitStatus::Signaled(_, nix::sys::signal::SIGKILL, _))));
    }

    #[test]
    fn a_process_that_is_too_late_is_never_run() {
        let fenced = ProcessFence { reader: None, start_by: clock::moment() };
        let refusal = sys::spawn(&mut Command::new("true"), Terminal::Leave, Some(&fenced)).unwrap_err();
        assert_eq!(refusal.raw_os_error(), Some(sys::TOO_LATE));
    }

    #[test]
    fn only_descendants_are_found_whatever_their_session() {
        let ((input, _holds_them), (printed, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let script = "exec 3<&0; sh -c 'setsid sh -c \"echo \\$\\$; read _\" <&3 & echo $$; wait' & wait";
        let top =
            sys::spawn(Command::new("sh").args(["-c", script]).stdin(input).stdout(output), Terminal::Leave, None)
                .unwrap();
        let lines = BufReader::new(printed).lines().take(2);
        let expected: BTreeSet<_> = lines.map(|line| Pid::from_raw(line.unwrap().parse().unwrap())).collect();
        let (found, groups): (BTreeSet<_>, BTreeSet<_>) = children::descendants(top).unzip();
        assert_eq!((found, groups.len(), groups.contains(&top)), (expected, 2, true));
    }
}
