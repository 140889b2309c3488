//! A real registry on loopback, images to put in it, and a token service for it.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::reference::Digest;
use crate::net::certificates;
use crate::net::testing::{Identity, header_of, response, serve_http, target_of};

pub const USER: &str = "robot";
pub const PASSWORD: &str = "sesame";
const PASSWORD_BCRYPT: &str = "$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW";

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

pub struct Registry {
    pub address: String,
    process: Child,
    home: TempDir,
}

impl Registry {
    pub async fn start(access: Access, identity: Option<&Identity>) -> Self {
        let home = tempfile::tempdir().unwrap();
        let dir = home.path();
        let mut config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": dir}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if let Some(identity) = identity {
            config["http"]["tls"] =
                json!({"certificate": identity.file("server.crt"), "key": identity.file("server.key")});
        }
        match access {
            Access::Anonymous => {}
            Access::Password => {
                fs::write(dir.join("users"), format!("{USER}:{PASSWORD_BCRYPT}\n")).unwrap();
                config["auth"] = json!({"htpasswd": {"realm": "test", "path": dir.join("users")}});
            }
            Access::Token => config["auth"] = json!({"token": token_service(dir).await}),
        }
        fs::write(dir.join("config.yml"), config.to_string()).unwrap();
        let log = File::create(dir.join("log")).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(dir.join("config.yml")).stdout(log.try_clone().unwrap()).stderr(log);
        let process = command.spawn().expect("the tests need docker-registry: run them through hack/with-tools");
        let mut registry = Self { address: String::new(), process, home };
        let log = registry.log_with("listening on ").await;
        registry.address = log.split_once("listening on ").unwrap().1.split(['"', ',']).next().unwrap().to_owned();
        registry
    }

    /// The registry's log, once `text` is in it.
    pub async fn log_with(&self, text: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let log = fs::read_to_string(self.home.path().join("log")).unwrap();
            if log.contains(text) {
                return log;
            }
            assert!(Instant::now() < deadline, "no {text:?} in {log}");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Stores an image whose configuration has `process`, and returns its descriptor.
    pub fn image(&self, repository: &str, platform: &str, process: Value) -> Value {
        let (os, architecture) = platform.split_once('/').unwrap();
        let config = json!({"os": os, "architecture": architecture, "config": process});
        let config = self.store(repository, "_layers", "application/vnd.oci.image.config.v1+json", &config);
        let mut image = self.manifest(repository, "manifest", json!({"config": config, "layers": []}));
        image["platform"] = json!({"os": os, "architecture": architecture});
        image
    }

    pub fn index(&self, repository: &str, images: &[Value]) -> Value {
        self.manifest(repository, "index", json!({"manifests": images}))
    }

    /// Points `repository:1` at a descriptor, and returns that image's whole name.
    pub fn tag(&self, repository: &str, descriptor: &Value) -> String {
        let link = format!("repositories/{repository}/_manifests/tags/1/current/link");
        self.write(&link, descriptor["digest"].as_str().unwrap());
        format!("{}/{repository}:1", self.address)
    }

    /// Stores and tags an image for amd64 that runs `program`.
    pub fn simple(&self, repository: &str, program: &str) -> String {
        self.tag(repository, &self.image(repository, "linux/amd64", json!({"Cmd": [program]})))
    }

    fn manifest(&self, repository: &str, kind: &str, mut manifest: Value) -> Value {
        let media_type = format!("application/vnd.oci.image.{kind}.v1+json");
        manifest["schemaVersion"] = json!(2);
        manifest["mediaType"] = json!(media_type);
        self.store(repository, "_manifests/revisions", &media_type, &manifest)
    }

    fn store(&self, repository: &str, shelf: &str, media_type: &str, content: &Value) -> Value {
        let content = content.to_string();
        let digest = Digest::of(content.as_bytes()).to_string();
        let hex = digest.strip_prefix("sha256:").unwrap();
        self.write(&format!("blobs/sha256/{}/{hex}/data", &hex[..2]), &content);
        self.write(&format!("repositories/{repository}/{shelf}/sha256/{hex}/link"), &digest);
        json!({"mediaType": media_type, "digest": digest, "size": content.len()})
    }

    fn write(&self, path: &str, content: &str) {
        let path = self.home.path().join("docker/registry/v2").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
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
