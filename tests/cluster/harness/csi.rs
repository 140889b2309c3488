//! A CSI driver whose volumes attach to one node at a time, as a cloud's disks do. The attach-detach controller and
//! the kubelets are the real ones, so they set the timing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Api, Kind, NODE};
use super::command::{checkout, cluster, workers};
use super::faults::finish;
use super::test::Test;

const ATTACHMENT: Kind = Kind("storage.k8s.io/v1", "VolumeAttachment");

pub struct CsiDriver<'a> {
    test: &'a Test,
    /// Also the name of its StorageClass.
    pub name: String,
    /// Dropping the sender ends the attacher.
    attacher: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl<'a> CsiDriver<'a> {
    /// Starts the driver `LABEL.cadenza.test` on both workers.
    pub fn start(test: &'a Test, label: &str) -> Self {
        let name = format!("{label}.cadenza.test");
        let folder = test.trace.shared(&name);
        fs::create_dir(&folder).unwrap();
        fs::copy(checkout().join("dist/csi-driver"), folder.join("driver")).expect("hack/test builds the driver");
        let on_nodes = format!("{}/shared/{name}", test.trace.volume()["hostPath"]["path"].as_str().unwrap());
        let ((stop, stopped), driver) = (mpsc::channel(), name.clone());
        let attacher = thread::spawn(move || attach(&driver, &folder, &on_nodes, &stopped));
        let driver = Self { test, name, attacher: Some((stop, attacher)) };

        let (version, metadata) = (ATTACHMENT.0, driver.metadata(&driver.name));
        test.apply(&json!({"apiVersion": version, "kind": "CSIDriver", "metadata": metadata, "spec": {"attachRequired": true}}));
        test.apply(
            &json!({"apiVersion": version, "kind": "StorageClass", "metadata": metadata, "provisioner": driver.name}),
        );
        for node in workers() {
            test.wait_until(Kind(version, "CSINode"), &node, "the driver", |it| {
                it["spec"].to_string().contains(&driver.name)
            });
        }
        driver
    }

    fn metadata(&self, name: &str) -> Value {
        json!({"name": name, "labels": {"driver": self.name}})
    }

    /// A volume's handle, which is also the name of its PersistentVolume.
    fn handle(&self, claim: &str) -> String {
        format!("{}-{claim}", self.test.namespace)
    }

    /// Makes an empty disk, and a claim that is bound to it.
    pub fn provision(&self, claim: &str) {
        let handle = self.handle(claim);
        let folder = self.test.trace.shared(&self.name).join(&handle);
        fs::create_dir(&folder).unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
        let source = json!({"driver": self.name, "volumeHandle": handle});
        let spec = json!({"storageClassName": self.name, "accessModes": modes, "capacity": size, "csi": source});
        self.test.apply(
            &json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": self.metadata(&handle), "spec": spec}),
        );
        let spec = json!({"storageClassName": self.name, "accessModes": modes, "resources": {"requests": size}, "volumeName": handle});
        self.test.apply(
            &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": claim}, "spec": spec}),
        );
        self.test.wait_phase(Kind("v1", "PersistentVolumeClaim"), claim, "Bound");
    }

    /// The name by which a Node's status knows a claim's volume.
    pub fn volume_of(&self, claim: &str) -> Value {
        format!("kubernetes.io/csi/{}^{}", self.name, self.handle(claim)).into()
    }

    pub fn is_in_use(&self, claim: &str, node: &str) -> bool {
        let status = &self.test.get(NODE, node)["status"];
        status["volumesInUse"].as_array().is_some_and(|volumes| volumes.contains(&self.volume_of(claim)))
    }

    pub fn is_mounted(&self, claim: &str, node: &str) -> bool {
        let mounts = cluster(&["node-exec", node, "/cadenza-test/bin/busybox", "cat", "/proc/mounts"]);
        mounts.contains(&format!("/kubernetes.io~csi/{}/mount", self.handle(claim)))
    }

    /// The node that a claim's disk was last attached to.
    pub fn attached_to(&self, claim: &str) -> String {
        fs::read_to_string(attachment_file(&self.test.trace.shared(&self.name), &self.handle(claim))).unwrap()
    }
}

fn attachment_file(folder: &Path, handle: &str) -> PathBuf {
    folder.join(handle).with_extension("attached")
}

/// Keeps the program running on each worker, and carries out each attachment.
fn attach(driver: &str, folder: &Path, on_nodes: &str, stopped: &mpsc::Receiver<()>) {
    let start = |node: &String| -> Child {
        let mut command = Command::new(checkout().join("hack/cluster"));
        command.args(["node-exec", node, &format!("{on_nodes}/driver"), driver, node, on_nodes]);
        command.stdin(Stdio::piped()).spawn().unwrap()
    };
    let (api, mut programs) = (Api::in_namespace("default"), workers().map(|node| (start(&node), node)));
    while stopped.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
        for (program, node) in &mut programs {
            if program.try_wait().unwrap().is_some() {
                *program = start(node);
            }
        }
        // The API server may be down.
        let Ok(list) = api.try_get_text("/apis/storage.k8s.io/v1/volumeattachments") else { continue };
        for attachment in serde_json::from_str::<Value>(&list).unwrap()["items"].as_array().unwrap() {
            let text = |pointer| attachment.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            if text("/spec/attacher") == driver && attachment["status"]["attached"] == false {
                let file = attachment_file(folder, text("/spec/source/persistentVolumeName"));
                fs::write(file, text("/spec/nodeName")).unwrap();
                let status = format!("{}/status", text("/metadata/name"));
                let _ = api.try_patch(ATTACHMENT, &status, &json!({"status": {"attached": true}}));
            }
        }
    }
    for (mut program, _) in programs {
        // Waiting closes its input first.
        program.wait().unwrap();
    }
}

impl Drop for CsiDriver<'_> {
    /// A pod cannot go once its driver has, so the namespace's pods go first.
    fn drop(&mut self) {
        let delete = |arguments: &[&str]| finish(self.test.try_kubectl(&[&["delete"], arguments].concat()));
        delete(&["allocationsets,allocations,pods", "--all", "--timeout=3m"]);
        delete(&["pv,storageclass,csidriver", "--selector", &format!("driver={}", self.name), "--wait=false"]);
        if let Some((stop, attacher)) = self.attacher.take() {
            drop(stop);
            finish(attacher.join().map(|()| String::new()).map_err(|_| "the attacher failed".into()));
        }
    }
}
