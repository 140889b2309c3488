//! A group's volumes, which become claims.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::group::{Group, Output};
use super::names::dns_label;
use crate::convert::stanza::Stanza;

const EMPTY: &str = "is an empty claim of 1Gi; set its size and class, and move the data, or bind it to the old volume";

/// Each volume's name here and whether it is read-only, by its label.
pub struct Volumes(BTreeMap<String, (String, bool)>);

impl Volumes {
    pub fn of(group: &Group, output: &mut Output) -> Self {
        let mut stanzas = group.stanza.blocks("volume");
        stanzas.sort_by_key(|volume| &volume.label);
        let read = |volume: &Stanza| (volume.label.clone(), (claim(group, volume, output), volume.is_on("read_only")));
        Self(stanzas.into_iter().map(read).collect())
    }

    pub fn get(&self, label: &str) -> Option<&(String, bool)> {
        self.0.get(label)
    }
}

fn claim(group: &Group, volume: &Stanza, output: &mut Output) -> String {
    volume.skip(&["type"]);
    if volume.text("attachment_mode").is_some_and(|mode| mode != "file-system") {
        output.notes.todo(volume, "attachment_mode", "is left out; see volumeMode: Block, and volumeDevices");
    }
    let access = match volume.text("access_mode").as_deref() {
        Some("multi-node-reader-only") => "ReadOnlyMany",
        Some("multi-node-single-writer" | "multi-node-multi-writer") => "ReadWriteMany",
        _ => "ReadWriteOnce",
    };
    let source = volume.text("source").unwrap_or(volume.label.clone());
    output.notes.todo(volume, "", EMPTY);
    let (is_per_replica, name) = (volume.is_on("per_alloc") | volume.is_on("sticky"), dns_label(&volume.label, 40));
    match group.index {
        None if is_per_replica => {
            output.claim_templates.push(json!({"metadata": {"name": name}, "spec": claim_spec(access)}));
            name
        }
        Some(index) if is_per_replica => add_claim(group, &name, &format!("{source}-{index}"), access, volume, output),
        _ => add_claim(group, &name, &source, access, volume, output),
    }
}

/// Gives the pod a claim in the place of one of Docker's volumes, and returns the volume's name.
pub fn named_volume(group: &Group, name: &str, stanza: &Stanza, output: &mut Output) -> String {
    output.notes.todo(stanza, "", format!("Docker's volume {name} {EMPTY}"));
    add_claim(group, name, name, "ReadWriteOnce", stanza, output)
}

fn add_claim(group: &Group, volume: &str, claim: &str, access: &str, stanza: &Stanza, output: &mut Output) -> String {
    let claim = dns_label(claim, 63);
    let (metadata, spec) = (group.metadata(&claim), claim_spec(access));
    output
        .add(stanza, json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}));
    output.volume(volume, json!({"persistentVolumeClaim": {"claimName": claim}}))
}

fn claim_spec(access: &str) -> Value {
    json!({"accessModes": [access], "resources": {"requests": {"storage": "1Gi"}}})
}
