//! A real registry, which tests fill by writing its files.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub const USER: &str = "robot";
pub const PASSWORD: &str = "sesame";
const PASSWORD_BCRYPT: &str = "$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW";

pub struct Registry {
    pub address: String,
    process: Child,
    home: TempDir,
}

/// The `auth` settings that let in only `USER`.
pub fn password_auth(home: &Path) -> Value {
    fs::write(home.join("users"), format!("{USER}:{PASSWORD_BCRYPT}\n")).unwrap();
    json!({"htpasswd": {"realm": "test", "path": home.join("users")}})
}

impl Registry {
    /// `tls` is a certificate and its key.
    pub fn serve(home: TempDir, host: &str, tls: Option<[&Path; 2]>, auth: Option<Value>) -> Self {
        let dir = home.path();
        let mut config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": dir}},
            "http": {"addr": format!("{host}:0")},
        });
        if let Some([certificate, key]) = tls {
            config["http"]["tls"] = json!({"certificate": certificate, "key": key});
        }
        if let Some(auth) = auth {
            config["auth"] = auth;
        }
        fs::write(dir.join("config.yml"), config.to_string()).unwrap();
        let log = File::create(dir.join("log")).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(dir.join("config.yml")).stdout(log.try_clone().unwrap()).stderr(log);
        let process = command.spawn().expect("the tests need docker-registry: run them through hack/with-tools");
        let mut registry = Self { address: String::new(), process, home };
        let log = registry.log_with("listening on ");
        registry.address = log.split_once("listening on ").unwrap().1.split(['"', ',']).next().unwrap().to_owned();
        registry
    }

    /// The registry's log, once `text` is in it.
    pub fn log_with(&self, text: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let log = fs::read_to_string(self.home.path().join("log")).unwrap();
            if log.contains(text) {
                return log;
            }
            assert!(Instant::now() < deadline, "no {text:?} in {log}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Gives its descriptor. `kind` ends an OCI media type, as in `config.v1+json`.
    pub fn store(&self, repository: &str, kind: &str, content: &[u8]) -> Value {
        let hex = format!("{:x}", Sha256::digest(content));
        let digest = format!("sha256:{hex}");
        self.write(&format!("blobs/sha256/{}/{hex}/data", &hex[..2]), content);
        for shelf in ["_layers", "_manifests/revisions"] {
            self.write(&format!("repositories/{repository}/{shelf}/sha256/{hex}/link"), digest.as_bytes());
        }
        json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest, "size": content.len()})
    }

    /// Stores an image for a platform such as `linux/amd64`, whose configuration has `process`.
    pub fn layered_image(&self, repository: &str, platform: &str, process: Value, layers: &[Value]) -> Value {
        let (os, architecture) = platform.split_once('/').unwrap();
        let rootfs = json!({"type": "layers", "diff_ids": Vec::from_iter(layers.iter().map(|layer| &layer["digest"]))});
        let config = json!({"os": os, "architecture": architecture, "config": process, "rootfs": rootfs});
        let config = self.store(repository, "config.v1+json", config.to_string().as_bytes());
        let mut image = self.document(repository, "manifest.v1+json", json!({"config": config, "layers": layers}));
        image["platform"] = json!({"os": os, "architecture": architecture});
        image
    }

    pub fn index(&self, repository: &str, images: &[Value]) -> Value {
        self.document(repository, "index.v1+json", json!({"manifests": images}))
    }

    /// Points `repository:1` at a descriptor, and returns that image's whole name.
    pub fn tag(&self, repository: &str, descriptor: &Value) -> String {
        let link = format!("repositories/{repository}/_manifests/tags/1/current/link");
        self.write(&link, descriptor["digest"].as_str().unwrap().as_bytes());
        format!("{}/{repository}:1", self.address)
    }

    fn document(&self, repository: &str, kind: &str, mut fields: Value) -> Value {
        fields["schemaVersion"] = json!(2);
        fields["mediaType"] = json!(format!("application/vnd.oci.image.{kind}"));
        self.store(repository, kind, fields.to_string().as_bytes())
    }

    fn write(&self, path: &str, content: &[u8]) {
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
