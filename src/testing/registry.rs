//! A real registry on loopback, images to put in it, and a token service for it.

#[path = "../../tests/common/registry.rs"]
mod server;

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

pub use self::server::{PASSWORD, Registry, USER};
use crate::base::net::certificates;
use crate::testing::net::{Identity, header_of, response, serve_http, target_of};

pub fn secret(kind: &str, key: &str, content: &Value) -> Secret {
    serde_json::from_value(json!({"type": kind, "data": {key: BASE64_STANDARD.encode(content.to_string())}})).unwrap()
}

pub fn pull_secret(registry: &str, password: &str) -> Value {
    let config = json!({"auths": {registry: {"username": USER, "password": password}}});
    json!(secret("kubernetes.io/dockerconfigjson", ".dockerconfigjson", &config))
}

pub enum Access {
    Anonymous,
    Password,
    /// Through a token service, which knows `USER` and lets anyone pull `public`.
    Token,
}

impl Registry {
    pub async fn start(access: Access, identity: Option<&Identity>) -> Self {
        let home = tempfile::tempdir().unwrap();
        let auth = match access {
            Access::Anonymous => None,
            Access::Password => Some(server::password_auth(home.path())),
            Access::Token => Some(json!({"token": token_service(home.path()).await})),
        };
        let tls = identity.map(|identity| ["server.crt", "server.key"].map(|name| identity.file(name)));
        Self::serve(home, "127.0.0.1", tls.as_ref().map(|[certificate, key]| [&**certificate, &**key]), auth)
    }

    /// Stores an image with no layers, and returns its descriptor.
    pub fn image(&self, repository: &str, platform: &str, process: Value) -> Value {
        self.layered_image(repository, platform, process, &[])
    }

    /// Stores and tags an image for amd64 that runs `program`.
    pub fn simple(&self, repository: &str, program: &str) -> String {
        self.tag(repository, &self.image(repository, "linux/amd64", json!({"Cmd": [program]})))
    }
}

/// Starts the service, and returns the registry's settings for it.
async fn token_service(dir: &Path) -> Value {
    openssl(dir, "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=issuer -keyout issuer.key -out issuer.crt");
    let [public, private] =
        ["public", "private"].map(|repository| json!({"token": token(dir, repository)}).to_string());
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));
    let port = serve_http(None, move |request| match (target_of(request), header_of(request, "Authorization")) {
        (_, Some(other)) if other != login => response(401, &[], ""),
        ("/token?service=the%20registry&scope=repository%3Aprivate%3Apull", Some(_)) => response(200, &[], &private),
        _ => response(200, &[], &public),
    });
    let realm = format!("http://127.0.0.1:{}/token", port.await);
    json!({"realm": realm, "service": "the registry", "issuer": "issuer", "rootcertbundle": dir.join("issuer.crt")})
}

fn token(dir: &Path, repository: &str) -> String {
    let issuer = BASE64_STANDARD.encode(&certificates(&fs::read(dir.join("issuer.crt")).unwrap())[0]);
    let access = json!([{"type": "repository", "name": repository, "actions": ["pull"]}]);
    let claims = json!({"iss": "issuer", "aud": "the registry", "exp": u32::MAX, "access": access});
    let parts = [json!({"typ": "JWT", "alg": "RS256", "x5c": [issuer]}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    fs::write(dir.join("signed"), &signed).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(openssl(dir, "dgst -sha256 -sign issuer.key signed")))
}

fn openssl(dir: &Path, arguments: &str) -> Vec<u8> {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
