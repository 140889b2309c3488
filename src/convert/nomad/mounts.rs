//! A task's mounts: Nomad's three folders, its templates' files, and the driver's binds of those or of the node's paths.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::binds::{Bind, Source};
use super::group::{Group, Output};
use super::names::unique;
use super::paths::top_folder;
use super::templates::{DEFAULT_MODE, File, store};
use crate::convert::document::set;

/// The folders that Nomad makes in `/alloc`. Mounting one by `subPath` makes it.
const PREMADE: [&str; 2] = ["/alloc/data", "/alloc/tmp"];

#[derive(Clone)]
struct Mount {
    path: PathBuf,
    volume: String,
    /// The part of the volume, which is empty for all of it.
    part: PathBuf,
    is_read_only: bool,
}

/// What a task uses of its folder.
pub struct Uses<'a> {
    /// The paths that its command, its variables and its files name.
    pub named: BTreeSet<PathBuf>,
    pub binds: Vec<Bind>,
    pub files: Vec<&'a File<'a>>,
    /// Whether it sees all of its folder, as a task of the exec driver does.
    pub sees_all: bool,
}

/// A task's `volumeMounts` and `onChange`.
pub fn mount(group: &Group, task: usize, mut uses: Uses, output: &mut Output) -> (Vec<Value>, Vec<Value>) {
    let name = &group.tasks[task].1;
    let bound = Vec::from_iter(uses.binds.iter().filter_map(|bind| Some((bind.in_task_folder()?.to_owned(), bind))));
    let is_bound = |path: &Path| bound.iter().any(|(source, _)| path.starts_with(source));
    uses.files.retain(|file| !file.is_optional || uses.named.contains(&file.path) || is_bound(&file.path));

    // What may be written to: whatever is named or bound, but for the files themselves.
    let is_a_file = |path: &Path| uses.files.iter().any(|file| file.path == path);
    let has_files = |path: &Path| uses.files.iter().any(|file| file.folder() == path);
    let writable_binds = bound.iter().filter(|(source, bind)| !(bind.is_read_only && has_files(source)));
    let writable = uses.named.iter().chain(writable_binds.map(|(source, _)| source)).filter(|path| !is_a_file(path));
    let writable = BTreeSet::from_iter(writable.map(PathBuf::as_path));

    let mut inside = folders(name, &writable, output);
    let mut by_folder = BTreeMap::<&Path, Vec<&File>>::new();
    uses.files.iter().for_each(|file| by_folder.entry(file.folder()).or_default().push(file));
    let mut volumes = BTreeMap::new();
    for (folder, files) in &by_folder {
        let volume = volume_of_files(group, name, folder, files, output);
        let has_more = writable.iter().any(|path| path.starts_with(folder))
            || by_folder.keys().any(|other| other != folder && other.starts_with(folder));
        // The kubelet keeps a whole volume up to date, but nothing else can be in its folder.
        if !has_more && matches!(top_folder(folder), Some("/local" | "/secrets")) {
            inside.push(Mount::of(folder, &volume, ""));
        } else {
            inside.extend(files.iter().map(|file| Mount::of(&file.path, &volume, file.name())));
        }
        volumes.insert(*folder, volume);
    }

    let is_named =
        |mount: &Mount| uses.named.iter().any(|it| it.starts_with(&mount.path) || mount.path.starts_with(it));
    let is_only_bound = |mount: &Mount| {
        let mut files = uses.files.iter().filter(|file| file.path.starts_with(&mount.path));
        !is_named(mount) && files.all(|file| is_bound(&file.path))
    };
    let is_seen = |mount: &&Mount| (uses.sees_all || top_folder(&mount.path).is_some()) && !is_only_bound(mount);
    let mut mounts = Vec::from_iter(inside.iter().filter(is_seen).cloned());
    for bind in &uses.binds {
        let mut added = bind_mounts(bind, name, &inside, output);
        added.iter_mut().for_each(|mount| mount.is_read_only = bind.is_read_only);
        mounts.retain(|mount| added.iter().all(|new| new.path != mount.path));
        mounts.extend(added);
    }
    mounts.sort_by(|left, right| left.path.cmp(&right.path));
    let on_change = uses.files.iter().filter_map(|file| on_change(file, &volumes[file.folder()], &mounts, output));
    (mounts.iter().map(Mount::entry).collect(), on_change.collect())
}

/// The empty folders in which a task may write.
fn folders(task: &str, writable: &BTreeSet<&Path>, output: &mut Output) -> Vec<Mount> {
    let mut mounts = Vec::new();
    for top in BTreeSet::from_iter(writable.iter().filter_map(|path| top_folder(path))) {
        let volume = match top {
            "/alloc" => output.volume("alloc", json!({"emptyDir": {}})),
            "/secrets" => output.volume(&format!("secrets-{task}"), json!({"emptyDir": {"medium": "Memory"}})),
            _ => output.volume(&format!("local-{task}"), json!({"emptyDir": {}})),
        };
        mounts.push(Mount::of(top, &volume, ""));
        for folder in
            PREMADE.iter().filter(|folder| top == "/alloc" && writable.iter().any(|it| it.starts_with(folder)))
        {
            mounts.push(Mount::of(folder, &volume, &folder[top.len() + 1..]));
        }
    }
    mounts
}

fn volume_of_files(group: &Group, task: &str, folder: &Path, files: &[&File], output: &mut Output) -> String {
    let (mut data, mut items) = (BTreeMap::new(), Vec::new());
    for file in files {
        let key = file.name().replace(|it: char| !it.is_ascii_alphanumeric() && !"-._".contains(it), "_");
        let key = unique(key, |key| data.contains_key(key));
        let mut item = json!({"key": key, "path": file.name()});
        set(&mut item, "mode", Some(file.mode).filter(|mode| *mode != DEFAULT_MODE));
        items.push(item);
        data.insert(key, file.text.clone());
    }
    let secret = files.iter().find(|file| file.is_secret);
    let owner = if folder.starts_with("/alloc") { "alloc" } else { task };
    let name = store(group, owner, data, secret.is_some(), secret.unwrap_or(&files[0]).stanza, output);
    let (kind, key) = if secret.is_some() { ("secret", "secretName") } else { ("configMap", "name") };
    let mut source = json!({key: name});
    let needs_items = items.iter().any(|item| item["key"] != item["path"] || item.get("mode").is_some());
    set(&mut source, "items", needs_items.then_some(items));
    output.volume(&format!("files-{owner}"), json!({kind: source}))
}

fn bind_mounts(bind: &Bind, task: &str, inside: &[Mount], output: &mut Output) -> Vec<Mount> {
    let target = Path::new("/").join(&bind.target);
    let whole = |volume: String| vec![Mount::of(&target, &volume, "")];
    let source = match &bind.source {
        Source::TaskFolder(source) => source,
        Source::Volume(name) => return whole(name.clone()),
        Source::Node(path) => {
            return whole(output.volume(&format!("node-{path}"), json!({"hostPath": {"path": path}})));
        }
        Source::Memory(empty) => {
            return whole(output.volume(&format!("{}-{task}", bind.target), json!({"emptyDir": empty})));
        }
    };
    let holders = inside.iter().filter_map(|mount| Some((mount, source.strip_prefix(&mount.path).ok()?)));
    let mut mounts = match holders.min_by_key(|(_, rest)| rest.as_os_str().len()) {
        Some((holder, rest)) => vec![Mount::of(
            &target,
            &holder.volume,
            holder.part.components().chain(rest.components()).collect::<PathBuf>(),
        )],
        None => whole(output.volume(&format!("{}-{task}", source.display()), json!({"emptyDir": {}}))),
    };
    for mount in inside.iter().filter(|mount| mount.path != *source) {
        mounts.extend(mount.path.strip_prefix(source).map(|rest| Mount { path: target.join(rest), ..mount.clone() }));
    }
    mounts
}

/// A file's entry in `onChange`, if the task sees it change.
fn on_change(file: &File, volume: &str, mounts: &[Mount], output: &mut Output) -> Option<Value> {
    let mut entry = file.on_change.clone().filter(|_| !file.is_optional)?;
    let of_file = Vec::from_iter(mounts.iter().filter(|mount| mount.volume == volume));
    if of_file.iter().any(|mount| mount.part == file.name()) {
        if entry["signal"].is_string() {
            let message =
                "is left out, as a file that is mounted alone never changes; convert again to roll out a new one";
            output.notes.note(file.stanza, "change_mode", message);
        }
        return None;
    }
    entry["path"] = json!(of_file.iter().find(|mount| mount.part == *"")?.path.join(file.name()));
    Some(entry)
}

impl Mount {
    fn of(path: impl Into<PathBuf>, volume: &str, part: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), volume: volume.into(), part: part.into(), is_read_only: false }
    }

    fn entry(&self) -> Value {
        let mut entry = json!({"name": self.volume, "mountPath": self.path});
        set(&mut entry, "subPath", Some(&self.part).filter(|part| *part != ""));
        set(&mut entry, "readOnly", self.is_read_only.then_some(true));
        entry
    }
}
