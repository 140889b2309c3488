//! What a task asks to have mounted, in its `volume_mount` blocks and in its driver's config.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::environment::Environment;
use super::group::{Group, Output};
use super::notes::Notes;
use super::paths::in_task_folder;
use super::storage::{self, Volumes};
use crate::convert::document::set;
use crate::convert::stanza::Stanza;

/// A path in the container at which something is mounted.
pub struct Bind {
    pub source: Source,
    pub target: String,
    pub is_read_only: bool,
}

pub enum Source {
    TaskFolder(PathBuf),
    Node(String),
    /// A volume that the pod has.
    Volume(String),
    /// An emptyDir with these settings.
    Memory(Value),
}

impl Bind {
    pub fn in_task_folder(&self) -> Option<&Path> {
        if let Source::TaskFolder(path) = &self.source { Some(path) } else { None }
    }
}

pub fn of_volumes(volumes: &Volumes, task: &Stanza, environment: &Environment, notes: &mut Notes) -> Vec<Bind> {
    let bind = |mount: &Stanza| {
        if mount.text("propagation_mode").is_some_and(|mode| mode != "private") {
            notes.todo(mount, "propagation_mode", "is left out; see the mount's mountPropagation");
        }
        let (target, is_read_only) = (environment.fixed(mount, "destination", notes), mount.is_on("read_only"));
        let volume = mount.text("volume").and_then(|name| volumes.get(&name));
        let Some(((name, is_always_read_only), target)) = volume.zip(target) else {
            notes.todo(mount, "", "is left out, as it needs a destination and one of the group's volumes");
            return None;
        };
        Some(Bind { source: Source::Volume(name.clone()), target, is_read_only: is_read_only || *is_always_read_only })
    };
    task.blocks("volume_mount").into_iter().filter_map(bind).collect()
}

pub fn of_driver(group: &Group, config: &Stanza, environment: &Environment, output: &mut Output) -> Vec<Bind> {
    let mut binds = Vec::new();
    let of_path = |path: &str, at: (&Stanza, &str), output: &mut Output| {
        if !path.starts_with('/') {
            return Source::TaskFolder(in_task_folder(path));
        }
        output.notes.note(at.0, at.1, format!("{path} is a hostPath, which ties the data to a node; prefer a claim"));
        Source::Node(path.into())
    };
    let is_named = config.text("volume_driver").is_some();
    for volume in config.texts("volumes") {
        let volume = environment.fix(&volume, (config, "volumes"), &mut output.notes);
        let [source, target, ref options @ ..] = Vec::from_iter(volume.split(':'))[..] else {
            output.notes.todo(config, "volumes", "has an entry that is not SOURCE:TARGET, which is left out");
            continue;
        };
        let source = match is_named && !source.contains('/') {
            true => Source::Volume(storage::named_volume(group, source, config, output)),
            false => of_path(source, (config, "volumes"), output),
        };
        let is_read_only = options.iter().flat_map(|options| options.split(',')).any(|option| option == "ro");
        binds.push(Bind { source, target: target.into(), is_read_only });
    }
    for mount in [config.blocks("mount"), config.blocks("mounts")].concat() {
        let [source, target] =
            ["source", "target"].map(|it| environment.fixed(mount, it, &mut output.notes).unwrap_or_default());
        let source = match mount.text("type").as_deref() {
            Some("bind") => of_path(&source, (mount, "source"), output),
            Some("tmpfs") => memory(mount.block("tmpfs_options").and_then(|options| options.positive("size"))),
            _ => Source::Volume(storage::named_volume(group, &source, mount, output)),
        };
        binds.push(Bind { source, target, is_read_only: mount.is_on("readonly") });
    }
    if let Some(size) = config.positive("shm_size") {
        binds.push(Bind { source: memory(Some(size)), target: "/dev/shm".into(), is_read_only: false });
    }
    binds
}

fn memory(bytes: Option<i64>) -> Source {
    let mut settings = json!({"medium": "Memory"});
    set(&mut settings, "sizeLimit", bytes.map(|bytes| bytes.to_string()));
    Source::Memory(settings)
}
