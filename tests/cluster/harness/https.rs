//! A small HTTPS server that the API server can call.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::command::{host_address, run};
use super::test::Test;

pub struct HttpsServer {
    pub address: SocketAddr,
    /// Its self-signed certificate, in PEM.
    pub certificate: Vec<u8>,
}

impl HttpsServer {
    /// `answer` gets each request's path and query, and its JSON body. It gives JSON, or None to hang up.
    ///
    /// In the place of no body, or of a form, it gets `{"authorization": HEADER, "form": TEXT}`.
    pub fn start(test: &Test, answer: impl Fn(&str, &Value) -> Option<Value> + Send + 'static) -> Self {
        let files = ["key.pem", "certificate.pem"].map(|name| test.trace.shared(name).to_str().unwrap().to_owned());
        let name = format!("subjectAltName=IP:{}", host_address());
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext";
        run("openssl", &[request.split(' ').collect(), vec![&name, "-keyout", &files[0], "-out", &files[1]]].concat());
        let (key, certificate) = (PrivateKeyDer::from_pem_file(&files[0]), CertificateDer::from_pem_file(&files[1]));
        #[expect(deprecated, reason = "it picks the one provider that is compiled in")]
        let tls = rustls::ServerConfig::builder().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![certificate.unwrap()], key.unwrap()).unwrap());
        let listener = TcpListener::bind((host_address(), 0)).unwrap();
        let server = Self { address: listener.local_addr().unwrap(), certificate: std::fs::read(&files[1]).unwrap() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let connection = rustls::ServerConnection::new(tls.clone()).unwrap();
                let _ = serve(rustls::StreamOwned::new(connection, stream), &answer);
            }
        });
        server
    }
}

fn serve(stream: impl Read + Write, answer: &impl Fn(&str, &Value) -> Option<Value>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head = Vec::from_iter((&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let [method, path, _] = Vec::from_iter(head.iter().take(1).flat_map(|line| line.split(' ')))[..] else {
        return Ok(());
    };
    let header = |name: &str| {
        head.iter()
            .filter_map(|line| line.split_once(": "))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    };
    let body = if method == "GET" || header("content-type") == Some("application/x-www-form-urlencoded") {
        let length = header("content-length").map_or(0, |length| length.parse().unwrap());
        json!({"authorization": header("authorization"), "form": io::read_to_string((&mut stream).take(length))?})
    } else {
        serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(&mut stream))?
    };
    let Some(body) = answer(path, &body).map(|body| body.to_string()) else { return Ok(()) };
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close";
    write!(stream.get_mut(), "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.get_mut().flush()
}
