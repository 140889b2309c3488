//! The supervisor's end of the socket: one connection for each shim.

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

use crate::protocol::{FromShim, LINE_LIMIT, Order, ProbeResult, ShimState, ToShim, encode_line};

pub enum News {
    State(usize, ShimState),
    Probe(u64, ProbeResult),
    Died(usize),
}

/// Sends lines to one connection, and tells it from any other.
type Outbox = UnboundedSender<Vec<u8>>;
/// None says that the connection has closed.
type Heard = (Outbox, Option<FromShim>);

pub struct Shims {
    /// By task.
    connected: Vec<Option<Shim>>,
    /// By task, the latest instance that has spoken. They count up.
    latest: Vec<u64>,
    heard: UnboundedReceiver<Heard>,
    /// Dropping it closes every connection.
    _acceptor: JoinSet<()>,
}

#[derive(Clone)]
struct Shim {
    outbox: Outbox,
    last_order: Option<Order>,
}

impl Shims {
    pub fn listen(path: &Path, tasks: usize) -> io::Result<Self> {
        let _ = fs::remove_file(path);
        let listener = UnixListener::bind(path)?;
        // Each task may run as a different user.
        fs::set_permissions(path, fs::Permissions::from_mode(0o666))?;
        let (tell, heard) = unbounded_channel();
        let mut acceptor = JoinSet::new();
        acceptor.spawn(accept(listener, tell));
        Ok(Self { connected: vec![None; tasks], latest: vec![0; tasks], heard, _acceptor: acceptor })
    }

    /// Safe to cancel.
    pub async fn next(&mut self, task_index: impl Fn(&str) -> Option<usize>) -> News {
        while let Some((outbox, message)) = self.heard.recv().await {
            let is_sender = |shim: &Option<Shim>| shim.as_ref().is_some_and(|shim| shim.outbox.same_channel(&outbox));
            match message {
                Some(FromShim::State(state)) => {
                    let Some(index) = task_index(&state.task) else { continue };
                    // Connections are read in no set order, so a dead shim's words may follow its successor's.
                    if state.instance < self.latest[index] {
                        continue;
                    }
                    self.latest[index] = state.instance;
                    if !is_sender(&self.connected[index]) {
                        self.connected[index] = Some(Shim { outbox, last_order: None });
                    }
                    return News::State(index, state);
                }
                Some(FromShim::Probe { id, result }) => return News::Probe(id, result),
                None => {
                    let Some(index) = self.connected.iter().position(is_sender) else { continue };
                    self.connected[index] = None;
                    return News::Died(index);
                }
            }
        }
        std::future::pending().await
    }

    /// Sends each connected shim its order, if that has changed.
    pub fn send_orders(&mut self, order_for: impl Fn(usize) -> Order) {
        for (index, shim) in self.connected.iter_mut().enumerate() {
            let Some(shim) = shim else { continue };
            let order = order_for(index);
            if shim.last_order.as_ref() != Some(&order) {
                let _ = shim.outbox.send(encode_line(&ToShim::Order(Box::new(order.clone()))));
                shim.last_order = Some(order);
            }
        }
    }

    pub fn send(&mut self, task: usize, message: &ToShim) {
        if let Some(shim) = &self.connected[task] {
            let _ = shim.outbox.send(encode_line(message));
        }
    }
}

/// Whether that instance of a shim still holds its lock on the socket's folder.
pub fn lives(socket: &Path, instance: u64) -> bool {
    let Some(Ok(folder)) = socket.parent().map(fs::File::open) else { return false };
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    let mut lock = libc::flock { l_type, l_whence, l_start: instance as _, l_len: 1, l_pid: 0 };
    fcntl(&folder, FcntlArg::F_GETLK(&mut lock)).is_ok() && i32::from(lock.l_type) != libc::F_UNLCK
}

async fn accept(listener: UnixListener, tell: UnboundedSender<Heard>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(converse(stream, tell.clone()))),
            // Most likely out of descriptors, which takes time to pass.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn converse(mut stream: UnixStream, tell: UnboundedSender<Heard>) {
    let (outbox, mut lines_to_send) = unbounded_channel::<Vec<u8>>();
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
                let _ = tell.send((outbox.clone(), Some(message)));
            }
            line.clear();
        }
    };
    tokio::select! {
        () = write => {}
        () = read => {}
    }
    let _ = tell.send((outbox, None));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(instance: u64, run: u32) -> Vec<u8> {
        encode_line(&FromShim::State(ShimState { instance, run, ..ShimState::default() }))
    }

    #[tokio::test]
    async fn a_dead_shim_that_is_heard_late_does_not_displace_its_successor() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let mut shims = Shims::listen(&path, 1).unwrap();
        let (mut old, mut new) = (UnixStream::connect(&path).await.unwrap(), UnixStream::connect(&path).await.unwrap());
        new.write_all(&state(2, 0)).await.unwrap();
        assert!(matches!(shims.next(|_| Some(0)).await, News::State(0, ShimState { instance: 2, .. })));
        old.write_all(&state(1, 1)).await.unwrap();
        old.shutdown().await.unwrap();
        // The supervisor hangs up once it has read everything.
        old.read_to_end(&mut Vec::new()).await.unwrap();
        new.write_all(&state(2, 1)).await.unwrap();
        assert!(matches!(shims.next(|_| Some(0)).await, News::State(0, ShimState { instance: 2, run: 1, .. })));
    }
}
