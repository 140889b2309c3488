//! The kubelet's side of a CSI driver whose volumes are folders. The tests' harness plays its attacher.
//!
//! `csi-driver DRIVER NODE FOLDER` runs inside that node until its input closes. The volume HANDLE is FOLDER/HANDLE, and
//! it is mounted only while the file FOLDER/HANDLE.attached names this node.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, Request, Response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

const BUSYBOX: &str = "/cadenza-test/bin/busybox";

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

struct Driver {
    node: String,
    folder: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [name, node, folder] = <[String; 3]>::try_from(arguments).expect("usage: csi-driver DRIVER NODE FOLDER");
    let sockets = ["plugins", "plugins_registry"].map(|folder| format!("/var/lib/kubelet/{folder}/{name}.sock"));
    sockets.iter().for_each(|socket| drop(fs::remove_file(socket)));
    let (calls, registrations) = (UnixListener::bind(&sockets[0])?, UnixListener::bind(&sockets[1])?);
    let info = framed(&encode(&["CSIPlugin", &name, &sockets[0], "1.0.0"]));
    let driver = Arc::new(Driver { node, folder: folder.into() });
    let mut input_closed = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink()));
    loop {
        tokio::select! {
            accepted = calls.accept() => drop(tokio::spawn(serve(driver.clone(), accepted?.0))),
            accepted = registrations.accept() => drop(tokio::spawn(register(info.clone(), accepted?.0))),
            _ = &mut input_closed => return Ok(sockets.iter().try_for_each(fs::remove_file)?),
        }
    }
}

/// Answers every call with `info`, which suits both GetInfo and NotifyRegistrationStatus.
///
/// Here the kubelet gives the socket's path as its `:authority`, which h2 refuses. So this reads no header at all.
async fn register(info: Bytes, mut stream: UnixStream) -> Outcome<()> {
    const DATA: u8 = 0;
    const HEADERS: u8 = 1;
    const SETTINGS: u8 = 4;
    let frame = |kind: u8, flags: u8, id: &[u8], payload: &[u8]| {
        [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], id, payload].concat()
    };
    let (mut preface, mut head) = ([0; 24], [0; 9]);
    stream.read_exact(&mut preface).await?;
    stream.write_all(&frame(SETTINGS, 0, &[0; 4], &[])).await?;
    loop {
        stream.read_exact(&mut head).await?;
        stream.read_exact(&mut vec![0; usize::from(u16::from_be_bytes([head[1], head[2]]))]).await?;
        // The flags are 1 for an acknowledgement or a stream's end, and 4 for the end of its headers.
        let (kind, flags, id) = (head[3], head[4], &head[5..]);
        if (kind, flags) == (SETTINGS, 0) {
            stream.write_all(&frame(SETTINGS, 1, id, &[])).await?;
        } else if (kind, flags) == (DATA, 1) {
            stream.write_all(&frame(HEADERS, 4, id, b"\x88\x00\x0ccontent-type\x10application/grpc")).await?;
            stream.write_all(&frame(DATA, 0, id, &info)).await?;
            stream.write_all(&frame(HEADERS, 4 | 1, id, b"\x00\x0bgrpc-status\x010")).await?;
        }
    }
}

async fn serve(driver: Arc<Driver>, stream: UnixStream) -> Outcome<()> {
    let mut connection = h2::server::handshake(stream).await?;
    while let Some(call) = connection.accept().await {
        let (request, respond) = call?;
        tokio::spawn(answer(driver.clone(), request, respond));
    }
    Ok(())
}

/// One gRPC call.
async fn answer(
    driver: Arc<Driver>,
    mut request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
) -> Outcome<()> {
    let mut body = Vec::new();
    while let Some(chunk) = request.body_mut().data().await {
        body.extend(chunk?);
    }
    let method = request.uri().path().rsplit('/').next().unwrap_or_default();
    let head = Response::builder().header("content-type", "application/grpc").body(())?;
    let (mut stream, mut trailers) = (respond.send_response(head, false)?, HeaderMap::new());
    match driver.call(method, &decode(&body[5..])) {
        Ok(message) => {
            stream.send_data(framed(&message), false)?;
            trailers.insert("grpc-status", 0.into());
        }
        Err(error) => {
            trailers.insert("grpc-status", 13.into());
            trailers.insert("grpc-message", error.to_string().parse()?);
        }
    }
    Ok(stream.send_trailers(trailers)?)
}

impl Driver {
    fn call(&self, method: &str, fields: &BTreeMap<u64, String>) -> Outcome<Vec<u8>> {
        match method {
            "NodeGetInfo" => return Ok(encode(&[&self.node])),
            "NodeGetCapabilities" => {}
            "NodePublishVolume" => {
                let (source, target) = (self.folder.join(&fields[&1]), &fields[&4]);
                if fs::read_to_string(source.with_extension("attached"))? != self.node {
                    return Err("the volume is not attached to this node".into());
                }
                fs::create_dir_all(target)?;
                if !Command::new(BUSYBOX).args(["mount", "--bind"]).arg(source).arg(target).status()?.success() {
                    return Err("mount failed".into());
                }
            }
            "NodeUnpublishVolume" => {
                Command::new(BUSYBOX).args(["umount", &fields[&2]]).status()?;
                if fs::exists(&fields[&2])? {
                    fs::remove_dir(&fields[&2])?;
                }
            }
            _ => return Err(format!("there is no method {method}").into()),
        }
        Ok(Vec::new())
    }
}

/// A message as gRPC sends it, after a flag byte and four of length.
fn framed(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

/// A protobuf message whose fields 1, 2 and so on are these texts, each of under 128 bytes.
fn encode(texts: &[&str]) -> Vec<u8> {
    let field = |(number, text): (u8, &&str)| [&[number << 3 | 2, text.len() as u8], text.as_bytes()].concat();
    (1..).zip(texts).flat_map(field).collect()
}

/// The texts in a protobuf message, by field number.
fn decode(message: &[u8]) -> BTreeMap<u64, String> {
    let (mut bytes, mut fields) = (message.iter().copied(), BTreeMap::new());
    while let (Some(tag), Some(number)) = (varint(&mut bytes), varint(&mut bytes)) {
        if tag & 7 == 2 {
            let text = Vec::from_iter(bytes.by_ref().take(number as usize));
            fields.insert(tag >> 3, String::from_utf8_lossy(&text).into_owned());
        }
    }
    fields
}

fn varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u64> {
    let byte = u64::from(bytes.next()?);
    Some(if byte < 128 { byte } else { byte & 127 | varint(bytes)? << 7 })
}
