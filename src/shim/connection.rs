//! The shim's end of the supervisor's socket. It never blocks, so a frozen supervisor cannot hold up a deadline.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::poll::{PollFd, PollFlags};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, UnixAddr, connect, socket};

use crate::protocol::{FromShim, LINE_LIMIT, ShimState, ToShim, encode_line};

pub struct Connection {
    stream: UnixStream,
    inbox: Vec<u8>,
    outbox: Vec<u8>,
    last_state: Option<ShimState>,
}

impl Connection {
    pub fn connect(path: &Path) -> nix::Result<Self> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let socket = socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
        connect(socket.as_raw_fd(), &UnixAddr::new(path)?)?;
        Ok(Self { stream: socket.into(), inbox: Vec::new(), outbox: Vec::new(), last_state: None })
    }

    pub fn interest(&self) -> PollFd<'_> {
        let writing = if self.outbox.is_empty() { PollFlags::empty() } else { PollFlags::POLLOUT };
        PollFd::new(self.stream.as_fd(), PollFlags::POLLIN | writing)
    }

    /// Sends the state if the supervisor does not have it yet.
    pub fn send_state(&mut self, state: &ShimState) {
        if self.last_state.as_ref() != Some(state) {
            self.last_state = Some(state.clone());
            self.send(&FromShim::State(state.clone()));
        }
    }

    pub fn send(&mut self, message: &FromShim) {
        self.outbox.extend(encode_line(message));
        self.flush();
    }

    /// Writes what the socket will take. A broken connection shows on the reading side.
    fn flush(&mut self) {
        if !self.outbox.is_empty()
            && let Ok(length) = self.stream.write(&self.outbox)
        {
            self.outbox.drain(..length);
        }
    }

    /// All the messages that have arrived, or None once the supervisor has gone.
    pub fn receive(&mut self) -> Option<Vec<ToShim>> {
        self.flush();
        let mut buffer = [0; 4096];
        // A shim that was starved needs the last of many orders, for the latest deadline.
        for round in 0.. {
            match self.stream.read(&mut buffer) {
                Ok(length) if length > 0 && self.inbox.len() < LINE_LIMIT => self.inbox.extend(&buffer[..length]),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => break,
                // The end shows again in the next call.
                _ if round > 0 => break,
                _ => return None,
            }
        }
        let complete = self.inbox.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let lines = self.inbox[..complete].split_inclusive(|&byte| byte == b'\n');
        let messages = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        self.inbox.drain(..complete);
        Some(messages)
    }
}
