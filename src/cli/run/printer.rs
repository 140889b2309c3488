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

use super::lines::Lines;
use super::narrator::{Narrator, Speech, Stream};
use crate::api::Phase;
use crate::base::clock;
use crate::base::escaped;
use crate::protocol::{Report, TaskState};

/// The size of a pipe, so that one read empties it.
const CHUNK: usize = 64 * 1024;

enum Message {
    Follow(String, [OwnedFd; 2]),
    Narrate(Report),
    Remark(&'static str),
    Finish(Report, Phase),
}

/// None of its calls blocks.
pub struct Printer {
    messages: Sender<Message>,
    bell: UnixStream,
    /// Closes when the thread ends.
    is_broken: watch::Receiver<bool>,
}

impl Printer {
    pub fn start(narrator: Narrator) -> io::Result<Self> {
        let ((messages, inbox), (bell, ear)) = (channel(), UnixStream::pair()?);
        let (tell, is_broken) = watch::channel(false);
        bell.set_nonblocking(true)?;
        ear.set_nonblocking(true)?;
        let press = Press { narrator, pipes: Vec::new(), buffer: vec![0; CHUNK], is_broken: tell };
        std::thread::Builder::new().spawn(move || press.run(&inbox, &ear))?;
        Ok(Self { messages, bell, is_broken })
    }

    pub fn follow(&self, task: &str, pipes: [OwnedFd; 2]) {
        self.send(Message::Follow(task.into(), pipes));
    }

    pub fn narrate(&self, report: Report) {
        self.send(Message::Narrate(report));
    }

    pub fn remark(&self, remark: &'static str) {
        self.send(Message::Remark(remark));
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
        let _ = (&self.bell).write(&[0]);
    }
}

struct Press {
    narrator: Narrator,
    /// In the order in which tasks start.
    pipes: Vec<Pipe>,
    buffer: Vec<u8>,
    is_broken: watch::Sender<bool>,
}

struct Pipe {
    task: String,
    /// None once it has closed.
    source: Option<File>,
    stream: Stream,
    lines: Lines,
    /// Left unread until a report says that its task has started, and so that earlier tasks have said everything.
    is_held: bool,
}

impl Press {
    fn run(mut self, inbox: &Receiver<Message>, mut ear: &UnixStream) {
        loop {
            let sources =
                self.pipes.iter().filter(|pipe| !pipe.is_held).filter_map(|pipe| Some(pipe.source.as_ref()?.as_fd()));
            wait_for(sources.chain([ear.as_fd()]), PollFlags::POLLIN);
            let is_abandoned = matches!(ear.read(&mut self.buffer), Ok(0));
            for message in inbox.try_iter() {
                let speeches = match message {
                    Message::Follow(task, pipes) => {
                        self.follow(&task, pipes);
                        continue;
                    }
                    Message::Narrate(report) => {
                        for pipe in &mut self.pipes {
                            pipe.is_held =
                                report.tasks.iter().any(|it| it.name == pipe.task && it.state == TaskState::Waiting);
                        }
                        self.narrator.changes(report, clock::now().wall)
                    }
                    Message::Remark(remark) => self.narrator.remark(remark).into_iter().collect(),
                    Message::Finish(report, phase) => {
                        self.copy(None, true);
                        let speeches = self.narrator.conclusion(report, phase, clock::now().wall);
                        return self.say(speeches);
                    }
                };
                self.say(speeches);
            }
            if is_abandoned {
                return;
            }
            self.copy(None, false);
        }
    }

    fn follow(&mut self, task: &str, pipes: [OwnedFd; 2]) {
        for (source, stream) in pipes.into_iter().zip(self.narrator.task_streams()) {
            let _ = fcntl(&source, FcntlArg::F_SETFL(OFlag::O_NONBLOCK));
            let is_terminal =
                if stream == Stream::Output { io::stdout().is_terminal() } else { io::stderr().is_terminal() };
            let lines = Lines::new(self.narrator.prefix(task), is_terminal);
            self.pipes.push(Pipe { task: task.into(), source: Some(source.into()), stream, lines, is_held: true });
        }
    }

    fn say(&mut self, speeches: Vec<Speech>) {
        for speech in speeches {
            match speech {
                Speech::Line(stream, line) => self.write(stream, escaped(&format!("{line}\n")).as_bytes()),
                Speech::RunEnded(task) => self.copy(Some(&task), true),
            }
        }
    }

    /// Copies what `task`, or every task, has written so far.
    fn copy(&mut self, task: Option<&str>, is_last: bool) {
        for index in 0..self.pipes.len() {
            let pipe = &mut self.pipes[index];
            if task.is_some_and(|task| task != pipe.task) || (pipe.is_held && !is_last) {
                continue;
            }
            let mut lines = Vec::new();
            match pipe.source.as_mut().map(|source| source.read(&mut self.buffer)) {
                Some(Ok(0)) => pipe.source = None,
                Some(Ok(length)) => lines = pipe.lines.feed(&self.buffer[..length]),
                Some(Err(_)) | None => {}
            }
            if is_last {
                lines.extend(pipe.lines.flush());
            }
            let stream = pipe.stream;
            self.write(stream, &lines);
        }
    }

    /// What cannot be written is dropped, so that tasks are neither blocked nor sent SIGPIPE while they stop.
    fn write(&self, stream: Stream, mut bytes: &[u8]) {
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let sink = if stream == Stream::Output { stdout.as_fd() } else { stderr.as_fd() };
        while !bytes.is_empty() {
            match nix::unistd::write(sink, bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(Errno::EAGAIN | Errno::EINTR) => wait_for([sink], PollFlags::POLLOUT),
                Err(error) => {
                    if !self.is_broken.send_replace(true) && error != Errno::EPIPE {
                        super::complain(format_args!("error: cannot write output, so stopping: {}", error.desc()));
                    }
                    return;
                }
            }
        }
    }
}

fn wait_for<'a>(descriptors: impl IntoIterator<Item = BorrowedFd<'a>>, readiness: PollFlags) {
    let mut interests: Vec<_> = descriptors.into_iter().map(|descriptor| PollFd::new(descriptor, readiness)).collect();
    // An interrupted wait is only an early one.
    let _ = poll(&mut interests, PollTimeout::NONE);
}
