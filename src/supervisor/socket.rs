//! The supervisor's end of the Unix socket: one connection for each shim.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use super::machine::{ConnectionId, Input};
use crate::protocol::{FromShim, LINE_LIMIT, ToShim, encode_line};

/// Takes the lines to write to one connection.
type Outbox = UnboundedSender<Vec<u8>>;

enum Event {
    Opened(ConnectionId, Outbox),
    Received(ConnectionId, FromShim),
    Closed(ConnectionId),
}

pub struct Socket {
    outboxes: BTreeMap<ConnectionId, Outbox>,
    events: UnboundedReceiver<Event>,
    /// The task that accepts connections. Dropping it closes them all.
    _acceptor: JoinSet<()>,
}

impl Socket {
    pub fn listen(path: &Path) -> io::Result<Self> {
        let _ = fs::remove_file(path);
        let listener = UnixListener::bind(path)?;
        // Each task may run as a different user.
        fs::set_permissions(path, fs::Permissions::from_mode(0o666))?;
        let (sender, events) = unbounded_channel();
        let mut acceptor = JoinSet::new();
        acceptor.spawn(accept(listener, sender));
        Ok(Self { outboxes: BTreeMap::new(), events, _acceptor: acceptor })
    }

    /// Waits for a message, or for a connection to close. It is safe to cancel.
    pub async fn next(&mut self) -> Input {
        while let Some(event) = self.events.recv().await {
            match event {
                Event::Opened(connection, outbox) => drop(self.outboxes.insert(connection, outbox)),
                Event::Received(connection, message) => return Input::Received(connection, message),
                Event::Closed(connection) => {
                    self.outboxes.remove(&connection);
                    return Input::Closed(connection);
                }
            }
        }
        std::future::pending().await
    }

    pub fn send(&self, connection: ConnectionId, message: &ToShim) {
        if let Some(outbox) = self.outboxes.get(&connection) {
            let _ = outbox.send(encode_line(message));
        }
    }
}

/// Whether that instance of a shim still holds its lock on the socket's folder, and so lives.
pub fn holds_lock(socket: &Path, instance: u64) -> bool {
    let Some(Ok(folder)) = socket.parent().map(fs::File::open) else { return false };
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    let mut lock = libc::flock { l_type, l_whence, l_start: instance as _, l_len: 1, l_pid: 0 };
    fcntl(&folder, FcntlArg::F_GETLK(&mut lock)).is_ok() && i32::from(lock.l_type) != libc::F_UNLCK
}

async fn accept(listener: UnixListener, events: UnboundedSender<Event>) {
    let mut connections = JoinSet::new();
    for id in (0..).map(ConnectionId) {
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(serve(stream, id, events.clone()))),
            // Most likely out of descriptors, which takes time to pass.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn serve(mut stream: UnixStream, id: ConnectionId, events: UnboundedSender<Event>) {
    let (outbox, mut lines_to_send) = unbounded_channel();
    let _ = events.send(Event::Opened(id, outbox));
    let (reader, mut writer) = stream.split();
    let write = async {
        // After a failed write, go on reading: the shim's last words may still be on their way.
        while let Some(line) = lines_to_send.recv().await {
            let _ = writer.write_all(&line).await;
        }
    };
    let read = async {
        let (mut reader, mut line) = (BufReader::with_capacity(1024, reader), Vec::new());
        while (&mut reader).take(LINE_LIMIT as u64).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
            if let Ok(message) = serde_json::from_slice(&line) {
                let _ = events.send(Event::Received(id, message));
            }
            line.clear();
        }
    };
    tokio::select! {
        () = write => {}
        () = read => {}
    }
    let _ = events.send(Event::Closed(id));
}
