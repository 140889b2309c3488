//! The thread that writes all output. With one reader for every pipe, lines come out in the order of the lifecycle.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, Sender, channel};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::sync::watch;

use super::formatter::{Entry, Formatter, Stream};
use super::lines::{Lines, Sink};
use crate::api::Phase;
use crate::base::clock;
use crate::base::escaped;
use crate::protocol::{Report, TaskState};

/// The size of a pipe, so that one read empties it.
const CHUNK: usize = 64 * 1024;

enum Message {
    Follow(String, [OwnedFd; 2]),
    Report(Report),
    Notice(&'static str),
    Finish(Report, Phase),
}

/// The handle of the thread. None of its calls blocks.
pub struct Printer {
    messages: Sender<Message>,
    waker: UnixStream,
    /// Whether a write has failed. The channel closes when the thread ends.
    is_broken: watch::Receiver<bool>,
}

impl Printer {
    pub fn start(formatter: Formatter) -> io::Result<Self> {
        let ((messages, inbox), (waker, wakeups)) = (channel(), UnixStream::pair()?);
        let (broken_sender, is_broken) = watch::channel(false);
        waker.set_nonblocking(true)?;
        wakeups.set_nonblocking(true)?;
        let thread = PrinterThread { formatter, pipes: Vec::new(), buffer: vec![0; CHUNK], is_broken: broken_sender };
        std::thread::Builder::new().spawn(move || thread.run(&inbox, &wakeups))?;
        Ok(Self { messages, waker, is_broken })
    }

    pub fn follow(&self, task: &str, pipes: [OwnedFd; 2]) {
        self.send(Message::Follow(task.into(), pipes));
    }

    pub fn report(&self, report: Report) {
        self.send(Message::Report(report));
    }

    pub fn notice(&self, notice: &'static str) {
        self.send(Message::Notice(notice));
    }

    /// Returns once output can no longer be written, as when its reader has gone.
    pub async fn broken(&mut self) {
        let _ = self.is_broken.wait_for(|is_broken| *is_broken).await;
    }

    /// Returns once everything is written.
    pub async fn finish(mut self, report: Report, phase: Phase) {
        self.send(Message::Finish(report, phase));
        while self.is_broken.changed().await.is_ok() {}
    }

    fn send(&self, message: Message) {
        let _ = self.messages.send(message);
        let _ = (&self.waker).write(&[0]);
    }
}

struct PrinterThread {
    formatter: Formatter,
    /// The pipes, in the order in which tasks start.
    pipes: Vec<Pipe>,
    buffer: Vec<u8>,
    is_broken: watch::Sender<bool>,
}

struct Pipe {
    task: String,
    /// The read end, until it closes.
    source: Option<File>,
    stream: Stream,
    lines: Lines,
    /// It is left unread until a report says that its task has started, and so that earlier tasks have said everything.
    is_held: bool,
}

impl PrinterThread {
    fn run(mut self, inbox: &Receiver<Message>, mut wakeups: &UnixStream) {
        loop {
            let sources =
                self.pipes.iter().filter(|pipe| !pipe.is_held).filter_map(|pipe| Some(pipe.source.as_ref()?.as_fd()));
            wait_for(sources.chain([wakeups.as_fd()]), PollFlags::POLLIN);
            let is_printer_dropped = matches!(wakeups.read(&mut self.buffer), Ok(0));
            for message in inbox.try_iter() {
                let entries = match message {
                    Message::Follow(task, pipes) => {
                        self.follow(&task, pipes);
                        continue;
                    }
                    Message::Report(report) => {
                        for pipe in &mut self.pipes {
                            pipe.is_held = report
                                .tasks
                                .iter()
                                .any(|task| task.name == pipe.task && task.state == TaskState::Waiting);
                        }
                        self.formatter.changes(report, clock::now().wall)
                    }
                    Message::Notice(notice) => self.formatter.notice(notice).into_iter().collect(),
                    Message::Finish(report, phase) => {
                        for index in 0..self.pipes.len() {
                            self.copy_last(index);
                        }
                        let entries = self.formatter.conclusion(report, phase, clock::now().wall);
                        return self.print(entries);
                    }
                };
                self.print(entries);
            }
            if is_printer_dropped {
                return;
            }
            for index in 0..self.pipes.len() {
                if !self.pipes[index].is_held {
                    self.copy(index);
                }
            }
        }
    }

    fn follow(&mut self, task: &str, pipes: [OwnedFd; 2]) {
        for (source, stream) in pipes.into_iter().zip(self.formatter.task_streams()) {
            let _ = fcntl(&source, FcntlArg::F_SETFL(OFlag::O_NONBLOCK));
            let is_terminal =
                if stream == Stream::Output { io::stdout().is_terminal() } else { io::stderr().is_terminal() };
            let lines = Lines::new(self.formatter.prefix(task), if is_terminal { Sink::Terminal } else { Sink::Pipe });
            self.pipes.push(Pipe { task: task.into(), source: Some(source.into()), stream, lines, is_held: true });
        }
    }

    fn print(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            match entry {
                Entry::Line(stream, line) => self.write(stream, escaped(&format!("{line}\n")).as_bytes()),
                Entry::ExecutionEnded(task) => {
                    for index in 0..self.pipes.len() {
                        if self.pipes[index].task == task {
                            self.copy_last(index);
                        }
                    }
                }
            }
        }
    }

    /// Copies the whole lines that are in the pipe at `index`.
    fn copy(&mut self, index: usize) {
        let pipe = &mut self.pipes[index];
        let Some(source) = &mut pipe.source else { return };
        match source.read(&mut self.buffer) {
            Ok(0) => pipe.source = None,
            Ok(length) => {
                let (stream, lines) = (pipe.stream, pipe.lines.feed(&self.buffer[..length]));
                self.write(stream, &lines);
            }
            Err(_) => {}
        }
    }

    /// Copies all that an execution has left in the pipe at `index`, even with no final newline.
    fn copy_last(&mut self, index: usize) {
        self.copy(index);
        let line = self.pipes[index].lines.flush();
        self.write(self.pipes[index].stream, &line);
    }

    /// Writes all of `bytes`, or drops them, so that tasks are neither blocked nor sent SIGPIPE while they stop.
    fn write(&self, stream: Stream, mut bytes: &[u8]) {
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let sink = if stream == Stream::Output { stdout.as_fd() } else { stderr.as_fd() };
        while !bytes.is_empty() {
            match nix::unistd::write(sink, bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(Errno::EAGAIN | Errno::EINTR) => wait_for([sink], PollFlags::POLLOUT),
                Err(error) => {
                    if !self.is_broken.send_replace(true) && error != Errno::EPIPE {
                        print_error(format_args!("error: cannot write output, so stopping: {}", error.desc()));
                    }
                    return;
                }
            }
        }
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it survives a closed stream.
pub fn print_error(message: std::fmt::Arguments) {
    let _ = io::stderr().write_all(escaped(&format!("{message}\n")).as_bytes());
}

fn wait_for<'a>(descriptors: impl IntoIterator<Item = BorrowedFd<'a>>, readiness: PollFlags) {
    let mut interests: Vec<_> = descriptors.into_iter().map(|descriptor| PollFd::new(descriptor, readiness)).collect();
    // An interrupted wait is only an early one.
    let _ = poll(&mut interests, PollTimeout::NONE);
}
