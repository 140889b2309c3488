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
use tokio::net::{UnixListener, UnixStream};

const BUSYBOX: &str = "/cadenza-test/bin/busybox";

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

struct Driver {
    name: String,
    node: String,
    folder: PathBuf,
    socket: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [name, node, folder] = <[String; 3]>::try_from(arguments).expect("usage: csi-driver DRIVER NODE FOLDER");
    let socket = format!("/var/lib/kubelet/plugins_registry/{name}.sock");
    let _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket)?;
    let driver = Arc::new(Driver { name, node, folder: folder.into(), socket });
    let mut input_closed = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink()));
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(tokio::spawn(serve(driver.clone(), accepted?.0))),
            _ = &mut input_closed => return Ok(fs::remove_file(&driver.socket)?),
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

/// One gRPC call. A message follows a flag byte and four of length.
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
            stream.send_data([&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into(), false)?;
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
            "GetInfo" => return Ok(encode(&["CSIPlugin", &self.name, &self.socket, "1.0.0"])),
            "NodeGetInfo" => return Ok(encode(&[&self.node])),
            "NotifyRegistrationStatus" | "NodeGetCapabilities" => {}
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
