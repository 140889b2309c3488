//! Servers on loopback, and certificates for them.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};

use crate::base::net::{Stream, certificates};

pub const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// A port that refuses connections, and that no other test can take meanwhile.
pub struct ClosedPort(TcpSocket);

impl ClosedPort {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(SocketAddr::new(LOOPBACK, 0)).unwrap();
        Self(socket)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }
}

/// Hands each connection to `handle` until the test's runtime ends, and returns the port.
pub async fn serve<F>(identity: Option<&Identity>, handle: impl Fn(Stream) -> F + Send + Sync + 'static) -> u16
where
    F: Future<Output = ()> + Send,
{
    let listener = TcpListener::bind((LOOPBACK, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let (acceptor, handle) = (identity.map(Identity::acceptor), Arc::new(handle));
    tokio::spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            let (acceptor, handle) = (acceptor.clone(), handle.clone());
            tokio::spawn(async move {
                let stream: Stream = match acceptor {
                    None => Box::new(stream),
                    Some(acceptor) => match acceptor.accept(stream).await {
                        Ok(stream) => Box::new(stream),
                        Err(_) => return,
                    },
                };
                handle(stream).await;
            });
        }
    });
    port
}

/// Answers each request, which `answer` gets as text, with the bytes that it returns.
pub async fn serve_http(identity: Option<&Identity>, answer: impl Fn(&str) -> Vec<u8> + Send + Sync + 'static) -> u16 {
    let answer = Arc::new(answer);
    serve(identity, move |mut stream| {
        let answer = answer.clone();
        async move {
            if let Some(request) = read_request(&mut stream).await {
                _ = stream.write_all(&answer(&request)).await;
                _ = stream.shutdown().await;
            }
        }
    })
    .await
}

pub async fn read_request(stream: &mut Stream) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.ok()?.into());
    }
    let mut body = vec![0; header_of(&head, "Content-Length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    Some(head + &String::from_utf8_lossy(&body))
}

pub fn header_of<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    request.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

pub fn target_of(request: &str) -> &str {
    request.split(' ').nth(1).unwrap()
}

pub fn response(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

/// A server's key and certificate, and the CA that vouches for them, as files made by `openssl`.
pub struct Identity(tempfile::TempDir);

impl Identity {
    /// `name` is a DNS name or an IP address.
    pub fn signed(name: &str) -> Self {
        let identity = Self(tempfile::tempdir().unwrap());
        identity.issue("ca", "ca.test", "");
        identity.issue("server", name, "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE");
        identity
    }

    pub fn self_signed(name: &str) -> Self {
        let identity = Self(tempfile::tempdir().unwrap());
        identity.issue("server", name, "");
        std::fs::copy(identity.file("server.crt"), identity.file("ca.crt")).unwrap();
        identity
    }

    /// One of `ca.crt`, `server.crt` and `server.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn ca(&self) -> String {
        std::fs::read_to_string(self.file("ca.crt")).unwrap()
    }

    fn issue(&self, file: &str, name: &str, signer: &str) {
        let kind = if name.parse::<IpAddr>().is_ok() { "IP" } else { "DNS" };
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout {file}.key -out {file}.crt \
             -subj /CN={name} -addext subjectAltName={kind}:{name} {signer}"
        );
        let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(&self.0).output();
        let output = output.expect("the tests need openssl");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn acceptor(&self) -> tokio_rustls::TlsAcceptor {
        let chain = certificates(&std::fs::read(self.file("server.crt")).unwrap());
        let key = PrivateKeyDer::from_pem_file(self.file("server.key")).unwrap();
        #[expect(deprecated, reason = "ring is the only provider, so there is none to choose")]
        let builder = rustls::ServerConfig::builder().with_no_client_auth();
        Arc::new(builder.with_single_cert(chain, key).unwrap()).into()
    }
}
