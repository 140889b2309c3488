//! Answers the kubelet's readiness probe, so that the pod's Ready needs no controller.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Bulletin;

pub async fn answer(ready_file: Option<PathBuf>, mut bulletins: watch::Receiver<Bulletin>) {
    // After a crash, the first bulletin has the restored answer.
    let _ = bulletins.changed().await;
    let result = match ready_file {
        Some(path) => keep_file(path, bulletins).await,
        None => serve(bulletins).await,
    };
    if let Err(error) = result {
        tracing::error!("cannot answer the readiness probe: {error}");
    }
}

/// For a pod on the host's network, where a port could be another pod's.
async fn keep_file(path: PathBuf, mut bulletins: watch::Receiver<Bulletin>) -> io::Result<()> {
    loop {
        match bulletins.borrow_and_update().report.ready {
            true if !path.exists() => std::fs::write(&path, "")?,
            false if path.exists() => std::fs::remove_file(&path)?,
            _ => {}
        }
        if bulletins.changed().await.is_err() {
            return Ok(());
        }
    }
}

async fn serve(bulletins: watch::Receiver<Bulletin>) -> io::Result<()> {
    let listener = std::net::TcpListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(timeout(Duration::from_secs(5), reply(stream, bulletins.clone())))),
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Every request gets the same answer, so none needs parsing.
async fn reply(mut stream: TcpStream, bulletins: watch::Receiver<Bulletin>) -> io::Result<()> {
    let mut request = [0; 1024];
    if stream.read(&mut request).await? > 0 {
        let status = if bulletins.borrow().report.ready { "200 OK" } else { "503 Service Unavailable" };
        stream
            .write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").as_bytes())
            .await?;
    }
    Ok(())
}
