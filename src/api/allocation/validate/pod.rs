//! The rules for `pod`, and for what a task's container takes from it.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Container;

use super::duplicates::refuse_duplicates;
use crate::api::allocation::messages;
use crate::api::allocation::spec::PodFields;
use crate::api::schema::problems::{Problems, field_path, shown};
use crate::api::schema::syntax;
use crate::api::{MOUNT_PATH, RESERVED_VARIABLES, SUPERVISOR_CONTAINER};

const WORD: &str = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

pub fn check(pod: &PodFields, root: &str, problems: &mut Problems) {
    for (list, entries) in [("labels", &pod.labels), ("annotations", &pod.annotations)] {
        let is_label = list == "labels";
        for (key, value) in entries {
            let field = field_path(&format!("{root}.pod.{list}"), key);
            if key.starts_with("cadenza.dev/") {
                problems.refuse(field, messages::RESERVED_KEY);
            } else if !syntax::is_label_key(&if is_label { key.clone() } else { key.to_lowercase() }) {
                problems.refuse(field, format!("is not a valid key; use {WORD}, perhaps after a prefix and a /"));
            } else if is_label && !syntax::is_label_value(value) {
                problems.refuse(field, format!("is not a label's value; use {WORD}"));
            }
        }
    }
    let volumes = || pod.spec.volumes.iter().flatten().map(|volume| &*volume.name);
    for (index, name) in volumes().enumerate() {
        let field = format!("{root}.pod.volumes[{index}].name");
        if name.strip_prefix(SUPERVISOR_CONTAINER).is_some_and(|rest| rest.starts_with('-')) {
            problems.refuse(field, messages::RESERVED_VOLUME);
        } else if !syntax::is_dns_label(name) {
            problems.refuse(field, messages::DNS_LABEL);
        }
    }
    refuse_duplicates(volumes(), &format!("{root}.pod.volumes"), problems);
}

pub fn check_container(container: &Container, pod: &PodFields, root: &str, path: &str, problems: &mut Problems) {
    if container.name == SUPERVISOR_CONTAINER {
        problems.refuse(format!("{path}.name"), messages::RESERVED_TASK);
    } else if !syntax::is_dns_label(&container.name) {
        problems.refuse(format!("{path}.name"), messages::DNS_LABEL);
    }
    if container.image.as_deref().is_none_or(str::is_empty) {
        problems.refuse(format!("{path}.image"), messages::NO_IMAGE);
    }
    for (index, variable) in container.env.iter().flatten().enumerate() {
        let field = format!("{path}.env[{index}].name");
        let name = variable.name.as_str();
        if RESERVED_VARIABLES.contains(&name) {
            problems.refuse(field, messages::RESERVED_VARIABLE);
        } else if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=') {
            problems.refuse(field, "is not a variable's name; use printable ASCII other than '='");
        }
    }
    for (index, port) in container.ports.iter().flatten().enumerate() {
        if !(1..=65535).contains(&port.container_port) {
            problems.refuse(format!("{path}.ports[{index}].containerPort"), "must be a number from 1 to 65535");
        }
    }
    let volumes = BTreeSet::from_iter(pod.spec.volumes.iter().flatten().map(|volume| &volume.name));
    for (index, mount) in container.volume_mounts.iter().flatten().enumerate() {
        if top_folder(&mount.mount_path) == top_folder(MOUNT_PATH) {
            problems.refuse(format!("{path}.volumeMounts[{index}].mountPath"), messages::RESERVED_MOUNT);
        }
        if !volumes.contains(&mount.name) {
            let message = format!("there is no volume called {}; add it to {root}.pod.volumes", shown(&mount.name));
            problems.refuse(format!("{path}.volumeMounts[{index}].name"), message);
        }
    }
}

fn top_folder(path: &str) -> Option<&str> {
    let mut folders = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(folders.pop()),
            folder => folders.push(folder),
        }
    }
    folders.first().copied()
}
