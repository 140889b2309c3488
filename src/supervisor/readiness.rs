//! Answers the kubelet's readiness probe, so that the pod's Ready needs no controller.
//!
//! The probe is HTTP, on a listener that the keeper lends. On the host's network it looks for a file instead.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// The probe's period. Until the pod is first ready, a probe is kept waiting this long, so one is always there to hear.
const HOLD: Duration = Duration::from_secs(1);

pub async fn answer(ready_file: Option<PathBuf>, mut ready: watch::Receiver<bool>) {
    // After a crash, the first report has the restored answer.
    let _ = ready.changed().await;
    let result = match ready_file {
        Some(path) => keep_file(path, ready).await,
        None => serve(ready).await,
    };
    if let Err(error) = result {
        tracing::error!("cannot answer the readiness probe: {error}");
    }
}

/// Keeps a file in being while the pod is ready. On the host's network, a port could be another pod's.
async fn keep_file(path: PathBuf, mut ready: watch::Receiver<bool>) -> io::Result<()> {
    loop {
        match (*ready.borrow_and_update(), path.exists()) {
            (true, false) => std::fs::write(&path, "")?,
            (false, true) => std::fs::remove_file(&path)?,
            _ => {}
        }
        if ready.changed().await.is_err() {
            return Ok(());
        }
    }
}

async fn serve(ready: watch::Receiver<bool>) -> io::Result<()> {
    let listener = std::net::TcpListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let (mut first_ready, mut hold) = (ready.clone(), HOLD);
    loop {
        let accepted = tokio::select! {
            biased;
            _ = first_ready.wait_for(|is_ready| *is_ready), if !hold.is_zero() => {
                hold = Duration::ZERO;
                continue;
            }
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, _)) => drop(tokio::spawn(timeout(Duration::from_secs(5), reply(stream, ready.clone(), hold)))),
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Answers one request. Every request gets the same answer, so none needs parsing. A no waits `hold` for a yes.
async fn reply(mut stream: TcpStream, mut ready: watch::Receiver<bool>, hold: Duration) -> io::Result<()> {
    let mut request = [0; 1024];
    if stream.read(&mut request).await? > 0 {
        drop(timeout(hold, ready.wait_for(|is_ready| *is_ready)).await);
        let status = if *ready.borrow() { "200 OK" } else { "503 Service Unavailable" };
        stream
            .write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").as_bytes())
            .await?;
    }
    Ok(())
}
